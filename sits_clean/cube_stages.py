"""The stages that take an xarray cube, whether ``open_cube`` made it or another library did."""

import operator
from functools import partial
from pathlib import Path
from typing import Any

import dask
import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr
from rasterio.windows import Window

from sits_clean.blocks import Arrays, BlockRunner, block_windows
from sits_clean.export.rasters import write_map_files
from sits_clean.imagery.cube import mosaic
from sits_clean.imagery.foreign import as_blocks, as_cube
from sits_clean.imagery.grid import grid_of
from sits_clean.mapping.alignment import align
from sits_clean.mapping.classification import BlockClassifier
from sits_clean.mapping.model import Model
from sits_clean.reference.footprints import NOBODY, Footprints
from sits_clean.reference.sampling import draw_samples


def rasterize_parcels(cube: xr.DataArray, parcels: gpd.GeoDataFrame) -> xr.Dataset:
    """Lazy rasters of the parcels from ``read_parcels``: each pixel's class ``code``, or 0, and its ``parcel``, as a
    position in the table, or -1."""
    cube = as_cube(cube)
    grid = grid_of(cube)
    codes = parcels["code"].to_numpy(int, na_value=0)
    shapes = parcels.geometry.to_crs(grid.crs.to_wkt()).where(parcels["reason"] == "")
    footprints = Footprints(grid, shapes.to_numpy(), codes)

    def draw(window: Window) -> Arrays:
        near = footprints.in_block(window)
        owners = near.owners(window) if near else np.full((window.height, window.width), NOBODY)
        return {"parcel": owners.astype(np.int32), "code": np.append(codes, 0)[owners].astype(np.uint16)}

    blocks = [dask.delayed(partial(draw, window))() for window in block_windows(as_blocks(cube)).values()]
    return mosaic(cube, blocks, {"code": np.uint16, "parcel": np.int32})


def extract_samples(
    cube: xr.DataArray,
    parcels: gpd.GeoDataFrame,
    *,
    samples_per_class: int | None = None,
    seed: int = 0,
    runner: BlockRunner | None = None,
) -> pd.DataFrame:
    """Sample gap-filled profiles from the parcels that ``read_parcels`` gave.

    The columns are ``sample_id``, ``parcel_id``, ``label``, ``code``, ``weight``, ``x``, ``y`` and one per date.
    A weight is the number of labelled pixels that a sample stands for, so weights restore the class priors
    that the limit changes. The default limit is 5,000 a class, or three a parcel if that is more.
    """
    return draw_samples(as_blocks(cube), parcels, samples_per_class, seed, runner or BlockRunner())[0]


def classify(cube: xr.DataArray, model: Model) -> xr.Dataset:
    """A lazy dataset on the cube's grid: ``landcover`` (legend codes, 0 where too little was observed) and
    ``confidence`` (the winning class's probability, 0 for a pixel unlike every training profile)."""
    cube = as_cube(cube)
    classifier = BlockClassifier(model, align(as_blocks(cube), model))
    shared = dask.delayed(classifier, traverse=False)
    blocks = [dask.delayed(operator.call)(shared, block, None) for block in cube.data.to_delayed().ravel()]
    return mosaic(cube, blocks, {"landcover": classifier.dtype, "confidence": np.float32})


def write_map(
    cube: xr.DataArray,
    model: Model,
    path: str | Path,
    *,
    confidence: bool = False,
    probabilities: bool = False,
    majority: int | None = None,
    map_within: Any = None,
    overwrite: bool = False,
    runner: BlockRunner | None = None,
) -> dict[str, Any]:
    """Classify a cube into a GeoTIFF with its QGIS style, block by block; returns its counts of pixels.

    On request, ``NAME_confidence.tif`` and ``NAME_probabilities.tif`` are written beside it. ``map_within`` is a
    vector file or GeoDataFrame of the polygons to map.
    """
    return write_map_files(
        as_blocks(cube),
        model,
        Path(path),
        runner or BlockRunner(),
        confidence=confidence,
        probabilities=probabilities,
        majority=majority,
        map_within=map_within,
        overwrite=overwrite,
    )
