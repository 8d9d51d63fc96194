"""Reading one block of the cube: decode, place on the grid, scale, mask, merge."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sits_clean.features.gaps import resample
from sits_clean.imagery.grid import Grid, Window
from sits_clean.imagery.images import Band, Image
from sits_clean.imagery.sources import Layer, Source
from sits_clean.imagery.warp import Lookup, look_up
from sits_clean.runtime.compiled import kernel

# No surface has an NDVI of -1 or -0.9999: those are the fill values -10000 and -9999, scaled.
NDVI_RANGE = (-0.99985, 1.000001)
_ANY_VALUE = (-1e19, 1e19)
_MAX_DECODED = 2**25  # values of one file in memory at once, when a warp needs many more than it keeps

Placed = tuple[np.ndarray, np.ndarray | None] | None  # values, and where the file does not reach


class Block:
    """The stored values of some layers on one window of a grid. A file is decoded once for all its layers."""

    def __init__(self, grid: Grid, window: Window, layers: Iterable[Layer]) -> None:
        self.grid, self.window = grid, window
        self._uses = Counter(layers)
        self._layers: dict[Source, list[Layer]] = defaultdict(list)
        for layer in self._uses:
            self._layers[layer.source].append(layer)
        self._placed: dict[Layer, Placed] = {}
        self._lookups: dict[tuple[int, Window], Lookup | None] = {}

    def stored(self, layer: Layer) -> Placed:
        """A layer's values; None if it misses the window. They are forgotten after their last use."""
        if layer not in self._placed:
            layers = self._layers[layer.source]
            self._placed.update(zip(layers, self._place(layer.source, layers, self.window), strict=True))
        self._uses[layer] -= 1
        return self._placed[layer] if self._uses[layer] else self._placed.pop(layer)

    def _lookup(self, grid: Grid, window: Window) -> Lookup | None:
        key = id(grid), window
        if key not in self._lookups:
            if len(self._lookups) > 5:
                del self._lookups[next(iter(self._lookups))]
            self._lookups[key] = look_up(grid, self.grid, window)
        return self._lookups[key]

    def _place(self, source: Source, layers: list[Layer], window: Window) -> list[Placed]:
        lookup = self._lookup(source.grid, window)
        if lookup is None:
            return [None] * len(layers)
        needed = lookup.window.size
        if needed * len(layers) <= _MAX_DECODED or needed <= 2 * window.size or window.size <= 256:
            planes = source.read([layer.band for layer in layers], lookup.window, level=len(lookup.index) != 1)
            return [(lookup.place(plane), lookup.outside) for plane in planes]
        values = [np.zeros(window.shape, layer.dtype) for layer in layers]
        outside = np.ones(window.shape, np.bool_)
        for half in window.halves():
            area = half.slices(window)
            for plane, part in zip(values, self._place(source, layers, half), strict=True):
                if part:
                    plane[area], outside[area] = part[0], False if part[1] is None else part[1]
        return [(plane, outside) for plane in values]


def hidden_pixels(image: Image, block: Block) -> np.ndarray:
    """Where the image's masks hide the block. A mask says nothing about what it does not cover."""
    hidden = np.zeros(block.window.shape, np.bool_)
    for mask in image.masks:
        if mask.rule and (placed := block.stored(mask.layer)):
            hides = mask.rule.hides(placed[0])
            hidden |= hides if placed[1] is None else hides & ~placed[1]
    return hidden


def read_day(images: Sequence[Image], block: Block, out: np.ndarray) -> None:
    """Fill ``out`` (band, y, x) with the mean of what the day's images observed."""
    if len(images) == 1:
        if not _read_image(images[0], block, out):
            out[:] = np.nan
        return
    total, count = np.zeros(out.shape), np.zeros(out.shape, np.int16)
    for image in images:
        if _read_image(image, block, out):
            seen = out == out
            np.add(total, out, out=total, where=seen)
            count += seen
    with np.errstate(invalid="ignore"):
        np.divide(total, count, out=out, casting="same_kind")


def _read_image(image: Image, block: Block, out: np.ndarray) -> bool:
    """Fill ``out`` and say so, or leave it if the image shows nothing here."""
    hidden = hidden_pixels(image, block)
    if hidden.all():
        return False
    ready_made = len(image.bands) == 1
    if not _read_band(image.bands[0], block, hidden, NDVI_RANGE if ready_made else _ANY_VALUE, out[0]):
        return False
    if not ready_made:
        red, nir = out[0], np.empty_like(out[0])
        if not _read_band(image.bands[1], block, hidden, _ANY_VALUE, nir):
            return False
        _normalised_difference(red.reshape(-1), nir.reshape(-1), *NDVI_RANGE)
    for extra, plane in zip(image.extras, out[1:], strict=False):
        if not _read_band(extra, block, np.isnan(out[0]), _ANY_VALUE, plane):
            plane[:] = np.nan
    return True


def _read_band(band: Band, block: Block, hidden: np.ndarray, valid: tuple[float, float], out: np.ndarray) -> bool:
    placed = block.stored(band.layer)
    if placed is None:
        return False
    stored, outside = placed
    hidden = hidden if outside is None else hidden | outside
    missing = np.array([*band.missing, np.nan, np.nan, np.nan, np.nan])
    _physical(stored.reshape(-1), hidden.reshape(-1), band.scale, band.offset, missing, *valid, out.reshape(-1))
    for value in band.missing[4:]:
        out[stored == value] = np.nan
    return True


@kernel
def _physical(
    stored: np.ndarray,
    hidden: np.ndarray,
    scale: float,
    offset: float,
    missing: np.ndarray,
    low: float,
    high: float,
    out: np.ndarray,
) -> None:
    """Scale and mask in one pass. A fixed number of missing values lets the loop run on vectors."""
    a, b, c, d = missing[0], missing[1], missing[2], missing[3]
    for i in range(stored.size):
        raw = np.float64(stored[i])
        value = raw * scale + offset
        good = (raw != a) & (raw != b) & (raw != c) & (raw != d) & (value > low) & (value <= high)
        out[i] = value if good & (not hidden[i]) else np.nan


@kernel
def _normalised_difference(red: np.ndarray, nir: np.ndarray, low: float, high: float) -> None:
    """Replace red by NDVI. The sum is tested because two negative bands give a plausible value."""
    for i in range(red.size):
        total = nir[i] + red[i]
        value = (nir[i] - red[i]) / total
        red[i] = value if (total > 0) & (value > low) & (value <= high) else np.nan


@dataclass(frozen=True, eq=False)
class BlockReader:
    """The task that makes one chunk. It runs in any thread or process.

    With ``regular_days``, the series observed on ``days`` is resampled to them.
    """

    grid: Grid
    series: list[list[Image]]
    days: np.ndarray | None = None
    regular_days: np.ndarray | None = None

    def __call__(self, row: int, col: int, height: int, width: int) -> np.ndarray:
        """The values of a window: (time, y, x), or (band, time, y, x) if there are extra bands."""
        window = Window(row, col, height, width)
        block = Block(self.grid, window, (layer for day in self.series for image in day for layer in image.layers))
        out = np.empty((1 + len(self.series[0][0].extras), len(self.series), height, width), np.float32)
        for index, images in enumerate(self.series):
            read_day(images, block, out[:, index])
        if self.days is not None and self.regular_days is not None:
            out = resample(out, self.days, self.regular_days)
        return out if len(out) > 1 else out[0]
