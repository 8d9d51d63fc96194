"""The schema: which band and date each column of a profile holds, and in what units."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import compress

import numpy as np

from sits_clean.errors import InputError
from sits_clean.formats.dates import Stamp, find_stamps, name_shape, read_series, shared_readings

OTHER_INDICES = "evi|evi2|savi|msavi|ndwi|ndmi|ndre|nbr|gndvi|lai|fapar|fcover"

Step = date | int  # the day of an image, or its place in an undated series, counting from 1


def elapsed_days(time: np.ndarray) -> np.ndarray:
    """Days since the first date; 0, 1, 2… for an undated series."""
    if time.dtype.kind != "M":
        return np.arange(time.size, dtype=np.float64)
    return (time - time[0]) / np.timedelta64(1, "D")


def _band(name: str) -> str:
    """The band in a name without its dates: ``ndvi``, unless the last word names another."""
    words = re.findall(r"[a-z][a-z0-9]*", re.sub(r"t\d{6}|t\d\d[a-z]{3}", " ", name))
    words = [word for word in words if word not in ("mean", "avg", "median", "max", "min")]  # as in B4_mean
    return "ndvi" if not words or "ndvi" in words or words[-1] in ("x", "d", "t", "date") else words[-1]


def _short_dates(stamps: dict[str, list[Stamp]]) -> dict[str, list[Stamp]]:
    """Months, and dates with short years, count if all names of their shape have one, and they read only one way."""
    shapes = {name: name_shape(name) for name in stamps}
    sizes, lacking = Counter(shapes.values()), {shapes[name] for name in stamps if not stamps[name]}
    stamps = {name: found for name, found in stamps.items() if sizes[shapes[name]] > 2 and shapes[name] not in lacking}
    first = [found[0] for found in stamps.values()]
    with suppress(InputError):
        if shared_readings(first) and len(set(read_series(first, list(stamps), ""))) > 2:
            return stamps
    return {}


def dated_columns(names: Sequence[str], short: bool = True) -> dict[str, tuple[str, date]]:
    """The band and date of each name that has a date, such as ``ndvi_20150711`` or, if ``short``, ``7/25/15``."""
    every = {name: find_stamps(name[:200]) for name in names}
    stamps = {name: found for name, found in every.items() if found and found[0].full}
    stamps = stamps or (_short_dates(every) if short else {})
    culprits = [f"Column '{name}'" for name in stamps]
    days = read_series([found[0] for found in stamps.values()], culprits, "Name the columns like 2021-03-25.")
    undated = (re.sub("|".join(re.escape(s.text) for s in found), " ", name.lower()) for name, found in stamps.items())
    dated = dict(zip(stamps, zip(map(_band, undated), days, strict=True), strict=True))
    repeated = len(set(dated.values())) < len(dated)
    return {} if repeated and not any(found[0].full for found in stamps.values()) else dated


@dataclass(frozen=True)
class Schema:
    """The name, band and step of each feature. The first band is the vegetation index.

    The index is the stored value × ``scale`` + ``offset``. The scale is None where the values are no vegetation
    index at a known scale, so that they cannot be compared with imagery.
    """

    names: tuple[str, ...]
    bands: tuple[str, ...]
    steps: tuple[Step, ...]
    scale: float | None = 1.0
    offset: float = 0.0

    @classmethod
    def of_cube(cls, bands: Sequence[str], time: np.ndarray) -> Schema:
        """Every step of every band, named like ``ndvi_20150711``, or ``ndvi_01`` in an undated series."""
        steps = (time.astype("datetime64[D]") if time.dtype.kind == "M" else time).tolist()
        stamps = [f"{step:%Y%m%d}" if isinstance(step, date) else f"{step:02d}" for step in steps]
        names = tuple(f"{band}_{stamp}" for band in bands for stamp in stamps)
        return cls(names, tuple(band for band in bands for _ in steps), tuple(steps) * len(bands))

    @classmethod
    def of_columns(cls, names: Sequence[str], short_dates: bool = True) -> Schema:
        """What a table's column names say. A lone series is NDVI unless it is named as something else.

        Models of format 1 knew no ``short_dates``, such as ``ndvi_2015_07``.
        """
        dated = dated_columns(names, short_dates)
        steps: list[Step]
        if len(dated) == len(names):
            bands, steps = [band for band, _ in dated.values()], [day for _, day in dated.values()]
        else:
            bands = [re.sub(r"[\W_]*\d*$", "", name.lower()) for name in names]
            one_index = {re.sub(r"[\W_]", "", name_shape(name)) for name in names} in ({""}, {"ndvi"})
            if min(Counter(bands).values()) < 2 or (one_index and short_dates):
                bands = ["ndvi"] * len(names)
            seen: Counter[str] = Counter()
            steps = []
            for name, band in zip(names, bands, strict=True):
                seen[band] += 1
                # This program numbers the columns after the images, of which empty ones are left out.
                number = re.fullmatch(r"[a-z0-9]+_(0[1-9]|[1-9]\d{1,3})", name)
                steps.append(int(number[1]) if number else seen[band])
        if len(set(bands)) == 1 and not re.fullmatch(rf"{OTHER_INDICES}|b\d\d?a?|red|nir|swir\d?", bands[0]):
            bands = ["ndvi"] * len(names)
        return cls(tuple(names), tuple(bands), tuple(steps))

    def __len__(self) -> int:
        return len(self.names)

    def select(self, wanted: Sequence[bool]) -> Schema:
        """The schema of some of the features."""
        names, bands = (tuple(compress(values, wanted)) for values in (self.names, self.bands))
        return Schema(names, bands, tuple(compress(self.steps, wanted)), self.scale, self.offset)

    def physical(self, x: np.ndarray) -> np.ndarray:
        """Rows of stored values with the vegetation index in its own units, from -1 to 1."""
        if self.scale is None or (self.scale, self.offset) == (1, 0):
            return x
        return np.where(self.band_numbers == 0, x * np.float64(self.scale) + self.offset, x).astype(np.float32)

    @property
    def band_numbers(self) -> np.ndarray:
        """Each feature's band, counting from 0."""
        numbers = {band: number for number, band in enumerate(dict.fromkeys(self.bands))}
        return np.array([numbers[band] for band in self.bands])

    @property
    def dated(self) -> bool:
        """Whether the steps are days."""
        return isinstance(self.steps[0], date)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The positions of each band's features."""
        return {band: np.flatnonzero(np.array(self.bands) == band) for band in dict.fromkeys(self.bands)}

    def time(self, band: str | None = None) -> np.ndarray:
        """The steps of a band, by default the first, as ``datetime64`` days or as integers."""
        steps = [step for step, own in zip(self.steps, self.bands, strict=True) if own == (band or self.bands[0])]
        return np.array(steps, "datetime64[D]" if self.dated else np.int64)
