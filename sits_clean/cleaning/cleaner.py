"""Applying any of the methods to coded arrays.

The commands come here directly: importing scikit-learn for the estimator would take longer than most cleanings.
"""

from dataclasses import dataclass

import numpy as np

from sits_clean.cleaning.parcels import Parcels
from sits_clean.cleaning.result import CleaningResult
from sits_clean.errors import InputError, listed
from sits_clean.settings.choices import METHODS, PROXIMITIES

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
        rejected: np.ndarray | None = None,
        bands: np.ndarray | None = None,
    ) -> CleaningResult:
        """``x`` is finite float32; ``labels`` and ``groups`` use every code from 0 to their largest.

        ``observed`` has the shape of ``x`` and is False where a value was interpolated. ``coordinates`` holds each
        row's x and y in metres. ``declared`` is each row's label before an analyst corrected it, or -1 if it had
        none. ``rejected`` marks the rows whose label the analyst found wrong without giving another.
        ``bands`` numbers the band of each column.
        """
        if labels.max() >= MOST_CLASSES:
            raise InputError(
                f"The labels take {labels.max() + 1:,} values; the limit is {MOST_CLASSES:,} classes. "
                "Check that they are classes and not identifiers, or group them."
            )
        parcels, seed = Parcels.gather(labels, groups, trusted, declared, rejected), int(random.randint(2**31 - 1))
        if self.method != "vote":
            return self._filter_rows(x, parcels, seed)
        from sits_clean.cleaning.vote.method import vote

        return vote(
            x,
            parcels,
            observed=observed,
            coordinates=coordinates,
            bands=np.zeros(x.shape[1], int) if bands is None else np.asarray(bands),
            relabel=self.relabel,
            seed=seed,
            n_jobs=self.n_jobs,
        )

    def _filter_rows(self, x: np.ndarray, parcels: Parcels, seed: int) -> CleaningResult:
        """Apply one of the methods of Pelletier et al. to the rows that were not rejected."""
        used = ~parcels.rejected[parcels.of_row]
        keep, score, suggested = used.copy(), np.zeros(len(x)), parcels.label[parcels.of_row]
        if self.method != "none" and used.any():
            table = (x if used.all() else x[used], suggested[used], parcels.group[parcels.of_row][used])
            if self.method in PROXIMITIES:
                from sits_clean.cleaning.pelletier.removal import remove_iteratively

                rows = remove_iteratively(
                    *table, proximity=self.method, step=self.step, remove=self.remove, seed=seed, n_jobs=self.n_jobs
                )
            else:
                from sits_clean.cleaning.pelletier.detectors import detect

                rows = detect(
                    self.method, *table, n_neighbors=self.n_neighbors, remove=self.remove, seed=seed, n_jobs=self.n_jobs
                )
            keep[used], score[used], suggested[used] = rows.keep, rows.score, rows.suggested
            score[~used] = rows.score.max()
        return CleaningResult.from_rows(parcels, keep, score, suggested)
