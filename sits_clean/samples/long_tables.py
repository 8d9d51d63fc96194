"""Tables with a row for each sample and date, turned into a row for each sample."""

import re
from collections.abc import Sequence

import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.features.scaling import COMMON_FILL
from sits_clean.formats.columns import match_column
from sits_clean.formats.date_cells import as_dates
from sits_clean.formats.dates import MONTHS
from sits_clean.formats.delimited import require_numbers
from sits_clean.formats.labels import as_text, label_key
from sits_clean.samples.columns import (
    SERIES,
    band_word,
    identifying_columns,
    matching_columns,
    measured_columns,
    series_columns,
    time_columns,
)

# Overlapping tiles give some dates twice. Where most are, the rows differ in something else, such as the band.
MOST_REPEATS = 0.4


def _steps(table: pd.DataFrame, time: str, source: object) -> pd.Series:
    """Each row's date as YYYYMMDD, or else its number, with as many digits as the largest."""
    texts = table[time].astype("string")
    texts = texts.map({text: str(MONTHS.get(text.lower(), as_text(text))) for text in texts.dropna().unique()})
    texts = texts.astype("string")
    if texts.str.fullmatch(r"\d{1,3}").all():
        year, month = (match_column(table.columns, name) for name in ("year", "month"))
        if not year or not re.fullmatch("(?i)month|day|doy", time):
            return texts.str.zfill(max(2, texts.str.len().max()))
        years = table[year].map(as_text)
        if not month:
            texts = years + "_doy" + texts
        else:
            day = match_column(table.columns, "day")
            texts = years + "-" + table[month].map(as_text) + "-" + (table[day].map(as_text) if day else "1")
    days = as_dates(texts, f"{source}: column '{time}'", "Write the dates as year-month-day.")
    return days.dt.strftime("%Y%m%d")


def _recurs(times: pd.Series, samples: pd.Series) -> bool:
    return times.groupby(samples).nunique().mean() > SERIES - 0.5


def _sample_numbers(keys: pd.DataFrame, steps: pd.Series) -> pd.Series:
    """Number the samples by as few of the ``keys`` as tell them apart."""
    samples = pd.Series(0, keys.index)
    for _, key in keys.items():
        finer = key.groupby([samples, key], dropna=False, sort=False).ngroup()
        if _recurs(steps, finer):
            samples = finer
            if not pd.MultiIndex.from_arrays([samples, steps]).has_duplicates:
                break
    return samples


def pivoted(
    table: pd.DataFrame, label: str, group: str | None, patterns: Sequence[str], source: object
) -> tuple[pd.DataFrame, list[str]] | None:
    """A long table with one row a sample, and the columns of its profile. None for any other table.

    Columns that are the same on all of a sample's dates are kept. Two values of one day are averaged.
    """
    others = table.drop(columns=[name for name in (label, group, "geometry") if name in table])
    if not (times := time_columns(others)) or series_columns(others):
        return None
    named = [*filter(None, [group]), *(name for name in identifying_columns(others) if name not in times)]
    # An id of any other name has one row for each date.
    keys = table[
        named or [name for name in others if name not in times and not others.duplicated([name, times[0]]).any()]
    ]
    time = next((time for time in times if any(_recurs(table[time], key) for _, key in keys.items())), None)
    if time is None:
        return None
    steps = _steps(table, time, source)
    samples = _sample_numbers(keys, steps)
    if (table[label].map(label_key).replace("", None).groupby(samples).nunique() > 1).any():
        raise InputError(
            f"{source} has a row for each date, and some samples change their '{label}' from date to date. "
            "Keep the rows of one season, or give each season of a parcel its own id."
        )
    steady = [name for name in others if others[name].astype("string").groupby(samples).nunique().max() <= 1]
    changing = others.drop(columns=[*steady, *times], errors="ignore")
    bands = matching_columns(changing.columns, patterns) or measured_columns(changing, one_statistic=True)
    cells = pd.MultiIndex.from_arrays([samples, steps])
    if not bands or cells.duplicated().mean() > MOST_REPEATS:
        raise InputError(
            f"{source} has a row for each date in '{time}', but not one value for each sample and date among "
            f"{listed(changing.columns) or 'its columns'}. Give each band a column, and name the samples' ids with "
            "`group` and the values with `features`."
        )
    values = require_numbers(table[bands], source).set_axis(cells)
    profiles = values.mask(values.isin(COMMON_FILL)).groupby(level=[0, 1]).mean().unstack()
    words = [band_word(band) for band in bands]
    names = dict(zip(bands, words if len(set(words)) == len(bands) else bands, strict=True))
    profiles.columns = [f"{names[band]}_{step}" for band, step in profiles.columns]
    described = pd.DataFrame(table[[name for name in table if name in (label, group, *steady)]])
    wide = described.groupby(samples).first().join(profiles).reset_index(drop=True)
    note = f"{source} has a row for each date in '{time}'; its {len(table):,} rows became {len(wide):,} profiles."
    wide.attrs["notes"] = [*table.attrs.get("notes", []), note]
    return wide, list(profiles.columns)
