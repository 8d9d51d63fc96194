"""Smoothing class probabilities within fields, and not across their edges.

Two neighbouring pixels whose profiles lie a distance d apart are linked with the weight

    w = LINK · exp(−(d² / (BANDWIDTH · m))²),

where m is the geometric mean of d² in the 48 × 48 pixels around them. So the scale of an edge follows the
local noise, and has no unit. Along each column, and then each row, a pixel takes the mean of the others'
probabilities, each weighted by the product of the links between the two. This is a recursive edge-aware filter in the
manner of Gastal and Oliveira (2011). A road is linked along its length and hardly at all to the fields beside it, so it
keeps its class. A pixel's own probabilities keep the share OWN_WEIGHT of the result, which spares sharp detail in
natural vegetation.

The filter runs on fixed tiles of the grid with a margin, so blocks, threads and workers cannot change its result.
"""

from collections.abc import Iterator

import numpy as np

from sits_clean.model.envelope import COMPONENTS
from sits_clean.runtime.compiled import kernel

LINK, BANDWIDTH, PASSES, OWN_WEIGHT = 0.92, 1.6, 2, 0.2
TILE, MARGIN, CELL = 256, 32, 16  # in pixels
# A pixel is summed up in 16-bit planes: its likeliest classes, its principal components, and whether it is novel.
RANKS = 4
PLANES = RANKS + COMPONENTS + 1
STEPS_PER_DEVIATION = 2048


def _share_bits(n_classes: int) -> int:
    """A class and its probability share 16 bits."""
    return 16 - max((n_classes - 1).bit_length(), 1)


@kernel
def _rank(votes: np.ndarray, pixels: np.ndarray, bits: int, planes: np.ndarray) -> None:
    best = np.empty(RANKS, np.int64)
    for row in range(len(votes)):
        own, total, found = votes[row], 0.0, 0
        for c in range(len(own)):
            total += own[c]
            if own[c] > 0 and (found < RANKS or own[c] > own[best[RANKS - 1]]):
                at = min(found, RANKS - 1)
                while at and own[c] > own[best[at - 1]]:
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = c
                found = min(found + 1, RANKS)
        for at in range(found):
            planes[at, pixels[row]] = best[at] << bits | max(int(own[best[at]] / total * ((1 << bits) - 1) + 0.5), 1)


@kernel
def _project(x: np.ndarray, axes: np.ndarray, pixels: np.ndarray, planes: np.ndarray) -> None:
    # Unlike a matrix product, this rounds a row alike in a batch of any size, so the blocks cannot change a map.
    for row in range(len(x)):
        a = b = c = d = np.float32(0)
        for feature in range(len(axes)):
            value, weights = x[row, feature], axes[feature]
            a, b, c, d = a + value * weights[0], b + value * weights[1], c + value * weights[2], d + value * weights[3]
        for component, total in enumerate((a, b, c, d)):
            planes[RANKS + component, pixels[row]] = np.int64(total * STEPS_PER_DEVIATION) & 0xFFFF


def summarise(x: np.ndarray, votes: np.ndarray, axes: np.ndarray, pixels: np.ndarray, planes: np.ndarray) -> None:
    """Fill the ranks and components of some ``pixels``. Only differences count, so a component may wrap around."""
    _rank(votes, pixels, _share_bits(votes.shape[1]), planes)
    _project(x, axes, pixels, planes)


def _around(cells: np.ndarray) -> np.ndarray:
    """The sum over the 3 × 3 cells around each."""
    padded = np.pad(cells, 1)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]


def links(planes: np.ndarray) -> np.ndarray:
    """Each pixel's link to the one below it, and to the one on its right. An unmapped pixel has none."""
    mapped, components = planes[0] > 0, planes[RANKS:-1]
    squares = np.full((2, *mapped.shape), np.inf, np.float32)
    for axis, (here, there) in enumerate([(np.s_[:-1, :], np.s_[1:, :]), (np.s_[:, :-1], np.s_[:, 1:])]):
        steps = (components[:, *there] - components[:, *here]).view(np.int16).astype(np.float32)
        np.copyto(squares[axis][here], (steps * steps).sum(axis=0), where=mapped[here] & mapped[there])
    # Equal neighbours, as a finer grid than the sensor's makes, say nothing about the noise.
    telling = (squares > 0) & (squares < np.inf)
    cells = (2, mapped.shape[0] // CELL, CELL, mapped.shape[1] // CELL, CELL)
    logs, counts = (
        _around(values.reshape(cells).sum(axis=2, dtype=np.float32).sum(axis=(0, 3)))
        for values in (np.log(np.where(telling, squares, 1)), telling)
    )
    usual = np.exp(logs / counts.clip(min=1))[:, None, :, None]
    ratios = (squares.reshape(cells) / (np.float32(BANDWIDTH) * usual)).reshape(squares.shape)
    # The offset makes weak links exactly 0, which spares the processor's slow arithmetic on tiny numbers.
    return (np.float32(LINK) * np.exp(-(np.minimum(ratios, 3) ** 2)) - np.float32(2e-4)).clip(min=0)


@kernel
def _sweep(values: np.ndarray, link: np.ndarray, out: np.ndarray) -> None:
    """Sum each column's values, weighted by the products of the links in between."""
    height, width = values.shape
    below = np.zeros(width, np.float32)
    for column in range(width):
        out[0, column] = values[0, column]
    for row in range(1, height):
        for column in range(width):
            total = values[row, column] + link[row - 1, column] * out[row - 1, column]
            out[row, column] = total if total > 1e-9 else 0
    for row in range(height - 2, -1, -1):
        for column in range(width):
            total = link[row, column] * (values[row + 1, column] + below[column])
            below[column] = total if total > 1e-9 else 0
            out[row, column] += below[column]


@kernel
def _smooth(planes: np.ndarray, bits: int, classes: np.ndarray, both_links: np.ndarray, shares: np.ndarray) -> None:
    side = planes.shape[1]
    values, sums = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    # Rows are swept as the columns of the transposed tile, which the processor does many at a time.
    scales = np.empty((2, side, side), np.float32)
    for axis in range(2):
        for row in range(side):
            for column in range(side):
                values[row, column] = 1
        _sweep(values, both_links[axis], sums)
        for row in range(side):
            for column in range(side):
                scales[axis, column, row] = 1 / sums[row, column]
    for k in range(len(classes)):
        own, unit = np.uint16(classes[k] << bits), np.float32(1 / ((1 << bits) - 1))
        for row in range(side):
            for column in range(side):
                values[row, column] = 0
            for rank in range(RANKS):
                for column in range(side):
                    share = np.uint16(planes[rank, row, column] - own)
                    values[row, column] += share * unit if share >> bits == 0 else np.float32(0)
        for row in range(side - 2 * MARGIN):
            for column in range(side - 2 * MARGIN):
                shares[k, row, column] = np.float32(OWN_WEIGHT) * values[MARGIN + row, MARGIN + column]
        for sweep in range(2 * PASSES):
            _sweep(values, both_links[sweep % 2], sums)
            for row in range(side):
                for column in range(side):
                    values[row, column] = sums[column, row] * scales[sweep % 2, row, column]
        for row in range(side - 2 * MARGIN):
            for column in range(side - 2 * MARGIN):
                shares[k, row, column] += np.float32(1 - OWN_WEIGHT) * values[MARGIN + row, MARGIN + column]


def smoothed_shares(planes: np.ndarray, n_classes: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each class that occurs in a square tile with its margin, and its smoothed probability inside the margin."""
    bits, planes = _share_bits(n_classes), np.ascontiguousarray(planes)
    ranked = planes[:RANKS]
    present = np.flatnonzero(np.bincount(ranked[ranked > 0] >> bits))
    down, across = links(planes)
    both_links, side = np.stack([down, across.T]), planes.shape[1] - 2 * MARGIN
    for classes in np.array_split(present, 1 + len(present) // 32):
        shares = np.empty((len(classes), side, side), np.float32)
        _smooth(planes, bits, classes, both_links, shares)
        yield from zip(classes.tolist(), shares, strict=True)
