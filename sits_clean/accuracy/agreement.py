"""Accuracy figures from a confusion of classes, with intervals from resampling parcels.

Pixels of one parcel are right or wrong together, so the parcel is the unit that is resampled.
"""

from typing import Any, TypedDict, cast

import numpy as np
from scipy import sparse

RESAMPLES = 1000
CELLS_PER_BATCH = 2_000_000


class Figures(TypedDict):
    """Accuracy figures with 95% intervals; None where one is undefined."""

    parcels: int
    overall_accuracy: float | None
    overall_accuracy_interval: list[float | None] | None
    kappa: float | None
    kappa_interval: list[float | None] | None
    classes: list[dict[str, Any]]  # each class's label, parcels, precision, recall and f1
    confusion_matrix: list[list[float]]  # the reference is in rows


def figure(value: float) -> float | None:
    """A number for JSON; None where it is undefined."""
    return round(float(value), 4) if np.isfinite(value) else None


def interval(draws: np.ndarray) -> list[float | None] | None:
    defined = draws[np.isfinite(draws)]
    return [figure(bound) for bound in np.quantile(defined, [0.025, 0.975])] if len(defined) else None


def _metrics(totals: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric for each row of ``totals``: per class, the weight that is right, in the reference, and mapped."""
    right, reference, mapped = np.split(totals, 3, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = reference.sum(axis=1)
        overall, chance = right.sum(axis=1) / total, (reference * mapped).sum(axis=1) / total**2
        return {
            "overall_accuracy": overall,
            "kappa": (overall - chance) / (1 - chance),
            "precision": right / mapped,
            "recall": right / reference,
            "f1": 2 * right / (reference + mapped),
        }


class Agreement:
    """How ``mapped`` classes agree with ``reference`` ones; both are positions in ``classes``.

    Two agreements on the same parcels draw the same resamples, so their difference has a paired interval.
    """

    def __init__(
        self,
        reference: np.ndarray,
        mapped: np.ndarray,
        weights: np.ndarray,
        parcels: np.ndarray,
        classes: list,
    ) -> None:
        self.classes, k = classes, len(classes)
        self.matrix = np.bincount(reference * k + mapped, weights, k * k).reshape(k, k)
        parcel = np.unique(parcels, return_inverse=True)[1]
        self.n_parcels = n = int(parcel.max()) + 1
        self.parcels_of_class = np.bincount(np.unique(parcel * k + reference) % k, minlength=k)
        amounts = np.concatenate([weights * (reference == mapped), weights, weights]).astype(float)
        cells = (np.concatenate([reference, k + reference, 2 * k + mapped]), np.tile(parcel, 3))
        by_parcel = sparse.csr_array((amounts, cells), shape=(3 * k, n))
        rng, batch = np.random.default_rng(0), max(1, CELLS_PER_BATCH // n)
        totals = [by_parcel.sum(axis=1)[None]]
        for start in range(0, RESAMPLES, batch):
            counts = [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(min(batch, RESAMPLES - start))]
            totals.append((by_parcel @ np.column_stack(counts)).T)
        self.metrics = _metrics(np.vstack(totals))  # row 0 is the estimate, the rest are resamples

    def summary(self) -> Figures:
        def estimate(name: str, values: np.ndarray, parcels: int) -> dict[str, Any]:
            # One parcel resampled is always itself: that is no interval.
            return {
                name: figure(values[0]),
                f"{name}_interval": interval(values[1:]) if parcels > 1 else None,
            }

        summary: dict[str, Any] = {"parcels": self.n_parcels}
        for name in ("overall_accuracy", "kappa"):
            summary |= estimate(name, self.metrics[name], self.n_parcels)
        summary["classes"] = []
        for k, label in enumerate(self.classes):
            row = {"label": label, "parcels": int(self.parcels_of_class[k])}
            for name in ("precision", "recall", "f1"):
                row |= estimate(name, self.metrics[name][:, k], row["parcels"])
            summary["classes"].append(row)
        summary["confusion_matrix"] = self.matrix.round(1).tolist()
        return cast(Figures, summary)
