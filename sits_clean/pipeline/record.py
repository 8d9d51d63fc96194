"""``run.json``: what a run read, did and found."""

import json
import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
import rasterio

from sits_clean import __version__
from sits_clean.pipeline.inputs import Inputs, input_files
from sits_clean.review.decisions import Review
from sits_clean.review.verdicts import VERDICTS
from sits_clean.settings.stages import Recipe

FORMAT_VERSION = 1
LIBRARIES = (
    "numpy",
    "numba",
    "pandas",
    "scikit-learn",
    "rasterio",
    "geopandas",
    "shapely",
    "pyogrio",
    "fiona",
    "xarray",
    "dask",
)


def versions() -> dict[str, str]:
    found = {"sits-clean": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found | {
        "GDAL (rasterio)": rasterio.__gdal_version__,
        "GDAL (pyogrio)": pyogrio.__gdal_version_string__,
    }


def describe_inputs(recipe: Recipe, inputs: Inputs, samples: pd.DataFrame) -> dict[str, Any]:
    grid, time = inputs.info.grid, inputs.info.schema.time()
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "settings": json.loads(recipe.model_dump_json()),
        "inputs": [{"path": str(path), "bytes": path.stat().st_size} for path in input_files(recipe, inputs)],
        "imagery": {
            "dates": time.astype("datetime64[D]").astype(str).tolist() if time.dtype.kind == "M" else None,
            "missing_share": samples.attrs["missing_share"],
            "features": samples.attrs["features"],
            "dropped_dates": list(inputs.info.dropped_dates),
            "crs": grid.crs.to_string(),
            "transform": list(grid.transform)[:6],
            "width": grid.width,
            "height": grid.height,
        },
        "notes": [*inputs.info.notes, *inputs.parcels.attrs["notes"]],
    }


def describe_counts(parcels: gpd.GeoDataFrame, samples: pd.DataFrame, legend: pd.DataFrame) -> dict[str, Any]:
    """Counts of parcels and samples, in all and by class."""
    verdicts = pd.crosstab(parcels["label"], parcels["verdict"]).reindex(
        legend["label"], columns=VERDICTS, fill_value=0
    )
    kept = samples["keep"].groupby(samples["label"]).agg(["size", "sum"]).reindex(legend["label"])
    classes = legend.assign(
        **{f"parcels_{verdict}": verdicts[verdict].to_numpy() for verdict in VERDICTS},
        samples=kept["size"].to_numpy(),
        samples_kept=kept["sum"].to_numpy(),
    )
    n_kept = int(samples["keep"].sum())
    return {
        "counts": {
            "parcels": {"read": len(parcels)}
            | {verdict: int((parcels["verdict"] == verdict).sum()) for verdict in VERDICTS},
            "unused_parcels": parcels["reason"][parcels["verdict"] == "unused"].value_counts().to_dict(),
            "relabelled_parcels": int(parcels["label"].ne(parcels.get("original_label", parcels["label"])).sum()),
            "samples": {"drawn": len(samples), "kept": n_kept, "removed": len(samples) - n_kept},
        },
        "classes": classes.to_dict("records"),
    }


def describe_review(review: Review, applied: pd.Series, parcels: gpd.GeoDataFrame) -> dict[str, Any]:
    """``applied`` holds the decisions as they were when the run began."""
    return {
        "applied": int(((applied != "") & review.cells.notna()).sum()),
        "matched_by_shape": review.matched_by_shape,
        "made_during_the_run": int((review.per_parcel(parcels) != applied).sum()),
        "set_aside": pd.DataFrame(review.set_aside.drop(columns="geometry")).to_dict("records"),
    }
