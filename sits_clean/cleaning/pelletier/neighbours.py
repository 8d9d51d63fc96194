"""Nearest neighbours that lie in other parcels."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from sits_clean.cleaning.pelletier.ranking import class_rows
from sits_clean.runtime.threads import thread_count

MAX_CANDIDATES = 50_000  # beyond it neighbours come from a random subset, which keeps the time linear
LARGE_PARCEL = 128
ROWS_PER_QUERY = 8192


@dataclass(frozen=True)
class Neighbours:
    """Each row's neighbours, nearest first, ``(rows, k)``. Where they run out: index -1 and distance NaN."""

    index: np.ndarray
    distance: np.ndarray


def find_neighbours(
    x: np.ndarray, groups: np.ndarray, k: int, seed: int, n_jobs: int | None, wanted: np.ndarray | bool = True
) -> Neighbours:
    """The ``k`` rows of other parcels that are nearest to each ``wanted`` row, by Euclidean distance."""
    # scikit-learn expands the squares, which would lose small distances far from the origin.
    x = x - x.mean(axis=0, dtype=np.float64)
    candidates = np.sort(np.random.default_rng(seed).permutation(len(x))[:MAX_CANDIDATES])
    k = min(k, len(candidates))
    found = Neighbours(np.full((len(x), k), -1, np.int32), np.full((len(x), k), np.nan, np.float32))

    def search(rows: np.ndarray, pool: np.ndarray, spare: int) -> None:
        if not len(pool):
            return
        model = NearestNeighbors(n_neighbors=min(k + spare, len(pool)), algorithm="brute").fit(x[pool])
        for start in range(0, len(rows), ROWS_PER_QUERY):
            part = rows[start : start + ROWS_PER_QUERY]
            distance, near = model.kneighbors(x[part])
            foreign = groups[pool[near]] != groups[part, None]
            rank = foreign.cumsum(axis=1) - 1
            row, column = np.nonzero(foreign & (rank < k))
            found.index[part[row], rank[row, column]] = pool[near[row, column]]
            found.distance[part[row], rank[row, column]] = distance[row, column]

    # Asking for as many more neighbours as a parcel has rows is cheap until the parcel is large.
    size = np.bincount(groups[candidates], minlength=groups.max() + 1)[groups]
    small, large = (
        np.flatnonzero(wanted & (size < LARGE_PARCEL)),
        np.flatnonzero(wanted & (size >= LARGE_PARCEL)),
    )
    with threadpool_limits(thread_count(n_jobs)):
        search(small, candidates, size[small].max(initial=0))
        for rows in class_rows(groups[large]) if len(large) else []:
            search(large[rows], candidates[groups[candidates] != groups[large[rows[0]]]], 0)
    return found
