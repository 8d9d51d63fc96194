"""Applying any of the methods to coded arrays.

The commands come here directly: importing scikit-learn for the estimator would take longer than most cleanings.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.result import REASONS, RELABELLED, VERDICTS, CleaningResult, Findings
from sits_clean.errors import InputError, listed
from sits_clean.settings.choices import DETECTORS, METHODS, PROXIMITIES

MOST_CLASSES = 2000  # the noise matrix grows with their square


@dataclass(frozen=True)
class Cleaner:
    """A method with its settings, which are those of ``LabelCleaner``."""

    method: str = "vote"
    remove: int | float | None = None
    step: int | None = None
    n_neighbors: int | None = None
    relabel: bool = False
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Choose from {listed(METHODS, 20)}.")
        if self.relabel and self.method not in ("vote", "none"):
            raise InputError(f"The method {self.method!r} cannot relabel. Use 'vote', or leave relabel off.")
        if self.remove is not None and self.method == "vote":
            raise InputError("The method 'vote' finds how many labels are wrong. Leave remove out, or change method.")

    def judge(
        self,
        x: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        trusted: np.ndarray,
        random: np.random.RandomState,
        *,
        observed: np.ndarray | None = None,
        coordinates: np.ndarray | None = None,
        declared: np.ndarray | None = None,
        bands: np.ndarray | None = None,
    ) -> CleaningResult:
        """``x`` is finite float32; ``labels`` and ``groups`` use every code from 0 to their largest.

        ``observed`` has the shape of ``x`` and is False where a value was interpolated. ``coordinates`` holds each
        row's x and y in metres. ``declared`` is each row's label before an analyst corrected it, or -1 if it had
        none. ``bands`` numbers the band of each column.
        """
        if labels.max() >= MOST_CLASSES:
            raise InputError(
                f"The labels take {labels.max() + 1:,} values; the limit is {MOST_CLASSES:,} classes. "
                "Check that they are classes and not identifiers, or group them."
            )
        parcels = Parcels.gather(labels, groups, trusted)
        found = self._find(x, parcels, int(random.randint(2**31 - 1)))
        verdict = found.verdict[parcels.of_row]
        rows = {
            "keep": found.keep,
            "score": found.score,
            "suggested": found.suggested,
            "label": np.where((verdict == RELABELLED) & found.keep, found.suggested, labels),
            "parcel_score": found.parcel_score[parcels.of_row],
            "verdict": VERDICTS[verdict],
            "reason": REASONS[found.reason[parcels.of_row]],
        }
        if self.method == "vote":
            rates = 1 - np.diag(found.noise_matrix)
        else:
            rates = np.bincount(labels, ~found.keep) / np.bincount(labels)
        rows |= dict.fromkeys(("suggested_probability", "runner_up_probability"), np.full(len(x), np.nan))
        rows |= dict.fromkeys(("runner_up", "predicted"), np.full(len(x), -1))
        return CleaningResult(
            **rows, noise_matrix=found.noise_matrix, noise_rates=rates, unjudged=found.unjudged, lookalikes=[]
        )

    def _find(self, x: np.ndarray, parcels: Parcels, seed: int) -> Findings:
        if self.method == "vote":
            from sits_clean.cleaning.vote.method import vote

            return vote(x, parcels, relabel=self.relabel, seed=seed, n_jobs=self.n_jobs)
        labels, groups = parcels.label[parcels.of_row], parcels.group[parcels.of_row]
        common: dict[str, Any] = {"remove": self.remove, "seed": seed, "n_jobs": self.n_jobs}
        rows: Any
        if self.method in PROXIMITIES:
            from sits_clean.cleaning.pelletier.removal import remove_iteratively

            rows = remove_iteratively(x, labels, groups, proximity=self.method, step=self.step, **common)
        elif self.method in DETECTORS:
            from sits_clean.cleaning.pelletier.detectors import detect

            rows = detect(self.method, x, labels, groups, n_neighbors=self.n_neighbors, **common)
        else:
            return Findings.from_rows(parcels, np.ones(len(x), bool), np.zeros(len(x)), labels)
        return Findings.from_rows(parcels, rows.keep, rows.score, rows.suggested)
