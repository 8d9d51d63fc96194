"""A whole class map as a small picture."""

import base64
import io
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.features
from PIL import Image
from rasterio.coords import BoundingBox

from sits_clean.export.styles import VERDICT_COLORS
from sits_clean.features.legend import Legend

MAP_PIXELS = 1000
MOST_OUTLINES = 1500


def overview_shape(height: float, width: float) -> tuple[int, int]:
    zoom = MAP_PIXELS / max(height, width)
    return max(1, round(height * zoom)), max(1, round(width * zoom))


def read_overview(path: Path) -> tuple[np.ndarray, BoundingBox]:
    """The codes of a map at the size of the picture, and its bounds."""
    with rasterio.open(path) as raster:
        return raster.read(1, out_shape=overview_shape(*raster.shape)), raster.bounds


def burned(shapes: gpd.GeoSeries, values: np.ndarray, shape: tuple[int, ...], bounds: BoundingBox) -> np.ndarray:
    transform = rasterio.transform.from_bounds(*bounds, shape[1], shape[0])
    return rasterio.features.rasterize(zip(shapes, values, strict=True), shape, transform=transform, dtype="uint16")


def overview(codes: np.ndarray, bounds: BoundingBox, classes: Legend, outlined: gpd.GeoDataFrame | None) -> Image.Image:
    """The codes in their classes' colours, with parcels outlined in the colours of their verdicts."""
    # One byte a pixel bounds the report's size; past 253 classes, colours repeat.
    slots = np.zeros(max(int(codes.max()), *(entry.code for entry in classes)) + 1, np.uint8)
    slots[[entry.code for entry in classes]] = 3 + np.arange(len(classes)) % 253
    pixels = slots[codes]
    if outlined is not None and len(outlined):
        shapes = outlined.geometry.set_crs(None, allow_override=True)
        pen = (bounds.right - bounds.left) / codes.shape[1] * (1.5 if len(shapes) < 500 else 0.8)
        edges = shapes.boundary.where(shapes.area > 0, shapes.buffer(2 * pen, 2)).buffer(pen, 1)
        lines = burned(edges, np.where(outlined["verdict"] == "unsure", 2, 1), codes.shape, bounds)
        pixels = np.where(lines > 0, lines, pixels).astype(np.uint8)
    picture = Image.fromarray(pixels)
    colors = ["#ffffff", VERDICT_COLORS["removed"], VERDICT_COLORS["unsure"], *(entry.color for entry in classes[:253])]
    picture.putpalette(bytes.fromhex("".join(color[1:] for color in colors)))
    return picture


def data_address(picture: Image.Image) -> str:
    png = io.BytesIO()
    picture.save(png, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
