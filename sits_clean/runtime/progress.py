"""Reporting how far a job has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # a stage's name, its finished steps and their total


def silent(stage: str, done: int, total: int) -> None:
    """The progress callback of a caller who wants none."""
