"""The stages of a run as commands of their own."""

from pathlib import Path
from typing import Any

import click

import sits_clean
from sits_clean.cli.console import print_notes, progress_bars
from sits_clean.cli.options import PATH, SettingsCommand, parcels_option, pick, rasters_argument
from sits_clean.errors import listed


def _open_imagery(
    rasters: tuple[str, ...], flags: dict[str, Any], jobs: int | None, progress: Any, parcels: tuple[Path, ...] = ()
) -> tuple[Any, Any]:
    from sits_clean.imagery.blocks import BlockRunner
    from sits_clean.imagery.opening import open_imagery
    from sits_clean.pipeline.extent import default_area
    from sits_clean.pipeline.resources import within_memory
    from sits_clean.settings.parcels import ParcelSettings
    from sits_clean.settings.stages import BlockSettings, ImagerySettings

    blocks, area = pick(BlockSettings, flags), default_area(parcels, pick(ParcelSettings, flags))
    cube = open_imagery(rasters, pick(ImagerySettings, flags), default_area=area)
    cube, threads = within_memory(cube, blocks.memory, jobs)
    return cube, BlockRunner(threads, blocks.scheduler, progress)


def table_options(command: Any) -> Any:
    for option in (
        click.option(
            "--classes", type=PATH, metavar="TABLE", help="A table that names, groups, colours or leaves out codes."
        ),
        click.option("--encoding", metavar="NAME", help="The encoding of a text table, such as cp1251."),
        click.option("--layer", metavar="NAME", help="The layer or sheet that holds the table."),
        click.option("--features", multiple=True, metavar="COLUMNS", help="The profile's columns, such as 'ndvi_*'."),
        click.option("--group", metavar="COLUMN", help="The parcel column. Default: parcel_id, parcel or originfid."),
        click.option("--label", metavar="COLUMN", help="The class column. Default: label."),
    ):
        command = option(command)
    return command


def _check_out(out: Path, flags: dict[str, Any], *inputs: Any) -> Any:
    """The common settings, once it is clear that ``out`` may be written. No file that a flag names is replaced."""
    from sits_clean.runtime.staging import refuse_existing, refuse_inputs
    from sits_clean.settings.recipes import PATH_KEYS
    from sits_clean.settings.stages import CommonSettings

    common = pick(CommonSettings, flags)
    refuse_inputs(
        [out], [*inputs, *(flags[key] for key in PATH_KEYS & flags.keys() if not isinstance(flags[key], tuple))]
    )
    refuse_existing(out.parent, [out.name], common.overwrite)
    return common


def _read_table(table: Path, flags: dict[str, Any]) -> Any:
    from sits_clean.samples.table import table_info

    samples = sits_clean.read_samples(
        table, flags["label"], flags["group"], flags["features"], layer=flags["layer"], encoding=flags["encoding"]
    )
    info = table_info(samples)
    parcels = f"parcels from '{info.group}'" if info.group else "no parcel column (see --group), so each row is its own"
    print_notes(samples.attrs.get("notes", []))
    click.echo(
        f"Read {len(samples):,} samples with {parcels}; {len(info.schema)} features: {listed(info.schema.names, 6)}."
    )
    return samples


@click.command(
    cls=SettingsCommand,
    settings=["ParcelSettings", "ImagerySettings", "SamplingSettings", "CommonSettings", "BlockSettings"],
)
@rasters_argument
@parcels_option
@click.option("--out", required=True, type=PATH, metavar="TABLE", help="A .csv, .parquet or .gpkg file.")
def sample(rasters: tuple[str, ...], parcels: tuple[Path, ...], out: Path, **flags: Any) -> None:
    """Extract a table of labelled NDVI profiles."""
    from sits_clean.samples.sampling import sampling_notes
    from sits_clean.samples.table import table_info
    from sits_clean.samples.writing import check_writable
    from sits_clean.settings.parcels import ParcelSettings
    from sits_clean.settings.stages import SamplingSettings

    common = _check_out(out, flags, *parcels, *rasters, *flags.get("masks", ()))
    check_writable(None, out)
    with progress_bars() as progress:
        cube, runner = _open_imagery(rasters, flags, common.jobs, progress, parcels)
        found = sits_clean.read_parcels(list(parcels), cube=cube, **dict(pick(ParcelSettings, flags)))
        samples = sits_clean.extract_samples(
            cube, found, **dict(pick(SamplingSettings, flags)), seed=common.seed, runner=runner
        )
    sits_clean.write_samples(samples, out, overwrite=common.overwrite)
    reasons = found["parcel_id"].map(table_info(samples).unsampled).astype("string").fillna(found["reason"])
    unused = [f"Unused parcels: {count:,} ({why})." for why, count in reasons.value_counts().items() if why]
    print_notes([*cube.attrs["notes"], *found.attrs["notes"], *sampling_notes(samples), *unused])
    click.echo(f"Wrote {len(samples):,} samples from {samples['parcel_id'].nunique():,} parcels to {out}")


@click.command(cls=SettingsCommand, settings=["CleaningSettings", "CommonSettings"])
@click.argument("table", type=PATH)
@table_options
@click.option("--out", required=True, type=PATH, metavar="TABLE", help="A .csv, .parquet or .gpkg file.")
def clean(table: Path, out: Path, **flags: Any) -> None:
    """Find the wrong labels in a sample table.

    Writes all rows, plus keep, score and suggested.
    """
    from sits_clean.export.outcome import lookalike_sentence
    from sits_clean.samples.table import table_info
    from sits_clean.samples.writing import check_writable
    from sits_clean.settings.stages import CleaningSettings

    common, cleaning = _check_out(out, flags, table), pick(CleaningSettings, flags)
    samples = _read_table(table, flags)
    check_writable(samples, out)
    cleaned = sits_clean.clean_samples(
        samples,
        cleaning.method,
        classes=flags["classes"],
        seed=common.seed,
        n_jobs=common.jobs,
        **cleaning.cleaner_options(),
    )
    sits_clean.write_samples(cleaned, out, overwrite=common.overwrite)
    if unusable := cleaned["score"].isna().sum():
        click.echo(f"{unusable:,} rows have no label, too few values or keep = false, and are not kept.")
    print_notes(filter(None, [lookalike_sentence(table_info(cleaned).noise)]))
    click.echo(f"Kept {cleaned['keep'].sum():,} of {len(cleaned):,} samples. Wrote {out}")


@click.command(cls=SettingsCommand, settings=["ModelSettings", "CommonSettings"])
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True, type=PATH)
@table_options
@click.option("--out", required=True, type=PATH, metavar="MODEL", help="The model file, such as model.npz.")
def train(tables: tuple[Path, ...], out: Path, **flags: Any) -> None:
    """Fit a classifier on one or more sample tables.

    Applies their keep and weight columns, if they have them. The tables may be of different years.
    """
    from sits_clean.samples.cleaning import with_classes
    from sits_clean.settings.stages import ModelSettings

    common, settings = _check_out(out, flags, *tables), pick(ModelSettings, flags)
    samples = [with_classes(_read_table(table, flags), flags["classes"]) for table in tables]
    model = sits_clean.train_model(samples, **dict(settings), seed=common.seed, n_jobs=common.jobs)
    sits_clean.save_model(model, out, overwrite=common.overwrite)
    print_notes([*model.notes, f"Wrote a model ({model.classifier}) of {len(model.legend)} classes to {out}"])


@click.command(cls=SettingsCommand, settings=["ImagerySettings", "MapSettings", "CommonSettings", "BlockSettings"])
@rasters_argument
@click.option("--model", required=True, type=PATH, metavar="MODEL", help="A model from train or run.")
@click.option("--out", required=True, type=PATH, metavar="FILE.tif", help="The map.")
@click.option("--confidence", is_flag=True, help="Also write FILE_confidence.tif.")
def classify(rasters: tuple[str, ...], model: Path, out: Path, confidence: bool, **flags: Any) -> None:
    """Map imagery with a saved model.

    The model remembers its bands, dates and mask rule. An interrupted map resumes when the command is repeated.
    """
    from sits_clean.export.outcome import map_sentence
    from sits_clean.pipeline.mapping import remembered_settings
    from sits_clean.runtime.staging import refuse_inputs
    from sits_clean.settings.stages import CommonSettings, MapSettings

    refuse_inputs([out], [model])
    common = pick(CommonSettings, flags)
    options: dict[str, Any] = dict(pick(MapSettings, flags), confidence=confidence)
    trained = sits_clean.load_model(model)
    with progress_bars() as progress:
        cube, runner = _open_imagery(rasters, remembered_settings(trained) | flags, common.jobs, progress)
        counts = sits_clean.write_map(cube, trained, out, overwrite=common.overwrite, runner=runner, **options)
    print_notes([*counts["notes"], map_sentence(counts), f"Wrote {out}"])
