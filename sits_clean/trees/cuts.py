"""Searching one feature for a node's best Gini cut.

Both searches take the node's ``rows`` and their ``weights`` class by class: class ``c`` lies in
``ends[c]:ends[c + 1]`` and weighs ``totals[c]``. They return the cut's purity, Σ w²/W over both sides, and the last
bin on its left; or -1 for both if no cut parts the rows. Unsigned indices spare numba's check for negative ones.
"""

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.lanes import LANES, load, spread, store
from sits_clean.trees.binning import BINS
from sits_clean.trees.rowsets import lowest_bit


@kernel
def best_of_all(
    column: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    histogram: np.ndarray,
    sums: np.ndarray,
    filled: np.ndarray,
) -> tuple[float, int]:
    """Try every cut. Only the bins that hold a row are visited, so a small node costs little.

    ``histogram`` and ``filled`` come in as zeros and are left so.
    """
    classes, one, total = len(totals), np.uint64(1), 0.0
    for c in range(classes):
        sums[c] = 0.0
        total += totals[c]
        for i in range(ends[c], ends[c + 1]):
            b = np.uint64(column[rows[i]])
            histogram[b * np.uint64(classes) + np.uint64(c)] += weights[i]
            filled[b >> np.uint64(6)] |= one << (b & np.uint64(63))
    best, cut, previous, purity, on_left = -1.0, -1, -1, -1.0, 0.0
    for word in range(BINS // 64):
        bits = filled[word]
        filled[word] = 0
        while bits:
            current = 64 * word + int(np.int64(lowest_bit(bits)))
            bits &= bits - one
            if purity > best:
                best, cut = purity, previous
            left_squares, right_squares = 0.0, 0.0
            for c in range(classes):
                cell = np.uint64(current * classes + c)
                on_left += histogram[cell]
                sums[c] += histogram[cell]
                histogram[cell] = 0.0
                left_squares += sums[c] * sums[c]
                right_squares += (totals[c] - sums[c]) * (totals[c] - sums[c])
            purity = left_squares / on_left + right_squares / max(total - on_left, 1e-12)
            previous = current
    return best, cut


@kernel
def best_of_some(
    column: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    candidates: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, int]:
    """Try the cuts just above ``LANES`` candidate rows, all at once."""
    for k in range(LANES):
        scratch[k] = column[candidates[k]]
    cuts = load(scratch, 0)
    left = right = left_squares = right_squares = spread(0)
    for c in range(len(totals)):
        below = spread(0)
        for i in range(ends[c], ends[c + 1]):
            below = below + (spread(column[rows[i]]) <= cuts) * spread(weights[i])
        above = spread(totals[c]) - below
        left, left_squares = left + below, left_squares + below * below
        right, right_squares = right + above, right_squares + above * above
    store(left_squares / left + right_squares / right, scratch, 0)  # NaN where nothing lies above
    best, cut = -1.0, -1
    for k in range(LANES):
        if scratch[k] > best:
            best, cut = scratch[k], column[candidates[k]]
    return best, cut
