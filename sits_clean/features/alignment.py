"""Bringing one series to the bands and dates of another, such as a model's, or saying why it does not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from sits_clean.errors import InputError, listed
from sits_clean.features.gaps import has_profile, longest_gaps, profiles, resample
from sits_clean.features.schema import Schema, elapsed_days

DAY = np.timedelta64(1, "D")
# A date is interpolated only if an image lies this near. That allows for one missing monthly composite.
REACH = 32 * DAY


@dataclass(frozen=True)
class Alignment:
    """How the wanted features follow from the offered ones."""

    planes: np.ndarray  # the offered features to take, by band and then by date; -1 for an empty date
    days: np.ndarray  # their days
    new_days: np.ndarray | None = None  # the days to interpolate them to, if those are others
    period: tuple[date, date] | None = None  # the first and last wanted date, in the offered year
    notes: tuple[str, ...] = ()
    longest_gap: float | None = None  # in days; `profiles` turns down a pixel with a longer one

    def _picked(self, values: np.ndarray) -> np.ndarray:
        if np.array_equal(self.planes, np.arange(len(values))):
            return values
        picked = values[self.planes]
        picked[self.planes < 0] = np.nan
        return picked

    def has_profile(self, values: np.ndarray) -> np.ndarray:
        """Which pixels of a (feature, pixel) array have enough observations."""
        return has_profile(self._picked(values), len(self.days), len(self.planes) // len(self.days))

    def profiles(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gap-free row for each pixel of a (feature, pixel) array, and which pixels had enough observations."""
        picked, days, bands = self._picked(values), self.days, len(self.planes) // len(self.days)
        if self.new_days is not None:
            picked, days = resample(picked.reshape(bands, len(days), -1, 1), days, self.new_days), self.new_days
        x, usable = profiles(picked, days, bands=bands)
        if self.longest_gap is not None:
            usable &= longest_gaps(np.ascontiguousarray(self.observed(values).T), days) <= self.longest_gap
        return x, usable

    def observed(self, values: np.ndarray) -> np.ndarray:
        """For each pixel and wanted date, whether the pixel was seen on a day to which that date is the nearest."""
        seen = ~np.isnan(self._picked(values)[: len(self.days)])
        if self.new_days is None:
            return seen.T
        observed = np.zeros((len(self.new_days), seen.shape[1]), bool)
        for day, plane in zip(self.days, seen, strict=True):
            observed[np.abs(self.new_days - day).argmin()] |= plane
        return observed.T


def years_later(dates: np.ndarray, years: int) -> np.ndarray:
    """The same days of the same months; 29 February may become the 28th."""
    months = dates.astype("datetime64[M]")
    later = months + np.timedelta64(years, "Y")
    return np.minimum(later + (dates - months), later + np.timedelta64(1, "M") - DAY)


def _nearest(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    days = offered.astype(np.int64)
    return offered[np.searchsorted((days[:-1] + days[1:]) / 2, wanted.astype(np.int64), "right")]


def _beyond_reach(wanted: np.ndarray, offered: np.ndarray) -> dict[int, np.ndarray]:
    """For each shift in years, the wanted dates that no image is near."""
    first = wanted[0].item().year
    shifts = range(offered[0].item().year - first - 1, offered[-1].item().year - first + 1)
    shifted = {years: years_later(wanted, years) for years in shifts}
    return {years: dates[np.abs(_nearest(dates, offered) - dates) > REACH] for years, dates in shifted.items()}


def whole_seasons(wanted: Schema, offered: Schema) -> list[int]:
    """The shifts, in years, at which the offered dates cover all the wanted ones."""
    return [years for years, lacking in _beyond_reach(wanted.time(), offered.time()).items() if not len(lacking)]


def _the_season(wanted: np.ndarray, offered: np.ndarray, source: str) -> int:
    lacking = _beyond_reach(wanted, offered)
    whole = [years for years, dates in lacking.items() if not len(dates)]
    if 0 in whole or len(whole) == 1:
        return 0 if 0 in whole else whole[0]
    if whole:
        starts = listed(wanted[0].item().year + years for years in whole)
        raise InputError(
            f"{source} has the model's season in several years, from {starts}. Choose one with `start` and `end`."
        )
    gap = min(lacking.values(), key=len)
    raise InputError(
        f"{source} lacks part of the model's season: it runs from {offered[0]} to {offered[-1]}, and has no image "
        f"within {REACH // DAY} days of {listed(gap, 4)}. Add images of that time, or train on the shorter period with "
        "`start` and `end`."
    )


def _by_position(wanted: np.ndarray, held: np.ndarray, offered: np.ndarray) -> np.ndarray:
    # An undated model's steps are the numbers of the images that were not empty when it was trained.
    if wanted.dtype.kind != "M" and wanted.min() > 0 and wanted.max() == len(offered):
        return offered[wanted - 1]
    for steps in (offered, held):
        if len(steps) == len(wanted):
            return steps
    raise InputError(
        f"The model was trained on {len(wanted)} dates, but the imagery has {len(held)}, and one of the two is "
        "undated. Give the same images as for training, or date both with `dates` and train again."
    )


def _close_images(dates: np.ndarray, offered: np.ndarray) -> np.ndarray | None:
    """An image for each date, if all have one within a quarter of the gap to their neighbours, and 8 days."""
    gaps = np.diff(dates) / DAY
    room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)).clip(max=32) / 4
    images = _nearest(dates, offered)
    return images if (np.abs(images - dates) / DAY <= room).all() else None


def align(
    wanted: Schema,
    offered: Schema,
    *,
    empty: Sequence[str] = (),
    years: int | None = None,
    nearest: bool = False,
    needed: slice = np.s_[:],
    source: str = "The imagery",
) -> Alignment:
    """Find the wanted bands and dates in the offered series, whose ``empty`` steps have been left out.

    The wanted dates are moved by whole ``years``, by default into the one season that the series covers, and the series
    is interpolated to them. With ``nearest``, images that lie close to every date stand for them instead.
    Only the ``needed`` dates must be covered.
    """
    bands, offered_bands = list(wanted.columns), list(offered.columns)
    if not set(bands) <= set(offered_bands):
        raise InputError(
            f"The model uses the bands {listed(bands)}, but {source.lower()} gives {listed(offered_bands)}. "
            "Give the same index, and the same `extra_bands`, as for training."
        )
    for schema in (wanted, offered):
        if not all(np.array_equal(schema.time(band), schema.time()) for band in bands):
            raise InputError("The bands do not all have the same dates. Train on a table in which they do.")
    dates, held = wanted.time(), offered.time()
    every = np.union1d(held, np.array(empty, held.dtype))
    new_days, period, notes = None, None, []
    if wanted.dated and offered.dated:
        if (dates[1:] <= dates[:-1]).any():
            raise InputError("The model's features repeat a date within a band. Train it on one column a date.")
        dates = years_later(dates, _the_season(dates[needed], held, source) if years is None else years)
        period, close = (dates[0].item(), dates[-1].item()), _close_images(dates, every) if nearest else None
        steps = held[(held >= dates[0] - REACH) & (held <= dates[-1] + REACH)] if close is None else close
        if close is None and not np.array_equal(steps, dates):
            new_days = (dates - steps[0]) / DAY
        if not np.array_equal(dates, held):
            notes.append(f"The imagery is brought to the model's {len(dates)} dates, from {dates[0]} to {dates[-1]}.")
    else:
        steps = _by_position(dates, held, every)
        notes.append("The model or the imagery is undated, so images are matched by position; check their order.")
    present, at = np.isin(steps, held), np.argsort(held)[np.searchsorted(np.sort(held), steps).clip(max=len(held) - 1)]
    planes = np.concatenate([np.where(present, offered.columns[band][at], -1) for band in bands])
    return Alignment(planes, elapsed_days(steps), new_days, period, tuple(notes))
