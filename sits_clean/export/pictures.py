"""Small pictures of the vegetation index around the most doubtful parcels, read within a fixed budget."""

from collections import defaultdict
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from rasterio.windows import Window

from sits_clean.features.alignment import years_later
from sits_clean.imagery.blocks import held_values, reader_of
from sits_clean.imagery.cube import FROM_FILES, describe
from sits_clean.imagery.grid import Grid
from sits_clean.imagery.opening import unstepped
from sits_clean.imagery.reading.handles import small_cache
from sits_clean.imagery.reading.reader import Block, read_day
from sits_clean.review.evidence import Evidence
from sits_clean.runtime.threads import in_threads

PICTURES_PER_PARCEL = 3
FEWEST_PARCELS, MOST_PARCELS = 3, 300
SMALLEST_SIDE, LARGEST_SIDE, WIDEST_VIEW = 24, 48, 960  # in pixels; a wider view is thinned to the largest side
# The pictures may decode this many values, or this share of the imagery if that is more.
BUDGET_VALUES, BUDGET_SHARE = 40_000_000, 0.02
JPEG_2000_COST = 12  # a value's decoding, against that of a GeoTIFF's
SMALLEST_TILE = 256


@dataclass(frozen=True)
class Pictures:
    """A parcel's outline as an SVG path in pixels, and a square of values for each of some days."""

    outline: str
    planes: dict[str, np.ndarray]


@dataclass(frozen=True)
class _View:
    window: Window  # a square, which may reach beyond the grid
    stride: int
    steps: list[int]

    def tiles(self, rows: int, columns: int) -> list[tuple[int, int]]:
        (top, bottom), (left, right) = np.maximum(self.window.toranges(), 0).tolist()
        down, across = range(top // rows, (bottom - 1) // rows + 1), range(left // columns, (right - 1) // columns + 1)
        return [(row, column) for row in down for column in across]


class _Imagery:
    """Reads the vegetation index. Files are read date by date; any other cube gives all dates of a block at once."""

    def __init__(self, cube: xr.DataArray) -> None:
        self.cube = unstepped(cube)
        self.grid, self.time = (info := describe(self.cube)).grid, info.schema.time()
        self.reader = reader_of(self.cube) if cube.data.name.startswith(FROM_FILES) else None
        if self.reader:
            self.days = [[replace(image, extras=[]) for image in images] for images in self.reader.series]
            layers = self.days[0][0].layers
            tile = np.max([layer.source.block for layer in layers], axis=0).clip(min=SMALLEST_TILE)
            self.effort = sum(JPEG_2000_COST if layer.source.driver == "JP2OpenJPEG" else 1 for layer in layers)
        else:
            tile, self.effort = np.array(cube.data.chunksize[-2:]), int(np.prod(cube.shape[:-2]))
        self.tile: list[int] = np.minimum(tile, cube.shape[-2:]).tolist()
        whole = self.grid.width * self.grid.height * self.effort * (len(self.time) if self.reader else 1)
        self.affordable = max(BUDGET_VALUES, BUDGET_SHARE * whole) / (self.effort * np.prod(self.tile))

    def read(self, steps: list[int], window: Window) -> np.ndarray:
        if not self.reader:
            index = self.cube.isel(band=0) if "band" in self.cube.dims else self.cube
            return index[:, *window.toslices()].to_numpy()[steps]
        if (held := held_values(self.reader, window)) is not None:
            return held[0, steps]
        days = [self.days[step] for step in steps]
        return np.array([read_day(images, Block(self.grid, window, images))[0] for images in days])


def _in_pixels(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    t = grid.transform
    return shapely.transform(shapes, lambda xy: (xy - (t.c, t.f)) / (t.a, t.e))


def _view(shape: shapely.Geometry, grid: Grid, steps: list[int]) -> _View:
    left, top, right, bottom = np.clip(shape.bounds, 0, (grid.width, grid.height) * 2)
    side = int(np.clip(1.5 * max(right - left, bottom - top), SMALLEST_SIDE, WIDEST_VIEW))
    stride = -(-side // LARGEST_SIDE)
    side -= side % stride
    return _View(Window(int((left + right - side) // 2), int((top + bottom - side) // 2), side, side), stride, steps)


def _outline(shape: shapely.Geometry, view: _View) -> str:
    shape = shapely.transform(shape, lambda xy: (xy - (view.window.col_off, view.window.row_off)) / view.stride)
    shape = shapely.simplify(shape if shape.area else shapely.buffer(shape, 1.2), 0.1)
    rings = shapely.get_rings(shapely.get_parts(shape))[:50]
    corners = [xy[:: 1 + len(xy) // 200] for xy in map(shapely.get_coordinates, rings)]
    return "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in xy) + "Z" for xy in corners)


def _steps(evidence: Evidence, rows: np.ndarray, time: np.ndarray) -> list[list[int]]:
    """The images nearest to each parcel's telling dates, in its own season."""
    steps, seasons = [], evidence.parcels["season"].to_numpy()[rows].tolist()
    for dates, season in zip(evidence.telling_dates(rows, PICTURES_PER_PARCEL), seasons, strict=True):
        wanted = evidence.schema.time()[dates]
        if season:
            wanted = years_later(wanted, season - evidence.schema.time()[0].item().year)
        steps.append(np.unique(np.abs(wanted[:, None] - time).argmin(axis=1)).tolist())
    return steps


def parcel_pictures(cube: xr.DataArray, parcels: gpd.GeoDataFrame, evidence: Evidence, n_jobs: int) -> list[Pictures]:
    """Pictures of the first ``parcels``, as many as the budget allows. No tile of an image is read twice."""
    imagery, parcels = _Imagery(cube), parcels.head(MOST_PARCELS)
    shapes = _in_pixels(parcels.geometry.to_numpy(), imagery.grid)
    rows = evidence.parcels.index.get_indexer(parcels["parcel_id"])
    views: list[_View] = []
    wanted: dict[tuple, list[tuple[int, int]]] = defaultdict(list)  # by tile: the views that need it, and their steps
    for at, (shape, steps) in enumerate(zip(shapes, _steps(evidence, rows, imagery.time), strict=True)):
        view = _view(shape, imagery.grid, steps)
        needs = [
            ((step if imagery.reader else -1, *tile), step) for step in steps for tile in view.tiles(*imagery.tile)
        ]
        if at >= FEWEST_PARCELS and len(wanted.keys() | dict(needs)) > imagery.affordable:
            break
        views.append(view)
        for tile, step in needs:
            wanted[tile].append((at, step))
    planes = [
        {step: np.full((view.window.height // view.stride,) * 2, np.nan, np.float32) for step in view.steps}
        for view in views
    ]

    def fill(tile: tuple) -> None:
        places = {}  # of each view, the rows and the columns of its pixels
        for at, _ in wanted[tile]:
            places[at] = [np.arange(low, high, views[at].stride) for low, high in views[at].window.toranges()]
        starts = np.multiply(tile[1:], imagery.tile)
        low = np.maximum(starts, np.min([[axis[0] for axis in place] for place in places.values()], axis=0))
        high = np.minimum(starts + imagery.tile, cube.shape[-2:])
        high = np.minimum(high, 1 + np.max([[axis[-1] for axis in place] for place in places.values()], axis=0))
        if (low >= high).any():
            return
        steps = sorted({step for _, step in wanted[tile]})
        values = imagery.read(steps, Window.from_slices(*zip(low.tolist(), high.tolist(), strict=True)))
        for at, step in wanted[tile]:
            inside = [(axis >= start) & (axis < end) for axis, start, end in zip(places[at], low, high, strict=True)]
            taken = [axis[mask] - start for axis, mask, start in zip(places[at], inside, low, strict=True)]
            planes[at][step][np.ix_(*inside)] = values[steps.index(step)][np.ix_(*taken)]

    with small_cache():
        list(in_threads(fill, list(wanted), n_jobs))
    names = [str(day) if evidence.schema.dated else f"image {day}" for day in imagery.time]
    return [
        Pictures(_outline(shape, view), {names[step]: plane for step, plane in own.items()})
        for shape, view, own in zip(shapes, views, planes, strict=False)
    ]
