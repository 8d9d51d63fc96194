"""Dates as providers put them in names and as people type them.

A piece of text such as 03/04/2021 has several *readings*. A series of them is read in the one way that
suits every member; where two ways remain, nothing is guessed.
"""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache

from sits_clean.errors import InputError

MAX_LENGTH = 1000
_MONTH_NAMES = (
    "january jan janvier janv januar jän enero ene janeiro gennaio januari",
    "february feb février fevrier févr fevr fév fev februar febrero fevereiro febbraio februari",
    "march mar mars märz mrz mär marzo março maart",
    "april apr avril avr abril abr aprile",
    "may mai mayo maio maggio mei",
    "june jun juin juni junio junho giugno",
    "july jul juillet juil juli julio julho luglio",
    "august aug août aout agosto ago augustus",
    "september sep sept septembre septiembre setembro settembre",
    "october oct octobre oktober okt octubre outubro ottobre",
    "november nov novembre noviembre novembro",
    "december dec décembre decembre déc dezember dez diciembre dic dezembro dicembre",
)
MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_YEAR = "(?:19[7-9][0-9]|20[0-9][0-9])"
_SEPARATOR = "[-_./ ]"
_PIECES = {
    "Y": f"(?P<y>{_YEAR})",
    "MONTH": f"(?<![a-su-z])(?P<m>{'|'.join(MONTHS)})(?![a-z])",
    "DAY": "(?P<d>[0-9]{1,2})(?:st|nd|rd|th|er)?",
    "GAP": r"(?:[-_./, ]{0,3}| de | of )",
    # 10m and 250m are pixel sizes.
    "END": "(?![0-9]|m(?![a-z]))",
    "YEAR": _YEAR,
}


def _forms(*patterns: str) -> list[re.Pattern[str]]:
    filled = [re.sub("<([A-Z]+)>", lambda piece: _PIECES[piece[1]], pattern) for pattern in patterns]
    return [re.compile(f"(?<![0-9]){pattern}", re.ASCII) for pattern in filled]


# Earlier forms win where two overlap. Groups a, b and c are numbers whose order is open.
_FULL = _forms(
    r"(?:doy_?|l[cetom]\d{7})<Y>(?P<j>\d{3})(?:\d{6})?(?!\d)",
    r"<Y>[-_/]?(?:doy|day|d(?=[-_]?\d{3}))[-_]?(?P<j>\d{1,3})(?!\d)",
    r"doy[-_]?(?P<j>\d{1,3})[-_]<Y>(?!\d)",
    r"<Y>(?P<s>[-./]) ?(?P<m>\d\d?)(?P=s) ?(?P<d>\d\d?)<END>",
    r"(?P<a>\d\d?)(?P<s>[-./]) ?(?P<b>\d\d?)(?P=s) ?<Y>(?!\d)",
    r"<Y>(?P<m>\d\d)(?P<d>\d\d)(?:\d{4}|\d{6,7}|\d{9})?(?!\d)",
    r"<Y>[_ 年](?P<m>\d\d?)[_ 月](?P<d>\d\d?)<END>日?",
    r"(?P<a>\d\d?)(?P<s>[_ ])(?P<b>\d\d?)(?P=s)<Y>(?!\d)",
    r"<Y>[-_./ ]?<MONTH>[-_./ ]?<DAY>(?!\d)",
    r"<DAY><GAP><MONTH><GAP><Y>(?!\d)",
    r"<MONTH><GAP><DAY>[-_./, ]{1,2}(?:\d\d:\d\d:\d\d (?:[a-z]{3,4} )?)?<Y>(?!\d)",
    r"<Y>[-_/](?P<m>\d\d)(?P<d>\d\d)(?!\d)",
    r"(?P<a>\d\d)(?P<b>\d\d)<Y>(?!\d)",
)
# The rest could be coordinates or tile numbers, so they count only in a text that has no better date.
_DAY_OF_YEAR = _forms(r"<Y>[-_./]?(?P<j>\d{3})<END>")
_SHORT = _forms(
    r"(?P<a>\d\d?)(?P<s>[-./_])(?P<b>\d\d?)(?P=s)(?P<c>\d\d)<END>",
    r"<DAY><GAP><MONTH><GAP>(?P<y>\d\d)(?!\d)",
    r"(?P<a>\d\d)(?P<b>\d\d)(?P<c>\d\d)(?!\d)",
    r"<Y>[-_./](?P<m>\d\d)(?![-_./]?\d\d?<END>)<END>",
    r"<MONTH><GAP><Y>(?!\d)",
    r"<Y><GAP><MONTH>",
    r"(?<!\d[-./_])(?P<m>\d\d)[-./_]<Y>(?!\d)",
    r"(?<!\d[-./_])(?P<j>\d{3})[-_]<Y>(?!\d)",
)
_DAY_MONTH, _MONTH_DAY = _forms(r"<DAY><GAP><MONTH>", r"<MONTH><GAP><DAY>(?!\d)")
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_TIME = r"t?\d\d?:?\d\d(?::?\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?"


@dataclass(frozen=True)
class Stamp:
    """A date found in a text, with the day that each reading gives."""

    text: str
    start: int
    readings: dict[str, date]
    whole_day: bool = True
    full: bool = True


def find_stamps(text: str, pattern: str | None = None) -> list[Stamp]:
    """The dates in ``text``, from left to right. A ``pattern`` that matches goes before all known forms."""
    rest = text.lower()
    if pattern and (stamps := _by_pattern(rest, pattern)):
        return stamps
    for forms in (_FULL, _DAY_OF_YEAR, _SHORT):
        stamps = []
        for form in forms:
            for match in form.finditer(rest):
                fields = match.groupdict()
                if readings := _readings(fields):
                    whole_day = not fields.keys().isdisjoint("dja")
                    stamps.append(Stamp(match[0], match.start(), readings, whole_day, forms is not _SHORT))
                    rest = rest[: match.start()] + "|" * len(match[0]) + rest[match.end() :]
        if stamps:
            return sorted(stamps, key=lambda stamp: stamp.start)
    return []


def _readings(fields: dict[str, str]) -> dict[str, date]:
    if "a" not in fields:
        options = {"": (fields["y"], fields.get("m", "1"), fields.get("d", "1"))}
    else:
        a, b, year = fields["a"], fields["b"], fields.get("c") or fields["y"]
        options = {"day first": (year, b, a), "month first": (year, a, b)}
        if "c" in fields and len(a) == 2:
            options["year first"] = (a, b, year)
            if "s" not in fields:
                options["year and month"] = (a + b, year, "1")
    days = {name: _day(*numbers, fields.get("j")) for name, numbers in options.items()}
    return {name: day for name, day in days.items() if day}


def _day(year: str, month: str, day: str, day_of_year: str | None) -> date | None:
    number = int(year)
    if len(year) == 2:
        # Nothing observed NDVI before 1972, and a two-digit year far in the future is some other number.
        number += 1900 if number >= 72 else 2000 if number < 40 else 0
    if not 1970 <= number < 2100:
        return None
    if day_of_year:
        valid = 1 <= int(day_of_year) <= 365 + calendar.isleap(number)
        return date(number, 1, 1) + timedelta(int(day_of_year) - 1) if valid else None
    try:
        return date(number, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


@lru_cache(maxsize=16)
def compile_pattern(pattern: str) -> tuple[re.Pattern[str], str]:
    """For a pattern written ``%d-%m-%Y`` or ``DD-MM-YYYY``: how to find its dates, and the format for ``strptime``."""
    codes = pattern
    if "%" not in codes:
        for letters, code in ("yyyy", "Y"), ("yy", "y"), ("mmm", "b"), ("mm", "m"), ("ddd", "j"), ("dd", "d"):
            codes = re.sub(f"(?<!%){letters}", f"%{code}", codes, flags=re.IGNORECASE)
    codes = re.sub(_SEPARATOR, "-", codes)
    # Numbers that touch each other must have all their digits.
    short = "" if re.search("%[Yymdj]%[Yymdj]", codes) else "1,"
    shapes = dict.fromkeys(("%m", "%d", "%H", "%M", "%S"), rf"\d{{{short}2}}") | {"%j": rf"\d{{{short}3}}"}
    shapes |= {"%Y": _YEAR, "%y": r"\d\d", "%b": _PIECES["MONTH"], "%B": _PIECES["MONTH"], "-": _SEPARATOR}
    used = re.findall("%.?", re.sub("%[bB]", "%m", codes).replace("%y", "%Y"))
    parts = "".join(sorted(code for code in used if code not in ("%H", "%M", "%S")))
    if len(pattern) > 100 or len(set(used)) < len(used) or parts not in ("%Y%d%m", "%Y%j", "%Y%m"):
        raise InputError(
            f"The date pattern {pattern[:100]!r} does not describe a date. Use %Y or %y with %m and %d, "
            "or with %j for the day of the year, each once: %d-%m-%Y."
        )
    shape = re.sub("%.|[^%]", lambda part: shapes.get(part[0]) or re.escape(part[0].lower()), codes)
    return re.compile(rf"(?<!\d){shape}(?!\d)", re.ASCII), re.sub("%[bB]", "%m", codes)


def _by_pattern(text: str, pattern: str) -> list[Stamp]:
    shape, codes = compile_pattern(pattern)
    stamps = []
    for match in shape.finditer(text):
        # Month names become numbers, because strptime knows only those of the machine's language.
        month = match.groupdict().get("m")
        written = re.sub(_SEPARATOR, "-", match[0].replace(month, f"{MONTHS[month]:02}") if month else match[0])
        with suppress(ValueError):
            day = datetime.strptime(written, codes).date()
            stamps.append(Stamp(match[0], match.start(), {"": day}, whole_day="%d" in codes or "%j" in codes))
    return stamps


def month_steps(names: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The month and the number of each name such as ``25-Mar`` or ``Oct20``. The number is a day or a year."""
    matches = {name: _DAY_MONTH.search(name.lower()) or _MONTH_DAY.search(name.lower()) for name in names}
    return {name: (MONTHS[match["m"]], int(match["d"])) for name, match in matches.items() if match}


def are_years(numbers: Sequence[int]) -> bool:
    """Whether the numbers beside some months are a few years in a row, and not days or halves of a month."""
    return 1 < len(set(numbers)) == max(numbers) - min(numbers) + 1 <= 4 and min(numbers) >= 10


def name_shape(name: str) -> str:
    """What the names of one series share: the name with ``#`` for each number and month."""
    parts = re.split(r"(\d+|[^\W\d_]+)", name.lower())
    return "".join("#" if part.isdigit() or part in MONTHS else part for part in parts)


def shared_readings(stamps: Sequence[Stamp]) -> list[str]:
    """The ways of reading that suit every stamp: just the empty string if none is open to doubt."""
    open_stamps = [stamp for stamp in stamps if "" not in stamp.readings]
    if not open_stamps:
        return [""]
    return [way for way in open_stamps[0].readings if all(way in stamp.readings for stamp in open_stamps)]


def read_series(stamps: Sequence[Stamp], culprits: Sequence[str], remedy: str) -> list[date]:
    """The day of each stamp, all read the same way."""
    ways = shared_readings(stamps)
    series = {way: [stamp.readings.get("") or stamp.readings[way] for stamp in stamps] for way in ways}
    # 14-09-07, 30-09-07, 16-10-07… are a season of images, or else a few scattered over decades, which no series is.
    spans = {way: (max(days) - min(days)).days for way, days in series.items() if len(set(days)) > 4}
    gaps = {way: span / (len(set(series[way])) - 1) for way, span in spans.items()}
    if any(gaps[way] <= 45 and spans[way] >= 60 for way in gaps):
        ways = [way for way in ways if gaps.get(way, 0) <= 120]
    days = []
    for stamp, culprit in zip(stamps, culprits, strict=True):
        options = sorted({day for way, day in stamp.readings.items() if not way or not ways or way in ways})
        if len(options) > 1:
            raise InputError(f"{culprit}: {stamp.text} could be {' or '.join(map(str, options))}. {remedy}")
        days.append(options[0])
    return days


def parse_date(text: str) -> date:
    """The day that ``text`` names; an error if it names none, or could name two."""
    text = " ".join(text.split()).lower()
    stamps = find_stamps(text) if len(text) <= MAX_LENGTH else []
    remedy = "Write it as year-month-day: 2021-03-25."
    if len(stamps) == 1 and stamps[0].whole_day:
        rest = re.sub(f"{_WEEKDAY}|{_TIME}", "", text.replace(stamps[0].text, " ", 1))
        if not rest.strip(" ,.'\""):
            return read_series(stamps, ["Unclear date"], remedy)[0]
    raise InputError(f"{text[:60]!r} is not a date. {remedy}")
