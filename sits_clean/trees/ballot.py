"""Counting an ensemble's votes for many rows at once.

Rows go down a tree as sets, held as bit masks. For each batch, a table gives the set of rows at or
below every threshold that the ensemble uses; a split is then one intersection, however many rows it parts, and
branches that no row takes are never visited. Alike rows take the same branches, so they are put in one set.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.trees.rowsets import SET_SIZE, WORDS, intersect, lowest_bit, subtract, tally, unite
from sits_clean.trees.thresholds import index_cuts, tabulate

if TYPE_CHECKING:
    from sits_clean.trees.flat import FlatTrees

# The sets at a level's splits are disjoint and not empty, which bounds the number of their children.
LEVEL = 2 * SET_SIZE


@kernel
def _count(
    roots: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    cut_start: np.ndarray,
    cells: tuple[np.ndarray, ...],
    vote_start: np.ndarray,
    vote_class: np.ndarray,
    vote_weight: np.ndarray,
    planes: np.ndarray,
    order: np.ndarray,
    below: np.ndarray,
    sets: np.ndarray,
    chosen: np.ndarray,
    whole: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Go down each tree level by level.

    The steps of a level are separate loops without branches, so that the processor overlaps their loads.
    Unsigned indices spare numba's check for negative ones.
    """
    n_classes = votes.shape[1]
    zero, one, two = np.uint64(0), np.uint64(1), np.uint64(2)
    entry = np.empty(len(cuts), np.uint32)
    split_node, split_set = np.empty(LEVEL, np.uint32), np.empty(LEVEL, np.uint32)
    leaf_node, leaf_set = np.empty(LEVEL, np.uint32), np.empty(LEVEL, np.uint32)
    test, children, taken = np.empty(LEVEL, np.uint32), np.empty(LEVEL, np.uint32), np.empty(LEVEL, np.uint8)
    for start in range(0, len(order), SET_SIZE):
        size = min(SET_SIZE, len(order) - start)
        tabulate(planes, order[start : start + size], cuts, cut_start, cells, below, entry)
        for tree in range(len(roots) - 1):
            for word in range(WORDS):
                filled = min(size - 64 * word, 64)
                sets[0, word] = ~zero >> np.uint64(64 - filled) if filled > 0 else zero
            split_node[0] = leaf_node[0] = roots[tree]
            split_set[0] = leaf_set[0] = 0
            n_leaves = np.uint64(nodes[roots[tree], 1] == 0)
            n_splits, level = one - n_leaves, np.uint64(LEVEL)
            while True:
                for k in range(n_leaves):
                    test[k] = nodes[leaf_node[k], 0]
                for k in range(n_leaves):
                    if test[k] < n_classes:
                        unite(chosen, test[k], chosen, test[k], sets, leaf_set[k])
                        continue
                    for word in range(WORDS):
                        bits = sets[leaf_set[k], word]
                        while bits:
                            at = order[start + 64 * word + np.int64(lowest_bit(bits))]
                            bits &= bits - one
                            for vote in range(vote_start[leaf_node[k]], vote_start[leaf_node[k] + 1]):
                                votes[at, vote_class[vote]] += vote_weight[vote]
                if n_splits == zero:
                    break
                for k in range(n_splits):
                    test[k], children[k] = entry[nodes[split_node[k], 0]], nodes[split_node[k], 1]
                for k in range(n_splits):
                    to_left = intersect(sets, level + two * k, sets, split_set[k], below, test[k])
                    to_right = subtract(sets, level + two * k + one, sets, split_set[k], below, test[k])
                    taken[k] = to_left + 2 * to_right
                parents, n_splits, n_leaves = n_splits, zero, zero
                for k in range(parents):
                    child, rows = np.uint64(children[k]) >> two, level + two * k
                    ends, goes_on = np.uint64(taken[k] & children[k]), np.uint64(taken[k] & ~children[k])
                    for side in (zero, one):
                        split_node[n_splits], split_set[n_splits] = child + side, rows + side
                        n_splits += (goes_on >> side) & one
                        leaf_node[n_leaves], leaf_set[n_leaves] = child + side, rows + side
                        n_leaves += (ends >> side) & one
                level = np.uint64(LEVEL) - level
            for c in range(n_classes):
                if unite(chosen, c, chosen, c, chosen, c):
                    tally(whole, c, chosen, c)
                    subtract(chosen, c, chosen, c, chosen, c)
        for row in range(size):
            for c in range(n_classes):
                votes[order[start + row], c] += whole[c, row]
                whole[c, row] = 0


def _aligned(count: int, width: int, dtype: type) -> np.ndarray:
    """Zeros whose rows start on cache lines."""
    size = count * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + size].view(dtype).reshape(count, width)


def _places(left: list[int]) -> np.ndarray:
    """Where each node of a tree lies from left to right, in 16 bits, which NumPy sorts in linear time."""
    start, width = [0.0] * len(left), [1.0] * len(left)
    for node, child in enumerate(left):
        if child != node:
            width[child] = width[child + 1] = width[node] / 2
            start[child], start[child + 1] = start[node], start[node] + width[child]
    ranks = np.unique(start, return_inverse=True)[1]
    return (ranks * 2**16 // len(left)).astype(np.uint16)


class Ballot:
    """Flat trees, indexed for counting votes. Threads may share one."""

    def __init__(self, trees: FlatTrees) -> None:
        self.roots = trees.roots
        self.votes = (trees.vote_start, trees.vote_class, trees.vote_weight)
        leaf = trees.is_leaf
        splits = np.flatnonzero(~leaf)
        # Each feature's thresholds in order, ending with infinity so that every value has a place.
        n_features = trees.feature.max() + 1
        features = np.concatenate([trees.feature[splits], np.arange(n_features)])
        thresholds = np.concatenate([trees.threshold[splits], np.full(n_features, np.inf, np.float32)])
        values, value = np.unique(thresholds, return_inverse=True)
        keys, cut = np.unique(features * len(values) + value, return_inverse=True)
        self.cuts = values[keys % len(values)]
        self.cut_start = np.searchsorted(keys, np.arange(n_features + 1) * len(values))
        self.cells = index_cuts(self.cuts, self.cut_start)

        # A split holds its cut, then its left child and whether each child is a leaf.
        # A leaf holds the class that gets its one whole vote, if there is one, then 0.
        self.nodes = np.zeros((len(leaf), 2), np.uint32)
        first = trees.vote_start[:-1].clip(max=len(trees.vote_class) - 1)
        whole = (np.diff(trees.vote_start) == 1) & (trees.vote_weight[first] == 1)
        self.nodes[:, 0] = np.where(whole, trees.vote_class[first], trees.n_classes)
        left = trees.left[splits].astype(np.int64)
        self.nodes[splits, 0] = cut[: len(splits)]
        self.nodes[splits, 1] = 4 * left + leaf[left] + 2 * leaf[left + 1]

        self.place = _places(trees.left[: trees.roots[1]].tolist())

    def count(self, planes: np.ndarray, first_leaves: np.ndarray, votes: np.ndarray) -> None:
        """Add the votes for C-contiguous float32 ``(features, rows)`` to the float64 ``(rows, classes)`` array.

        ``first_leaves`` are the rows' leaves in the first tree. Rows that are close in one tree mostly are in all.
        """
        order = np.argsort(self.place[first_leaves], kind="stable").view(np.uint64)
        below = _aligned(int((np.diff(self.cut_start).clip(max=SET_SIZE) + 1).sum()), WORDS, np.uint64)
        sets = _aligned(2 * LEVEL, WORDS, np.uint64)
        chosen = _aligned(votes.shape[1], WORDS, np.uint64)
        whole = _aligned(votes.shape[1], SET_SIZE, np.uint32)
        splits = (self.roots, self.nodes, self.cuts, self.cut_start, self.cells)
        _count(*splits, *self.votes, planes, order, below, sets, chosen, whole, votes)
