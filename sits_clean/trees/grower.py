"""Growing Gini trees on binned features."""

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.lanes import LANES
from sits_clean.trees.binning import BINS, BinnedFeatures
from sits_clean.trees.cuts import best_of_all, best_of_some
from sits_clean.trees.flat import FlatTrees

QUICK_ROWS = 256  # of each class, on which a quick node compares its cuts


@kernel
def _next(state: np.uint64) -> np.uint64:
    """Knuth's MMIX generator. Only the high bits are fit for use."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@kernel
def _part(column: np.ndarray, cut: int, rows: np.ndarray, spare: np.ndarray) -> tuple[int, int]:
    """Move the rows up to bin ``cut`` to the front, in order. Returns their number, and the bin in mid-gap."""
    n_left, n_right, gap = np.uint64(0), np.uint64(0), np.uint8(BINS - 1)
    for row in rows:
        goes_left = np.uint64(column[row] <= cut)
        rows[n_left] = spare[n_right] = row
        n_left += goes_left
        n_right += np.uint64(1) - goes_left
        gap = min(gap, np.uint8(column[row] - cut - 1))  # wraps to a large number for the rows on the left
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return int(np.int64(n_left)), cut + int(gap // 2)


@kernel
def _grow(
    bins: np.ndarray,
    edges: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    worth: np.ndarray,
    max_features: int,
    min_split: int,
    quick: bool,
    state: np.uint64,
) -> tuple[np.ndarray, ...]:
    """Split nodes in breadth-first order. ``rows`` are sorted by class, and stay so within each node."""
    n, n_features, n_classes = len(rows), len(bins), len(worth)
    left = np.empty(2 * n, np.int32)
    feature = np.empty(2 * n, np.int32)
    threshold = np.empty(2 * n, np.float32)
    first = np.empty(2 * n, np.int32)
    last = np.empty(2 * n, np.int32)
    vote_start = np.empty(2 * n, np.int32)
    vote_class = np.empty(n, np.int32)
    vote_weight = np.empty(n, np.float64)
    class_ends = np.zeros(n_classes + 1, np.uint32)
    # The rows on which a node's cuts are compared, in the form that the searches take.
    seen, seen_weights = np.empty(n, np.uint32), np.empty(n, np.float32)
    ends, totals = np.zeros(n_classes + 1, np.uint32), np.empty(n_classes, np.float64)
    histogram, sums, filled = np.zeros(BINS * n_classes), np.empty(n_classes), np.zeros(BINS // 64, np.uint64)
    candidates, scratch = np.empty(LANES, np.uint32), np.empty(LANES, np.float32)
    order = np.empty(n_features, np.int32)
    for f in range(n_features):
        order[f] = f

    first[0], last[0] = 0, n
    node, nodes, votes = 0, 1, 0
    while node < nodes:
        own = rows[first[node] : last[node]]
        classes, previous = 0, n_classes
        for i in range(len(own)):
            classes += labels[own[i]] != previous
            previous = labels[own[i]]
            class_ends[np.uint32(classes)] = i + 1

        count, size, total, chance = np.uint32(0), 0.0, 0.0, np.uint32(state >> np.uint64(40))
        for c in range(classes):
            start, end = class_ends[c], class_ends[c + 1]
            size += (end - start) * worth[labels[own[start]]]
            stride, weight = 1, 0.0
            if quick and end - start > QUICK_ROWS:
                stride = (int(np.int64(end - start)) + QUICK_ROWS - 1) // QUICK_ROWS
                start += np.uint32(chance % stride)
            while start < end:
                seen[count], seen_weights[count] = own[start], stride * weights[own[start]]
                weight += seen_weights[count]
                count, start = np.uint32(count + 1), np.uint32(start + stride)
            ends[c + 1], totals[c] = count, weight
            total += weight

        best, best_feature, best_cut, tried = -1.0, 0, -1, 0
        if classes > 1 and size >= min_split:
            for k in range(LANES):
                candidates[k] = seen[(k * np.int64(count) + np.int64(chance % count)) // LANES]
            for drawn in range(n_features):
                state = _next(state)
                pick = drawn + np.int64(state >> np.uint64(33)) % (n_features - drawn)
                order[drawn], order[pick] = order[pick], order[drawn]
                column, present = bins[order[drawn]], totals[:classes]
                if quick:
                    purity, cut = best_of_some(column, seen, seen_weights, ends, present, candidates, scratch)
                else:
                    purity, cut = best_of_all(column, seen, seen_weights, ends, present, histogram, sums, filled)
                if purity > best:
                    best, best_feature, best_cut = purity, order[drawn], cut
                tried += cut >= 0  # a feature that is constant here does not count
                if tried == max_features:
                    break

        vote_start[node] = votes
        if best_cut < 0:
            left[node], feature[node], threshold[node] = node, 0, np.inf
            for c in range(classes):
                vote_class[votes], vote_weight[votes] = labels[own[class_ends[c]]], totals[c] / total
                votes += 1
        else:
            n_left, edge = _part(bins[best_feature], best_cut, own, seen)
            left[node], feature[node], threshold[node] = nodes, best_feature, edges[best_feature, edge]
            first[nodes], last[nodes] = first[node], first[node] + n_left
            first[nodes + 1], last[nodes + 1] = first[node] + n_left, last[node]
            nodes += 2
        node += 1
    vote_start[nodes] = votes
    return (
        left[:nodes],
        feature[:nodes],
        threshold[:nodes],
        vote_start[: nodes + 1],
        vote_class[:votes],
        vote_weight[:votes],
    )


def grow_tree(
    binned: BinnedFeatures,
    rows: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray | int,
    n_classes: int,
    rng: np.random.Generator,
    *,
    max_features: int | None = None,
    min_split: int = 2,
    worth: np.ndarray | None = None,
    quick: bool = False,
) -> FlatTrees:
    """Grow one unpruned tree on distinct ``rows``, which have the given ``labels`` and were drawn ``counts`` times.

    Each node takes the best Gini cut among ``max_features`` features drawn at random (by default the square
    root of their number). A node that is pure, or has fewer than ``min_split`` rows, is a leaf that votes
    with its weighted class shares. Toward that number, a row of class k stands for ``worth[k]`` rows.

    A ``quick`` node tries 16 cuts a feature, at the values of 16 of its rows, and compares them on at most 256 evenly
    spaced rows of each class. So it is exact up to 16 rows, and the same in expectation beyond 256.
    """
    label_of, weight_of = np.empty(binned.bins.shape[1], np.uint16), np.empty(binned.bins.shape[1], np.float32)
    label_of[rows], weight_of[rows] = labels, counts
    arrays = _grow(
        binned.bins,
        binned.edges,
        rows[np.argsort(labels.astype(np.uint16), kind="stable")].astype(np.uint32),
        label_of,
        weight_of,
        np.ones(n_classes) if worth is None else worth,
        max_features or max(1, int(len(binned.bins) ** 0.5)),
        min_split,
        quick,
        np.uint64(rng.integers(2**63)),
    )
    # Copies release the kernel's worst-case buffers.
    left, feature, threshold, vote_start, vote_class, vote_weight = (array.copy() for array in arrays)
    roots = np.array([0, len(left)], np.int32)
    return FlatTrees(roots, left, feature, threshold, vote_start, vote_class, vote_weight, n_classes)
