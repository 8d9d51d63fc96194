"""The types of ``run.json``."""

from typing import Any, TypedDict

from sits_clean.accuracy.assessment import Assessment
from sits_clean.accuracy.holdout import HeldOutAccuracy
from sits_clean.samples.cleaning import NoiseEstimates


class Imagery(TypedDict):
    dates: list[str] | None
    missing_share: list[float]
    features: list[str]
    dropped_dates: list[str]
    crs: str
    transform: list[float]
    width: int
    height: int


class Counts(TypedDict):
    unit: str  # what is counted under "parcels": parcels, or points
    parcels: dict[str, int]  # those read, and by verdict
    unused_parcels: dict[str, int]  # by reason
    relabelled_parcels: int
    samples: dict[str, int]  # drawn, kept and removed


class MapCounts(TypedDict):
    notes: list[str]
    mapped_pixels: int
    unmapped_pixels: int
    pixels: dict[str, int]  # by label
    hectares: dict[str, float]
    unlike_training_share: float | None
    seasons: dict[str, dict[str, float]]  # the hectares of each season by its year, if several were mapped


class ReviewCounts(TypedDict):
    applied: int
    matched_by_shape: int
    made_during_the_run: int
    set_aside: list[dict[str, str]]


class RunRecord(TypedDict):
    """What a run read, did and found."""

    format_version: int
    versions: dict[str, str]
    settings: dict[str, Any]
    inputs: list[dict[str, str | int]]
    imagery: Imagery
    notes: list[str]
    counts: Counts
    classes: list[dict[str, Any]]  # the legend, with each class's counts
    cleaning: NoiseEstimates
    expected_wrong: dict[str, float]  # the wrong labels to expect among so many of the worst undecided parcels
    accuracy: HeldOutAccuracy | None
    validation: Assessment | None
    map: MapCounts | None  # None for `check`
    review: ReviewCounts
    outputs: list[str]
    timings: dict[str, float]
