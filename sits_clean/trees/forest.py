"""Breiman's random forest, and a variant of it that is quick to grow and to apply."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads
from sits_clean.trees.binning import bin_features
from sits_clean.trees.flat import FlatTrees
from sits_clean.trees.grower import grow_tree

# Bounds the size of a tree, and so the time to map a pixel, however many samples there are.
MAX_DRAWS = 100_000
# A compact tree splits no node that is small both in rows and as a share of the classes in it.
COMPACT_ROWS, COMPACT_SHARE = 16, 0.01
# With so few thresholds a feature, the table from which pixels are classified stays in the processor's cache.
COMPACT_BINS = 64


def _planted(
    grow: Callable[[np.random.Generator], FlatTrees], n_trees: int, seed: int | None, n_jobs: int | None
) -> FlatTrees:
    return FlatTrees.join(list(in_threads(grow, np.random.default_rng(seed).spawn(n_trees), n_jobs)))


def grow_forest(
    x: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    *,
    n_trees: int = 100,
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> FlatTrees:
    """Grow unpruned trees on bootstraps of finite features, with labels in ``0..n_classes - 1``."""
    binned, chances = bin_features(x, n_jobs=n_jobs), np.full(len(x), 1 / len(x))

    def grow(rng: np.random.Generator) -> FlatTrees:
        draws = rng.multinomial(min(len(x), MAX_DRAWS), chances)
        rows = np.flatnonzero(draws)
        return grow_tree(binned, rows, labels[rows], draws[rows], n_classes, rng)

    return _planted(grow, n_trees, seed, n_jobs)


@kernel
def _count_below(points: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many of the sorted ``points`` lie below each of the sorted ``limits`` and not below the one before."""
    counts = np.zeros(len(limits), np.int32)
    point, limit = np.uint64(0), np.uint64(0)
    while point < len(points) and limit < len(limits):
        below = np.uint64(points[point] < limits[limit])
        counts[limit] += np.int32(below)
        point += below
        limit += np.uint64(1) - below
    return counts


def _whole_votes(tree: FlatTrees) -> FlatTrees:
    leaf = tree.is_leaf
    first = tree.vote_start[:-1][leaf]
    largest = np.repeat(np.maximum.reduceat(tree.vote_weight, first), np.diff(tree.vote_start)[leaf])
    winners = np.flatnonzero(tree.vote_weight == largest)
    vote_class = tree.vote_class[winners[np.searchsorted(winners, first)]]
    vote_start = np.append(0, np.cumsum(leaf)).astype(np.int32)
    return replace(tree, vote_start=vote_start, vote_class=vote_class, vote_weight=np.ones(len(first)))


def grow_compact_forest(
    x: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    *,
    n_trees: int = 100,
    seed: int | None = 0,
    n_jobs: int | None = None,
    derive: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> FlatTrees:
    """Grow the forest that makes maps, on the features ``derive(x)``.

    Each tree's bootstrap draws rows in proportion to ``weights``: leaves are nearly pure, so weights that only
    entered the split criterion would hardly move the class priors. The trees are ``quick``, stop short of pure leaves
    where the classes are well sampled, and give each leaf's whole vote to its largest class.
    """
    binned, limits = bin_features(x, COMPACT_BINS, derive, n_jobs), np.cumsum(weights, dtype=np.float64)
    limits /= limits[-1]

    def grow(rng: np.random.Generator) -> FlatTrees:
        # Scaled sums of exponential gaps are a uniform sample, already sorted.
        points = rng.standard_exponential(min(len(x), MAX_DRAWS) + 1).cumsum()
        draws = _count_below(points[:-1] / points[-1], limits)
        rows = np.flatnonzero(draws > 0)
        sizes = np.bincount(labels[rows], minlength=n_classes).clip(min=1)
        worth = np.maximum(1, COMPACT_ROWS / (COMPACT_SHARE * sizes))
        sample = (binned, rows, labels[rows], draws[rows], n_classes, rng)
        return _whole_votes(grow_tree(*sample, min_split=COMPACT_ROWS, worth=worth, quick=True))

    return _planted(grow, n_trees, seed, n_jobs)
