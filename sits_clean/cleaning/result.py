"""What a cleaning method concludes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sits_clean.cleaning.parcels import Parcels

VERDICTS = np.array(["kept", "unsure", "removed", "relabelled"], object)
KEPT, UNSURE, REMOVED, RELABELLED = range(len(VERDICTS))

REASONS = np.array(
    [
        "",
        "looks like another class",
        "unlike every class",
        "unlike the rest of its class",
        "class too small to judge",
        "among the last of its class",
        "some pixels look like another class",
    ],
    object,
)
NO_REASON, OTHER_CLASS, NO_CLASS, OUTLIER, SMALL_CLASS, LAST_OF_CLASS, SOME_PIXELS = range(len(REASONS))


@dataclass(frozen=True)
class Findings:
    """A method's result, in codes."""

    keep: np.ndarray  # per row
    score: np.ndarray  # per row
    suggested: np.ndarray  # per row
    parcel_score: np.ndarray  # per parcel
    verdict: np.ndarray  # per parcel, an index into VERDICTS
    reason: np.ndarray  # per parcel, an index into REASONS
    noise_matrix: np.ndarray  # [declared, true]
    unjudged: np.ndarray  # per class

    @classmethod
    def from_rows(cls, parcels: Parcels, keep: np.ndarray, score: np.ndarray, suggested: np.ndarray) -> Findings:
        """Verdicts for a method that judges rows: a parcel is removed with its last row, unsure from half."""
        labels, classes = parcels.label[parcels.of_row], parcels.n_classes
        keep = keep | parcels.trusted[parcels.of_row]
        spared = np.bincount(labels, keep, classes) == 0
        keep |= spared[labels]
        lost = np.bincount(parcels.of_row, ~keep) / parcels.size
        verdict = np.select([lost == 1, (lost >= 0.5) | spared[parcels.label]], [REMOVED, UNSURE], KEPT)
        reason = np.select([spared[parcels.label], verdict != KEPT], [LAST_OF_CLASS, OUTLIER], NO_REASON)
        pairs = labels * classes + np.where(keep, labels, suggested)
        counts = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        matrix = counts / counts.sum(axis=1, keepdims=True)
        unjudged = parcels.groups_per_class() < 2
        return cls(keep, score, suggested, parcels.mean(score), verdict, reason, matrix, unjudged)


@dataclass(frozen=True)
class CleaningResult:
    """What every method concludes. Classes are codes, and the first eleven arrays have a value for each row."""

    keep: np.ndarray
    score: np.ndarray
    label: np.ndarray  # corrected where `relabel` applied
    suggested: np.ndarray
    # These describe the row's parcel.
    parcel_score: np.ndarray
    verdict: np.ndarray
    reason: np.ndarray
    suggested_probability: np.ndarray  # NaN where the method gives none
    runner_up: np.ndarray  # the likeliest class after the suggested one; -1 where the method gives none
    runner_up_probability: np.ndarray
    predicted: np.ndarray  # the likeliest class from the profile alone, without the parcel's own label; or -1
    noise_matrix: np.ndarray  # [declared, true]
    noise_rates: np.ndarray  # per class
    unjudged: np.ndarray  # per class
    lookalikes: list[list[int]]  # sets of classes that the profiles cannot tell apart
