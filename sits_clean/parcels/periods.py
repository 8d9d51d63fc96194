"""The period in which each label holds."""

import re
from collections.abc import Sequence

import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import folded, require_column
from sits_clean.formats.date_cells import as_dates, mostly_dates
from sits_clean.formats.labels import label_key

# Names are compared without their spaces and underscores.
FRAMES = ("{}", "{}date", "date{}", "valid{}", "{}time", "period{}", "season{}", "{}year", "year{}")
ENDS = (("from", "to"), ("from", "until"), ("start", "end"), ("begin", "end"), ("debut", "fin"), ("von", "bis"))
YEAR = re.compile(
    "(crop|harvest|survey|ref|reference|claim|label|campaign|obs)?(year|yr)"
    "|ann[ée]e|campagne|(antrags|ernte)?jahr|a[nñ]o|anno|jaar"
)
# Registers and surveys cover some years. A wider spread is that of the years in which something was planted or built.
MOST_YEARS = 25
WHOLE_YEAR = r"(19|20)\d\d"
NO_END = r"(2[1-9]|[3-9]\d)\d\d-.*|(2999|9999)\d{4}(\.0)?|.*\b(2999|9999)"
REMEDY = 'Write it as year-month-day, or give `period="none"` if it does not say when the labels hold.'


def _year_keys(cells: pd.Series) -> pd.Series:
    """The cells in one spelling. 0 stands for a blank."""
    texts = cells.astype("string")
    keys = {text: key for text in texts.dropna().unique() if (key := label_key(text)) not in ("", "0", "na")}
    return texts.map(keys).astype("string")


def _years(cells: pd.Series) -> pd.Series | None:
    """A column as whole years, or None if it holds anything else."""
    keys = _year_keys(cells)
    return keys if keys.notna().any() and keys.dropna().str.fullmatch(WHOLE_YEAR).all() else None


def _between(parcels: pd.DataFrame, start: str, end: str) -> pd.DataFrame:
    """Both columns are read as one series, so that either can show whether the day or the month comes first."""
    ends = []
    for name, day in ((start, "-01-01"), (end, "-12-31")):
        years, texts = _years(parcels[name]), parcels[name].astype("string")
        ends.append(texts.mask(texts.str.fullmatch(NO_END, na=False)) if years is None else years + day)
    days = as_dates(pd.concat(ends), f"Column {listed(dict.fromkeys(map(repr, (start, end))))}", REMEDY).to_numpy()
    return pd.DataFrame({"first": days[: len(parcels)], "last": days[len(parcels) :]}, parcels.index)


def _period_columns(parcels: pd.DataFrame) -> list[str]:
    names = {re.sub(r"[\W_]", "", folded(name)): name for name in parcels.columns}
    for keys in ((frame.format(start), frame.format(end)) for frame in FRAMES for start, end in ENDS):
        pair = [names[key] for key in keys if key in names]
        # The same names serve for road nodes and for changes of class, and, a day apart, for a survey form's times.
        if len(pair) == 2 and (_years(parcels[pair[0]]) is not None or mostly_dates(parcels[pair[0]])):
            periods = _between(parcels, *pair)
            if not (periods["last"] - periods["first"] <= pd.Timedelta(days=1)).mean() > 0.5:
                return pair
    columns = {name: _years(parcels[name]) for key, name in names.items() if YEAR.fullmatch(key)}
    for name in (name for name, cells in columns.items() if cells is None):
        keys = _year_keys(parcels[name]).dropna()
        is_year = keys.str.fullmatch(WHOLE_YEAR)
        if is_year.any() and is_year.mean() > 0.5 and int(keys[is_year].max()) - int(keys[is_year].min()) <= MOST_YEARS:
            raise InputError(
                f"Column '{name}' holds years, but also '{keys[~is_year].iloc[0]}'. Correct or empty such cells, or "
                'give `period="none"` if it does not say when the labels hold.'
            )
    years = {name: cells.dropna().astype(int) for name, cells in columns.items() if cells is not None}
    distinct = list({tuple(cells): name for name, cells in reversed(years.items())}.values())
    if len(distinct) > 1 or any(cells.max() - cells.min() > MOST_YEARS for cells in years.values()):
        raise InputError(
            f"It is unclear whether {' or '.join(map(repr, distinct))} gives the year in which each label holds. "
            'Name that column with `period`, or give `period="none"`.'
        )
    return distinct


def label_periods(parcels: pd.DataFrame, period: Sequence[str] = ()) -> pd.DataFrame | None:
    """The ``first`` and ``last`` day on which each row's label holds, or None if the table does not say.

    ``period`` names a column of years, or two columns of dates; by default their names give them away. A year runs
    from 1 January to 31 December. ``attrs`` has the source ``columns``, and whether they are ``yearly``.
    """
    if [folded(name) for name in period] == ["none"]:
        return None
    columns = [require_column(parcels.columns, name, "The parcel table", "period") for name in period]
    if not (columns := columns or _period_columns(parcels)):
        return None
    periods = _between(parcels, columns[0], columns[-1])
    if (backwards := periods[periods["last"] < periods["first"]]).size:
        first, last = backwards.iloc[0]
        raise InputError(
            f"In the columns {listed(columns)}, a period ends on {last:%Y-%m-%d}, before its start on "
            f'{first:%Y-%m-%d}. Correct it, or give `period="none"`.'
        )
    periods.attrs = {"columns": columns, "yearly": all(_years(parcels[name]) is not None for name in columns)}
    return periods
