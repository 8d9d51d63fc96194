"""Σⱼ P(i, j)² over the partners of each row in one class, without a matrix of all pairs.

A partner is a row of another parcel. ``reached`` is the leaf of each row in each tree, ``(trees, rows)``,
with nodes numbered across the whole forest.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.threads import in_threads

TREES_PER_TASK = 10
PAIRS_PER_TASK = 2**18  # their proximities stay in the processor's cache


@kernel
def _count_meetings(
    reached: np.ndarray,
    parcel: np.ndarray,
    tree: int,
    order: np.ndarray,
    tally: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add to ``total`` the partners that share a row's leaf in both ``tree`` and each tree from it on.

    Here ``reached`` is ``(rows, trees)``, and ``order`` sorts the rows by their leaf in ``tree``, then by
    parcel. The parcels of a leaf enter ``tally`` one by one, each first meeting those before it, then leave
    one by one, each then meeting those after it. So no parcel meets itself, and ``tally`` returns to zero.
    """
    start = 0
    while start < len(order):
        stop = start + 1
        while stop < len(order) and reached[order[stop], tree] == reached[order[start], tree]:
            stop += 1
        if parcel[order[start]] != parcel[order[stop - 1]]:
            for leaving in range(2):
                first = start
                while first < stop:
                    last = first + 1
                    while last < stop and parcel[order[last]] == parcel[order[first]]:
                        last += 1
                    for phase in range(2):
                        for row in order[first:last]:
                            own = reached[row, tree:]
                            if phase == leaving:
                                met = 0
                                for leaf in own:
                                    met += tally[leaf]
                                total[row] += 2 * met - tally[own[0]]  # two trees pair in either order
                            else:
                                for leaf in own:
                                    tally[leaf] += 1 - 2 * leaving
                    first = last
        start = stop


def binary_sums(reached: np.ndarray, parcel: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """The exact sums for the Binary proximity, in time linear in the rows.

    With T trees, T²·P(i, j)² is the number of ordered pairs of trees in both of which i and j share a leaf.
    """
    by_row = np.ascontiguousarray(reached.T, np.uint32)
    by_parcel = np.argsort(parcel, kind="stable")
    n_nodes = int(reached[-1].max()) + 1

    def count(first: int) -> np.ndarray:
        tally, total = np.zeros(n_nodes, np.int32), np.zeros(len(parcel), np.int64)
        for tree in range(first, min(first + TREES_PER_TASK, len(reached))):
            order = by_parcel[np.argsort(reached[tree, by_parcel], kind="stable")]
            _count_meetings(by_row, parcel, tree, order, tally, total)
        return total

    return np.sum(list(in_threads(count, range(0, len(reached), TREES_PER_TASK), n_jobs)), 0) / len(reached) ** 2


@kernel
def _trace(
    left: np.ndarray,
    right: np.ndarray,
    parent: np.ndarray,
    depth: np.ndarray,
    first: np.ndarray,
    width: np.ndarray,
) -> None:
    for node in range(len(left) - 1, -1, -1):
        width[node] = width[left[node]] + width[right[node]] if left[node] > node else 1
    for node in range(len(left)):
        if left[node] > node:
            parent[left[node]] = parent[right[node]] = node
            depth[left[node]] = depth[right[node]] = depth[node] + 1
            first[left[node]] = first[node]
            first[right[node]] = first[node] + width[left[node]]


@dataclass(frozen=True)
class Ancestry:
    """Each node's place in its tree. Of the leaves from left to right, it has ``width`` from ``first``."""

    parent: np.ndarray
    depth: np.ndarray
    first: np.ndarray
    width: np.ndarray

    @classmethod
    def trace(cls, left: np.ndarray, right: np.ndarray) -> Ancestry:
        """From each node's children, which come after it; a leaf's ``left`` does not."""
        arrays = np.zeros((4, len(left)), np.int32)
        _trace(left.astype(np.int32), right.astype(np.int32), *arrays)
        return cls(*arrays)


@kernel
def _add_similarities(
    parent: np.ndarray,
    depth: np.ndarray,
    first: np.ndarray,
    width: np.ndarray,
    row_leaf: np.ndarray,
    row_order: np.ndarray,
    partner_place: np.ndarray,
    partner_depth: np.ndarray,
    partner_order: np.ndarray,
    count_edges: bool,
    total: np.ndarray,
) -> None:
    """Add every tree's similarity between each row and each partner to ``total``.

    In each tree, rows and partners come sorted by their leaves' places from left to right. Moving away from a
    row's leaf, the common ancestor can then only climb, and rows that share a leaf share the work.
    """
    n_partners = total.shape[1]
    similarity = np.empty(n_partners, np.float64)
    for tree in range(len(row_leaf)):
        place, deep, column = partner_place[tree], partner_depth[tree], partner_order[tree]
        leaf, middle = -1, 0
        for row in row_order[tree]:
            if row_leaf[tree, row] != leaf:
                leaf = row_leaf[tree, row]
                own = depth[leaf]
                while middle < n_partners and place[middle] < first[leaf]:
                    middle += 1
                for direction in range(-1, 2, 2):
                    ancestor = leaf
                    for position in range(middle - (direction < 0), n_partners if direction > 0 else -1, direction):
                        k = np.uint32(position)
                        while np.uint32(place[k] - first[np.uint32(ancestor)]) >= width[np.uint32(ancestor)]:
                            ancestor = parent[ancestor]
                        span = own + deep[k] if count_edges else 2 * max(own, deep[k])
                        similarity[column[k]] = 2 * depth[np.uint32(ancestor)] / span if span else 1.0
            sums = total[row]
            for partner in range(n_partners):
                sums[partner] += similarity[partner]


def path_sums(
    ancestry: Ancestry,
    reached: np.ndarray,
    parcel: np.ndarray,
    partners: np.ndarray,
    count_edges: bool,
    n_jobs: int | None,
) -> np.ndarray:
    """The sums over the rows ``partners`` for NbEdges (``count_edges``) or MaxAncestor.

    For leaves at depths a and b whose common ancestor is at depth l, a tree's similarity is 2l / (a + b) for
    NbEdges and l / max(a, b) for MaxAncestor.
    """
    order = np.argsort(ancestry.first[reached[:, partners]]).astype(np.uint32)
    sorted_leaves = np.take_along_axis(reached[:, partners], order, axis=1)
    columns = (ancestry.first[sorted_leaves], ancestry.depth[sorted_leaves], order)
    nodes = (ancestry.parent, ancestry.depth, ancestry.first, ancestry.width)
    rows_per_task = max(1, PAIRS_PER_TASK // len(partners))

    def add(start: int) -> np.ndarray:
        rows = slice(start, start + rows_per_task)
        own = np.ascontiguousarray(reached[:, rows], np.int32)
        total = np.zeros((own.shape[1], len(partners)))
        by_place = np.argsort(ancestry.first[own])
        _add_similarities(*nodes, own, by_place, *map(np.ascontiguousarray, columns), count_edges, total)
        return np.sum(total**2, axis=1, where=parcel[rows, None] != parcel[partners])

    return np.concatenate(list(in_threads(add, range(0, len(parcel), rows_per_task), n_jobs))) / len(reached) ** 2
