"""Sending rows down flat trees."""

from dataclasses import replace

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads, thread_count
from sits_clean.trees.flat import FlatTrees

# Rows that go down one tree before the next: their features stay in cache beside the tree.
BATCH = 1024
VALUES_PER_TASK = 6_000_000


@kernel
def _descend(
    root: int,
    left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    rows: np.ndarray,
    node: np.ndarray,
    active: np.ndarray,
) -> None:
    """Put the leaf of each of the ``active`` rows in ``node``. That list is used up.

    All rows take a step together and those at a leaf drop out, without a branch, so the processor overlaps
    the loads of many rows. Unsigned indices spare numba's check for negative ones.
    """
    count = np.uint32(len(active))
    for row in active:
        node[row] = root
    while count:
        moving = np.uint32(0)
        for slot in range(count):
            row = active[np.uint32(slot)]
            here = node[row]
            there = np.uint32(left[here] + (rows[row, np.uint32(feature[here])] > threshold[here]))
            node[row] = there
            active[moving] = row
            moving = np.uint32(moving + (there != here))
        count = moving


@kernel
def _find_leaves(
    roots: np.ndarray,
    left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    x: np.ndarray,
    wanted: np.ndarray,
    found: np.ndarray,
) -> None:
    for start in range(0, len(wanted), BATCH):
        for tree in range(len(roots) - 1):
            _descend(roots[tree], left, feature, threshold, x, found[tree], wanted[start : start + BATCH].copy())


def _as_rows(trees: FlatTrees, x: np.ndarray) -> np.ndarray:
    rows = np.require(x, np.float32, ["F" if np.isfortran(np.asarray(x)) else "C", "W"])
    if rows.ndim != 2 or rows.shape[1] <= trees.feature.max():
        raise ValueError(f"The trees read feature {trees.feature.max()}, but the rows have shape {rows.shape}.")
    return rows


def class_votes(trees: FlatTrees, x: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    """The summed votes of all trees, ``(rows, classes)``. A NaN feature goes left.

    Made for whole ensembles; for a single tree, ``leaves`` is quicker.
    """
    rows = _as_rows(trees, x)
    votes = np.zeros((len(rows), trees.n_classes))
    ballot, first = trees.ballot, replace(trees, roots=trees.roots[:2])
    # Long parts have more rows alike; equal ones keep every thread busy.
    threads = thread_count(n_jobs)
    n_parts = min(threads * -(-rows.size // (threads * VALUES_PER_TASK)), -(-len(rows) // BATCH))
    parts = [slice(len(rows) * k // n_parts, len(rows) * (k + 1) // n_parts) for k in range(n_parts)]

    def count(part: slice) -> None:
        planes = np.ascontiguousarray(rows[part].T)
        ballot.count(planes, leaves(first, planes.T)[0], votes[part])

    list(in_threads(count, parts, threads))
    return votes


def class_probabilities(trees: FlatTrees, x: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
    """Each class's share of the votes, ``(rows, classes)``."""
    votes = class_votes(trees, x, n_jobs)
    return votes / votes.sum(axis=1, keepdims=True)


def leaves(trees: FlatTrees, x: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
    """The node that each row, or each of the ``wanted`` ones, reaches in each tree, ``(trees, rows)``."""
    rows = _as_rows(trees, x)
    listed = np.arange(len(rows), dtype=np.uint32) if wanted is None else wanted.astype(np.uint32)
    found = np.empty((trees.n_trees, len(rows)), np.uint32)
    _find_leaves(trees.roots, trees.left, trees.feature, trees.threshold, rows, listed, found)
    return (found if wanted is None else found.take(wanted, axis=1)).view(np.int32)
