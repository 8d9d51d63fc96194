"""Reading one block of the cube: decode, place on the grid, scale, mask, merge."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from sits_clean.features.gaps import resample
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.images import Band, Image, Layer, Source, any_remote
from sits_clean.imagery.reading.warp import Lookup, look_up
from sits_clean.imagery.remote.http import concurrently
from sits_clean.runtime.compiled import kernel

# No surface has an NDVI of -1 or -0.9999: those are the fill values -10000 and -9999, scaled.
NDVI_RANGE = (-0.99985, 1.000001)
_MAX_DECODED = 2**25  # values of one file in memory at once, when a warp needs many more than it keeps

Placed = tuple[np.ndarray, np.ndarray]  # stored values, and where their source does not reach


class Stored:
    """The stored values of some layers at the same pixels."""

    def __init__(self, placed: dict[Layer, Placed]) -> None:
        self._placed = placed
        self.shape = next((values.shape for values, _ in placed.values()), ())

    def stored(self, layer: Layer) -> Placed:
        return self._placed[layer]

    def for_thread(self, images: Iterable[Image]) -> "Stored":
        """The values of some of the images, to be read while other threads read the rest."""
        return self


class Block(Stored):
    """Stored values on a window of a grid. A file is decoded when first needed, once for all its layers."""

    def __init__(self, grid: Grid, window: Window, images: Iterable[Image]) -> None:
        super().__init__({})
        self.grid, self.window, self.shape = grid, window, (window.height, window.width)
        self._uses = Counter(layer for image in images for layer in image.layers)
        self._layers: dict[Source, list[Layer]] = defaultdict(list)
        for layer in self._uses:
            self._layers[layer.source].append(layer)
        self._lookups: dict[tuple[int, Window], Lookup | None] = {}

    def stored(self, layer: Layer) -> Placed:
        """A layer's values, which are forgotten after their last use."""
        if layer not in self._placed:
            layers = self._layers[layer.source]
            self._placed.update(zip(layers, self._place(layer.source, layers, self.window), strict=True))
        self._uses[layer] -= 1
        return self._placed[layer] if self._uses[layer] else self._placed.pop(layer)

    def for_thread(self, images: Iterable[Image]) -> "Block":
        return Block(self.grid, self.window, images)

    def _place(self, source: Source, layers: list[Layer], window: Window) -> list[Placed]:
        key, shape = (id(source.grid), window), (window.height, window.width)
        if key not in self._lookups:
            self._lookups = dict(list(self._lookups.items())[-5:]) | {key: look_up(source.grid, self.grid, window)}
        lookup = self._lookups[key]
        if lookup is None:
            return [(np.zeros(shape, layer.dtype), np.ones(shape, np.bool_)) for layer in layers]
        needed, size = lookup.window.width * lookup.window.height, window.width * window.height
        if needed * len(layers) <= _MAX_DECODED or needed <= 2 * size or size <= 256:
            planes = source.read([layer.band for layer in layers], lookup.window)
            return [(lookup.place(plane), lookup.outside) for plane in planes]
        axis, ranges = int(window.width > window.height), list(window.toranges())
        (first, last), halves = ranges[axis], []
        for ranges[axis] in (first, (first + last) // 2), ((first + last) // 2, last):
            halves.append(self._place(source, layers, Window.from_slices(*ranges)))
        return [joined(pair, axis) for pair in zip(*halves, strict=True)]


def joined(pieces: Sequence[Placed], axis: int = 0) -> Placed:
    values, outside = (np.concatenate(arrays, axis) for arrays in zip(*pieces, strict=True))
    return values, outside


def hidden_pixels(image: Image, block: Stored) -> np.ndarray:
    """Where the image's masks hide the block. A mask says nothing about what it does not cover."""
    hidden = np.zeros(block.shape, np.bool_)
    for mask in image.masks:
        if mask.rule:
            values, outside = block.stored(mask.layer)
            hidden |= mask.rule.hides(values) & ~outside
    return hidden


def read_series(series: Sequence[Sequence[Image]], block: Stored) -> np.ndarray:
    """The values of each day's images: (band, time, y, x)."""
    out = np.empty((1 + len(series[0][0].extras), len(series), *block.shape), np.float32)
    remote = any_remote(image for day in series for image in day)

    def read(index: int) -> None:
        read_day(series[index], block.for_thread(series[index]) if remote else block, out[:, index])

    list(concurrently(read, range(len(series)), remote))
    return out


def read_day(images: Sequence[Image], block: Stored, out: np.ndarray | None = None) -> np.ndarray:
    """The mean of what one day's images observed: (band, y, x)."""
    out = np.empty((1 + len(images[0].extras), *block.shape), np.float32) if out is None else out
    if len(images) == 1:
        if not _read_image(images[0], block, out):
            out[:] = np.nan
        return out
    total, count = np.zeros(out.shape), np.zeros(out.shape, np.int16)
    for image in images:
        if _read_image(image, block, out):
            seen = out == out
            np.add(total, out, out=total, where=seen)
            count += seen
    with np.errstate(invalid="ignore"):
        return np.divide(total, count, out=out, casting="same_kind")


def _read_image(image: Image, block: Stored, out: np.ndarray) -> bool:
    """Fill ``out`` and say so, or leave it if the image shows nothing here."""
    hidden = hidden_pixels(image, block)
    if hidden.all() or not _read_band(image.bands[0], block, hidden, out[0], is_index=len(image.bands) == 1):
        return False
    for band in image.bands[1:]:
        nir = np.empty_like(out[0])
        if not _read_band(band, block, hidden, nir):
            return False
        _normalised_difference(out[0].reshape(-1), nir.reshape(-1), *NDVI_RANGE)
    hidden = np.isnan(out[0]) if image.extras else hidden
    for extra, plane in zip(image.extras, out[1:], strict=True):
        if not _read_band(extra, block, hidden, plane):
            plane[:] = np.nan
    return True


def _read_band(band: Band, block: Stored, hidden: np.ndarray, out: np.ndarray, is_index: bool = False) -> bool:
    stored, outside = block.stored(band.layer)
    if outside.all():
        return False
    # Whatever the band, nothing is measured at a stored value of -9999 or below.
    first, last = (min(max(limit, -9998), 1e18) for limit in band.layer.valid)
    low, high = (first - 0.5) * band.scale + band.offset, (last + 0.5) * band.scale + band.offset
    valid = (max(low, NDVI_RANGE[0]), min(high, NDVI_RANGE[1])) if is_index else (low, high)
    missing = np.array([*band.missing, np.nan, np.nan, np.nan, np.nan])
    _physical(stored.ravel(), (hidden | outside).ravel(), band.scale, band.offset, missing, *valid, out.reshape(-1))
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

    With ``regular_days``, the series observed on ``days`` is resampled to them. ``kept`` may hold what was observed
    in a window for the next stage; it is given the means to read that.
    """

    grid: Grid
    series: list[list[Image]]
    days: np.ndarray | None = None
    regular_days: np.ndarray | None = None
    kept: Callable[[Window, Callable[[Window], np.ndarray]], np.ndarray] | None = None

    @property
    def layers(self) -> list[Layer]:
        return [layer for images in self.series for image in images for layer in image.layers]

    def __call__(self, window: Window) -> np.ndarray:
        """The values of a window: (time, y, x), or (band, time, y, x) if there are extra bands."""
        out = self.kept(window, self._observed) if self.kept else self._observed(window)
        if self.days is not None and self.regular_days is not None:
            out = resample(out, self.days, self.regular_days)
        return out if len(out) > 1 else out[0]

    def _observed(self, window: Window) -> np.ndarray:
        return read_series(self.series, Block(self.grid, window, (image for day in self.series for image in day)))
