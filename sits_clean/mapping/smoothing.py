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

import numpy as np

from sits_clean.model.envelope import COMPONENTS
from sits_clean.runtime.compiled import kernel
from sits_clean.runtime.lanes import LANES, load, spread, store

LINK, BANDWIDTH, PASSES, OWN_WEIGHT = 0.92, 1.6, 2, 0.2
TILE, MARGIN, CELL = 256, 32, 16  # in pixels
# A pixel is summed up in 16-bit planes: its likeliest classes, its principal components, and whether it is novel.
RANKS = 4
PLANES = RANKS + COMPONENTS + 1
STEPS_PER_DEVIATION = 2048
FLOOR = 1e-12  # under every probability, so that none fades into the tiny numbers on which processors are slow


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
    # Unlike a matrix product, this rounds a pixel alike in a batch of any size, so the blocks cannot change a map.
    totals = np.zeros((COMPONENTS, len(pixels)), np.float32)
    for feature in range(len(axes)):
        for component in range(COMPONENTS):
            weight, total, values = axes[feature, component], totals[component], x[feature]
            for at in range(len(pixels)):
                total[at] += values[at] * weight
    for component in range(COMPONENTS):
        for at in range(len(pixels)):
            planes[RANKS + component, pixels[at]] = np.int64(totals[component, at] * STEPS_PER_DEVIATION) & 0xFFFF


def summarise(x: np.ndarray, votes: np.ndarray, axes: np.ndarray, pixels: np.ndarray, planes: np.ndarray) -> None:
    """Fill the ranks and components of some ``pixels``. Only differences count, so a component may wrap around."""
    _rank(votes, pixels, _share_bits(votes.shape[1]), planes)
    _project(np.ascontiguousarray(x.T), axes, pixels, planes)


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
    # The offset makes weak links exactly 0.
    return (np.float32(LINK) * np.exp(-(np.minimum(ratios, 3) ** 2)) - np.float32(2e-4)).clip(min=0)


@kernel
def _average(values: np.ndarray, first: int, step: int, link: np.ndarray, sums: np.ndarray, mass: np.ndarray) -> None:
    """Give each pixel of a line the mean of all, weighted by the products of the links in between."""
    total, weight, one = spread(0), np.float32(0), np.float32(1)
    for at in range(len(link)):
        total, weight = total + load(values, first + at * step), weight + one
        store(total, sums, at)
        mass[at] = weight
        total, weight = total * spread(link[at]), weight * link[at]
    for back in range(len(link)):
        at = len(link) - 1 - back  # the last link is 0, which clears the sums
        total, weight, own = total * spread(link[at]), weight * link[at], load(values, first + at * step)
        store((load(sums, at) + total) * spread(one / (mass[at] + weight)), values, first + at * step)
        total, weight = total + own, weight + one


@kernel
def _add_ranks(planes: np.ndarray, row: int, bits: int, lanes: np.ndarray, weight: float, values: np.ndarray) -> None:
    """Add one row's probabilities, times ``weight``, to the lanes of their classes."""
    unit = np.float32(weight / ((1 << bits) - 1))
    for rank in range(RANKS):
        for column in range(planes.shape[2]):
            ranked = planes[rank, row, column]
            lane = lanes[np.uint16(ranked >> bits)]
            if lane < LANES:
                values[row, column, lane] += np.float32(ranked & ((1 << bits) - 1)) * unit


@kernel
def _smooth(
    planes: np.ndarray,
    bits: int,
    classes: np.ndarray,
    lanes: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    winner: np.ndarray,
    share: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Smooth up to ``LANES`` classes side by side, and let them compete with those that were smoothed before."""
    side = planes.shape[1]
    step = side + 1  # with an even step, a column would crowd into a few lines of the processor's cache
    values = np.empty((side, step, LANES), np.float32)
    sums, mass = np.empty((side, LANES), np.float32), np.empty(side, np.float32)
    for row in range(side):
        for column in range(side):
            store(spread(FLOOR), values, row * step + column)
        _add_ranks(planes, row, bits, lanes, 1 - OWN_WEIGHT, values)
    for _ in range(PASSES):
        for column in range(side):
            _average(values, column, step, down[column], sums, mass)
        for row in range(side):
            _average(values, row * step, 1, across[row], sums, mass)
    for row in range(len(share)):
        _add_ranks(planes, MARGIN + row, bits, lanes, OWN_WEIGHT, values)
        for lane in range(len(classes)):
            smoothed = values[MARGIN + row, MARGIN:, lane]
            for column in range(share.shape[1]):
                winner[row, column] = classes[lane] if smoothed[column] > share[row, column] else winner[row, column]
                share[row, column] = max(share[row, column], smoothed[column])
            for column in range(share.shape[1] if len(shares) else 0):
                shares[classes[lane], row, column] = smoothed[column]


def smoothed(planes: np.ndarray, n_classes: int, every_class: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inside the margin of a square tile: the likeliest class, its probability and, on request, that of every class."""
    bits, planes, shape = _share_bits(n_classes), np.ascontiguousarray(planes), (planes.shape[1] - 2 * MARGIN,) * 2
    ranked, (down, across) = planes[:RANKS], links(planes)
    down = np.ascontiguousarray(down.T)
    present = np.arange(n_classes) if n_classes <= LANES else np.flatnonzero(np.bincount((ranked >> bits).ravel()))
    found = np.zeros(shape, np.uint16), np.zeros(shape, np.float32), np.zeros((n_classes * every_class, *shape), "f4")
    for start in range(0, len(present), LANES):
        classes, lanes = present[start : start + LANES], np.full(n_classes, LANES, np.uint8)
        lanes[classes] = range(len(classes))
        _smooth(planes, bits, classes, lanes, down, across, *found)
    return found
