"""Applying a model to the blocks of a cube."""

import operator
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.features.gaps import profiles
from sits_clean.imagery.blocks import Arrays
from sits_clean.imagery.cube import describe, mosaic
from sits_clean.imagery.foreign import as_cube
from sits_clean.mapping.alignment import Alignment, align
from sits_clean.model.trained import Model
from sits_clean.runtime.compiled import kernel
from sits_clean.trees.walk import class_votes

# A large block is classified in batches, so that it is never in memory twice.
VOTES_PER_BATCH, VALUES_PER_BATCH = 3_000_000, 8_000_000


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
    """Turns a block of a cube into ``landcover`` and, on request, ``confidence`` and ``probabilities``."""

    model: Model
    alignment: Alignment
    confidence: bool = True
    probabilities: bool = False

    @property
    def dtype(self) -> type:
        return np.uint8 if max(entry.code for entry in self.model.classes) <= 255 else np.uint16

    def __call__(self, values: np.ndarray, window: Window, within: Any = ()) -> Arrays:
        """``within`` holds the footprints to which the map is limited, if it is."""
        model, days, shape = self.model, self.alignment.days, values.shape[-2:]
        size = shape[0] * shape[1]
        values = values.reshape(-1, size)
        wanted = within.owners(window).ravel() >= 0 if within else np.ones(size, bool)
        codes = np.array([entry.code for entry in model.classes], np.uint16)
        winner, share = np.zeros(size, np.uint16), np.full(size, np.nan, np.float32)
        shares = np.full((len(codes) * self.probabilities, size), np.nan, np.float32)
        batch = max(1, min(VOTES_PER_BATCH // len(codes), VALUES_PER_BATCH // len(model.features)))
        for start in range(0, size, batch):
            planes = self.alignment.pick(values[:, start : start + batch])
            x, observed = profiles(planes, days, bands=len(model.features) // len(days))
            taken = np.flatnonzero(observed & wanted[start : start + batch])
            rows, pixels = x if len(taken) == len(x) else x.take(taken, axis=0), start + taken
            votes = class_votes(model.trees, rows)
            _decide(votes, codes, pixels, winner, share)
            if self.confidence:
                share[pixels[~model.envelope.covers(rows)]] = 0
            if self.probabilities:
                shares[:, pixels] = votes.T / votes.sum(axis=1)
        layers: Arrays = {"landcover": winner.astype(self.dtype).reshape(shape)}
        if self.confidence:
            layers["confidence"] = share.reshape(shape)
        if self.probabilities:
            layers["probabilities"] = shares.reshape(-1, *shape)
        return layers


def classify(cube: xr.DataArray, model: Model) -> xr.Dataset:
    """Apply a model to a cube, lazily.

    Parameters
    ----------
    cube, model
        Imagery with the model's bands and season, and the model.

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
    cube = as_cube(cube)
    classifier = BlockClassifier(model, align(describe(cube), model.schema))
    shared = dask.delayed(classifier, traverse=False)
    blocks = [dask.delayed(operator.call)(shared, block, None) for block in cube.data.to_delayed().ravel()]
    return mosaic(cube, blocks, {"landcover": classifier.dtype, "confidence": np.float32})
