"""``run.json``: what a run read, did and found."""

import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
import rasterio

from sits_clean import __version__
from sits_clean.export.record import Counts, Imagery, ReviewCounts
from sits_clean.export.vectors import all_points
from sits_clean.imagery.cube import CubeInfo
from sits_clean.review.decisions import Review
from sits_clean.review.verdicts import VERDICTS
from sits_clean.samples.table import table_info

FORMAT_VERSION = 1
LIBRARIES = "numpy numba pandas scikit-learn rasterio geopandas shapely pyogrio fiona xarray dask"


def versions() -> dict[str, str]:
    found = {"sits-clean": __version__, "python": platform.python_version()}
    for name in LIBRARIES.split():
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found | {
        "GDAL (rasterio)": rasterio.__gdal_version__,
        "GDAL (pyogrio)": pyogrio.__gdal_version_string__,
    }


def describe_imagery(cube: CubeInfo, samples: pd.DataFrame) -> Imagery:
    schema = table_info(samples).schema
    return {
        "dates": schema.time().astype(str).tolist() if schema.dated else None,
        "missing_share": list(table_info(samples).missing_share),
        "features": list(schema.names),
        "dropped_dates": list(cube.dropped_dates),
        "crs": cube.grid.crs.to_string(),
        "transform": list(cube.grid.transform)[:6],
        "width": cube.grid.width,
        "height": cube.grid.height,
    }


def describe_classes(parcels: gpd.GeoDataFrame, samples: pd.DataFrame, legend: pd.DataFrame) -> list[dict[str, Any]]:
    """The legend with each class's counts of parcels and samples."""
    verdicts = pd.crosstab(parcels["label"], parcels["verdict"]).reindex(
        legend["label"], columns=VERDICTS, fill_value=0
    )
    kept = samples["keep"].groupby(samples["label"]).agg(["size", "sum"]).reindex(legend["label"])
    return legend.assign(
        **{f"parcels_{verdict}": verdicts[verdict].to_numpy() for verdict in VERDICTS},
        samples=kept["size"].to_numpy(),
        samples_kept=kept["sum"].to_numpy(),
    ).to_dict("records")


def describe_counts(parcels: gpd.GeoDataFrame, samples: pd.DataFrame) -> Counts:
    n_kept = int(samples["keep"].sum())
    return {
        "unit": "points" if all_points(parcels) else "parcels",
        "parcels": {"read": len(parcels)}
        | {verdict: int((parcels["verdict"] == verdict).sum()) for verdict in VERDICTS},
        "unused_parcels": parcels["reason"][parcels["verdict"] == "unused"].value_counts().to_dict(),
        "relabelled_parcels": int(parcels["label"].ne(parcels.get("original_label", parcels["label"])).sum()),
        "samples": {"drawn": len(samples), "kept": n_kept, "removed": len(samples) - n_kept},
    }


def describe_review(review: Review, applied: pd.Series, parcels: gpd.GeoDataFrame) -> ReviewCounts:
    """``applied`` holds the decisions as they were when the run began."""
    return {
        "applied": int(((applied != "") & review.cells.notna()).sum()),
        "matched_by_shape": review.matched_by_shape,
        "made_during_the_run": int((review.per_parcel(parcels) != applied).sum()),
        "set_aside": review.unapplied,
    }
