"""The whole job: from rasters and parcels to cleaned vectors, a map and its accuracy."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from sits_clean.accuracy.assessment import Assessment, compare
from sits_clean.accuracy.class_map import open_class_map
from sits_clean.accuracy.holdout import HeldOutAccuracy
from sits_clean.accuracy.parcel_classes import parcel_classes
from sits_clean.errors import InputError
from sits_clean.export.charts import Chart
from sits_clean.export.rasters import write_seasons
from sits_clean.export.record import MapCounts, RunRecord
from sits_clean.export.report import write_report
from sits_clean.formats.folders import RECORD
from sits_clean.formats.geopackage import refuse_open
from sits_clean.formats.labels import sorted_classes
from sits_clean.imagery.blocks import BlockRunner, decoded_once
from sits_clean.mapping.suitability import seasons_to_map
from sits_clean.model.predictors import TreePredictor
from sits_clean.model.trained import Model
from sits_clean.model.training import legend_of
from sits_clean.pipeline.inputs import (
    REVIEW,
    Inputs,
    current_review,
    earlier_scores,
    open_inputs,
    run_fingerprint,
)
from sits_clean.pipeline.learning import clean, measure_accuracy, read_cleaned, train, write_cleaned
from sits_clean.pipeline.recipe_file import write_items, write_recipe
from sits_clean.pipeline.record import (
    FORMAT_VERSION,
    describe_classes,
    describe_counts,
    describe_imagery,
    describe_review,
    versions,
)
from sits_clean.pipeline.results import publish, refuse_annotated, result_names, write_vectors
from sits_clean.review.decisions import Review
from sits_clean.review.evidence import gather_evidence
from sits_clean.review.verdicts import expected_wrong, parcel_verdicts
from sits_clean.runtime.memory import release_memory
from sits_clean.runtime.progress import Progress, silent
from sits_clean.runtime.workspace import Destination, Workspace, open_workspace, write_json
from sits_clean.samples.cleaning import DETAIL_COLUMNS, ROW_COLUMNS
from sits_clean.samples.sampling import extract_samples, sampling_notes
from sits_clean.samples.table import table_info
from sits_clean.settings.base import validated, values_of, with_keywords
from sits_clean.settings.imagery import ImagerySettings
from sits_clean.settings.stages import Recipe, SamplingSettings

SMALL_TABLE = 16_000_000  # values
IN_MEMORY = Path("<in memory>")  # stands in the settings for a cube or a table that a Python caller gave
Rasters: TypeAlias = str | Path | Sequence[str | Path] | xr.DataArray | xr.Dataset
Parcels: TypeAlias = str | Path | Sequence[str | Path] | gpd.GeoDataFrame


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


def _map(recipe: Recipe, inputs: Inputs, model: Model, folder: Path, runner: BlockRunner) -> MapCounts:
    paths = {
        layer: folder / f"{layer}.tif"
        for layer in ["landcover", "confidence", *["probabilities"] * recipe.probabilities]
    }
    return write_seasons(seasons_to_map(inputs.cube, model), model, paths, runner, inputs.within, recipe.majority)


def _validate(landcover: Path, trusted: gpd.GeoDataFrame, parcels: gpd.GeoDataFrame) -> Assessment:
    with open_class_map(landcover) as opened:
        return compare(opened, trusted, training=parcels.geometry[parcels["verdict"] != "unused"].to_numpy())


def _produce(
    recipe: Recipe, inputs: Inputs, work: Workspace, timed: _Stages, with_map: bool, beside: Executor
) -> tuple[RunRecord, gpd.GeoDataFrame, Chart, Review]:
    """Run every stage that is not finished yet. Returns what the report needs, so that the samples can be freed."""
    threads, folder, progress = inputs.threads, work.staged, timed.progress
    runner = BlockRunner(threads, recipe.scheduler, progress, work.checkpoints)
    with timed("sampling"):
        options: dict[str, Any] = values_of(recipe, SamplingSettings) | {"seed": recipe.seed, "runner": runner}
        drawn = extract_samples(inputs.cube, inputs.parcels, every_parcel=not with_map, **options)
        decisions = drawn["parcel_id"].map(inputs.decisions.groupby(inputs.parcels["parcel_id"]).first()).to_numpy()

    def measure(progress: Progress) -> HeldOutAccuracy | None:
        return work.stage("accuracy.json", partial(measure_accuracy, drawn, decisions, recipe, inputs, progress))

    # On a small table, cleaning and measuring accuracy each leave cores idle. A large one would need twice the memory.
    early = with_map and recipe.accuracy and threads > 1 and not recipe.memory and drawn.size < SMALL_TABLE
    measured = beside.submit(measure, silent).result if early else partial(measure, progress)
    with timed("cleaning", "Cleaning"):
        cleaned = work.stage(
            "cleaning.parquet",
            partial(clean, drawn, decisions, recipe, threads),
            write_cleaned,
            partial(read_cleaned, drawn),
        )
        release_memory()
        parcels = parcel_verdicts(inputs.parcels, cleaned, inputs.decisions, abs(inputs.info.grid.transform.a))
        parcels["score"] = earlier_scores(recipe, inputs).fillna(parcels["score"])
        features = table_info(cleaned).schema.names
        samples = cleaned[[*cleaned.columns.drop([*features, *ROW_COLUMNS, *DETAIL_COLUMNS]), *features, *ROW_COLUMNS]]
        del cleaned
    legend = legend_of(samples, sorted_classes(samples["label"][samples["keep"]]))
    notes, landcover = [*inputs.info.notes, *inputs.parcels.attrs["notes"], *sampling_notes(drawn)], None
    accuracy = mapped = validation = None
    if with_map:
        with timed("training", "Training"):
            model = train(samples, recipe, inputs, work)
            notes += [f"A {model.classifier} cannot be saved without a pickle, so there is no model.npz."] * (
                not isinstance(model.predictor, TreePredictor)
            )
        with timed("accuracy"):
            accuracy = measured() if recipe.accuracy else None
        with timed("mapping"):
            mapped, landcover = _map(recipe, inputs, model, folder, runner), folder / "landcover.tif"
            validation = None if inputs.validation is None else _validate(landcover, inputs.validation, parcels)
    with timed("writing", "Writing"):
        if recipe.parcel_classes:
            parcels = parcels.join(parcel_classes(parcels, samples, landcover, recipe.seed, threads))
        chart = Chart(gather_evidence(samples))
        release_memory()
        review = write_vectors(folder, recipe, inputs, samples, parcels, legend, chart, with_map)
        write_items(inputs.info.remote, recipe.out, folder)
        if IN_MEMORY not in (*recipe.rasters, *recipe.parcels) and isinstance(inputs.classifier, str):
            write_recipe(recipe, "run" if with_map else "check", folder, inputs.info.remote)
    written = [path.name for path in sorted(folder.iterdir())]
    record = RunRecord(
        format_version=FORMAT_VERSION,
        versions=versions(),
        settings=recipe.model_dump(mode="json") | ({"classifier": model.classifier} if with_map else {}),
        inputs=[{"path": str(path), "bytes": path.stat().st_size} for path in inputs.files if path.exists()],
        imagery=describe_imagery(inputs.info, samples),
        notes=notes,
        counts=describe_counts(parcels, samples),
        classes=describe_classes(parcels, samples, pd.DataFrame(legend)),
        cleaning=table_info(samples).noise,
        expected_wrong=expected_wrong(parcels, recipe.method),
        accuracy=accuracy,
        validation=validation,
        map=mapped,
        review=describe_review(review, inputs.decisions, inputs.parcels),
        outputs=[*written, *["report.html"] * recipe.report, RECORD],
        timings=timed.seconds,
    )
    return record, parcels, chart, review


def _job(rasters: Rasters, parcels: Parcels, settings: dict[str, Any], progress: Progress, with_map: bool) -> RunRecord:
    cube = rasters if isinstance(rasters, xr.DataArray | xr.Dataset) else None
    table = parcels if isinstance(parcels, gpd.GeoDataFrame) else None
    estimator = settings.pop("classifier") if hasattr(settings.get("classifier"), "fit") else None
    if cube is not None and (given := ImagerySettings.model_fields.keys() & settings):
        raise InputError(f"`{min(given)}` is a setting for files, but a cube was given. Pass it to open_cube.")
    named = {"rasters": rasters if cube is None else IN_MEMORY, "parcels": parcels if table is None else IN_MEMORY}
    recipe = validated(Recipe, named | settings)
    timed, destination = _Stages(progress), Destination(recipe.out, result_names(recipe, with_map), recipe.overwrite)
    destination.refuse_finished()
    with timed("reading", "Reading"):
        refuse_open(recipe.out / "training.gpkg")
        refuse_annotated(recipe.out)
        inputs = open_inputs(recipe, cube, table, estimator)
    # The folder's own review file is read and then replaced, with every decision carried over.
    reviews = [recipe.review] if recipe.review and recipe.review.resolve() != (recipe.out / REVIEW).resolve() else []
    destination = replace(destination, inputs=[*inputs.files, *reviews])
    with (
        open_workspace(destination, run_fingerprint(recipe, inputs, with_map)) as work,
        # Matrix products round alike only on a fixed number of threads, and stages that overlap share this limit.
        threadpool_limits({"blas": 1, "openmp": inputs.threads}),
        ThreadPoolExecutor(1) as beside,
    ):
        if with_map and not recipe.scheduler:
            inputs = replace(inputs, cube=decoded_once(inputs.cube, work.scratch, in_memory=not recipe.memory))
        record, judged, chart, review = _produce(recipe, inputs, work, timed, with_map, beside)
        if recipe.report:
            release_memory()
            with timed("report"):
                landcover = work.staged / "landcover.tif" if with_map else None
                write_report(work.staged / "report.html", record, judged, chart, inputs.cube, landcover, inputs.threads)
        write_json(record, work.staged / RECORD)
        if not current_review(recipe, inputs.parcels).cells.equals(review.cells):
            raise InputError(f"{recipe.out / REVIEW} was edited as the run ended. Run the same command again.")
        publish(work, with_map)
    return record


@with_keywords(Recipe)
def run(
    rasters: Rasters,
    parcels: Parcels,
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
        The command's flags, with underscores. ``classifier`` may also be an estimator, as for :func:`train_model`.

    Returns
    -------
    dict
        The content of ``run.json``.

    Examples
    --------
    >>> run(cube, "sample_data/parcels.shp", "CROP", folder, accuracy=False)["counts"]["parcels"]["read"]
    317
    """
    return _job(rasters, parcels, settings | {"label": label, "out": out}, progress, with_map=True)


@with_keywords(Recipe)
def check(
    rasters: Rasters,
    parcels: Parcels,
    label: str | None,
    out: str | Path,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> RunRecord:
    """Do what ``sits-clean check`` does: judge every labelled parcel on the imagery, and make no map.

    Parameters
    ----------
    rasters, parcels, label, out, progress, **settings
        As for :func:`run`. Settings of the model and the map have no effect.

    Examples
    --------
    >>> "verdicts.csv" in check(cube, "sample_data/parcels.shp", "CROP", folder)["outputs"]
    True
    """
    return _job(rasters, parcels, settings | {"label": label, "out": out}, progress, with_map=False)
