"""Lining a cube up with the dates that a model was trained on, or saying why it does not fit."""

from dataclasses import dataclass

import numpy as np

from sits_clean.errors import InputError, listed
from sits_clean.features.schema import Schema, elapsed_days
from sits_clean.imagery.cube import CubeInfo

DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Alignment:
    """Where the model's features are in a cube."""

    planes: np.ndarray  # per feature, its place among the cube's bands and dates; -1 if that date is empty
    days: np.ndarray
    notes: list[str]

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The model's features, out of a (feature, pixel) array of the cube's."""
        if np.array_equal(self.planes, np.arange(len(values))):
            return values
        picked = values[self.planes]
        picked[self.planes < 0] = np.nan
        return picked


def _matches(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The position in ``offered`` of each wanted date, or -1. A date may be off by a quarter of its gap."""
    gaps = np.diff(wanted) / DAY
    room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)).clip(max=32) / 4
    days = offered.astype(np.int64)
    nearest = np.searchsorted((days[:-1] + days[1:]) / 2, wanted.astype(np.int64), "right")
    return np.where(np.abs(offered[nearest] - wanted) / DAY <= room, nearest, -1)


def _span(dates: np.ndarray) -> str:
    return f"{len(dates)} dates from {dates[0]} to {dates[-1]}"


def _years_later(dates: np.ndarray, years: int) -> np.ndarray:
    """The same days of the same months; 29 February may become the 28th."""
    months = dates.astype("datetime64[M]")
    later = months + np.timedelta64(years, "Y")
    return np.minimum(later + (dates - months), later + np.timedelta64(1, "M") - DAY)


def _same_season(wanted: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The offered dates that stand for the wanted ones, in the model's own year or in a single other one."""
    first = wanted[0].item().year
    shifts = range(offered[0].item().year - first - 1, offered[-1].item().year - first + 1)
    shifted = {years: _years_later(wanted, years) for years in shifts}
    found = {years: _matches(dates, offered) for years, dates in shifted.items()}
    fitting = [years for years, at in found.items() if (at >= 0).all()]
    if 0 in fitting or len(fitting) == 1:
        return offered[found[0 if 0 in fitting else fitting[0]]]
    if fitting:
        raise InputError(
            f"The imagery has the model's dates in several years, starting in "
            f"{listed(first + years for years in fitting)}. Choose one with `start` and `end`."
        )
    best = max(found, key=lambda years: ((found[years] >= 0).sum(), -abs(years)))
    raise InputError(
        f"The model was trained on {_span(wanted)}; the imagery has {_span(offered)}, and none near "
        f"{listed(shifted[best][found[best] < 0], 4)}. Add those images, or give both the same regular "
        "dates: train and classify with one `step`, and a `start` on the same day of the year."
    )


def _model_steps(wanted: np.ndarray, held: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The steps of the imagery that stand for a model's; ``offered`` includes the empty ones."""
    if offered.dtype.kind == wanted.dtype.kind == "M":
        if (wanted[1:] <= wanted[:-1]).any():
            raise InputError("The model's features repeat a date within a band. Train it on one column a date.")
        return _same_season(wanted, offered)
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


def align(cube: CubeInfo, model: Schema) -> Alignment:
    """Find a model's bands and dates in the cube."""
    bands, offered_bands = list(model.columns), list(cube.schema.columns)
    if not set(bands) <= set(offered_bands):
        raise InputError(
            f"The model uses the bands {listed(bands)}; the imagery gives {listed(offered_bands)}. "
            "Give imagery of the same index, and the same `extra_bands` as for training."
        )
    if not all(np.array_equal(model.time(band), model.time()) for band in bands):
        raise InputError("The model's bands do not all have the same dates. Train it on a table in which they do.")
    if model.scale is None:
        raise InputError(
            "The model was trained on values of an unknown scale, but imagery is read as NDVI from -1 to 1. "
            "Train it on a table in those units, such as `sits-clean sample` writes."
        )
    held = cube.schema.time()
    # A date that is empty on this imagery is a gap like any other.
    offered = np.union1d(held, np.array(cube.dropped_dates, held.dtype))
    wanted, notes = _model_steps(model.time(), held, offered), []
    if not (cube.schema.dated and model.dated):
        notes.append("The model or the imagery is undated, so images are matched by position; check their order.")
    if not np.array_equal(wanted, held):
        notes.append(f"The model takes {len(wanted)} dates; empty ones are interpolated, and others are not used.")
    present, steps = np.isin(wanted, held), np.searchsorted(held, wanted)
    planes = [np.where(present, offered_bands.index(band) * len(held) + steps, -1) for band in bands]
    return Alignment(np.concatenate(planes), elapsed_days(wanted), notes)
