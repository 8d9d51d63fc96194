"""Telling when a profile is unlike every training profile.

A forest names a class for anything, a lake in a crop register included, and often with most of its votes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.lanes import LANES, load, spread, store

PROTOTYPES = 512
PROBES = 2000
COMPONENTS = 4
ROWS = 32_768  # that are copied at a time
# The radius is this multiple of the distance within which 99% of the samples have another parcel's prototype.
MARGIN = 1.25


@kernel
def _covered(planes: np.ndarray, prototypes: np.ndarray, scale: np.ndarray, radius: float, inside: np.ndarray) -> None:
    near, values, squares = 0, np.zeros((len(scale), LANES), np.float32), np.empty(LANES, np.float32)
    for start in range(0, len(inside), LANES):
        count = min(LANES, len(inside) - start)
        for f in range(len(scale)):
            for lane in range(count):
                values[f, lane] = planes[f, np.uint64(start + lane)]
        # The prototype that covered the last pixels nearly always covers their neighbours.
        for _ in range(len(prototypes)):
            total, covered = spread(0), 0
            for f in range(len(scale)):
                gap = (load(values, f) - spread(prototypes[near, f])) * spread(scale[f])
                total = total + gap * gap
            store(total, squares, 0)
            for lane in range(count):
                inside[np.uint64(start + lane)] |= squares[lane] <= radius * radius
                covered += inside[np.uint64(start + lane)]
            if covered == count:
                break
            near = near + 1 if near + 1 < len(prototypes) else 0


@dataclass(frozen=True)
class Envelope:
    """Balls of one ``radius`` around some training profiles, in Euclidean distance after scaling each band."""

    prototypes: np.ndarray  # float32, (prototypes, features)
    scale: np.ndarray  # float32, per feature
    radius: float

    @cached_property
    def principal_axes(self) -> np.ndarray:
        """The prototypes' leading axes, in standard deviations of the first. They leave out most of a pixel's noise."""
        scaled = self.prototypes.astype(np.float64) * self.scale
        with threadpool_limits(1, "blas"):  # a threaded product rounds differently for each thread count
            _, spreads, axes = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
        weights = np.zeros((scaled.shape[1], COMPONENTS), np.float32)
        weights[:, : len(axes)] = (axes[:COMPONENTS] * self.scale / max(spreads[0] / np.sqrt(len(scaled)), 1e-3)).T
        return weights

    def covers(self, x: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(x), np.bool_)
        for rows in (np.s_[start : start + ROWS] for start in range(0, len(x), ROWS)):
            planes = np.require(x[rows].T, np.float32, ["C", "W"])
            _covered(planes, self.prototypes, self.scale, self.radius, inside[rows])
        return inside


def fit_envelope(x: np.ndarray, labels: np.ndarray, groups: np.ndarray, bands: np.ndarray, seed: int) -> Envelope:
    """An envelope around the profiles ``x``; ``bands`` numbers each feature's band."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(x))
    probes = shuffled[:PROBES]
    deviations = np.array([x[probes][:, bands == band].std() for band in range(bands.max() + 1)])
    scale = (1 / np.where(deviations > 0, deviations, 1))[bands].astype(np.float32)

    # Classes take turns, so that rare ones have prototypes too.
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(x)) - np.searchsorted(labels[by_class], labels[by_class])
    chosen = by_class[np.argsort(turn, kind="stable")[: max(PROTOTYPES, 4 * (labels.max() + 1))]]
    scaled = x[probes] * scale
    nearest = np.full(len(probes), np.inf)
    for prototype in chosen:
        distance = np.linalg.norm(scaled - x[prototype] * scale, axis=1)
        np.minimum(nearest, distance, out=nearest, where=groups[probes] != groups[prototype])
    radius = MARGIN * float(np.quantile(np.nan_to_num(nearest, posinf=0), 0.99))

    outside = shuffled[~Envelope(x[chosen], scale, radius).covers(x)[shuffled]]
    return Envelope(x[np.concatenate([chosen, outside[:PROTOTYPES]])], scale, radius)
