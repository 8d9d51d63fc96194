"""What the commands show in a terminal."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from sits_clean.runtime.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A ``(stage, done, total)`` callback that draws a bar per stage on a terminal, or logs stage names."""
    if not sys.stderr.isatty():
        seen: set[str] = set()

        def log(stage: str, done: int, total: int) -> None:
            if stage not in seen:
                seen.add(stage)
                click.echo(f"{stage}...", err=True)

        yield log
        return

    from rich.console import Console
    from rich.progress import Progress as Bars
    from rich.progress import TaskID, TimeElapsedColumn

    with Bars(*Bars.get_default_columns()[:3], TimeElapsedColumn(), console=Console(stderr=True)) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield draw


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def print_table(table: pd.DataFrame) -> None:
    named_rows = any(name is not None for name in table.index.names)
    click.echo(table.to_string(index=named_rows, na_rep="-", float_format=_number))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(with_flags(note))


def with_flags(text: str) -> str:
    """A message of the library with its keywords as flags: `mask_rule="zero"` becomes --mask-rule zero."""

    def flag(found: re.Match[str]) -> str:
        value = (found[2] or "").strip('"')
        return "--" + found[1].replace("_", "-") + ("" if value in ("", "True") else f" {shlex.quote(value)}")

    return re.sub(r"`([a-z_]+)(?:=([^`]*))?`", flag, text)
