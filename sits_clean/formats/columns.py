"""Column names, whatever their letter case."""

import unicodedata
from collections.abc import Iterable

import pandas as pd

from sits_clean.errors import InputError, listed


def folded(text: object) -> str:
    """Text with letter case, spacing and the encoding of accents evened out, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def match_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that the first of ``names`` to match stands for; an exact spelling wins."""
    columns = list(columns)
    for name in names:
        for column in sorted(columns, key=lambda column: column != name):
            if folded(column).replace(" ", "_") == folded(name).replace(" ", "_"):
                return column
    return None


def require_column(columns: Iterable[str], name: str | None, source: object, option: str) -> str:
    columns = list(columns)
    column = match_column(columns, name) if name else None
    if column is None:
        finding = f"has no column '{name}'" if name else f"needs `{option}`"
        raise InputError(f"{source} {finding}. Its columns are {listed(columns, 30)}. Name one with `{option}`.")
    return column


def without_clashes(table: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """Prefix ``src_`` to columns whose name is ``taken``, or is another column's."""
    used, names = set(taken), []
    for name in map(str, table.columns):
        while folded(name) in used:
            name = f"src_{name}"
        used.add(folded(name))
        names.append(name)
    return table.set_axis(names, axis=1)
