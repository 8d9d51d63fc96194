"""Parcels as rasters on the cube's grid."""

from functools import partial

import dask
import geopandas as gpd
import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.imagery.blocks import Arrays, block_windows
from sits_clean.imagery.cube import mosaic
from sits_clean.imagery.foreign import as_cube
from sits_clean.imagery.grid import grid_of
from sits_clean.parcels.footprints import NOBODY, Footprints


def rasterize_parcels(cube: xr.DataArray, parcels: gpd.GeoDataFrame) -> xr.Dataset:
    """Draw parcels on the cube's grid.

    Parameters
    ----------
    cube
        The imagery.
    parcels
        The result of ``read_parcels``.

    Returns
    -------
    xarray.Dataset
        Lazy rasters of each pixel's class ``code``, or 0, and of its ``parcel``, as a position in the table, or -1.

    Examples
    --------
    >>> np.unique(rasterize_parcels(cube, parcels)["code"]).tolist()
    [0, 1, 2, 3, 4, 5]
    """
    cube = as_cube(cube)
    grid = grid_of(cube)
    codes = parcels["code"].to_numpy(int, na_value=0)
    shapes = parcels.geometry.to_crs(grid.crs.to_wkt()).where(parcels["reason"] == "")
    footprints = Footprints(grid, shapes.to_numpy(), codes)

    def draw(window: Window) -> Arrays:
        near = footprints.in_block(window)
        owners = near.owners(window) if near else np.full((window.height, window.width), NOBODY)
        return {"parcel": owners.astype(np.int32), "code": np.append(codes, 0)[owners].astype(np.uint16)}

    blocks = [dask.delayed(partial(draw, window))() for window in block_windows(cube)]
    return mosaic(cube, blocks, {"code": np.uint16, "parcel": np.int32})
