"""Which parcel each pixel belongs to.

A pixel belongs to a polygon when its centre is inside, and to a point when the point is inside the pixel.
"""

import json
from dataclasses import dataclass

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.imagery.grid import Grid
from sits_clean.parcels.points import is_point
from sits_clean.runtime.threads import WARNINGS_LOCK

NOBODY = -1
# On this lattice, moving a shape to a block's origin is exact, so the blocks cannot change its pixels.
LATTICE = 2.0**14
MANY_VERTICES = 2000


def pixel_coordinates(grid: Grid, xy: np.ndarray) -> np.ndarray:
    """Columns and rows, with fractions, for an ``(n, 2)`` array of map coordinates."""
    t = grid.transform
    columns_and_rows = (xy - (t.c, t.f)) @ np.linalg.inv([[t.a, t.d], [t.b, t.e]])
    return np.round(columns_and_rows * LATTICE) / LATTICE


@dataclass(frozen=True)
class BlockFootprints:
    """The shapes that touch one block, by class and then from large to small."""

    parcels: np.ndarray  # positions among all parcels
    shapes: np.ndarray  # in pixel coordinates
    labels: np.ndarray

    def owners(self, window: Window) -> np.ndarray:
        """Each pixel's parcel, or ``NOBODY``.

        A pixel that parcels of different classes claim is nobody's; within a class, the smallest parcel wins.
        """
        (top, bottom), (left, right) = window.toranges()
        shapes = self.shapes.copy()
        large = shapely.get_num_coordinates(shapes) > MANY_VERTICES
        shapes[large] = shapely.clip_by_rect(shapes[large], left - 1, top - 1, right + 1, bottom + 1)
        # Going through GeoJSON text is several times quicker than shapely's own dictionaries.
        areas = np.flatnonzero(shapely.area(shapes) > 0)
        outlines = json.loads("[" + ",".join(shapely.to_geojson(shapes[areas])) + "]")
        numbered = list(zip(outlines, areas.tolist(), strict=True))

        def last_drawn(drawing: list) -> np.ndarray:
            canvas = np.full((window.height, window.width), NOBODY, np.int32)
            if drawing:
                with WARNINGS_LOCK:
                    rasterio.features.rasterize(drawing, out=canvas, transform=Affine.translation(left, top))
            return canvas

        highest = last_drawn(numbered)
        if self.labels[0] != self.labels[-1]:
            highest[self.labels[highest] != self.labels[last_drawn(numbered[::-1])]] = NOBODY
        return np.append(self.parcels, NOBODY)[highest]


class Footprints:
    """Parcels laid on a grid. ``labels`` are integers; shapes are in the grid's CRS."""

    def __init__(self, grid: Grid, shapes: np.ndarray, labels: np.ndarray | None = None) -> None:
        self.shapes = shapely.transform(shapes, lambda xy: pixel_coordinates(grid, xy))
        if (points := is_point(self.shapes)).any():
            corners, owner = shapely.get_coordinates(self.shapes[points], return_index=True)
            squares = shapely.box(*np.floor(corners).T, *np.floor(corners).T + 1)
            self.shapes[points] = shapely.multipolygons(squares, indices=owner)
        self.labels = np.zeros(len(shapes), int) if labels is None else labels
        self.areas = shapely.area(self.shapes)
        self._index = shapely.STRtree(self.shapes)
        self._order = np.argsort(np.lexsort((*shapely.bounds(self.shapes).T, -self.areas, self.labels)))

    def in_block(self, window: Window) -> BlockFootprints | None:
        (top, bottom), (left, right) = window.toranges()
        near = self._index.query(shapely.box(left + 0.25, top + 0.25, right - 0.25, bottom - 0.25))
        near = near[np.argsort(self._order[near])]
        return BlockFootprints(near, self.shapes[near], self.labels[near]) if len(near) else None

    def overlaps(self, parcels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of each of these parcels that others cover: those of other classes, and of its own."""
        own, other = self._index.query(self.shapes[parcels])
        own, other = own[parcels[own] != other], other[parcels[own] != other]
        pairs = shapely.make_valid([self.shapes[parcels[own]], self.shapes[other]])
        share = shapely.area(shapely.intersection(*pairs)) / self.areas[parcels[own]].clip(min=1e-9)
        alike = self.labels[parcels[own]] == self.labels[other]
        return np.bincount(own, share * ~alike, len(parcels)), np.bincount(own, share * alike, len(parcels))
