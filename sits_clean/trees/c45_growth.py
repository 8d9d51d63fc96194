"""Growing a C4.5 tree on numeric features: exact cuts, chosen by gain ratio."""

import math
from dataclasses import dataclass

import numpy as np

from sits_clean.runtime.compiled import kernel

MIN_LEAF = 2.0  # C4.5's M: the least weight on each side of a cut
MIN_GAP = 1.02e-5  # values 1e-5 apart or less are never separated, even once rounded to float32
TIE = 1e-6  # weights and gains closer than this are equal, so that rounding decides nothing
BATCH = 256  # cuts scored together
SQRT_HALF_PATTERN = int(np.sqrt(0.5).view(np.int64))  # the bits of √½


@dataclass(frozen=True)
class SortedFeatures:
    """Features sorted once, for every tree that is grown on them."""

    columns: np.ndarray  # float32, (features, rows)
    order: np.ndarray  # uint32, (features, rows): the rows by rising value

    @classmethod
    def of(cls, x: np.ndarray) -> "SortedFeatures":
        columns = np.array(x.T, np.float32, order="C")
        return cls(columns, np.argsort(columns, axis=1).astype(np.uint32))

    def subset(self, features: np.ndarray) -> "SortedFeatures":
        return SortedFeatures(self.columns[features], self.order[features])


@kernel
def weighted_log(weight: float) -> float:
    """w·log₂ w, to within 1e-10·w, in plain arithmetic that the compiler can apply to many values at once.

    With w = 2ᵉ·m and m in [√½, √2), ln m = 2·artanh s for s = (m − 1) / (m + 1), whose series is short.
    """
    pattern = np.float64(max(weight, 1e-300)).view(np.int64)
    exponent = (pattern - SQRT_HALF_PATTERN) >> 52
    mantissa = np.int64(pattern - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    artanh = s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11))))))
    return weight * (np.int32(exponent) + artanh * (2 / math.log(2)))


@kernel
def weigh_classes(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Put each class's weight among ``rows`` in ``totals``."""
    for c in range(len(totals)):
        totals[c] = 0.0
    for row in rows:
        totals[labels[row]] += weights[row]


@kernel
def _best_cut(
    column: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    present: np.ndarray,
    totals: np.ndarray,
    least: float,
    scratch: np.ndarray,
) -> tuple[float, float, int]:
    """One feature's most informative cut: its corrected gain, its gain ratio and its rows on the left.

    The entropy of both sides is a sum with one term per class. A row that crosses the cut changes only its
    own class's term, so the cost does not grow with the number of classes. Rows cross in batches, so that the
    logarithms have a loop of their own, which is vectorized.
    """
    passed, terms = scratch[0], scratch[1]  # per class; the rest are per cut of a batch
    class_left, class_right, sides, values = scratch[2], scratch[3], scratch[4], scratch[5]
    new_terms, side_terms = scratch[6], scratch[7]
    total, class_bits = 0.0, 0.0
    for c in present:
        passed[c], terms[c] = 0.0, weighted_log(totals[c])
        total += totals[c]
        class_bits += terms[c]
    unsplit = weighted_log(total) - class_bits
    to_beat, on_left, best_left, best_rows, cuts = unsplit - TIE * total, 0.0, 0.0, 0, 0
    for start in range(0, len(rows) - 1, BATCH):
        count = min(BATCH, len(rows) - 1 - start)
        for i in range(count):
            row = rows[np.uint32(start + i)]
            c, weight = labels[row], weights[row]
            on_left, crossed = on_left + weight, passed[c] + weight
            passed[c], class_left[i], class_right[i] = crossed, crossed, totals[c] - crossed
            sides[i], values[i] = on_left, column[row]
        values[count] = column[rows[start + count]]
        for i in range(count):
            new_terms[i] = weighted_log(class_left[i]) + weighted_log(class_right[i])
            allowed = (values[i + 1] - values[i] > MIN_GAP) & (min(sides[i], total - sides[i]) > least - TIE)
            cuts += allowed
            side_bits = weighted_log(sides[i]) + weighted_log(total - sides[i])
            side_terms[i] = side_bits if allowed else np.inf
        for i in range(count):
            c = labels[rows[np.uint32(start + i)]]
            class_bits += new_terms[i] - terms[c]
            terms[c] = new_terms[i]
            entropy = side_terms[i] - class_bits
            if entropy < to_beat:
                to_beat, best_left, best_rows = entropy - TIE * total, sides[i], start + i + 1
    if best_rows == 0:
        return 0.0, 0.0, 0
    # Quinlan's correction: naming one cut among many costs bits too.
    gain = unsplit - (to_beat + TIE * total) - math.log2(cuts)
    split_bits = weighted_log(total) - weighted_log(best_left) - weighted_log(total - best_left)
    return gain / total, gain / split_bits, best_rows


@kernel
def _best_feature(gains: np.ndarray, ratios: np.ndarray) -> int:
    """The highest gain ratio among the features of at least average gain, or -1."""
    summed, useful = 0.0, 0
    for gain in gains:
        if gain > TIE:
            summed += gain
            useful += 1
    best, best_ratio = -1, 0.0
    for f in range(len(gains)):
        if gains[f] > TIE and gains[f] >= summed / useful - 1e-3 and ratios[f] > best_ratio + TIE:
            best, best_ratio = f, ratios[f]
    return best


@kernel
def _threshold(below: float, above: float, column: np.ndarray, order: np.ndarray, weights: np.ndarray) -> float:
    """The largest training value that is at most halfway from ``below`` to ``above``."""
    halfway = (np.float64(below) + np.float64(above)) / 2
    # A value that is exactly halfway in decimals can be just past it in float32.
    limit = halfway + min(TIE * max(1.0, abs(halfway) / 8), (above - halfway) / 2)
    lo, hi = 0, len(order)
    while hi - lo > 1:
        middle = (lo + hi) // 2
        if column[order[middle]] <= limit:
            lo = middle
        else:
            hi = middle
    while weights[order[lo]] == 0:
        lo -= 1
    return column[order[lo]]


@kernel
def _move_left(rows: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> None:
    """Put the marked rows first, keeping both sides in order."""
    kept, moved = np.uint32(0), np.uint32(0)
    for row in rows:
        rows[kept], spare[moved] = row, row
        kept, moved = np.uint32(kept + goes_left[row]), np.uint32(moved + 1 - goes_left[row])
    for i in range(moved):
        rows[kept + i] = spare[i]


@kernel
def _grow(
    columns: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    repeats: bool,
    n_classes: int,
    rows: np.ndarray,
    left: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
) -> None:
    """Split nodes in breadth-first order, filling ``left``, ``feature`` and ``threshold``.

    A node owns the same span of each feature's ``rows``, in rising order of that feature.
    """
    n_features, n = rows.shape
    first, last = np.empty(2 * n, np.uint32), np.empty(2 * n, np.uint32)
    spare, goes_left = np.empty(n, np.uint32), np.empty(len(labels), np.uint8)
    present, left_rows = np.empty(n_classes, np.uint32), np.empty(n_features, np.uint32)
    totals, scratch = np.empty(n_classes), np.empty((8, max(n_classes, BATCH + 1)))
    gains, ratios = np.empty(n_features), np.empty(n_features)
    errors, leaf_errors = np.empty(2 * n), np.empty(2 * n)

    first[0], last[0] = 0, n
    node, nodes = 0, 1
    while node < nodes:
        lo, hi = first[node], last[node]
        weigh_classes(rows[0, lo:hi], labels, weights, totals)
        classes, total, majority = 0, 0.0, 0.0
        for c in range(n_classes):
            if totals[c] > 0:
                present[classes] = c
                classes, total, majority = classes + 1, total + totals[c], max(majority, totals[c])
        errors[node] = total - majority

        least = min(max(0.1 * total / n_classes, MIN_LEAF), 25.0)
        size = total if repeats else float(hi - lo)
        best = -1
        if errors[node] > TIE and min(size, total) > 2 * least - TIE:
            for f in range(n_features):
                own, found = rows[f, lo:hi], present[:classes]
                gains[f], ratios[f], left_rows[f] = _best_cut(
                    columns[f], own, labels, weights, found, totals, least, scratch
                )
            best = _best_feature(gains, ratios)

        left[node] = node
        if best >= 0:
            column, ranked, middle = columns[best], rows[best], lo + left_rows[best]
            below, above = column[ranked[middle - 1]], column[ranked[middle]]
            left[node], feature[node] = nodes, best
            threshold[node] = _threshold(below, above, column, order[best], weights)
            for i in range(lo, hi):
                goes_left[ranked[i]] = i < middle
            for f in range(n_features):
                _move_left(rows[f, lo:hi], goes_left, spare)
            first[nodes], last[nodes], first[nodes + 1], last[nodes + 1] = lo, middle, middle, hi
            nodes += 2
        node += 1

    # Collapse the subtrees that classify the training rows no better than a leaf.
    for node in range(nodes - 1, -1, -1):
        child = left[node]
        leaf_errors[node] = errors[node] if child == node else leaf_errors[child] + leaf_errors[child + 1]
        if leaf_errors[node] >= errors[node] - 1e-3:
            left[node] = node


def grow_nodes(
    features: SortedFeatures, labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unpruned tree's ``left``, ``feature`` and ``threshold``; rows of weight 0 take no part.

    Only the entries that can be reached from node 0 have a meaning.
    """
    used = weights > 0
    rows = features.order[used[features.order]].reshape(len(features.order), -1)
    repeats = bool(np.all(weights == weights.round()))  # whole weights stand for repeated rows
    most = 2 * rows.shape[1]
    nodes = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.float32)
    _grow(features.columns, features.order, labels, weights, repeats, n_classes, rows, *nodes)
    return nodes
