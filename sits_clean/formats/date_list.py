"""A list of dates, one for each band or file."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from sits_clean.errors import InputError
from sits_clean.formats.dates import MAX_LENGTH, Stamp, find_stamps, read_series
from sits_clean.formats.text import read_text

MAX_BYTES = 1_000_000
MAX_LINES = 25_000
_FIELDS = re.compile(r"[,;\t|]")
_RASTER = re.compile(r"[^,;\t|\"'/\\]*\.(?:tiff?|jp2|img|vrt|hdf|nc)\b")
_QUOTES = " \"'[]()"


@dataclass(frozen=True)
class DateList:
    """The days of a list in its order, and by file name (lower case, no extension) where it gives names."""

    path: Path
    days: list[date]
    by_name: dict[str, date]


@dataclass(frozen=True)
class _Row:
    number: int
    text: str
    stamps: list[Stamp]
    name: str | None

    @property
    def rest(self) -> str:
        """What stands beside the dates."""
        text = self.text
        for stamp in self.stamps:
            text = text.replace(stamp.text, "", 1)
        return text

    @property
    def shape(self) -> tuple[bool, int]:
        """Enough of the row's layout to tell the entries from a title or footer that holds a date."""
        fields = [field for field in _FIELDS.split(self.rest) if field.strip(_QUOTES)]
        return bool(re.search(r"[^\W\d_]{2}", self.rest)), len(fields)


def read_date_list(path: Path, pattern: str | None = None, names: frozenset[str] = frozenset()) -> DateList:
    """Read dates from lines, from one line or from a table with any separator, title lines and header.

    ``names`` are the rasters' file names in lower case and without extension; rows may refer to them.
    """
    # A quoted cell may hold line breaks.
    text = re.sub(r'"[^"]{0,1000}"', lambda cell: " ".join(cell[0].splitlines()), read_text(path, MAX_BYTES))
    lines = [line.split("#")[0].strip().lower() for line in text.splitlines()]
    if sum(map(bool, lines)) > MAX_LINES:
        raise InputError(f"{path}: over the limit of {MAX_LINES:,} lines. Check that it is the list of dates.")
    lines = _join_columns(lines)
    rows = [_row(number, line, pattern, names) for number, line in enumerate(lines, 1) if line]
    if not any(row.stamps and not row.shape[0] for row in rows):
        rows = [_Row(row.number, row.text, row.stamps or _serials(row.text), row.name) for row in rows]
    entries = _entries(rows)
    if not entries:
        raise InputError(f"{path}: no dates found. Write one date a line, as 2021-03-25.")
    usual = Counter(row.shape for row in entries).most_common(1)[0][0]
    for row in rows:
        inside = entries[0].number < row.number < entries[-1].number
        numeric = re.search(r"\d[-./]?\d", row.text) and (inside or not (row.shape[0] or usual[0]))
        if not row.stamps and numeric:
            raise InputError(f"{path}, line {row.number}: {row.text[:60]!r} is not a date. Write it as 2021-03-25.")
    above = [row.text for row in rows if row.number < entries[0].number and re.search(r"\w", row.text)]
    header = _FIELDS.split(above[-1]) if above else []
    entries = _in_band_order(entries, header)
    # Rows of equal length under a header, or with names, are records: each stands for one date.
    records = len(entries) > 1 and (len(header) > 1 or entries[0].name or {len(e.stamps) for e in entries} == {2})
    found = [(row, stamp) for row in entries for stamp in ([_own(row, header)] if records else row.stamps)]
    days = read_series(
        [stamp for _, stamp in found],
        [f"{path}, line {row.number}" for row, _ in found],
        "Write the dates as year-month-day, or give `date_pattern`, such as %d/%m/%Y.",
    )
    return DateList(path, days, {row.name: day for (row, _), day in zip(found, days, strict=True) if row.name})


def _join_columns(lines: list[str]) -> list[str]:
    """Where a table has no dates but columns of year and of month and day or day of year, add the dates."""
    titles = {
        "y": "year|année|annee|jahr",
        "m": "month|mois|monat",
        "d": "day|jour|tag",
        "j": "doy|day.of.year|julian",
    }
    for at, line in enumerate(lines[:20]):
        header = _FIELDS.split(line)
        place = {key: _column(header, rf"^\W*(?:{words})\W*$") for key, words in titles.items()}
        keys, form = ("ymd", "{}-{}-{}") if place["m"] is not None else ("yj", "{}_doy{}")
        columns = [column for key in keys if (column := place[key]) is not None]
        if len(columns) == len(keys) and _column(header, "date") is None:
            rows = [[cell.strip(_QUOTES) for cell in _FIELDS.split(line)] for line in lines[at + 1 :]]
            days = [form.format(*(row[c] for c in columns)) if any(row[max(columns) :]) else "" for row in rows]
            dated = [f"{day},{line}" if day else line for day, line in zip(days, lines[at + 1 :], strict=True)]
            return [*lines[:at], f"date,{line}", *dated]
    return lines


def _row(number: int, line: str, pattern: str | None, names: frozenset[str]) -> _Row:
    """A line's dates; those inside a file name count only if there is no other."""
    line = re.sub(r"[ \xa0]+", " ", line).translate(str.maketrans("–—‑−", "__"))
    if len(line) <= MAX_LENGTH:
        for field in [*_RASTER.findall(line), *_FIELDS.split(line), *line.split()]:
            field = field.strip(_QUOTES)
            name = field if field in names else field.rpartition(".")[0]
            if name in names and (stamps := find_stamps(rest := line.replace(field, "file", 1), pattern)):
                return _Row(number, rest, stamps, name)
        return _Row(number, line, find_stamps(line, pattern), None)
    # One long line of dates is searched piece by piece, which keeps the time in proportion to its length.
    pieces = re.findall(rf".{{1,{MAX_LENGTH}}}[^,;\t ]{{0,40}}", line)
    return _Row(number, "", [stamp for piece in pieces for stamp in find_stamps(piece, pattern)], None)


def _serials(line: str) -> list[Stamp]:
    """Days as spreadsheets count them, and milliseconds as Earth Engine does."""
    stamps = []
    for match in re.finditer(r"(?<![\w.])(?:([345][0-9]{4})(?:\.[0-9]+)?|(1[0-9]{12}|[4-9][0-9]{11}))(?!\w)", line):
        days = int(match[1]) - 25569 if match[1] else int(match[2]) // 86_400_000
        stamps.append(Stamp(match[0], match.start(), {"": date(1970, 1, 1) + timedelta(days)}))
    return stamps


def _entries(rows: list[_Row]) -> list[_Row]:
    """The rows that hold the list: those with dates, less titles and footers."""
    entries = [row for row in rows if row.stamps]
    if any(stamp.whole_day for row in entries for stamp in row.stamps):
        entries = [row for row in entries if any(stamp.whole_day for stamp in row.stamps)]
    shapes: Counter[tuple[bool, int]] = Counter()
    for row in reversed(entries):
        shapes[row.shape] += len(row.stamps) if not row.shape[0] else 1
    usual = max(shapes, key=lambda shape: (shapes[shape], not shape[0]), default=None)
    kept = [index for index, row in enumerate(entries) if row.shape == usual or not _is_prose(row)]
    return entries[kept[0] : kept[-1] + 1] if kept else []


def _is_prose(row: _Row) -> bool:
    """Whether words come before the date in its own field, as in a title; a remark follows the date."""
    before = _FIELDS.split(row.text.partition(row.stamps[0].text)[0])
    lone_label = len(before) == 2 and not re.search(r"\d", before[0]) and row.shape[1] == 1
    return not row.name and bool(re.search(r"[^\W\d_]{2}", before[0] if lone_label else before[-1]))


def _column(header: list[str], words: str) -> int | None:
    return next((index for index, title in enumerate(header) if re.search(words, title)), None)


def _own(row: _Row, header: list[str]) -> Stamp:
    """A record's date: the one under a heading that says so, or else the first."""
    column = _column(header, r"^\W*(?:date|datum|fecha|data|time)\W*$|acqui|sensing")
    cells = _FIELDS.split(row.text)
    cell = cells[column] if column is not None and len(cells) == len(header) else ""
    return next((stamp for stamp in row.stamps if stamp.text in cell), row.stamps[0])


def _in_band_order(entries: list[_Row], header: list[str]) -> list[_Row]:
    """Rows sorted by their band numbers, where a column gives them."""
    column = _column(header, "band|layer")
    cells = [_FIELDS.split(row.text) for row in entries]
    if column is None or any(len(row) <= column for row in cells):
        return entries
    numbers = [re.fullmatch(r"\D*([0-9]{1,5})(?:\.0)?\D*", row[column]) for row in cells]
    order = {int(number[1]): row for number, row in zip(numbers, entries, strict=True) if number}
    return [order[number] for number in sorted(order)] if len(order) == len(entries) else entries
