"""The area of interest, before the grid is known."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from sits_clean.errors import InputError
from sits_clean.imagery.catalog.files import RASTERS
from sits_clean.imagery.grid import Box, Grid, project_points
from sits_clean.imagery.images import File
from sits_clean.imagery.reading.local import open_local

DEGREES = CRS.from_epsg(4326)


@dataclass(frozen=True, eq=False)
class Area:
    """Outlines as rows of x and y, each with its CRS. None stands for the CRS of the grid."""

    outlines: tuple[tuple[np.ndarray, Any], ...]

    @classmethod
    def of_box(cls, box: Box, crs: Any) -> "Area":
        xs, ys = np.meshgrid(np.linspace(box[0], box[2], 21), np.linspace(box[1], box[3], 21))
        return cls(((np.column_stack([xs.ravel(), ys.ravel()]), crs),))

    @classmethod
    def of_shapes(cls, shapes: Any) -> "Area":
        """The outline of a GeoSeries."""
        import shapely

        points = shapely.get_coordinates(shapes.to_numpy())
        points = points[np.isfinite(points).all(axis=1)]
        hull = shapely.convex_hull(shapely.linestrings(points.repeat(2, axis=0) if len(points) == 1 else points))
        # A straight edge may be curved in another CRS.
        edge = shapely.segmentize(hull, hull.length / 200) if hull.length else hull
        return cls(((shapely.get_coordinates(edge), shapes.crs),) if len(points) else ())

    def __or__(self, other: "Area") -> "Area":
        return Area(self.outlines + other.outlines)

    @property
    def placed(self) -> bool:
        """Whether the area is known without the grid."""
        return all(crs is not None for _, crs in self.outlines)

    def _points(self, target: CRS) -> tuple[np.ndarray, np.ndarray]:
        x, y = np.hstack([project_points(xy[:, 0], xy[:, 1], crs or target, target) for xy, crs in self.outlines])
        return x, y

    def bounds(self, crs: CRS) -> Box:
        x, y = self._points(crs)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def in_degrees(self) -> Box:
        """West, south, east and north, as STAC has them: across the antimeridian, west is above east."""
        x, y = self._points(DEGREES)
        turned = np.isfinite(x).all() and np.ptp(x % 360) < min(np.ptp(x), 90) - 1e-6
        west, east = (x[x > 0].min(), x[x < 0].max()) if turned else (x.min(), x.max())
        return float(west), float(y.min()), float(east), float(y.max())


def raster_grid(path: Path) -> Grid:
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    with open_local(File(path.absolute())) as (dataset, _):
        if dataset.crs and not dataset.transform.is_degenerate:
            return Grid(dataset.crs, dataset.transform, dataset.width, dataset.height)
    raise InputError(f"{path}: not a raster with a CRS. Give a georeferenced file.")


def read_aoi(text: str, crs: CRS | None, degrees: bool = False) -> Area:
    """The setting ``aoi``. A box is in ``crs``; with ``degrees``, it is longitude and latitude if it can be."""
    if not os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a very long name)
        try:
            left, bottom, right, top = map(float, re.split(r"[,;\s]+", text.strip("()[] ")))
            if left < right and bottom < top and math.isfinite(right - left + top - bottom):
                geographic = degrees and max(-left, right) <= 180 and max(-bottom, top) <= 90
                return Area.of_box((left, bottom, right, top), DEGREES if geographic else crs)
        except ValueError:
            pass
        raise InputError(f"The area of interest {text[:200]!r} is no file and no box. Write xmin,ymin,xmax,ymax.")
    if text.lower().endswith(RASTERS):
        grid = raster_grid(Path(text))
        return Area.of_box(grid.bounds, grid.crs)
    from sits_clean.formats.vectors import read_vector  # it loads GeoPandas, which is slow

    try:
        area = Area.of_shapes(read_vector(Path(text)).geometry)
    except InputError as error:
        raise InputError(re.sub(r"\. [^.]*`parcels_crs.*", ". Save it with one.", str(error))) from None
    if not area.outlines:
        raise InputError(f"The area of interest {text} holds no shapes. Check the file.")
    return area
