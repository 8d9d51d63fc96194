"""Lining a cube up with the dates that a model was trained on, or saying why it does not fit."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sits_clean.errors import InputError, listed
from sits_clean.imagery.cube_blocks import CubeBlocks, elapsed_days
from sits_clean.mapping.model import Model
from sits_clean.tables.features import dated_columns, feature_bands


@dataclass(frozen=True)
class Alignment:
    """Where the model's features are in a cube."""

    planes: np.ndarray  # per feature, its place among the cube's bands and dates; -1 if that date is empty
    days: np.ndarray
    notes: list[str]

    def pick(self, values: np.ndarray) -> np.ndarray:
        """A block's values as (feature, y, x)."""
        values = values.reshape(-1, *values.shape[-2:])
        if np.array_equal(self.planes, np.arange(len(values))):
            return values
        picked = values[self.planes]
        picked[self.planes < 0] = np.nan
        return picked


def _matches(wanted: pd.DatetimeIndex, offered: pd.DatetimeIndex) -> np.ndarray:
    """The position in ``offered`` of each wanted date, or -1. A date may be off by a quarter of its gap."""
    gaps = np.diff(wanted) / np.timedelta64(1, "D")
    room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)).clip(max=32) / 4
    nearest = offered.get_indexer(wanted, method="nearest")
    return np.where(np.abs((offered[nearest] - wanted).days) <= room, nearest, -1)


def _span(dates: pd.DatetimeIndex) -> str:
    return f"{len(dates)} dates from {dates[0].date()} to {dates[-1].date()}"


def _same_season(wanted: pd.DatetimeIndex, offered: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The offered dates that stand for the wanted ones, in the model's own year or in a single other one."""
    shifts = range(offered[0].year - wanted[0].year - 1, offered[-1].year - wanted[0].year + 1)
    shifted = {years: wanted + pd.DateOffset(years=years) for years in shifts}
    found = {years: _matches(dates, offered) for years, dates in shifted.items()}
    fitting = [years for years, at in found.items() if (at >= 0).all()]
    if 0 in fitting or len(fitting) == 1:
        return offered[found[0 if 0 in fitting else fitting[0]]]
    if fitting:
        raise InputError(
            f"The imagery has the model's dates in several years, starting in "
            f"{listed(wanted[0].year + years for years in fitting)}. Choose one with --start and --end."
        )
    best = max(found, key=lambda years: ((found[years] >= 0).sum(), -abs(years)))
    raise InputError(
        f"The model was trained on {_span(wanted)}; the imagery has {_span(offered)}, and none near "
        f"{listed(shifted[best][found[best] < 0].date, 4)}. Add those images, or give both the same regular "
        "dates: train and classify with one --step, and a --start on the same day of the year."
    )


def _model_steps(features: list[str], held: pd.Index, offered: pd.Index) -> pd.Index:
    """The steps of the imagery that stand for a model's NDVI features; ``offered`` includes the empty ones."""
    days = pd.DatetimeIndex([day for _, day in dated_columns(features).values()])
    if isinstance(offered, pd.DatetimeIndex) and len(days) == len(features):
        if not (days.is_unique and days.is_monotonic_increasing):
            raise InputError("The model's features repeat a date within a band. Train it on one column a date.")
        return _same_season(days, offered)
    # An undated model's features bear the numbers of the images that were not empty when it was trained.
    numbers = [int(found[1]) for name in features if (found := re.fullmatch(r"ndvi_(\d{2,4})", name))]
    if len(numbers) == len(features) and min(numbers) > 0 and max(numbers) == len(offered):
        return offered[np.array(numbers) - 1]
    for steps in (offered, held):
        if len(steps) == len(features):
            return steps
    raise InputError(
        f"The model was trained on {len(features)} dates, but the imagery has {len(held)}, and one of the two is "
        "undated. Give the same images as for training, or date both (--dates) and train again."
    )


def align(cube: CubeBlocks, model: Model) -> Alignment:
    """Find the model's bands and dates in the cube."""
    bands = list(dict.fromkeys(feature_bands(model.features)))
    if not set(bands) <= set(cube.bands):
        raise InputError(
            f"The model uses the bands {listed(bands)}; the imagery gives {listed(cube.bands)}. "
            "Give the same --extra-bands as for training."
        )
    n_dates = len(model.features) // len(bands)
    if n_dates * len(bands) != len(model.features):
        raise InputError("The model's bands do not all have the same dates. Train it on a table in which they do.")
    if (largest := np.abs(model.envelope.prototypes[:, :n_dates]).max()) > 1.5:
        raise InputError(
            f"The model was trained on values up to {largest:g}, but imagery is read as NDVI from -1 to 1. "
            "Train it on a table in those units, such as `sits-clean sample` writes."
        )

    dated = cube.time.dtype.kind == "M"
    held = pd.Index(cube.time.astype("datetime64[D]") if dated else cube.time)
    # A date that is empty on this imagery is a gap like any other.
    offered = held.union(pd.Index(cube.dropped_dates).astype(held.dtype))
    wanted, notes = _model_steps(model.features[:n_dates], held, offered), []
    if not (dated and dated_columns(model.features)):
        notes.append("The model or the imagery is undated, so images are matched by position; check their order.")
    if not wanted.equals(held):
        notes.append(f"The model takes {n_dates} dates; empty ones are interpolated, and others are not used.")
    steps = held.get_indexer(wanted)
    planes = [np.where(steps < 0, -1, cube.bands.index(band) * len(held) + steps) for band in bands]
    return Alignment(np.concatenate(planes), elapsed_days(wanted.to_numpy()), notes)
