"""Matching each label with the imagery of the season in which it holds."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.features.alignment import DAY, Alignment, align, whole_seasons
from sits_clean.features.schema import Schema

YEAR = 365 * DAY
LONGEST_SEASON = 548 * DAY  # a year and a half, which holds a crop year with its sowing and its harvest
OTHER_TIME = "its label holds for another time than the imagery"
PART_OF_SEASON = "the imagery lacks part of its label's season"


@dataclass(frozen=True)
class Seasons:
    """The seasons of some parcels. A series that is not divided is the one season 0."""

    schema: Schema  # the dates to which every season is brought
    alignments: dict[int, Alignment]  # by the year in which the season's first date falls
    of_parcel: np.ndarray
    reasons: np.ndarray  # why a parcel has no season, or ""


def _periods(parcels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each label's first and last day. An end that is not given is open."""
    first, last = (
        parcels.get(name, pd.Series(pd.NaT, parcels.index)).fillna(pd.Timestamp(open_end)).to_numpy("datetime64[D]")
        for name, open_end in (("valid_from", "1900-01-01"), ("valid_to", "2200-01-01"))
    )
    return first, last


def _overlap(first: np.ndarray, last: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.minimum(last, end) - np.maximum(first, start) + DAY


def holds_during(parcels: pd.DataFrame, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whether each label's period and the given one share at least half of the shorter."""
    first, last = _periods(parcels)
    return 2 * _overlap(first, last, start, end) >= np.minimum(last - first, end - start) + DAY


def _first_day(first: np.ndarray, last: np.ndarray) -> str:
    """The day on which the labels' own seasons begin, or else New Year's Day if few of them run across it."""
    starts = pd.DatetimeIndex(np.unique(first)).strftime("%m-%d").unique()
    if len(starts) == 1 and starts[0] != "02-29" and np.median(last - first) > 300 * DAY:
        return str(starts[0])
    across = (last - first <= YEAR + DAY) & (first.astype("datetime64[Y]") != (last - DAY).astype("datetime64[Y]"))
    if across.mean() > 0.1:
        raise InputError(
            "The imagery covers several years, and many labels hold for periods that run across New Year. "
            'Give the first day of a season, such as `season="09-01"`.'
        )
    return "01-01"


def match_seasons(schema: Schema, images: Schema, parcels: pd.DataFrame, season: str | None = None) -> Seasons:
    """Divide a series into years that begin on the day ``season``, if its labels hold for different parts of it.

    ``images`` has the real dates from which the series is interpolated, or is its own schema.
    """
    time, (first, last) = schema.time(), _periods(parcels)
    undivided, no_season = {0: align(schema, images, years=0)}, np.zeros(len(parcels), int)
    if not schema.dated:
        if season or (len(parcels) and first.max() > last.min()):
            raise InputError(
                "The labels hold for different years or seasons, but the images have no dates. Select the imagery's "
                "labels with `where`, or date the images with `dates`."
            )
        return Seasons(schema, undivided, no_season, np.full(len(parcels), ""))
    span, valid = time[-1] - time[0] + DAY, holds_during(parcels, time[0], time[-1])
    throughout = 10 * _overlap(first, last, time[0], time[-1])[valid] >= 9 * span
    # Two periods may share a day or two, as when one ends and the next begins on 1 September.
    one_season = span <= LONGEST_SEASON and not (
        valid.any() and first[valid].max() + 31 * DAY > last[valid].min() and span > YEAR + DAY
    )
    if throughout.all() and season and span > LONGEST_SEASON and "valid_from" not in parcels:
        raise InputError(
            "The imagery covers several seasons, but the labels do not say for which they hold. Name their column of "
            "years with `period`, or choose their season with `start` and `end`."
        )
    if (throughout.all() or one_season) and not (season and span > YEAR + DAY):
        return Seasons(schema, undivided, no_season, np.where(valid, "", OTHER_TIME))
    return _divided(schema, images, parcels, season or _first_day(first[valid], last[valid]))


def _divided(schema: Schema, images: Schema, parcels: pd.DataFrame, first_day: str) -> Seasons:
    time, (first, last) = schema.time(), _periods(parcels)
    years = np.arange(time[0].item().year - 1, time[-1].item().year + 2)
    edges = np.array([f"{year}-{first_day}" for year in years], "datetime64[D]")
    of_step = np.searchsorted(edges, time, "right") - 1
    steps = np.bincount(of_step, minlength=len(years) - 1)
    shared = (
        np.array(
            [
                np.where(
                    holds_during(parcels, start, end - DAY),
                    _overlap(first, last, start, end - DAY).clip(max=YEAR) / DAY,
                    0,
                )
                for start, end in pairwise(edges)
            ]
        )
        * (steps > 0)[:, None]
    )
    # A label that holds for several seasons goes with the one that has the most images, and then with the latest.
    rank = np.argsort(np.argsort(steps, kind="stable"))
    own, valid = (shared * len(rank) + rank[:, None]).argmax(axis=0), shared.any(axis=0)
    reference = max(np.unique(own[valid]), key=rank.__getitem__, default=steps.argmax())
    wanted = Schema.of_cube(list(schema.columns), time[of_step == reference])
    year = wanted.time()[0].item().year
    whole = whole_seasons(wanted, images)
    reasons = np.select([~valid, ~np.isin(own - reference, whole)], [OTHER_TIME, PART_OF_SEASON], "")
    shifts = np.unique(own[reasons == ""] - reference).tolist()
    return Seasons(
        wanted, {year + shift: align(wanted, images, years=shift) for shift in shifts}, year + own - reference, reasons
    )
