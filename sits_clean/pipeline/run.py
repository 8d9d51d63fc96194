"""The whole job: from rasters and parcels to cleaned vectors, a map and its accuracy."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from sits_clean.accuracy.assessment import compare
from sits_clean.accuracy.class_map import mapped_classes, open_class_map
from sits_clean.errors import InputError
from sits_clean.export.rasters import write_layers
from sits_clean.export.report import write_report
from sits_clean.export.styles import write_project
from sits_clean.export.vectors import FORMAT_FILES, all_points, write_review, write_training
from sits_clean.formats.delimited import write_delimited
from sits_clean.imagery.blocks import BlockRunner
from sits_clean.model.storage import load_model, write_model
from sits_clean.model.training import train_model
from sits_clean.pipeline.inputs import REVIEW, Inputs, current_review, input_files, open_inputs, run_fingerprint
from sits_clean.pipeline.learning import judge, measure_accuracy, read_judgement, write_judgement
from sits_clean.pipeline.record import describe_counts, describe_inputs, describe_review
from sits_clean.pipeline.resources import release_memory
from sits_clean.review.review_file import added_columns
from sits_clean.review.verdicts import parcel_verdicts
from sits_clean.runtime.progress import Progress, silent
from sits_clean.runtime.staging import refuse_inputs
from sits_clean.runtime.workspace import Destination, Workspace, open_workspace, read_json, write_json
from sits_clean.samples.cleaning import with_findings
from sits_clean.samples.sampling import draw_samples
from sits_clean.settings.base import validated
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


def _produce(recipe: Recipe, inputs: Inputs, work: Workspace, timed: _Stages) -> dict[str, Any]:
    """Run every stage that is not finished yet, and leave all results in the workspace."""
    threads, folder, progress = inputs.threads, work.staged, timed.progress
    runner = BlockRunner(threads, recipe.scheduler, progress, work.checkpoints)
    with timed("sampling"):
        drawn, reasons = draw_samples(inputs.cube, inputs.parcels, recipe.samples_per_class, recipe.seed, runner)
        record = describe_inputs(recipe, inputs, drawn)
        decisions = drawn["parcel_id"].map(inputs.decisions.groupby(inputs.parcels["parcel_id"]).first()).to_numpy()
    with timed("cleaning", "Cleaning"):
        findings, record["cleaning"] = work.stage(
            "cleaning.parquet",
            lambda: judge(drawn, decisions, recipe, threads),
            write_judgement,
            read_judgement,
        )
        samples = with_findings(drawn, findings, recipe.relabel)
        pixel = abs(inputs.info.grid.transform.a)
        parcels = parcel_verdicts(inputs.parcels.assign(reason=reasons), samples, findings, inputs.decisions, pixel)
    with timed("training", "Training"):
        model = work.stage(
            "model.npz",
            lambda: train_model(samples, recipe.classifier, seed=recipe.seed, n_jobs=threads),
            write_model,
            load_model,
        )
    with timed("accuracy"):
        record["accuracy"] = None
        if recipe.accuracy:
            record["accuracy"] = work.stage(
                "accuracy.json", lambda: measure_accuracy(drawn, decisions, recipe, threads, progress)
            )
    with timed("mapping"):
        layers = ["landcover", "confidence", *["probabilities"] * recipe.probabilities]
        paths = {layer: folder / f"{layer}.tif" for layer in layers}
        record["map"] = write_layers(inputs.cube, model, paths, runner, inputs.within, recipe.majority)
    with timed("writing", "Writing"):
        record["validation"] = None
        if inputs.validation is not None:
            training = parcels.geometry[parcels["verdict"] != "unused"].to_numpy()
            with open_class_map(paths["landcover"]) as landcover:
                record["validation"] = compare(landcover, inputs.validation, training=training)
        if recipe.parcel_classes:
            parcels = parcels.join(mapped_classes(paths["landcover"], parcels))
        record |= describe_counts(parcels, samples, model.legend)
        shutil.copyfile(work.checkpoints / "model.npz", folder / "model.npz")
        write_delimited(model.legend, folder / "legend.csv")
        write_training(folder, samples, parcels, model.classes, recipe.formats, threads)
        write_project(folder / "project.qgs", inputs.info.grid, model.classes, all_points(parcels))
        # Read again: the analyst may have gone on deciding while this ran.
        review = current_review(recipe, inputs.parcels)
        record["review"] = describe_review(review, inputs.decisions, inputs.parcels)
        reviewed = parcels.assign(decision=review.cells).join(added_columns(recipe.out / REVIEW, inputs.parcels))
        write_review(folder / REVIEW, samples, reviewed, review.set_aside, model.classes)
    record |= {"outputs": _result_names(recipe), "timings": timed.seconds}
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


def run_recipe(recipe: Recipe, progress: Progress = silent) -> dict[str, Any]:
    """Run the whole job, resuming it if it was interrupted, and return what ``run.json`` holds."""
    timed, destination = _Stages(progress), Destination(recipe.out, _result_names(recipe), recipe.overwrite)
    destination.refuse_finished()
    with timed("reading", "Reading"):
        inputs = open_inputs(recipe)
    sources = input_files(recipe, inputs)
    refuse_inputs([recipe.out / name for name in destination.names], sources)
    with open_workspace(destination, run_fingerprint(recipe, inputs)) as work, threadpool_limits(inputs.threads):
        record = _produce(recipe, inputs, work, timed)
        work.publish(_stale_results(destination, sources))
    return record


def run(
    rasters: Any,
    parcels: str | Path,
    label: str | None,
    out: str | Path,
    *,
    progress: Progress = silent,
    **settings: Any,
) -> dict[str, Any]:
    """Do what ``sits-clean run`` does; ``settings`` are its flags, with underscores. Returns ``run.json``'s content."""
    return run_recipe(
        validated(Recipe, {"rasters": rasters, "parcels": parcels, "label": label, "out": out} | settings),
        progress,
    )
