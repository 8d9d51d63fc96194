"""Applying a model to the blocks of a cube."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.features.alignment import Alignment
from sits_clean.imagery.blocks import Arrays, block_windows
from sits_clean.imagery.cube import mosaic
from sits_clean.imagery.foreign import as_cube
from sits_clean.mapping.smoothing import MARGIN, PLANES, TILE, smoothed, summarise
from sits_clean.mapping.suitability import require_likeness, seasons_to_map
from sits_clean.model.trained import Model
from sits_clean.runtime.compiled import kernel

# A large block is classified in batches, so that it is never in memory twice and a batch stays in the cache.
ROWS_PER_BATCH, VOTES_PER_BATCH, VALUES_PER_BATCH = 16_384, 3_000_000, 1_100_000
STEPS = np.float32(1024)  # of a smoothed probability; finer digits are noise, and would triple the size of its file


@kernel
def _decide(votes: np.ndarray, codes: np.ndarray, pixels: np.ndarray, winner: np.ndarray, share: np.ndarray) -> None:
    for row in range(len(votes)):
        best, total = 0, 0.0
        for c in range(len(codes)):
            total += votes[row, c]
            if votes[row, c] > votes[row, best]:
                best = c
        winner[pixels[row]] = codes[best]
        share[pixels[row]] = votes[row, best] / total


@dataclass(frozen=True)
class BlockClassifier:
    """Turns a block of a cube into ``landcover`` and, on request, ``confidence`` and ``probabilities``.

    Smoothing needs the neighbouring blocks. With it, a block gives ``planes``, from which ``smooth`` makes the layers.
    """

    model: Model
    alignment: Alignment
    confidence: bool = True
    probabilities: bool = False

    def __post_init__(self) -> None:
        if self.smooths:
            _ = self.model.envelope.principal_axes  # found here, so that all threads and workers get the same

    @cached_property
    def codes(self) -> np.ndarray:
        codes = np.array([entry.code for entry in self.model.classes])
        return codes.astype(np.uint8 if codes.max() <= 255 else np.uint16)

    @property
    def smooths(self) -> bool:
        return self.model.smoothing != "none"

    def _batches(self, values: np.ndarray, window: Window, within: Any) -> Iterator[tuple[np.ndarray, ...]]:
        """The pixels to map, their profiles, their votes, and which of them are unlike the training data."""
        values = values.reshape(-1, values.shape[-2] * values.shape[-1])
        wanted = within.owners(window).ravel() >= 0 if within else np.ones(values.shape[1], bool)
        fitting = min(VOTES_PER_BATCH // len(self.codes), VALUES_PER_BATCH // len(self.model.schema))
        batch = max(1, min(ROWS_PER_BATCH, fitting))
        for start in range(0, values.shape[1], batch):
            x, observed = self.alignment.profiles(values[:, start : start + batch])
            taken = np.flatnonzero(observed & wanted[start : start + batch])
            rows, pixels = x if len(taken) == len(x) else x.T.take(taken, axis=1).T, start + taken
            novel = pixels[~self.model.envelope.covers(rows)] if self.confidence else pixels[:0]
            yield pixels, rows, self.model.predictor.votes(rows), novel

    def _layers(self, winner: np.ndarray, share: np.ndarray, shares: np.ndarray) -> Arrays:
        layers = {"landcover": winner, "confidence": share, "probabilities": shares}
        return {name: layers[name] for name in compress(layers, (True, self.confidence, self.probabilities))}

    def __call__(self, values: np.ndarray, window: Window, within: Any = ()) -> Arrays:
        """``within`` holds the footprints to which the map is limited, if it is."""
        shape, size = values.shape[-2:], values.shape[-2] * values.shape[-1]
        if self.smooths:
            planes = np.zeros((PLANES, size), np.uint16)
            for pixels, rows, votes, novel in self._batches(values, window, within):
                summarise(rows, votes, self.model.envelope.principal_axes, pixels, planes)
                planes[-1, novel] = 1
            return {"planes": planes.reshape(-1, *shape)}
        winner, share = np.zeros(size, self.codes.dtype), np.full(size, np.nan, np.float32)
        shares = np.full((len(self.codes) * self.probabilities, size), np.nan, np.float32)
        for pixels, _, votes, novel in self._batches(values, window, within):
            _decide(votes, self.codes, pixels, winner, share)
            share[novel] = 0
            if self.probabilities:
                shares[:, pixels] = votes.T / votes.sum(axis=1)
        return self._layers(winner.reshape(shape), share.reshape(shape), shares.reshape(-1, *shape))

    def smooth(self, planes: np.ndarray, window: Window) -> Arrays:
        """The layers of a tile, from its planes and those of its margin. At the grid's edge, ``window`` is smaller."""
        inner = planes[:, MARGIN : MARGIN + window.height, MARGIN : MARGIN + window.width]
        found = smoothed(planes, len(self.codes), self.probabilities)
        position, share, shares = (values[..., : window.height, : window.width] for values in found)
        mapped = inner[0] > 0
        winner, blank = self.codes[position] * mapped, np.where(mapped, np.float32(1), np.float32("nan"))
        # Only a pixel's likeliest classes are carried along, so the probabilities are scaled to sum to 1 again.
        share, shares = share.clip(max=1) * (inner[-1] == 0) * blank, shares / (shares.sum(axis=0) * blank)
        return self._layers(winner, *(np.rint(values * STEPS) / STEPS for values in (share, shares)))


def classify(cube: xr.DataArray, model: Model, *, smoothing: str | None = None) -> xr.Dataset:
    """Apply a model to a cube. The result is lazy, but a block is read to check that the imagery suits the model.

    Parameters
    ----------
    cube, model
        One season of imagery with the model's bands, and the model.
    smoothing
        ``edge-aware`` or ``none``, in place of what the model stores.

    Returns
    -------
    xarray.Dataset
        ``landcover`` holds the legend's codes, and 0 where too little was observed. ``confidence`` holds the winning
        class's probability, and 0 for a pixel unlike every training profile.

    Examples
    --------
    >>> classify(cube, model)["landcover"].shape
    (192, 192)
    """
    cube, model = as_cube(cube), model.smoothed(smoothing)
    *others, (cube, alignment) = seasons_to_map(cube, model).values()
    if others:
        raise InputError("The cube holds several seasons. Select one with cube.sel(time=slice(...)), or use write_map.")
    require_likeness(cube, model, alignment)
    classifier = BlockClassifier(model, alignment)
    shared = dask.delayed(classifier, traverse=False)
    blocks = [dask.delayed(operator.call)(shared, block, None) for block in cube.data.to_delayed().ravel()]
    kinds = {"landcover": classifier.codes.dtype.type, "confidence": np.float32}
    if not classifier.smooths:
        return mosaic(cube, blocks, kinds)
    windows, across = block_windows(cube), len(cube.chunksizes["x"])
    parts = [
        da.from_delayed(block["planes"], (PLANES, at.height, at.width), np.uint16)
        for block, at in zip(blocks, windows, strict=True)
    ]
    planes = da.block([parts[first : first + across] for first in range(0, len(parts), across)])
    whole_tiles = da.pad(planes, [(0, 0), *((0, -size % TILE) for size in planes.shape[1:])]).rechunk((-1, TILE, TILE))
    tiles = da.overlap.overlap(whole_tiles, {1: MARGIN, 2: MARGIN}, boundary=0).to_delayed().ravel()
    tiled = cube.chunk(y=TILE, x=TILE)
    return mosaic(
        tiled,
        [dask.delayed(BlockClassifier.smooth)(shared, *tile) for tile in zip(tiles, block_windows(tiled), strict=True)],
        kinds,
    )
