"""A list of dates, one for each band or file."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from sits_clean.errors import InputError
from sits_clean.formats.date_cells import serial_stamps
from sits_clean.formats.dates import MAX_LENGTH, Stamp, find_stamps, read_series
from sits_clean.formats.delimited import split_rows
from sits_clean.formats.folders import PARQUET_SUFFIXES
from sits_clean.formats.sheets import WORKBOOK_SUFFIXES, read_workbook
from sits_clean.formats.tables import read_table
from sits_clean.formats.text import read_text, require_file

MAX_BYTES = 1_000_000
MAX_LINES = 25_000
TITLES = {
    "date": r"(date|datum|fecha|data|time)|.*(acqui|sensing).*",
    "year": "year|année|annee|jahr",
    "month": "month|mois|monat",
    "day": "day|jour|tag",
    "doy": "doy|day.of.year|julian",
    "band": ".*(band|layer).*",
}
# The columns that give a date, and how their cells are put together.
LAYOUTS = {("date",): "{}", ("year", "month", "day"): "{}-{}-{}", ("year", "doy"): "{}_doy{}"}
WORD = re.compile(r"[^\W\d_]{2}")


@dataclass(frozen=True)
class DateList:
    """The days of a list in its order, and by file name (lower case, no extension) where it gives names."""

    path: Path
    days: list[date]
    by_name: dict[str, date]


@dataclass(frozen=True)
class _Row:
    line: int
    text: str
    stamps: list[Stamp]
    file: str | None
    band: str

    @property
    def titled(self) -> bool:
        """Whether words come before the date, as in a title; a remark follows the date."""
        return bool(WORD.search(self.text.partition(self.stamps[0].text)[0] if self.stamps else self.text))


def read_date_list(path: Path, pattern: str | None = None, names: frozenset[str] = frozenset()) -> DateList:
    """Read dates from lines, from one line, or from a table with a header.

    ``names`` are the rasters' file names in lower case and without extension; rows may refer to them.
    """
    text = re.sub(r"(?m)(^| )#( .*)?$", "", _text(path).lower())
    if len(text.split("\n")) > MAX_LINES:
        raise InputError(f"{path}: over the limit of {MAX_LINES:,} lines. Check that it is the list of dates.")
    text = re.sub("[–—‑−]", "-", re.sub("[ \xa0]+", " ", text))
    table = [[cell.strip(" \"'[]()") for cell in cells] for cells in split_rows(text, path)]
    start, columns = _header(table)
    rows = [_row(line, cells, columns, pattern, names) for line, cells in enumerate(table[start:], start + 1)]
    if not any(row.stamps and not row.titled for row in rows):
        rows = [replace(row, stamps=row.stamps or serial_stamps(row.text)) for row in rows]
    entries = _entries(rows, path)
    # With a header, a name or two dates in each row, a row stands for one image.
    records = len(entries) > 1 and (len(columns) > 1 or entries[0].file or {len(e.stamps) for e in entries} == {2})
    found = [(row, stamp) for row in entries for stamp in (row.stamps[:1] if records else row.stamps)]
    days = read_series(
        [stamp for _, stamp in found],
        [f"{path}, line {row.line}" for row, _ in found],
        "Write the dates as year-month-day, or give `date_pattern`, such as %d/%m/%Y.",
    )
    return DateList(path, days, {row.file: day for (row, _), day in zip(found, days, strict=True) if row.file})


def _text(path: Path) -> str:
    """A list in a workbook, which needs no header, or in a typed table, as if it had been saved as text."""
    if path.suffix.lower() not in {".dbf", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES}:
        return read_text(path, MAX_BYTES)
    require_file(path, MAX_BYTES)
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return read_table(path).to_csv(sep="\t", index=False)
    sheets = ["\n".join(map("\t".join, rows)) for rows in read_workbook(path, path).values()]
    dated = [sheet for sheet in sheets if find_stamps(sheet[:MAX_LENGTH])] or sheets
    if len(dated) > 1:
        raise InputError(f"{path} has several sheets that could hold the dates. Save the right one as CSV.")
    return dated[0]


def _header(table: list[list[str]]) -> tuple[int, dict[str, int]]:
    """The row after the header, and the place of each column by its kind, or else by its title."""
    for at, cells in enumerate(table[:20], 1):
        kinds = [next((kind for kind, words in TITLES.items() if re.fullmatch(words, cell)), cell) for cell in cells]
        if any(kind in TITLES for kind in kinds) and not re.search(r"\d[-./]?\d", "".join(cells)) and len(cells) > 1:
            return at, {kind: kinds.index(kind) for kind in kinds if kind}
    return 0, {}


def _row(line: int, cells: list[str], columns: dict[str, int], pattern: str | None, names: frozenset[str]) -> _Row:
    """A row's dates; those inside a file name count only if there is no other."""
    kinds = {kind: cells[at] for kind, at in columns.items() if at < len(cells)}
    layout = next((layout for layout in LAYOUTS if all(map(kinds.get, layout))), None)
    text = LAYOUTS[layout].format(*map(kinds.get, layout)) if layout else ", ".join(filter(None, cells))
    words = (re.split(r"[/\\]", word)[-1] for cell in cells for word in (cell, *cell.split()))
    stems = ((word, word if word in names else word.rpartition(".")[0]) for word in words)
    word, file = next(
        ((word, stem) for word, stem in stems if stem in names and stem not in kinds.get("date", "")), ("", None)
    )
    if file and find_stamps(rest := text.replace(word, "", 1)[:MAX_LENGTH], pattern):
        text = rest
    else:
        file = None
    # One long line of dates is searched piece by piece, which keeps the time in proportion to its length.
    pieces = re.findall(rf"(?s).{{1,{MAX_LENGTH}}}[^,;\t ]{{0,40}}", text)
    return _Row(
        line, text, [stamp for piece in pieces for stamp in find_stamps(piece, pattern)], file, kinds.get("band", "")
    )


def _entries(rows: list[_Row], path: Path) -> list[_Row]:
    """The rows that hold the list, without titles and footers, and by band number where a column gives it."""
    dated = [row for row in rows if any(stamp.whole_day for stamp in row.stamps)] or [r for r in rows if r.stamps]
    if not dated:
        raise InputError(f"{path}: no dates found. Write one date a line, as 2021-03-25.")
    plain = [row for row in dated if not row.titled]
    span = plain if 2 * sum(len(row.stamps) for row in plain) >= len(dated) else dated
    lines = range(span[0].line, span[-1].line + 1)
    for row in rows:
        if not row.stamps and re.search(r"\d[-./]?\d", row.text) and (row.line in lines or not row.titled):
            raise InputError(f"{path}, line {row.line}: {row.text[:60]!r} is not a date. Write it as 2021-03-25.")
    entries = [row for row in dated if row.line in lines]
    numbers = [re.fullmatch(r"\D*([0-9]{1,5})(?:\.0)?\D*", row.band) for row in entries]
    order = {int(number[1]): row for number, row in zip(numbers, entries, strict=True) if number}
    return [order[number] for number in sorted(order)] if len(order) == len(entries) else entries
