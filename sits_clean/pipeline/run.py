"""The whole job: from rasters and parcels to cleaned vectors, a map and its accuracy."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import xarray as xr
from threadpoolctl import threadpool_limits

from sits_clean.accuracy.assessment import compare
from sits_clean.accuracy.class_map import mapped_classes, open_class_map
from sits_clean.errors import InputError
from sits_clean.export.rasters import write_layers
from sits_clean.export.record import RunRecord
from sits_clean.export.report import write_report
from sits_clean.export.styles import write_project
from sits_clean.export.vectors import FORMAT_FILES, all_points, write_review, write_training
from sits_clean.formats.delimited import write_delimited
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.model.storage import load_model, save_model
from sits_clean.model.training import train_model
from sits_clean.pipeline.inputs import REVIEW, Inputs, current_review, input_files, open_inputs, run_fingerprint
from sits_clean.pipeline.learning import clean, measure_accuracy, read_cleaned, write_cleaned
from sits_clean.pipeline.record import (
    FORMAT_VERSION,
    describe_classes,
    describe_counts,
    describe_imagery,
    describe_review,
    versions,
)
from sits_clean.pipeline.resources import release_memory
from sits_clean.review.review_file import added_columns
from sits_clean.review.verdicts import parcel_verdicts
from sits_clean.runtime.progress import Progress, silent
from sits_clean.runtime.staging import refuse_inputs
from sits_clean.runtime.workspace import Destination, Workspace, open_workspace, read_json, write_json
from sits_clean.samples.cleaning import DETAIL_COLUMNS, ROW_COLUMNS
from sits_clean.samples.sampling import extract_samples
from sits_clean.samples.table import table_info
from sits_clean.settings.base import validated, with_keywords
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.stages import Recipe

RECORD = "run.json"
RESULTS = (
    *("landcover.tif", "landcover.qml", "confidence.tif", "confidence.qml", "legend.csv", "model.npz"),
    *("training.csv", "training.gpkg", REVIEW, "project.qgs"),
)
OPTIONAL = {"report": ["report.html"], "probabilities": ["probabilities.tif"], **FORMAT_FILES}


class _Stages:
    def __init__(self, progress: Progress) -> None:
        self.progress, self.started = progress, time.perf_counter()
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str, title: str = "") -> Iterator[None]:
        """Time a stage and tidy up after it. One that reports no progress of its own gets a bar under ``title``."""
        started = time.perf_counter()
        if title:
            self.progress(title, 0, 1)
        yield
        release_memory()
        if title:
            self.progress(title, 1, 1)
        self.seconds[stage] = round(time.perf_counter() - started, 3)
        self.seconds["total"] = round(time.perf_counter() - self.started, 3)


def _result_names(recipe: Recipe) -> list[str]:
    wanted = {"report": recipe.report, "probabilities": recipe.probabilities} | dict.fromkeys(recipe.formats, True)
    return [*RESULTS, *(name for option, names in OPTIONAL.items() if wanted.get(option) for name in names), RECORD]


def _produce(recipe: Recipe, inputs: Inputs, work: Workspace, timed: _Stages) -> RunRecord:
    """Run every stage that is not finished yet, and leave all results in the workspace."""
    threads, folder, progress, grid = inputs.threads, work.staged, timed.progress, inputs.info.grid
    runner = BlockRunner(threads, recipe.scheduler, progress, work.checkpoints)
    with timed("sampling"):
        drawn = extract_samples(
            inputs.cube, inputs.parcels, samples_per_class=recipe.samples_per_class, seed=recipe.seed, runner=runner
        )
        decisions = drawn["parcel_id"].map(inputs.decisions.groupby(inputs.parcels["parcel_id"]).first()).to_numpy()
    with timed("cleaning", "Cleaning"):
        cleaned = work.stage(
            "cleaning.parquet",
            lambda: clean(drawn, decisions, recipe, threads),
            write_cleaned,
            partial(read_cleaned, drawn),
        )
        parcels = parcel_verdicts(inputs.parcels, cleaned, inputs.decisions, abs(grid.transform.a))
        features = inputs.info.schema.names
        samples = cleaned[[*cleaned.columns.drop([*features, *ROW_COLUMNS, *DETAIL_COLUMNS]), *features, *ROW_COLUMNS]]
    with timed("training", "Training"):
        model = work.stage(
            "model.npz",
            lambda: train_model(samples, recipe.classifier, seed=recipe.seed, n_jobs=threads),
            save_model,
            load_model,
        )
    with timed("accuracy"):
        measure = partial(measure_accuracy, drawn, decisions, recipe, threads, progress)
        accuracy = work.stage("accuracy.json", measure) if recipe.accuracy else None
    with timed("mapping"):
        layers = ["landcover", "confidence", *["probabilities"] * recipe.probabilities]
        paths = {layer: folder / f"{layer}.tif" for layer in layers}
        mapped = write_layers(inputs.cube, model, paths, runner, inputs.within, recipe.majority)
    with timed("writing", "Writing"):
        validation = None
        if inputs.validation is not None:
            training = parcels.geometry[parcels["verdict"] != "unused"].to_numpy()
            with open_class_map(paths["landcover"]) as landcover:
                validation = compare(landcover, inputs.validation, training=training)
        if recipe.parcel_classes:
            parcels = parcels.join(mapped_classes(paths["landcover"], parcels))
        shutil.copyfile(work.checkpoints / "model.npz", folder / "model.npz")
        write_delimited(model.legend, folder / "legend.csv")
        write_training(folder, samples, parcels, model.classes, recipe.formats, threads)
        write_project(folder / "project.qgs", grid, model.classes, all_points(parcels))
        # Read again: the analyst may have gone on deciding while this ran.
        review = current_review(recipe, inputs.parcels)
        reviewed = parcels.assign(decision=review.cells).join(added_columns(recipe.out / REVIEW, inputs.parcels))
        write_review(folder / REVIEW, samples, reviewed, review.set_aside, model.classes)
    record = RunRecord(
        format_version=FORMAT_VERSION,
        versions=versions(),
        settings=recipe.model_dump(mode="json"),
        inputs=[{"path": str(path), "bytes": path.stat().st_size} for path in input_files(recipe, inputs)],
        imagery=describe_imagery(inputs.info, samples),
        notes=[*inputs.info.notes, *inputs.parcels.attrs["notes"]],
        counts=describe_counts(parcels, samples),
        classes=describe_classes(parcels, samples, model.legend),
        cleaning=table_info(samples).noise,
        accuracy=accuracy,
        validation=validation,
        map=mapped,
        review=describe_review(review, inputs.decisions, inputs.parcels),
        outputs=_result_names(recipe),
        timings=timed.seconds,
    )
    if recipe.report:
        with timed("report"):
            write_report(folder / "report.html", record, samples, parcels, paths["landcover"])
    write_json(record, folder / RECORD)
    if not current_review(recipe, inputs.parcels).cells.equals(review.cells):
        raise InputError(f"{recipe.out / REVIEW} was edited as the run ended. Run the same command again.")
    return record


def _stale_results(destination: Destination, sources: list[Path]) -> list[str]:
    """The optional files that an earlier run wrote and this one neither writes nor reads."""
    earlier: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = set(read_json(destination.out / RECORD)["outputs"]) - set(destination.names)
    read = {path.stem for path in sources if path.parent == destination.out.resolve()}
    return [name for names in OPTIONAL.values() for name in names if name in earlier and Path(name).stem not in read]


@with_keywords(Recipe)
def run(
    rasters: str | Path | Sequence[str | Path] | xr.DataArray | xr.Dataset,
    parcels: str | Path | gpd.GeoDataFrame,
    label: str | None,
    out: str | Path,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> RunRecord:
    """Do what ``sits-clean run`` does. An interrupted call resumes when it is repeated.

    Parameters
    ----------
    rasters
        Files, folders or globs, or a cube.
    parcels, label
        A file or GeoDataFrame of labelled polygons or points and its class column, or an old map and None.
    out
        The folder for the results.
    progress
        Called with a stage's name, its finished steps and their total.
    **settings
        The command's flags, with underscores.

    Returns
    -------
    dict
        The content of ``run.json``.

    Examples
    --------
    >>> run(cube, "sample_data/parcels.shp", "CROP", folder, accuracy=False)["counts"]["parcels"]["read"]
    317
    """
    cube = rasters if isinstance(rasters, xr.DataArray | xr.Dataset) else None
    table = parcels if isinstance(parcels, gpd.GeoDataFrame) else None
    if cube is not None and (given := ImagerySettings.model_fields.keys() & settings):
        raise InputError(f"`{min(given)}` is a setting for files, but a cube was given. Pass it to open_cube.")
    named = {"rasters": rasters if cube is None else "<cube>", "parcels": parcels if table is None else "<table>"}
    recipe = validated(Recipe, named | {"label": label, "out": out} | settings)
    timed, destination = _Stages(progress), Destination(recipe.out, _result_names(recipe), recipe.overwrite)
    destination.refuse_finished()
    with timed("reading", "Reading"):
        inputs = open_inputs(recipe, cube, table)
    sources = input_files(recipe, inputs)
    refuse_inputs([recipe.out / name for name in destination.names], sources)
    with open_workspace(destination, run_fingerprint(recipe, inputs)) as work, threadpool_limits(inputs.threads):
        record = _produce(recipe, inputs, work, timed)
        work.publish(_stale_results(destination, sources))
    return record
