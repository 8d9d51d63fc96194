"""The training vectors and the review file."""

import re
from collections.abc import Iterable
from operator import call
from pathlib import Path

import geopandas as gpd
import pandas as pd

from sits_clean.export.review_style import ReviewStyle
from sits_clean.export.styles import style
from sits_clean.features.legend import Legend
from sits_clean.formats.delimited import write_delimited
from sits_clean.formats.geopackage import write_layer, write_styles, write_vector
from sits_clean.parcels.points import is_point
from sits_clean.review.review_file import PARCELS_LAYER, SAMPLES_LAYER, SET_ASIDE_LAYER
from sits_clean.runtime.threads import in_threads
from sits_clean.samples.cleaning import ROW_COLUMNS
from sits_clean.samples.table import table_info
from sits_clean.samples.writing import as_points

FORMAT_FILES = {
    "shapefile": [
        *(
            f"training_{layer}.{part}"
            for layer in ("samples", "parcels")
            for part in ("shp", "shx", "dbf", "prj", "cpg")
        ),
        "training_fields.csv",
    ],
    "geoparquet": ["training_samples.parquet", "training_parcels.parquet"],
}
SHAPEFILE_NAME_LENGTH = 10


def all_points(parcels: gpd.GeoDataFrame) -> bool:
    return bool(is_point(parcels.geometry.dropna().to_numpy()).all())


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Distinct names of ten characters at most. A date keeps all its digits: ``ndvi_20150711`` is ``nd20150711``."""
    names = list(names)
    short: dict[str, str] = {}
    for name in sorted(names, key=lambda name: len(name.encode()) > SHAPEFILE_NAME_LENGTH):
        plain = re.sub(r"\W", "_", name, flags=re.ASCII)
        dated = re.fullmatch(r"(\w+)_(\d{8})", plain)
        stem, ending = dated.groups() if dated else (plain, "")
        room, used = SHAPEFILE_NAME_LENGTH - len(ending), {taken.lower() for taken in short.values()}
        options = (
            stem[: max(1, room - len(mark))] + mark + ending for mark in ["", *map(str, range(1, len(names) + 1))]
        )
        short[name] = next(option for option in options if option.lower() not in used)
    return {name: short[name] for name in names}


def _with_short_names(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """The table as a Shapefile can hold it: with times as text, and without binary fields."""
    times = dict.fromkeys(table.select_dtypes(["datetime", "datetimetz"]), "string")
    blobs = [name for name in names if pd.api.types.infer_dtype(table[name]) == "bytes"]
    return table.astype(times).drop(columns=blobs).rename(columns=names)


def _write_shapefiles(samples: pd.DataFrame, parcels: gpd.GeoDataFrame, folder: Path, crs: str | None) -> None:
    names = {"samples": short_names(samples.columns), "parcels": short_names(parcels.columns.drop("geometry"))}
    samples, parcels = _with_short_names(samples, names["samples"]), _with_short_names(parcels, names["parcels"])

    # RESIZE would double the time for the samples, so their integers are narrowed here and their texts stay 80 wide.
    small = [name for name, column in samples.select_dtypes("int64").items() if (column.abs() < 10**9).all()]
    samples = samples.astype(dict.fromkeys(small, "Int32"))
    write_vector(samples, folder / "training_samples.shp", crs, layer_options={"ENCODING": "UTF-8"})

    if not all_points(parcels) and (points := is_point(parcels.geometry.to_numpy())).any():
        parcels = parcels.set_geometry(parcels.geometry.mask(points, parcels.buffer(1e-6)))  # one kind of shape a file
    write_vector(parcels, folder / "training_parcels.shp", layer_options={"ENCODING": "UTF-8", "RESIZE": "YES"})

    fields = [(layer, short, name) for layer, own in names.items() for name, short in own.items()]
    write_delimited(pd.DataFrame(fields, columns=["layer", "field", "name"]), folder / "training_fields.csv")


def write_training(
    folder: Path,
    samples: pd.DataFrame,
    parcels: gpd.GeoDataFrame,
    classes: Legend,
    formats: Iterable[str],
    n_jobs: int,
) -> None:
    """The kept samples and their parcels, as CSV and GeoPackage and in any further ``formats``."""
    kept = samples.drop(columns=[*ROW_COLUMNS, "observed"])[samples["keep"]]
    polygons = parcels[parcels["verdict"].isin(["kept", "unsure"])]
    crs = table_info(samples).crs
    path, shape = folder / "training.gpkg", "points" if all_points(parcels) else "areas"

    def write_table() -> None:
        write_delimited(kept, folder / "training.csv")

    def write_geopackage() -> None:
        write_layer(kept, path, "samples", crs)
        write_layer(polygons, path, "parcels")
        write_styles(path, {"samples": style("class_points", classes), "parcels": style(f"class_{shape}", classes)})

    def write_shapefiles() -> None:
        if "shapefile" in formats:
            _write_shapefiles(kept, polygons, folder, crs)

    list(in_threads(call, [write_shapefiles, write_table, write_geopackage], n_jobs))
    if "geoparquet" in formats:
        for layer, table in {"samples": as_points(kept), "parcels": polygons}.items():
            table.to_parquet(folder / f"training_{layer}.parquet", index=False)


def write_review(
    path: Path,
    samples: pd.DataFrame,
    parcels: gpd.GeoDataFrame,
    set_aside: gpd.GeoDataFrame,
    classes: Legend,
    review: ReviewStyle,
) -> None:
    """Every parcel with its verdict, the removed samples, and the decisions that apply to no parcel."""
    write_layer(parcels, path, PARCELS_LAYER)
    write_layer(samples[~samples["keep"]].drop(columns="keep"), path, SAMPLES_LAYER, table_info(samples).crs)
    if len(set_aside):
        write_layer(set_aside, path, SET_ASIDE_LAYER)
    shape = "points" if all_points(parcels) else "areas"
    write_styles(
        path, {"parcels": style(f"verdict_{shape}", classes, review), "samples": style("removed_samples", classes)}
    )
