"""Scenes, each with ``ndvi/``, ``parcels.shp`` (column CROP), ``peers.gpkg`` (column code) and ``truth.tif``.

A simulated scene's imagery can also be written in other forms.
"""

import itertools
import os
import re
import shutil
import subprocess
import sys
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from sklearn.cluster import KMeans

from sits_clean.studies.noise import swap_labels

SQUARE, CLUSTERS = 6, 10
# Each band's reflectance × 10,000 over bare soil, and its rise with NDVI.
BANDS = {
    **{"B02": (900, -700), "B03": (1200, -600), "B04": (1850, -1850), "B05": (1900, -900), "B06": (1900, 900)},
    **{"B07": (1900, 1600), "B08": (1850, 1850), "B8A": (1950, 1900), "B11": (3000, -1500), "B12": (2500, -1900)},
}


def _for_peers(folder):
    """Orfeo ToolBox needs integer labels; these number the classes as the map and the truth do."""
    parcels = gpd.read_file(folder / "parcels.shp", columns=["CROP"])
    parcels["code"] = parcels["CROP"].rank(method="dense").astype("int32")
    parcels.to_file(folder / "peers.gpkg", VERSION="1.2")


def simulated(work, size=2048, dates=23, classes=10, parcel_pixels=500):
    """Farmland with clouds, in which a fifth of the declared parcels have a wrong label."""
    folder = work / f"simulated-{size}-{dates}-{classes}-{parcel_pixels}"
    if not (folder / "peers.gpkg").exists():
        flags = {"--size": size, "--dates": dates, "--classes": classes, "--parcel-pixels": parcel_pixels}
        arguments = [str(word) for pair in flags.items() for word in pair]
        command = [sys.executable, "-m", "sits_clean", "simulate", folder, "--overwrite", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        _for_peers(folder)
    return folder


def real_pixels(work, images, copies):
    """Real NDVI images with model-labelled parcels, since the scene has too few labels of its own.

    The truth is a k-means clustering of the pixels. Parcels are squares that one cluster fills to 80%, and a fifth
    of them get a wrong label. Images are repeated ``copies`` times each way; only the first copy has parcels.
    """
    folder = work / f"real-pixels-{copies}x{copies}"
    if (folder / "peers.gpkg").exists():
        return folder
    (folder / "ndvi").mkdir(parents=True, exist_ok=True)
    layers = []
    for path in sorted(images.glob("*.tif")):
        day = "".join(re.search(r"(\d{4})-(\d\d)-(\d\d)", path.name).groups())
        with rasterio.open(path) as raster:
            layers.append(raster.read(1))
            profile = raster.profile | {"width": copies * raster.width, "height": copies * raster.height}
            profile["crs"] = "EPSG:32723"  # Orfeo ToolBox cannot sample in a CRS without an EPSG code
        with rasterio.open(folder / f"ndvi/NDVI_{day}.tif", "w", **profile) as raster:
            raster.write(np.tile(layers[-1], (copies, copies)), 1)
    x, rng = np.stack(layers, axis=-1).reshape(-1, len(layers)).astype(np.float32), np.random.default_rng(0)
    truth = KMeans(CLUSTERS, n_init=1, random_state=0).fit(x[::23]).predict(x).reshape(layers[0].shape)
    with rasterio.open(folder / "truth.tif", "w", **profile) as raster:
        raster.write(np.tile(truth + 1, (copies, copies)), 1)

    rows, columns = np.mgrid[: truth.shape[0] - SQUARE : 2 * SQUARE, : truth.shape[1] - SQUARE : 2 * SQUARE]
    corners = list(zip(rows.ravel(), columns.ravel(), strict=True))
    counts = np.array(
        [np.bincount(truth[r : r + SQUARE, c : c + SQUARE].ravel(), minlength=CLUSTERS) for r, c in corners]
    )
    pure = np.flatnonzero(counts.max(axis=1) >= 0.8 * SQUARE**2)
    windows = [rasterio.windows.Window(corners[at][1], corners[at][0], SQUARE, SQUARE) for at in pure]
    shapes = [shapely.box(*rasterio.windows.bounds(window, profile["transform"])) for window in windows]
    labels = [f"cluster {label}" for label in swap_labels(counts[pure].argmax(axis=1), 0.2, rng)]
    gpd.GeoDataFrame({"CROP": labels}, geometry=shapes, crs=profile["crs"]).to_file(folder / "parcels.shp")
    _for_peers(folder)
    return folder


def _images(scene):
    """Each image's date, grid, NDVI and clouds."""
    for ndvi, mask in zip(*(sorted(scene.glob(f"{name}/*.tif")) for name in ("ndvi", "clouds")), strict=True):
        with rasterio.open(ndvi) as image, rasterio.open(mask) as clouds:
            grid = {name: image.profile[name] for name in ("crs", "transform", "width", "height")}
            yield ndvi.stem[-8:], grid, (image.read(1) * np.float32(1e-4)).clip(-1, 1), clouds.read(1) != 0


def _reflectance(band, ndvi, rng):
    soil, rise = BANDS[band]
    return (soil + rise * ndvi + 40 * rng.standard_normal(ndvi.shape, np.float32)).clip(1).astype(np.uint16)


def _written(folder, write):
    """The folder, which ``write`` fills under another name unless it is there."""
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        write(draft)
        draft.rename(folder)
    return folder


def ten_bands(scene):
    """The scene as one GeoTIFF of ten Sentinel-2 bands for each date."""

    def write(folder):
        rng, options = np.random.default_rng(0), {"tiled": True, "compress": "deflate", "interleave": "band"}
        for day, grid, ndvi, _ in _images(scene):
            with rasterio.open(folder / f"{day}.tif", "w", count=len(BANDS), dtype="uint16", **grid, **options) as file:
                file.write(np.stack([_reflectance(band, ndvi, rng) for band in BANDS]))
                file.descriptions, file.scales = list(BANDS), [1e-4] * len(BANDS)

    return _written(scene / "bands", write)


def sentinel2_products(scene, every=2):
    """Some of the scene's dates as Level 2A products in lossless JPEG 2000, in ESA's tiles."""

    def write(folder):
        rng = np.random.default_rng(0)
        for day, grid, ndvi, clouds in itertools.islice(_images(scene), 0, None, every):
            stamp = f"{day}T105031"
            images = folder / f"S2A_MSIL2A_{stamp}_N0509_R051_T31TCJ_{stamp}.SAFE/GRANULE/L2A_T31TCJ/IMG_DATA"
            layers = {band: _reflectance(band, ndvi, rng) + 1000 for band in ("B04", "B08")}
            layers["SCL"] = np.where(clouds, 9, np.where(ndvi > 0.4, 4, 5))[::2, ::2].astype(np.uint8)
            for band, values in layers.items():
                metres, tile = (20, 640) if band == "SCL" else (10, 1024)
                path = images / f"R{metres}m/T31TCJ_{stamp}_{band}_{metres}m.jp2"
                path.parent.mkdir(parents=True, exist_ok=True)
                place = grid["crs"], grid["transform"] * rasterio.Affine.scale(metres / 10)
                options = {"reversible": "YES", "quality": 100, "blockxsize": tile, "blockysize": tile}
                with rasterio.open(path, "w", "JP2OpenJPEG", *values.shape, 1, *place, values.dtype, **options) as file:
                    file.write(values, 1)

    return _written(scene / f"products-{every}", write)


def with_dates(scene, dates):
    """The scene with more dates in its year. Its files are linked under the new dates, which spares the disk."""

    def write(folder):
        for name in ("ndvi", "clouds"):
            (folder / name).mkdir(exist_ok=True)
            files = sorted(scene.glob(f"{name}/*.tif"))
            for step in range(dates):
                day = date(2021, 1, 1) + timedelta(step * 364 // dates)
                os.link(files[step * len(files) // dates], folder / f"{name}/{name}_{day:%Y%m%d}.tif")
        for part in scene.glob("parcels.*"):
            os.link(part, folder / part.name)

    return _written(scene / f"dates-{dates}", write)


def long_tailed(scene, codes_per_class=15):
    """The scene with each class split at random into codes, whose shares fall with the square of their rank."""

    def write(folder):
        for name in ("ndvi", "clouds"):
            shutil.copytree(scene / name, folder / name, copy_function=os.link)
        parcels, shares = gpd.read_file(scene / "parcels.shp"), 1 / np.arange(1, codes_per_class + 1) ** 2
        codes = np.random.default_rng(0).choice(codes_per_class, len(parcels), p=shares / shares.sum())
        parcels.assign(CROP=parcels["CROP"] + " " + codes.astype(str)).to_file(folder / "parcels.shp")

    return _written(scene / "long-tailed", write)


def three_years(scene, years=(2019, 2020, 2021)):
    """The scene's imagery and labels, repeated in each year."""

    def write(folder):
        for path, year in itertools.product([*scene.glob("ndvi/*.tif"), *scene.glob("clouds/*.tif")], years):
            (folder / path.parent.name).mkdir(exist_ok=True)
            os.link(path, folder / path.parent.name / path.name.replace("2021", str(year), 1))
        parcels = gpd.read_file(scene / "parcels.shp")
        pd.concat([parcels.assign(year=year) for year in years]).to_file(folder / "parcels.shp")

    return _written(scene / "three-years", write)
