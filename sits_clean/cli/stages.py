"""The stages of a run as commands of their own."""

from pathlib import Path
from typing import Any

import click

import sits_clean
from sits_clean.cli.console import print_notes, print_table, progress_bars
from sits_clean.cli.options import PATH, SettingsCommand, pick, rasters_argument
from sits_clean.errors import listed

parcels_option = click.option(
    "--parcels", required=True, type=PATH, metavar="FILE", help="Labelled polygons, points or raster."
)


def table_options(command: Any) -> Any:
    for option in (
        click.option("--features", multiple=True, metavar="COLUMNS", help="The profile's columns, such as 'ndvi_*'."),
        click.option("--group", metavar="COLUMN", help="The parcel column. Default: parcel_id, parcel or originfid."),
        click.option("--label", metavar="COLUMN", help="The class column. Default: label."),
        click.argument("table", type=PATH),
    ):
        command = option(command)
    return command


def _check_out(out: Path, flags: dict[str, Any], *inputs: Any) -> Any:
    """The common settings, once it is clear that ``out`` may be written."""
    from sits_clean.runtime.staging import refuse_existing, refuse_inputs
    from sits_clean.settings.stages import CommonSettings

    common = pick(CommonSettings, flags)
    refuse_inputs([out], inputs)
    refuse_existing(out.parent, [out.name], common.overwrite)
    return common


def _open_imagery(rasters: tuple[str, ...], flags: dict[str, Any], jobs: int | None, progress: Any) -> tuple[Any, Any]:
    from sits_clean.imagery.blocks import BlockRunner
    from sits_clean.pipeline.resources import within_memory
    from sits_clean.settings.stages import BlockSettings, ImagerySettings

    blocks = pick(BlockSettings, flags)
    cube, threads = within_memory(
        sits_clean.open_cube(list(rasters), **dict(pick(ImagerySettings, flags))), blocks.memory, jobs
    )
    return cube, BlockRunner(threads, blocks.scheduler, progress)


def _read_table(table: Path, label: str | None, group: str | None, features: tuple[str, ...]) -> Any:

    from sits_clean.samples.table import table_info

    samples = sits_clean.read_samples(table, label, group, features)
    info = table_info(samples)
    names, group = info.schema.names, info.group
    parcels = f"parcels from '{group}'" if group else "no parcel column (see --group), so each row is its own"
    click.echo(f"Read {len(samples):,} samples with {parcels}; {len(names)} features: {listed(names, 6)}.")
    return samples


@click.command(
    cls=SettingsCommand,
    settings=["ParcelSettings", "ImagerySettings", "SamplingSettings", "CommonSettings", "BlockSettings"],
)
@rasters_argument
@parcels_option
@click.option("--out", required=True, type=PATH, metavar="TABLE", help="A .csv, .parquet or .gpkg file.")
def sample(rasters: tuple[str, ...], parcels: Path, out: Path, **flags: Any) -> None:
    """Extract a table of labelled NDVI profiles."""
    from sits_clean.samples.table import table_info
    from sits_clean.samples.writing import check_writable
    from sits_clean.settings.parcels import ParcelSettings
    from sits_clean.settings.stages import SamplingSettings

    common = _check_out(out, flags, parcels, *map(flags.get, ("classes", "dates", "aoi")))
    check_writable(None, out)
    with progress_bars() as progress:
        cube, runner = _open_imagery(rasters, flags, common.jobs, progress)
        found = sits_clean.read_parcels(parcels, cube=cube, **dict(pick(ParcelSettings, flags)))
        samples = sits_clean.extract_samples(
            cube, found, **dict(pick(SamplingSettings, flags)), seed=common.seed, runner=runner
        )
    sits_clean.write_samples(samples, out, overwrite=common.overwrite)
    reasons = found["parcel_id"].map(table_info(samples).unsampled).fillna(found["reason"])
    unused = [f"Unused parcels: {count:,} ({why})." for why, count in reasons.value_counts().items() if why]
    print_notes([*cube.attrs["notes"], *found.attrs["notes"], *unused])
    click.echo(f"Wrote {len(samples):,} samples from {samples['parcel_id'].nunique():,} parcels to {out}")


@click.command(cls=SettingsCommand, settings=["CleaningSettings", "CommonSettings"])
@table_options
@click.option("--out", required=True, type=PATH, metavar="TABLE", help="A .csv, .parquet or .gpkg file.")
def clean(
    table: Path, label: str | None, group: str | None, features: tuple[str, ...], out: Path, **flags: Any
) -> None:
    """Find the wrong labels in a sample table.

    Writes all rows, plus keep, score and suggested.
    """
    from sits_clean.samples.writing import check_writable
    from sits_clean.settings.stages import CleaningSettings

    common, cleaning = _check_out(out, flags, table), pick(CleaningSettings, flags)
    samples = _read_table(table, label, group, features)
    check_writable(samples, out)
    cleaned = sits_clean.clean_samples(
        samples, cleaning.method, seed=common.seed, n_jobs=common.jobs, **cleaning.cleaner_options()
    )
    sits_clean.write_samples(cleaned, out, overwrite=common.overwrite)
    if unusable := cleaned["score"].isna().sum():
        click.echo(f"{unusable:,} rows have no label, too few values or keep = false, and are not kept.")
    click.echo(f"Kept {cleaned['keep'].sum():,} of {len(cleaned):,} samples. Wrote {out}")


@click.command(cls=SettingsCommand, settings=["ModelSettings", "CommonSettings"])
@table_options
@click.option("--out", required=True, type=PATH, metavar="MODEL", help="The model file, such as model.npz.")
@click.option("--classes", type=PATH, metavar="TABLE", help="A class table to take colours from.")
def train(
    table: Path,
    label: str | None,
    group: str | None,
    features: tuple[str, ...],
    out: Path,
    classes: Path | None,
    **flags: Any,
) -> None:
    """Fit a classifier on a sample table.

    Applies its keep and weight columns, if it has them.
    """
    from sits_clean.parcels.classes import read_class_table
    from sits_clean.samples.table import table_info
    from sits_clean.settings.stages import ModelSettings

    common, classifier = _check_out(out, flags, table, classes), pick(ModelSettings, flags).classifier
    samples = _read_table(table, label, group, features)
    colors = read_class_table(classes, samples[table_info(samples).label]).colors if classes else None
    model = sits_clean.train_model(samples, classifier, seed=common.seed, n_jobs=common.jobs, colors=colors)
    sits_clean.save_model(model, out, overwrite=common.overwrite)
    print_notes([*model.notes, f"Wrote a model ({classifier}) of {len(model.legend)} classes to {out}"])


@click.command(cls=SettingsCommand, settings=["ImagerySettings", "MapSettings", "CommonSettings", "BlockSettings"])
@rasters_argument
@click.option("--model", required=True, type=PATH, metavar="MODEL", help="A model from train or run.")
@click.option("--out", required=True, type=PATH, metavar="FILE.tif", help="The map.")
@click.option("--confidence", is_flag=True, help="Also write FILE_confidence.tif.")
def classify(rasters: tuple[str, ...], model: Path, out: Path, confidence: bool, **flags: Any) -> None:
    """Map imagery with a saved model.

    An interrupted map resumes when the command is repeated.
    """
    from sits_clean.export.outcome import map_sentence
    from sits_clean.runtime.staging import refuse_inputs
    from sits_clean.settings.stages import CommonSettings, MapSettings

    refuse_inputs([out], [model])
    common, options = pick(CommonSettings, flags), dict(pick(MapSettings, flags), confidence=confidence)
    with progress_bars() as progress:
        cube, runner = _open_imagery(rasters, flags, common.jobs, progress)
        counts = sits_clean.write_map(
            cube, sits_clean.load_model(model), out, overwrite=common.overwrite, runner=runner, **options
        )
    print_notes([*counts["notes"], map_sentence(counts), f"Wrote {out}"])


@click.command(cls=SettingsCommand, settings=["ParcelSettings"])
@click.argument("landcover", metavar="MAP", type=PATH)
@parcels_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
def assess(landcover: Path, parcels: Path, as_json: bool, **flags: Any) -> None:
    """Score a map against trusted labels.

    Points also give area estimates, which hold for a probability sample.
    """
    import json

    import pandas as pd

    from sits_clean.export.outcome import percent, with_interval
    from sits_clean.settings.parcels import ParcelSettings

    result = sits_clean.assess_map(landcover, parcels, **dict(pick(ParcelSettings, flags)))
    if as_json:
        click.echo(json.dumps(result, indent=1, ensure_ascii=False))
        return
    click.echo(
        f"Overall accuracy {with_interval(result)}, kappa {result['kappa']}, on {result['parcels']:,} parcels.\n"
    )
    classes = pd.DataFrame(result["classes"])
    print_table(classes[["label", "parcels", "precision", "recall", "f1"]].infer_objects())
    click.echo("\nPixels, with the reference in rows and the map in columns:")
    print_table(pd.DataFrame(result["confusion_matrix"], classes["label"], list(classes["label"])).astype(int))
    if areas := result["areas"]:
        overall, margin = percent(areas["overall_accuracy"]), percent(areas["overall_accuracy_margin"])
        click.echo(f"\nArea-adjusted overall accuracy {overall} ± {margin}; margins are 95%.")
        print_table(pd.DataFrame(areas["classes"]).rename(columns=lambda name: "±" if "margin" in name else name))
    print_notes(result["notes"])
