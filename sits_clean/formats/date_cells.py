"""Dates in the cells of a table."""

import re
from datetime import date, timedelta

import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.dates import MAX_LENGTH, Stamp, find_stamps, read_series
from sits_clean.formats.labels import as_text, label_key


def serial_stamps(text: str) -> list[Stamp]:
    """Days as spreadsheets count them, and milliseconds as Earth Engine does."""
    stamps = []
    for match in re.finditer(r"(?<![\w.])(?:([345][0-9]{4})(?:\.[0-9]+)?|(1[0-9]{12}|[4-9][0-9]{11}))(?!\w)", text):
        days = int(match[1]) - 25569 if match[1] else int(match[2]) // 86_400_000
        stamps.append(Stamp(match[0], match.start(), {"": date(1970, 1, 1) + timedelta(days)}))
    return stamps


def _stamps(cells: pd.Series) -> dict[str, Stamp | None]:
    """The date, or None, in each distinct text of a column that is not blank."""
    texts = [text for text in cells.astype("string").dropna().unique() if label_key(text) not in ("", "na", "none")]
    short = {text: as_text(text)[:MAX_LENGTH] for text in texts}
    found = {text: serial_stamps(s) if s.replace(".", "", 1).isdigit() else [] for text, s in short.items()}
    return {text: next(iter(found[text] or find_stamps(short[text])), None) for text in texts}


def mostly_dates(cells: pd.Series) -> bool:
    stamps = _stamps(cells.dropna().head(1000)).values()
    return 2 * sum(map(bool, stamps)) > len(stamps)


def as_dates(cells: pd.Series, culprit: str, remedy: str) -> pd.Series:
    """A column as days, all read the same way. A blank gives NaT."""
    stamps = {}
    for text, stamp in _stamps(cells).items():
        if stamp is None:
            raise InputError(f"{culprit} holds '{text[:60]}', which is not a date. {remedy}")
        stamps[text] = stamp
    days = read_series(list(stamps.values()), [culprit] * len(stamps), remedy)
    return pd.to_datetime(cells.astype("string").map(dict(zip(stamps, days, strict=True)))).astype("datetime64[ms]")
