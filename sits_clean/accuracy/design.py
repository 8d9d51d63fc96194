"""Drawing a stratified random sample from a map."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from rasterio.transform import xy

from sits_clean.accuracy.areas import Z95
from sits_clean.accuracy.assessment import STRATUM, STRATUM_AREA
from sits_clean.accuracy.class_map import ClassMap, open_class_map
from sits_clean.accuracy.pixel_areas import PixelAreas
from sits_clean.errors import InputError
from sits_clean.imagery.grid import strips
from sits_clean.settings.base import validated
from sits_clean.settings.stages import DesignSettings

MOST_STRATA = 2000


def sample_sizes(hectares: np.ndarray, settings: DesignSettings) -> np.ndarray:
    """The points of each stratum.

    With the same accuracy U in every class, eq. 13 of Olofsson et al. (2014) asks for U·(1 − U)·(1.96 / margin)²
    points. They are shared out by area, and small classes get more, so that their own accuracy can be estimated.
    """
    points = settings.expected_accuracy * (1 - settings.expected_accuracy) * (Z95 / settings.margin) ** 2
    return np.maximum(np.ceil(points * hectares / hectares.sum()), settings.min_points).astype(int)


def _draw(landcover: ClassMap, sizes: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Each pixel gets a random key, smaller for larger pixels, and each class keeps its lowest keys."""
    areas, drawn = (
        PixelAreas(landcover.grid),
        pd.DataFrame({"code": [], "key": [], "pixel": []}).astype({"code": int, "pixel": int}),
    )
    for window in strips(landcover.grid):
        codes = landcover.codes(window).ravel()
        keys = rng.standard_exponential(len(codes)) / (areas.uniform or areas.of(window).ravel())
        held = drawn.groupby("code")["key"].agg(["size", "max"]).reindex(sizes.index)
        limits = held["max"].where(held["size"] >= sizes, np.inf)
        at = np.flatnonzero(keys < limits.reindex(codes).to_numpy())
        found = pd.DataFrame({"code": codes[at], "key": keys[at], "pixel": at + window.row_off * window.width})
        drawn = pd.concat([drawn, found]).sort_values("key")
        drawn = drawn[drawn.groupby("code").cumcount() < drawn["code"].map(sizes)]
    return drawn


def design_sample(
    path: str | Path, *, margin: float = 0.05, expected_accuracy: float = 0.8, min_points: int = 20, seed: int = 0
) -> gpd.GeoDataFrame:
    """Draw points to label, from which ``assess_map`` estimates a map's accuracy and its classes' areas.

    Parameters
    ----------
    path
        The map. Its classes are the strata.
    margin
        The wanted half-width of the overall accuracy's 95% interval.
    expected_accuracy
        A guess at the map's accuracy. The nearer it is to 0.5, the more points are needed.
    min_points
        The fewest points in a class.
    seed
        The seed of the draw.

    Returns
    -------
    geopandas.GeoDataFrame
        Pixel centres in random order, with ``point_id``, an empty ``label``, ``stratum`` and ``stratum_hectares``.

    Examples
    --------
    >>> len(design_sample("sample_data/truth.tif", margin=0.1))
    100
    """
    settings = validated(
        DesignSettings, {"margin": margin, "expected_accuracy": expected_accuracy, "min_points": min_points}
    )
    rng = np.random.default_rng(seed)
    with open_class_map(Path(path)) as landcover:
        hectares = pd.Series(landcover.extents()[1], dtype=float).sort_index()
        if not 0 < len(hectares) <= MOST_STRATA:
            raise InputError(f"{path} has {len(hectares):,} classes. Give a class map with 1 to {MOST_STRATA:,}.")
        drawn = _draw(landcover, pd.Series(sample_sizes(hectares.to_numpy(), settings), hectares.index), rng)
    # In random order, the labelling shows nothing of the map, and a sample that is left unfinished is still random.
    codes, pixels = drawn[["code", "pixel"]].to_numpy()[rng.permutation(len(drawn))].T
    grid = landcover.grid
    x, y = xy(grid.transform, *np.divmod(pixels, grid.width))
    columns = {
        "point_id": np.arange(1, len(codes) + 1),
        "label": pd.array([None] * len(codes), "string"),
        STRATUM: codes,
        STRATUM_AREA: hectares[codes].to_numpy(),
    }
    return gpd.GeoDataFrame(columns, geometry=gpd.points_from_xy(x, y), crs=grid.crs.to_wkt())
