"""Which columns of a sample table hold the profile."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.schema import dated_columns
from sits_clean.formats.columns import folded
from sits_clean.formats.dates import MONTHS
from sits_clean.formats.delimited import as_numbers

_THING = "(parcel(le)?|field|poly(gon)?|plot|point|sample|pixel|row|object|origin)"
# A column with one of these words in its name describes the sample, not the land.
BOOKKEEPING = re.compile(
    f"({_THING}|[fgou]|uu|originf)?id|id{_THING}|{_THING}(no|nr|num)|parcel(le)?|polygon|unnamed|src"
    "|code|class|label|crop|culture|hcat|weight|keep|score|suggested|fold|area|surf|surface|perimeter"
)
# These too, unless the column is one of a numbered series, like x1, x2, x3.
PLACES = re.compile(
    f"{_THING}|[xyz](c|coord|pos|utm)?|coord[sxy]?|coordinates?|lon|long|lng|lat|longitude|latitude|east|easting"
    "|north|northing|utm[xyen]?|col|column|line|index|idx|no|nr|num|number|group|tile|ha|leng|length|year|date|cat"
)
SERIES = 3
LARGEST_STORED_VALUE = 65_535


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _named(name: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in _words(name))


def _is_numeric(cells: pd.Series) -> bool:
    if pd.api.types.is_bool_dtype(cells) or pd.api.types.is_datetime64_any_dtype(cells):
        return False
    numbers, stray = as_numbers(cells.dropna().head(1000))
    return bool(numbers.notna().sum() > stray.sum())


def _is_measurement(cells: pd.Series) -> bool:
    """Neither a row counter nor as large as a coordinate or a long code."""
    numbers = as_numbers(cells)[0]
    counts_rows = len(numbers) > 10 and numbers.is_unique and numbers.max() - numbers.min() == len(numbers) - 1
    return not counts_rows and numbers.abs().median() <= LARGEST_STORED_VALUE


def _numbered_series(names: Sequence[str]) -> dict[str, list[str]]:
    """Names by the text before their number. Those numbered by year are attributes, not a season."""
    series = defaultdict(list)
    for name in names:
        if (found := re.match(r"(\D*)(\d+)", name)) and not re.fullmatch(r"(19|20)\d\d", found[2]):
            series[folded(found[1])].append((name, int(found[2][:9])))
    return {stem: _in_order(members) for stem, members in series.items()}


def _in_order(members: list[tuple[str, int]]) -> list[str]:
    """Sort a run of consecutive numbers, unless it only wraps around, as the months of a crop year do."""
    numbers = np.array([number for _, number in members])
    shuffled = (np.diff(np.sort(numbers)) == 1).all() and (np.diff(numbers) != 1).sum() > 1
    return [name for name, _ in (sorted(members, key=lambda member: member[1]) if shuffled else members)]


def _profile(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """The first kind of column that the table has: dated, Orfeo ToolBox's, numbered, monthly, or just numeric."""
    candidates = [name for name in columns if not _named(name, BOOKKEEPING)]
    numeric = [name for name in candidates if _is_numeric(table[name])]
    # A date without any value stays, so that the profile keeps its length.
    steps = [name for name in candidates if name in numeric or table[name].isna().all()]
    series = _numbered_series(steps)
    kinds = [
        (list(dated_columns(steps)), 2),
        (series.get("value_") or series.get("band_", []), 1),
        ([name for members in series.values() if len(members) >= SERIES for name in members], SERIES),
        ([name for name in steps if MONTHS.keys() & set(_words(name))], SERIES),
    ]
    for names, fewest in kinds:
        if len(names) >= fewest:
            return names
    return [name for name in numeric if not _named(name, PLACES) and _is_measurement(table[name])]


def feature_columns(table: pd.DataFrame, patterns: Sequence[str] = ()) -> list[str]:
    """The columns that match ``patterns``, or else those of the profile; dated ones by band, then date.

    Ids, coordinates and other bookkeeping are taken only if a pattern names them.
    """
    columns = [name for name in table.columns if isinstance(name, str) and name != "geometry"]
    matching = [name for name in columns if any(fnmatchcase(folded(name), folded(p)) for p in patterns)]
    chosen = matching if patterns else _profile(table, columns)
    if not chosen:
        raise InputError(
            f"No column of the table holds a profile. Its columns are {listed(columns, 30)}. "
            'Name the right ones with `features`, for example `features="ndvi_*"`.'
        )
    if len(dated := dated_columns(chosen)) == len(chosen):
        bands = list(dict.fromkeys(band for band, _ in dated.values()))
        chosen.sort(key=lambda name: (dated[name][0] != "ndvi", bands.index(dated[name][0]), dated[name][1]))
    return chosen
