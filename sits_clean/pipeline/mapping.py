"""Mapping files with a saved model, as a job that can be resumed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from sits_clean.export.rasters import map_files, stale_companions, write_map_files
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.model.storage import load_model
from sits_clean.runtime.staging import refuse_inputs
from sits_clean.runtime.workspace import Destination, fingerprint, open_workspace


def map_with_model(
    cube: xr.DataArray, imagery: Any, model: Path, out: Path, runner: BlockRunner, overwrite: bool, **options: Any
) -> dict[str, Any]:
    """``write_map_files`` for a cube straight from files, opened with the settings ``imagery``."""
    trained = load_model(model)
    names = map_files(out, options["confidence"], options["probabilities"])
    destination = Destination(out.parent, [out.with_suffix(".qml").name, *reversed(names.values())], overwrite)
    files = [model, *(Path(path) for path in (*describe(cube).files, options["map_within"]) if path)]
    refuse_inputs([out.with_name(name) for name in destination.names], files)
    destination.refuse_finished()
    with open_workspace(destination, fingerprint(files, [imagery, options])) as work:
        counts = write_map_files(
            cube, trained, work.staged / out.name, replace(runner, checkpoints=work.checkpoints), **options
        )
        work.publish(stale_companions(out, names.values()))
    return counts
