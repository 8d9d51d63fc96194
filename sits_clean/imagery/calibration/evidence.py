"""A few thousand stored values from each image: the evidence for scales, fill values and mask rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.grid import Grid, overlap
from sits_clean.imagery.images import Band, Image, Layer, Source, any_remote
from sits_clean.imagery.reading.chunks import Chunks, regular_chunks
from sits_clean.imagery.reading.reader import Block, Placed, Stored, hidden_pixels, joined
from sits_clean.imagery.remote.http import concurrently

DECODED = 150_000  # pixels looked at in each image
KEPT = 12_000

Evidence = dict[Image, Stored]


def gather(images: Sequence[Image], grid: Grid | None, diagnostics: Diagnostics, pixels: int = DECODED) -> Evidence:
    """The same pixels of each of an image's layers. Remote files, and the search in blank ones, keep to ``grid``."""
    by_source: dict[Source, list[Image]] = defaultdict(list)
    for image in images:
        by_source[image.layer.source].append(image)

    def sampled(numbered: tuple[int, list[Image]]) -> Evidence:
        index, group = numbered  # each file starts elsewhere, so that a series is seen all over
        # Reflectance of a stated scale and offset is only checked, and averaged pixels do for that.
        stated = group[0].bands[1:] and group[0].bands[0].basis != "unknown"
        return (_from_overviews if stated else _from_source)(group, index, grid, pixels)

    groups = list(enumerate(by_source.values()))
    if any_remote(images):
        return {image: stored for found in concurrently(sampled, groups) for image, stored in found.items()}
    evidence: Evidence = {}
    for group in groups:
        with diagnostics.collecting():
            evidence |= sampled(group)
    return evidence


def no_evidence(image: Image) -> Stored:
    return Stored({layer: (np.zeros(0, layer.dtype), np.zeros(0, np.bool_)) for layer in image.layers})


def small_windows(source: Source) -> Chunks:
    """Windows of whole stored blocks and about 50,000 pixels."""
    rows, columns = source.block
    width = min(columns * max(256 // columns, 1), source.grid.width)
    return regular_chunks(source.grid, rows * max(DECODED // 3 // (rows * width), 1), width)


def _from_overviews(images: list[Image], start: int, grid: Grid | None, pixels: int) -> Evidence:
    layers = [band.layer for image in images for band in image.bands + image.extras]
    sources = {source: source.overview() for source in {layer.source for layer in layers}}
    coarse: dict[Layer, Layer] = {layer: replace(layer, source=sources[layer.source]) for layer in layers}

    def coarser(bands: list[Band]) -> list[Band]:
        return [Band(coarse[band.layer]) for band in bands]

    stand_ins = [replace(image, bands=coarser(image.bands), extras=coarser(image.extras)) for image in images]
    found = _from_source(stand_ins, start, grid, pixels).values()
    return {
        image: Stored({layer: stored.stored(coarse.get(layer, layer)) for layer in image.layers})
        for image, stored in zip(images, found, strict=True)
    }


def _from_source(images: list[Image], start: int, grid: Grid | None, pixels: int) -> Evidence:
    source = images[0].layer.source
    parts: dict[Image, list[list[Placed]]] = {image: [] for image in images}
    seen = dict.fromkeys(images, 0)
    for tried, window in enumerate(small_windows(source).scattered(start)):
        pending = [image for image in images if seen[image] < pixels]
        if not pending:
            break
        if (tried > 100 or source.remote) and grid and not overlap(source.grid.part(window), grid)[0]:
            continue
        block, size = Block(source.grid, window, pending), window.width * window.height
        stride = max(min(max(pixels, size), source.grid.width * source.grid.height) // KEPT, 1) | 1
        for image in pending:
            placed = [block.stored(layer) for layer in image.layers]
            # A window of one value is mostly fill. Keep one, and search on for real values.
            varied = np.fmin.reduce(placed[0][0], None) < np.fmax.reduce(placed[0][0], None)
            if varied or not parts[image]:
                picked = np.arange(0, size, stride)
                if varied:
                    picked = np.union1d(picked, [np.nanargmin(placed[0][0]), np.nanargmax(placed[0][0])])
                parts[image].append([(values.take(picked), outside.take(picked)) for values, outside in placed])
            seen[image] += size if varied else 0
    return {
        image: Stored({layer: joined(pieces) for layer, *pieces in zip(image.layers, *found, strict=True)})
        if found
        else no_evidence(image)
        for image, found in parts.items()
    }


def clear_values(image: Image, band: Band, stored: Stored, masked: bool = True) -> np.ndarray:
    """A band's stored values; NaN where they are missing or, if ``masked``, hidden."""
    values, outside = stored.stored(band.layer)
    missing = outside | np.isin(values, band.missing) | (values < band.layer.valid[0]) | (values > band.layer.valid[1])
    return np.where(missing | (masked and hidden_pixels(image, stored)), np.nan, values)
