"""Mapping imagery with a model, as a job that can be resumed."""

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import rasterio
import shapely
import xarray as xr

from sits_clean.errors import InputError
from sits_clean.export.rasters import write_seasons
from sits_clean.export.record import MapCounts
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.imagery.cube import describe
from sits_clean.imagery.foreign import as_cube
from sits_clean.mapping.suitability import require_likeness, seasons_to_map
from sits_clean.model.predictors import TreePredictor
from sits_clean.model.trained import Model
from sits_clean.parcels.reading import read_area
from sits_clean.pipeline.inputs import cube_identity
from sits_clean.runtime.workspace import Destination, fingerprint, open_workspace
from sits_clean.settings.base import validated
from sits_clean.settings.stages import MapSettings


def map_files(path: Path, confidence: bool, probabilities: bool) -> dict[str, str]:
    """The file name of each layer of the map at ``path``."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"{path}: the map is a GeoTIFF. Give `out` a name that ends in .tif.")
    extras = {"confidence": confidence, "probabilities": probabilities}
    return {"landcover": path.name} | {layer: f"{path.stem}_{layer}.tif" for layer in extras if extras[layer]}


def stale_companions(path: Path, written: Iterable[str]) -> list[str]:
    """The confidence and probabilities of an earlier map at ``path`` that the ``written`` files do not replace."""
    stale = []
    for name in set(map_files(path, True, True).values()) - set(written):
        with suppress(rasterio.errors.RasterioIOError), rasterio.open(path.with_name(name)) as raster:
            if raster.tags().get("TIFFTAG_SOFTWARE", "").startswith("sits-clean") and path.exists():
                stale += [name, Path(name).with_suffix(".qml").name]
    return stale


def write_map(
    cube: xr.DataArray,
    model: Model,
    path: str | Path,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    smoothing: str | None = None,
    majority: int | None = None,
    map_within: str | Path | gpd.GeoDataFrame | None = None,
    overwrite: bool = False,
    runner: BlockRunner | None = None,
) -> MapCounts:
    """Classify a cube into a GeoTIFF with its QGIS style. An interrupted call resumes when it is repeated.

    Parameters
    ----------
    cube, model, path
        The imagery, the model, and the map's file. A model that learnt by season maps each whole season of the
        imagery into ``NAME_YEAR.tif``, and the latest into ``path`` as well.
    confidence, probabilities
        Whether to write ``NAME_confidence.tif`` and ``NAME_probabilities.tif`` beside the map.
    smoothing
        ``edge-aware`` or ``none``, in place of what the model stores.
    majority
        The size of a majority filter, such as 3.
    map_within
        Polygons outside which nothing is mapped.
    overwrite
        Whether to replace an earlier map.
    runner
        Where the blocks are classified. The default is a thread for each core.

    Returns
    -------
    dict
        The counts of pixels, and ``notes`` on how the imagery was understood.

    Examples
    --------
    >>> write_map(cube, model, folder / "crops.tif")["mapped_pixels"]
    36864
    """
    settings = validated(MapSettings, {"majority": majority, "probabilities": probabilities})
    cube, model, path = as_cube(cube), model.smoothed(smoothing), Path(path)
    info, names = describe(cube), map_files(path, confidence, probabilities)
    inputs = [*info.files, *([map_within] if isinstance(map_within, str | Path) else [])]
    destination = Destination(
        path.parent, [path.with_suffix(".qml").name, *reversed(names.values())], overwrite, inputs
    )
    destination.refuse_finished()
    within = None if map_within is None else read_area(map_within, info.grid)
    seasons = seasons_to_map(cube, model)
    for season, alignment in seasons.values():
        require_likeness(season, model, alignment, within)
    arrays = [shapely.get_coordinates(within and within.shapes)]
    job = [cube_identity(cube), settings, confidence, model.classes, model.smoothing, model.schema]
    if isinstance(model.predictor, TreePredictor):
        arrays += [model.trees.threshold, model.trees.vote_class]
    else:
        job.append(uuid.uuid4())  # an estimator has no lasting identity
    with open_workspace(destination, fingerprint(info.files, job, arrays)) as work:
        paths = {layer: work.staged / name for layer, name in names.items()}
        runner = replace(runner or BlockRunner(), checkpoints=work.checkpoints)
        counts = write_seasons(seasons, model, paths, runner, within, settings.majority)
        work.publish(stale_companions(path, names.values()))
    return counts


def remembered_settings(model: Model) -> dict[str, object]:
    """The imagery settings that a model needs again. One from a sample table knows at least its bands."""
    bands = [re.sub(r"^band(?=\d)", "", band) for band in list(model.schema.columns)[1:]]
    remembered = model.imagery.model_dump(exclude_defaults=True, exclude={"masked"})
    return remembered | ({"extra_bands": bands} if remembered.get("extra_bands", ["all"]) == ["all"] else {})
