"""The studies by name: each reads a table or simulates one, and writes its runs, summary and figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.runtime.progress import Progress
from sits_clean.runtime.staging import refuse_inputs, staged_folder
from sits_clean.samples.reading import read_samples
from sits_clean.samples.table import training_arrays
from sits_clean.studies.detection import METHODS, detection_digest, detection_study, summarise_detection
from sits_clean.studies.figures import draw_detection, draw_iterations
from sits_clean.studies.iterations import iteration_digest, iteration_study, summarise_iterations
from sits_clean.studies.trials import Design, Samples, mean_and_spread

STUDIES = ("detection", "iterations", "ensembles")
MAX_REPEATS = 1000


def run_study(
    name: str,
    out: Path | str,
    *,
    table: Path | str | None = None,
    label: str | None = None,
    group: str | None = None,
    repeats: int = 3,
    seed: int = 0,
    n_jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    methods: Sequence[str] | None = None,
    n_classes: int | None = None,
    systematic: bool = False,
    by_pixel: bool = False,
) -> pd.DataFrame:
    """Write ``NAME.csv`` (the summary), ``NAME_runs.csv`` and ``NAME.png`` to ``out``; return the first.

    Parameters
    ----------
    name, out
        ``detection``, ``iterations`` or ``ensembles``, and the folder for the results.
    table, label, group
        A sample table and its columns. Without one, ``n_classes`` classes are simulated (by default 5).
    methods
        The methods that the detection study compares, if not all.
    systematic, by_pixel
        How labels are made wrong, if not at random and by whole parcels.

    Examples
    --------
    >>> set(run_study("detection", folder, methods=["enn"], n_classes=2, repeats=1)["method"])
    {'enn'}
    """
    if name not in STUDIES:
        raise InputError(f"There is no study {name!r}. Choose from {listed(STUDIES)}.")
    if not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"Cannot repeat a study {repeats} times. Ask for 1 to {MAX_REPEATS}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number of 0 or more.")
    if methods and name != "detection":
        raise InputError(f"The {name} study has a fixed set of methods. Leave the methods out.")
    if (systematic or by_pixel) and name == "ensembles":
        raise InputError("The ensembles study always uses Pal's noise. Leave the noise settings out.")
    samples = _read(table, label, group, n_classes)
    design = Design(samples, 5 if n_classes is None else n_classes, systematic, by_pixel)

    files = [f"{name}.csv", f"{name}_runs.csv", f"{name}.png"]
    refuse_inputs([Path(out) / file for file in files], [table])
    common: dict[str, Any] = {"repeats": repeats, "seed": seed, "n_jobs": n_jobs, "progress": progress}
    with staged_folder(Path(out), files, overwrite) as folder:
        if name == "detection":
            runs = detection_study(design, methods=methods or METHODS, **common)
            figure = draw_detection(summary := summarise_detection(runs))
        elif name == "iterations":
            runs = iteration_study(design, **common)
            figure = draw_iterations(summary := summarise_iterations(runs))
        else:
            from sits_clean.studies.pal import draw_ensembles, ensemble_study

            pool = design.pool(np.random.default_rng(seed))
            runs = ensemble_study(pool.x, pool.labels, pool.groups, **common)
            summary = mean_and_spread(runs, ["condition", "classifier"], ["accuracy", "kappa"])
            figure = draw_ensembles(runs)
        summary.round(4).to_csv(folder / files[0], index=False)
        runs.round(4).to_csv(folder / files[1], index=False)
        figure.savefig(folder / files[2], dpi=90)
    return summary


def digest(name: str, summary: pd.DataFrame) -> pd.DataFrame:
    """The part of a study's summary that fits on a screen."""
    shorten = {"detection": detection_digest, "iterations": iteration_digest}.get(name)
    return (shorten(summary) if shorten else summary).round(3)


def _read(table: Path | str | None, label: str | None, group: str | None, n_classes: int | None) -> Samples | None:
    if table is None:
        if label or group:
            raise InputError("A label or group column is named, but no table. Give the table's path too.")
        return None
    if n_classes is not None:
        raise InputError(f"{table} has its own classes. Leave the number of classes out.")
    arrays = training_arrays(read_samples(Path(table), label=label, group=group))
    return Samples(arrays.x, arrays.labels, arrays.groups)
