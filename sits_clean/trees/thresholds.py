"""Placing a batch of rows among all the thresholds that an ensemble uses.

``cuts[cut_start[f]:cut_start[f + 1]]`` are those of feature ``f``, in order and ending with infinity.
"""

import numpy as np

from sits_clean.runtime.compiled import kernel
from sits_clean.trees.rowsets import SET_SIZE, WORDS, subtract, unite

CELLS = 512  # equal parts of a feature's range, which tell where to begin the search among its thresholds


@kernel
def _cell(value: float, low: float, scale: float) -> np.uint32:
    """Never falls as the value rises; 0 for NaN."""
    place = (value - low) * scale
    return np.uint32(min(place, CELLS - 1) if place > 0 else 0)


@kernel
def index_cuts(cuts: np.ndarray, cut_start: np.ndarray) -> tuple[np.ndarray, ...]:
    """A value of feature ``f`` in ``cell`` has its place among the ``spans[f]`` cuts from ``starts[f, cell]``."""
    features = len(cut_start) - 1
    lows, scales = np.zeros(features, np.float32), np.zeros(features, np.float32)
    starts, spans = np.empty((features, CELLS), np.uint32), np.ones(features, np.uint32)
    for f in range(features):
        cut, last = cut_start[f], cut_start[f + 1] - 1
        if last - cut > 1:
            lows[f], scales[f] = cuts[cut], CELLS / (cuts[last - 1] - cuts[cut])
        for cell in range(CELLS):
            starts[f, cell] = cut
            while cut < last and _cell(cuts[cut], lows[f], scales[f]) == cell:
                cut += 1
            spans[f] = max(spans[f], cut - starts[f, cell] + 1)
        for cell in range(CELLS):
            starts[f, cell] = min(starts[f, cell], last + 1 - spans[f])
    return lows, scales, starts, spans


@kernel
def tabulate(
    planes: np.ndarray,
    rows: np.ndarray,
    cuts: np.ndarray,
    cut_start: np.ndarray,
    cells: tuple[np.ndarray, ...],
    below: np.ndarray,
    entry: np.ndarray,
) -> None:
    """Make ``below[entry[c]]`` the set of rows whose feature is at most ``cuts[c]``."""
    lows, scales, starts, spans = cells
    column = np.empty(SET_SIZE, np.float32)
    rank = np.empty(SET_SIZE, np.uint32)
    used = 0
    for f in range(len(cut_start) - 1):
        first, last = cut_start[f], cut_start[f + 1]
        for row in range(len(rows)):
            column[row] = planes[f, rows[row]]
        low, scale, span = lows[f], scales[f], spans[f]
        for row in range(len(rows)):
            rank[row] = _cell(column[row], low, scale)
        for row in range(len(rows)):
            rank[row] = starts[f, rank[row]]
        for row in range(len(rows), SET_SIZE):
            rank[row] = first
        while span > 1:  # binary search, all rows in step and without branches
            half = np.uint32(span >> 1)
            for row in range(len(rows)):
                rank[row] += half * (cuts[np.uint32(rank[row] + half - 1)] < column[row])
            span = np.uint32(span - half)
        for cut in range(np.uint32(first), np.uint32(last)):
            entry[cut] = 0
        for row in range(len(rows)):
            entry[rank[row]] = 1
        empty = used
        for cut in range(np.uint32(first), np.uint32(last)):
            used += entry[cut]
            entry[cut] = used
        used += 1
        for at in range(empty, used):
            subtract(below, at, below, at, below, at)
        # Words take turns, so that a step need not wait for the one before. Bits beyond the rows are never read.
        for bit in range(np.uint64(64)):
            for word in range(np.uint64(WORDS)):
                below[entry[rank[np.uint64(64) * word + bit]], word] |= np.uint64(1) << bit
        for at in range(empty + 1, used):
            unite(below, at, below, at, below, at - 1)
