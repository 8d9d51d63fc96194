"""A simulated crop scene: dated NDVI images, cloud masks, a parcel register with errors, and the truth."""

from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.runtime.threads import in_threads
from sits_clean.studies.landscape import Clouds, draw_fields
from sits_clean.studies.noise import check_rate
from sits_clean.studies.synthetic import DAYS, MAX_NOISE, Cover, covers, draw_phenology

CRS = "EPSG:2154"  # Lambert-93
TRANSFORM = Affine(20, 0, 540_000, 0, -20, 6_280_000)  # 20 m pixels, west of Toulouse
YEAR = 2021
SCALE = 10_000
NODATA = -32768
TILE = 256
UNDECLARED = 0.15
CURVES_PER_FIELD = 4  # a field's pixels share a few curves, so that a date costs one look-up per pixel
MAX_SIZE = 20_000
MAX_FIELDS = 500_000


def simulate_scene(
    out: Path,
    *,
    size: int = 192,
    n_dates: int = 15,
    n_classes: int = 5,
    parcel_pixels: float = 110,
    noise: float = 0.2,
    clouds: float = 0.1,
    seed: int = 0,
) -> None:
    """Write a scene of ``size`` × ``size`` pixels into the existing, empty folder ``out``.

    Fields cover ``parcel_pixels`` pixels on average. ``parcels.shp`` declares 85% of them, the share
    ``noise`` under a wrong crop. ``truth.gpkg`` has every field with its true crop and the flags ``declared``
    and ``wrong``. ``truth.tif`` numbers the true crops from 1 in the alphabetical order of ``CROP``, and
    names them in its ``CLASS_n`` tags. ``clouds`` is the mean cloud cover of the dates.
    """
    _check_settings(size, n_dates, parcel_pixels)
    check_rate(noise)
    check_rate(clouds, "cloud")
    classes = sorted(covers(n_classes), key=lambda cover: cover.name)
    rng = np.random.default_rng(seed)
    fields = draw_fields(size, parcel_pixels, rng)
    labels = rng.permutation(len(fields)) % n_classes
    _write_registers(out, fields, labels, classes, noise, rng)
    phenology = draw_phenology(classes, labels, CURVES_PER_FIELD, rng)

    days = np.linspace(DAYS[0], DAYS[-1], n_dates).round().astype(int).tolist()
    (out / "ndvi").mkdir()
    if clouds:
        (out / "clouds").mkdir()
    with TemporaryDirectory(dir=out) as scratch:
        strips = _write_truth(out / "truth.tif", Path(scratch), size, fields, labels, classes, rng)

        def write(job: tuple[int, np.random.Generator]) -> None:
            day, own_rng = job
            _write_date(out, day, phenology.ndvi(day), strips, clouds, own_rng)

        list(in_threads(write, zip(days, rng.spawn(n_dates), strict=True)))


def _check_settings(size: int, n_dates: int, parcel_pixels: float) -> None:
    if not 16 <= size <= MAX_SIZE:
        raise InputError(f"Cannot simulate a scene of size {size}. Ask for 16 to {MAX_SIZE:,} pixels a side.")
    if not 2 <= n_dates <= DAYS[-1]:
        raise InputError(f"Cannot simulate {n_dates} dates. Ask for 2 to {DAYS[-1]}.")
    least, most = max(4, -(-(size**2) // MAX_FIELDS)), size**2
    if not least <= parcel_pixels <= most:
        raise InputError(
            f"Parcels of {parcel_pixels:g} pixels do not suit a scene of size {size}. "
            f"Ask for {least} to {most:,} pixels per parcel."
        )


def _write_registers(
    out: Path,
    fields: np.ndarray,
    labels: np.ndarray,
    classes: list[Cover],
    noise: float,
    rng: np.random.Generator,
) -> None:
    outlines = gpd.GeoSeries(fields, crs=CRS).affine_transform(TRANSFORM.to_shapely())

    def register(crops: np.ndarray) -> gpd.GeoDataFrame:
        columns = {
            "ID_PARCEL": [str(100_001 + field) for field in range(len(fields))],
            "SURF_PARC": (outlines.area / 10_000).round(2),
            "CODE_CULTU": [classes[crop].code for crop in crops],
            "CODE_GROUP": [str(classes[crop].group) for crop in crops],
            "CROP": [classes[crop].name for crop in crops],
        }
        return gpd.GeoDataFrame(columns, geometry=outlines)

    rank = rng.permutation(len(fields))
    n_declared = round((1 - UNDECLARED) * len(fields))
    declared, wrong = rank < n_declared, rank < round(noise * n_declared)
    claimed = (labels + wrong * rng.integers(1, len(classes), len(fields))) % len(classes)
    register(claimed)[declared].to_file(out / "parcels.shp", index=False)
    truth = register(labels).assign(declared=declared, wrong=wrong)
    truth.to_file(out / "truth.gpkg", layer="truth", VERSION="1.2")


def _create(path: Path, size: int, dtype: str, **options: Any) -> Any:
    grid = {"width": size, "height": size, "count": 1, "crs": CRS, "transform": TRANSFORM}
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "zlevel": 1}
    raster = rasterio.open(path, "w", driver="GTiff", dtype=dtype, **grid, **layout, **options)
    raster.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated data")
    return raster


def _write_truth(
    path: Path,
    scratch: Path,
    size: int,
    fields: np.ndarray,
    labels: np.ndarray,
    classes: list[Cover],
    rng: np.random.Generator,
) -> list[tuple[Window, Path]]:
    """Write the true map, and return its strips, each with a file that holds its pixels' curve numbers."""
    index = shapely.STRtree(fields)
    strips = []
    with _create(path, size, "uint8", nodata=0) as truth:
        truth.update_tags(**{f"CLASS_{code}": cover.name for code, cover in enumerate(classes, 1)})
        for top in range(0, size, TILE):
            window = Window(0, top, size, min(TILE, size - top))
            near = np.sort(index.query(shapely.box(0, top, size, top + TILE)))
            field = rasterize(
                zip(fields[near], near.tolist(), strict=True),
                (window.height, size),
                transform=Affine.translation(0, top),
                dtype="int32",
            )
            truth.write((labels + 1).astype(np.uint8)[field], 1, window=window)
            curve = field * CURVES_PER_FIELD + rng.integers(0, CURVES_PER_FIELD, field.shape, np.int32)
            strips.append((window, scratch / f"{top}.npy"))
            np.save(strips[-1][1], curve)
    return strips


def _write_date(
    out: Path,
    day: int,
    curves: np.ndarray,
    strips: list[tuple[Window, Path]],
    clouds: float,
    rng: np.random.Generator,
) -> None:
    size = strips[0][0].width
    stamp = f"{date(YEAR, 1, 1) + timedelta(day - 1):%Y%m%d}"
    values = (curves.clip(-1, 1 - MAX_NOISE) * SCALE).astype(np.int16)
    with ExitStack() as files:
        image = files.enter_context(_create(out / "ndvi" / f"NDVI_{stamp}.tif", size, "int16", nodata=NODATA))
        if clouds:
            mask = files.enter_context(_create(out / "clouds" / f"CLOUD_{stamp}.tif", size, "uint8"))
            # Most dates are nearly clear and a few are overcast.
            sky = Clouds(size, rng.beta(5 * clouds, 5 * (1 - clouds) + 1e-9), rng)
        for window, curve_file in strips:
            ndvi = values.take(np.load(curve_file))
            ndvi += rng.integers(0, round(MAX_NOISE * SCALE), ndvi.shape, np.int16)
            if clouds:
                cloudy = sky.mask(window.row_off + np.arange(window.height), np.arange(size))
                ndvi[cloudy] //= 6
                mask.write(cloudy.view(np.uint8), 1, window=window)
            image.write(ndvi, 1, window=window)
