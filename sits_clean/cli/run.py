"""The commands for a whole job: ``run``, ``check`` and ``inspect``."""

from pathlib import Path
from typing import Any

import click

import sits_clean
from sits_clean.cli.console import print_notes, print_table, progress_bars
from sits_clean.cli.options import PATH, SettingsCommand, rasters_argument
from sits_clean.errors import InputError, listed


def _run_job(job: str, rasters: tuple[str, ...], flags: dict[str, Any]) -> None:
    from sits_clean.settings.base import validated
    from sits_clean.settings.recipes import read_recipe
    from sits_clean.settings.stages import Recipe, StudyRecipe

    if len(rasters) == 1 and Path(rasters[0]).suffix.lower() == ".toml":
        recipe = read_recipe(rasters[0], **flags)
    else:
        recipe = validated(Recipe, flags | {"rasters": rasters})
    if isinstance(recipe, StudyRecipe):
        from sits_clean.cli.study import run_and_print

        run_and_print(recipe.study, n_jobs=recipe.jobs, **recipe.model_dump(exclude={"study", "jobs"}))
        return

    from sits_clean.export.outcome import outcome

    with progress_bars() as progress:
        record = getattr(sits_clean, job)(**dict(recipe), progress=progress)
    print_notes([*record["notes"], *outcome(record)])
    start = "report.html, or project.qgs in QGIS" if recipe.report else "project.qgs in QGIS"
    print_notes([f"Wrote {listed(record['outputs'], 20)} to {recipe.out.resolve()}", f"Start with {start}."])


@click.command(cls=SettingsCommand, settings=["Recipe"])
@rasters_argument
def run(rasters: tuple[str, ...], **flags: Any) -> None:
    """Clean the labels, map the scene and measure the accuracy.

    RASTERS are files, folders, globs, URLs or STAC, and need --parcels, --label and --out. Or give one RECIPE.toml
    with the same settings; flags then override it. An interrupted run resumes when the command is repeated.
    """
    _run_job("run", rasters, flags)


@click.command(cls=SettingsCommand, settings=["Recipe"])
@rasters_argument
def check(rasters: tuple[str, ...], **flags: Any) -> None:
    """Judge every label of a register, and make no map.

    It takes what run takes, and writes the verdicts, the cleaned vectors, a QGIS project and the report.
    """
    _run_job("check", rasters, flags)


@click.command(cls=SettingsCommand, settings=["ParcelSettings", "ImagerySettings", "SamplingSettings"])
@rasters_argument
@click.option("--parcels", multiple=True, type=PATH, metavar="FILE", help="Labelled polygons or points, or an old map.")
def inspect(rasters: tuple[str, ...], parcels: tuple[Path, ...], **flags: Any) -> None:
    """Show how the inputs are understood, and every problem."""

    found = sits_clean.inspect_inputs(list(rasters), list(parcels) or None, **flags)
    if len(found.images):
        print_table(found.images)
    if grid := found.grid:
        crs = grid.crs.to_string() if grid.crs.to_epsg() else grid.crs.to_proj4()
        click.echo(f"\nGrid: {grid.width} × {grid.height} pixels of {abs(grid.transform.a):.6g} in {crs}\n")
    if found.classes is not None:
        print_table(found.classes)
        click.echo()
    print_notes(found.notes)
    if found.problems:
        raise InputError("a run would stop at these problems.\n" + "\n".join(f"- {text}" for text in found.problems))
    click.echo("No problems found.")
