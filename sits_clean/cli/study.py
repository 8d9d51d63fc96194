"""``sits-clean study``: the papers' experiments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sits_clean.cli.options import Command

Callback = Callable[..., None]

COMMON = (
    click.argument("table", required=False, type=click.Path(path_type=Path)),
    click.option(
        "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Folder for the results."
    ),
    click.option("--label", metavar="COLUMN", help="The table's class column."),
    click.option("--group", metavar="COLUMN", help="The table's parcel column."),
    click.option("--classes", "n_classes", type=int, metavar="N", help="Classes to simulate.  [default: 5]"),
    click.option("--repeats", default=3, show_default=True, metavar="N", help="Draws of data and noise."),
    click.option("--seed", default=0, show_default=True, metavar="N", help="Seed of every random choice."),
    click.option("--jobs", "n_jobs", type=int, metavar="N", help="Threads.  [default: every core]"),
    click.option("--overwrite", is_flag=True, help="Replace earlier results."),
)
NOISE = (
    click.option("--systematic", is_flag=True, help="Always mistake a class for the next one."),
    click.option("--by-pixel", is_flag=True, help="Relabel single pixels, not whole parcels."),
)


def _options(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    def add(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def run_and_print(name: str, out: Path, **settings: Any) -> None:
    from sits_clean.cli.console import print_table, progress_bars
    from sits_clean.studies.catalog import digest, run_study

    with progress_bars() as progress:
        summary = run_study(name, out, progress=progress, **settings)
    print_table(digest(name, summary))
    click.echo(f"Data: {settings['table'] or 'simulated'}. Repeats: {settings['repeats']}.")
    click.echo(f"Wrote {name}.csv, {name}_runs.csv and {name}.png to {out}")


@click.group()
def study() -> None:
    """Run the papers' experiments on a labelled table, or on simulated data."""


@study.command(cls=Command)
@_options(*COMMON, *NOISE)
@click.option("--methods", multiple=True, metavar="NAMES", help="Only these methods, such as vote,binary.")
def detection(methods: tuple[str, ...], **settings: Any) -> None:
    """Compare the detectors at 5% to 95% noise.

    Fig. 2 of Pelletier et al., on TABLE or else on simulated data.
    """
    run_and_print("detection", methods=" ".join(methods).lower().replace(",", " ").split(), **settings)


@study.command(cls=Command)
@_options(*COMMON, *NOISE)
def iterations(**settings: Any) -> None:
    """Follow accuracy through the removal loop.

    Fig. 3 of Pelletier et al., on TABLE or else on simulated data.
    """
    run_and_print("iterations", **settings)


@study.command(cls=Command)
@_options(*COMMON)
def ensembles(**settings: Any) -> None:
    """Compare C4.5 and its ensembles under noise.

    Pal's tables with clean, noisy and cleaned labels, on TABLE or else on simulated data.
    """
    run_and_print("ensembles", **settings)
