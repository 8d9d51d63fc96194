"""Which columns of a sample table hold the profile."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.schema import dated_columns
from sits_clean.formats.columns import folded
from sits_clean.formats.date_cells import mostly_dates
from sits_clean.formats.dates import MONTHS, are_years, find_stamps, month_steps, name_shape
from sits_clean.formats.delimited import as_numbers
from sits_clean.formats.names import natural_order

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
IDS = re.compile(f"{_THING}|({_THING}|[fgou]|uu)?id|id{_THING}|name|site|[xy]|lon|long|lng|lat|longitude|latitude")
TIMES = re.compile("date|datetime|time|timestamp|datum|fecha|day|doy|month|week|step")
# Zonal statistics put these beside the values of a date. They describe the pixels, or the observation's quality.
COUNTS = re.compile(
    "n|count|cnt|npix|npixels|nobs|pixels|valid|qa|quality|scl|cloud|clouds|cloudy|cloudcover|mask|flag"
)
SPREADS = re.compile("std|stdev|stddev|sd|var|variance|variety|range|iqr|cv|sum|skew|kurtosis")
# Any of these can stand for a date. Of several, the first is taken.
CENTRES = (
    "",
    "mean",
    "avg",
    "average",
    "median",
    "med",
    "max",
    "maximum",
    "majority",
    "min",
    "minimum",
    "minority",
    "p",
)
SERIES = 3
LARGEST_STORED_VALUE = 65_535


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _named(name: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in _words(name))


def _is_numeric(cells: pd.Series) -> bool:
    if cells.dtype.kind in "bMmfiu":
        return cells.dtype.kind in "fiu" and not np.all(pd.isna(cells.array))
    numbers, stray = as_numbers(cells.dropna().head(1000))
    return bool(numbers.notna().sum() > stray.sum())


def _is_measurement(cells: pd.Series) -> bool:
    """Neither a row counter nor as large as a coordinate or a long code."""
    numbers = as_numbers(cells)[0]
    counts_rows = len(numbers) > 10 and numbers.is_unique and numbers.max() - numbers.min() == len(numbers) - 1
    return not counts_rows and numbers.abs().median() <= LARGEST_STORED_VALUE


def _statistic(name: str) -> tuple[str, str]:
    """What a column measures, and by which of the ``CENTRES``. ``p`` is a percentile, as in ``ndvi_1_p90``."""
    words = _words(name)
    centre = next((word for word in words if word in CENTRES and (word != "p" or re.search(r"._p\d", name))), "")
    return " ".join(word for word in words if word != centre), centre


def band_word(name: str) -> str:
    """A column's name without its statistic, as it starts the names of features."""
    centre = _statistic(name)[1]
    return re.sub(r"[\W_]+", "_", re.sub(centre, "", name, count=1, flags=re.IGNORECASE)).strip("_").lower() or "ndvi"


def _one_statistic(names: Iterable[str]) -> list[str]:
    """Leave out counts and spreads, and keep one central value of each band."""
    found = {name: _statistic(name) for name in names if not _named(name, COUNTS) and not _named(name, SPREADS)}
    best = dict(sorted(found.values(), key=lambda pair: CENTRES.index(pair[1]), reverse=True))
    return [name for name, (band, centre) in found.items() if best[band] == centre]


def _places_in_series(name: str) -> list[tuple[str, int]]:
    """Each way in which a name can be a step of a series: the name with a gap for the step, and the step.

    A step is a number, a month, or a month of some year. Names numbered by year are attributes, not a season.
    """
    text, places = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name[:200]).lower(), []
    for token in re.finditer(r"([0-9]{1,9})(?:a$)?|[^\W\d_]+", text):  # B8A follows B8
        if token[0] in MONTHS or (token[1] and not re.fullmatch(r"(19|20)\d\d", token[1])):
            places.append((f"{text[: token.start()]}#{text[token.end() :]}", MONTHS.get(token[0]) or int(token[1])))
    for stamp in find_stamps(text) if re.search(r"(19|20)\d\d", text) else []:
        places.append((text.replace(stamp.text, "#"), min(stamp.readings.values()).toordinal()))
    return places[::-1]


def _days_without_year(names: Sequence[str]) -> dict[str, int]:
    """The steps of names with a month and a day or a short year, such as ``25-Mar``, ``Nov-20`` or ``NDVI_03_25``."""
    found = month_steps(names)
    if are_years([number for _, number in found.values()]):
        return {name: 100 * year + month for name, (month, year) in found.items()}
    pairs = {name: re.fullmatch(r"(?i)(?:ndvi)?[-_. ]?(\d\d?)[-_./](\d\d?)", name) for name in names}
    numbers = {name: (int(pair[1]), int(pair[2])) for name, pair in pairs.items() if pair}
    if not found and numbers:
        firsts = [first for first, _ in numbers.values()]
        day_first = max(firsts) > 12 and not are_years(firsts)
        found = {name: (second, first) if day_first else (first, second) for name, (first, second) in numbers.items()}
    return {name: 100 * month + day for name, (month, day) in found.items()}


def _series(names: Sequence[str]) -> dict[str, list[str]]:
    """Names in time order, by the longest series that each can belong to."""
    places = {name: _places_in_series(name) for name in names}
    for name, step in _days_without_year(names).items():
        places[name].append((name_shape(name), step))
    sizes = Counter(stem for found in places.values() for stem, _ in found)
    taken = {place for found in places.values() for place in found}
    series = defaultdict(list)
    for name, found in places.items():
        # Earth Engine names the bands of a stack NDVI, NDVI_1, NDVI_2.
        if (f"{name.lower()}_#", 1) in taken and (f"{name.lower()}_#", 0) not in taken:
            found = [(f"{name.lower()}_#", 0)]
        if found:
            stem, step = max(found, key=lambda place: sizes[place[0]])
            series[stem].append((name, step))
    bands = {band: at for at, band in enumerate(dict.fromkeys(re.sub(r"\d", "", stem) for stem in series))}
    stems = sorted(
        series, key=lambda stem: ("ndvi" not in _words(stem), bands[re.sub(r"\d", "", stem)], natural_order(stem))
    )
    return {stem: _in_order(series[stem]) for stem in stems}


def _in_order(members: list[tuple[str, int]]) -> list[str]:
    """Sort by step, unless the steps only wrap around, as the months of a crop year do."""
    names, steps = map(list, zip(*members, strict=True))
    if (np.diff(steps) < 0).sum() == 1 and steps[-1] < steps[0] and names != sorted(names):
        return names
    order = np.argsort(steps, kind="stable")
    if max(steps) <= 12 and MONTHS.keys() & set(_words(names[0])):
        # A season starts after the months that are missing.
        gaps = np.diff(np.sort(steps), prepend=max(steps) - 12)
        order = np.roll(order, -gaps.argmax() if gaps.max() > 2 else 0)
    return [names[at] for at in order]


def series_columns(table: pd.DataFrame) -> list[str]:
    """The first kind of series that the table has: dated, Orfeo ToolBox's, or numbered or monthly."""
    candidates = _one_statistic(
        name for name in table.columns if isinstance(name, str) and not _named(name, BOOKKEEPING)
    )
    # A date without any value stays, so that the profile keeps its length.
    steps = [name for name in candidates if _is_numeric(table[name]) or table[name].isna().all()]
    if len(dated := dated_columns(steps, short=False)) >= 2:
        return list(dated)
    # Months do not displace a numbered series, since they may be those of the weather.
    dated = dated_columns(steps)
    if dated and all(len(names) < SERIES for names in _series([name for name in steps if name not in dated]).values()):
        return list(dated)
    series = _series(steps)
    toolbox = series.get("value_#") or series.get("band_#")
    taken = toolbox or [name for members in series.values() if len(members) >= SERIES for name in members]
    shapes, placed = {shape for shape in map(name_shape, taken) if shape.count("#") > 1}, set(taken)
    if left := [name for name in steps if name not in placed and name_shape(name) in shapes]:
        raise InputError(
            f"The columns {listed(left, 3)} are named like those of the profile, such as {taken[0]}, but their place "
            "in it is unclear. Name the columns like 2021-03-25, or list them in time order in `features`."
        )
    return taken


def measured_columns(table: pd.DataFrame, one_statistic: bool = False) -> list[str]:
    """The numeric columns that are no bookkeeping."""
    names = [name for name in table.columns if not any(_named(name, kind) for kind in (BOOKKEEPING, PLACES, COUNTS))]
    names = _one_statistic(names) if one_statistic else names
    return [name for name in names if _is_numeric(table[name]) and _is_measurement(table[name])]


def identifying_columns(table: pd.DataFrame) -> list[str]:
    """The columns that may tell one sample from another."""
    return [name for name in table.columns if _named(name, IDS) or name == ".geo"]


def time_columns(table: pd.DataFrame) -> list[str]:
    """The columns that may give each row's time: those of dates first, then those of numbers with such a name."""
    names = [name for name in table.columns if _named(name, TIMES) or "index" in _words(name)]
    texts = [name for name in table.columns if name not in names and not _is_numeric(table[name])]
    dated = [name for name in (*names, *texts) if mostly_dates(table[name])]
    counted = [name for name in names if TIMES.fullmatch(folded(name)) and name not in dated]
    return [name for name in [*dated, *counted] if table[name].nunique() >= SERIES]


def matching_columns(columns: Iterable[str], patterns: Sequence[str]) -> list[str]:
    names, wildcards = set(map(folded, patterns)), [folded(p) for p in patterns if re.search(r"[*?\[]", p)]
    return [name for name in columns if folded(name) in names or any(fnmatchcase(folded(name), p) for p in wildcards)]


def _profile(table: pd.DataFrame) -> list[str]:
    if names := series_columns(table):
        return names
    names, times = measured_columns(table), time_columns(table)
    if times and len(_one_statistic(set(names) - set(times))) == 1:
        raise InputError(
            f"The table seems to have a row for each date in '{times[0]}'. Pivot it to a column for each date, "
            "or read it from a file and name the samples' ids with `group`."
        )
    return names


def feature_columns(table: pd.DataFrame, patterns: Sequence[str] = ()) -> list[str]:
    """The columns that match ``patterns``, or else those of the profile, by band and then in time order.

    Ids, coordinates, counts and other bookkeeping are taken only if a pattern names them.
    """
    columns = [name for name in table.columns if isinstance(name, str) and name != "geometry"]
    chosen = matching_columns(columns, patterns) if patterns else _profile(table[columns])
    if not chosen:
        raise InputError(
            f"No column of the table holds a profile. Its columns are {listed(columns, 30)}. "
            'Name the right ones with `features`, for example `features="ndvi_*"`.'
        )
    if len(dated := dated_columns(chosen)) == len(chosen):
        bands = {band: at for at, band in enumerate(dict.fromkeys(band for band, _ in dated.values()))}
        return sorted(chosen, key=lambda name: (dated[name][0] != "ndvi", bands[dated[name][0]], dated[name][1]))
    ordered = [name for members in _series(chosen).values() if len(members) >= SERIES for name in members]
    return ordered if len(ordered) == len(chosen) else chosen
