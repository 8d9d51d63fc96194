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
        "no other class can be told from it",
        "too few clear dates",
        "labels too mixed to judge",
        "fits its own class almost as well",
    ],
    object,
)
NO_REASON, OTHER_CLASS, NO_CLASS, OUTLIER, SMALL_CLASS, LAST_OF_CLASS, SOME_PIXELS = range(7)
NO_RIVAL, FEW_DATES, CONTESTED, WEAK = range(7, len(REASONS))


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

    @classmethod
    def from_rows(cls, parcels: Parcels, keep: np.ndarray, score: np.ndarray, suggested: np.ndarray) -> CleaningResult:
        """The result of a method that judges rows: a parcel is removed with its last row, and unsure from half."""
        of_row, classes = parcels.of_row, parcels.n_classes
        labels, keep = parcels.label[of_row], keep | parcels.trusted[of_row]
        spared = np.bincount(labels, keep, classes) == 0
        keep = (keep | spared[labels]) & ~parcels.rejected[of_row]
        lost = np.bincount(of_row, ~keep) / parcels.size
        verdict = np.select([lost == 1, (lost >= 0.5) | spared[parcels.label]], [REMOVED, UNSURE], KEPT)
        reason = np.select(
            [parcels.rejected, spared[parcels.label], verdict != KEPT], [NO_REASON, LAST_OF_CLASS, OUTLIER], NO_REASON
        )
        pairs = labels * classes + np.where(keep, labels, suggested)
        counts = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        return cls(
            keep=keep,
            score=score,
            label=labels,
            suggested=suggested,
            parcel_score=parcels.mean(score)[of_row],
            verdict=VERDICTS[verdict[of_row]],
            reason=REASONS[reason[of_row]],
            suggested_probability=np.full(len(keep), np.nan),
            runner_up=np.full(len(keep), -1),
            runner_up_probability=np.full(len(keep), np.nan),
            predicted=np.full(len(keep), -1),
            noise_matrix=counts / counts.sum(axis=1, keepdims=True),
            noise_rates=np.bincount(labels, ~keep) / np.bincount(labels),
            unjudged=parcels.groups_per_class() < 2,
            lookalikes=[],
        )
