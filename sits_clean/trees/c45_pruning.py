"""C4.5's error-based pruning, with subtree raising."""

import math

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.trees.c45_growth import TIE, weigh_classes

CONFIDENCE = 0.25
Z = 0.6744897501960817  # the normal quantile at 1 − CONFIDENCE
SLACK = 0.1  # the simpler tree wins unless it is expected to make this many more errors


@kernel
def extra_errors(weight: float, errors: float) -> float:
    """What the upper confidence limit adds to the training ``errors`` of a leaf of this ``weight``."""
    whole = max(errors, 1.0)
    if whole + 0.5 >= weight:
        extra = max(weight - whole, 0.0)
    else:
        rate = (whole + 0.5) / weight
        spread = Z * math.sqrt(rate * (1 - rate) / weight + Z * Z / (4 * weight * weight))
        extra = weight * (rate + Z * Z / (2 * weight) + spread) / (1 + Z * Z / weight) - whole
    if errors >= 1:
        return extra
    # The normal approximation fails below one error, but the limit for none is known exactly.
    flawless = weight * (1 - CONFIDENCE ** (1 / weight))
    return flawless + errors * (extra - flawless)


@kernel
def _as_leaf(
    rows: np.ndarray,
    guest: int,
    next_guest: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
) -> tuple[float, float]:
    """The weight and estimated errors of a leaf holding ``rows`` and the chain of rows from ``guest`` on."""
    weigh_classes(rows, labels, weights, totals)
    while guest >= 0:
        totals[labels[guest]] += weights[guest]
        guest = next_guest[guest]
    total, majority = 0.0, 0.0
    for weight in totals:
        total, majority = total + weight, max(majority, weight)
    return total, total - majority + extra_errors(total, total - majority)


@kernel
def prune(
    columns: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    rows: np.ndarray,
    left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
) -> None:
    """Prune in place, from the leaves up, the tree that was grown on ``rows``.

    A node stays, becomes a leaf, or gives way to its heavier branch, whichever has the fewest estimated
    errors. The stack is explicit, since a tree can be thousands of nodes deep.
    """
    size = len(left)
    first, last, reached = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    stack, first_guest = np.empty(size, np.int32), np.empty(size, np.int32)
    next_guest = np.empty(len(labels), np.int32)
    weight, estimate, totals = np.empty(size), np.empty(size), np.empty(n_classes)
    for node in range(size):
        first_guest[node] = -1
    nobody = first_guest[0]

    first[0], last[0], stack[0], height = 0, len(rows), 0, 1
    while height:
        height -= 1
        children_done = stack[height] < 0
        node = ~stack[height] if children_done else stack[height]
        lo, hi, child = first[node], last[node], left[node]
        if child != node and not children_done:
            column, middle = columns[feature[node]], lo
            for i in range(lo, hi):
                row = rows[i]
                rows[i], rows[middle] = rows[middle], row
                middle = np.uint32(middle + (column[row] <= threshold[node]))
            first[child], last[child], first[child + 1], last[child + 1] = lo, middle, middle, hi
            stack[height], stack[height + 1], stack[height + 2] = ~node, child, child + 1
            height += 3
            continue

        weight[node], estimate[node] = _as_leaf(rows[lo:hi], nobody, next_guest, labels, weights, totals)
        if child == node:
            continue

        # The heavier branch keeps its own rows if raised, so only the other's rows need to go down it.
        heavy, light = (child, child + 1) if weight[child] > weight[child + 1] + TIE else (child + 1, child)
        hosts = 0
        for row in rows[first[light] : last[light]]:
            leaf = heavy
            while left[leaf] != leaf:
                leaf = left[leaf] + (columns[feature[leaf], row] > threshold[leaf])
            if first_guest[leaf] < 0:
                reached[hosts] = leaf
                hosts += 1
            next_guest[row], first_guest[leaf] = first_guest[leaf], row
        raised = estimate[heavy]
        for host in reached[:hosts]:
            own = rows[first[host] : last[host]]
            raised += _as_leaf(own, first_guest[host], next_guest, labels, weights, totals)[1] - estimate[host]
            first_guest[host] = -1

        kept = estimate[child] + estimate[child + 1]
        if estimate[node] < min(kept, raised) + SLACK + TIE:
            left[node] = node
        elif raised < kept + SLACK + TIE:
            left[node], feature[node], threshold[node] = left[heavy], feature[heavy], threshold[heavy]
            stack[height] = node
            height += 1
        else:
            estimate[node] = kept


@kernel
def surviving_nodes(left: np.ndarray) -> np.ndarray:
    """The nodes that can be reached from the root, in breadth-first order."""
    nodes = np.empty(len(left), np.int32)
    nodes[0], done, found = 0, 0, 1
    while done < found:
        child = left[nodes[done]]
        if child != nodes[done]:
            nodes[found], nodes[found + 1] = child, child + 1
            found += 2
        done += 1
    return nodes[:found]
