"""Writing GeoPackage layers, with the styles that QGIS applies on opening them."""

import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio

from sits_clean.errors import InputError

MAX_COLUMNS = 1998


def as_points(samples: pd.DataFrame) -> gpd.GeoDataFrame:
    """Samples with the centre of their pixel as geometry."""
    if isinstance(samples, gpd.GeoDataFrame):
        return samples
    return gpd.GeoDataFrame(samples, geometry=gpd.points_from_xy(samples["x"], samples["y"]), crs=samples.attrs["crs"])


def _with_field_types(table: pd.DataFrame) -> pd.DataFrame:
    """Lists, records, durations and further shapes have no field type; as text they survive."""
    table = table.copy(deep=False)
    for name in table.columns.drop(getattr(table, "active_geometry_name", []) or []):
        kind = pd.api.types.infer_dtype(table[name])
        if (table[name].dtype.kind in "Om" and kind not in ("string", "bytes", "date")) or table[
            name
        ].dtype == "category":
            table[name] = pd.Series(table[name], dtype=object).map(str, na_action="ignore").astype("string")
    return table


def write_vector(table: pd.DataFrame, path: Path, **options: Any) -> None:
    if isinstance(table, gpd.GeoDataFrame):
        kinds = set(table.geom_type.dropna())
        single = {kind.removeprefix("Multi") for kind in kinds} or {"Point"}
        options["promote_to_multi"] = len(single) == 1 < len(kinds)
        if not kinds:
            options["geometry_type"] = "Point"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks on field types that it widens
            pyogrio.write_dataframe(_with_field_types(table), path, use_arrow=True, **options)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(f"{path.name} could not be written: {error}") from None


def write_layer(table: pd.DataFrame, path: Path, layer: str) -> None:
    """Add a layer to a GeoPackage of version 1.2, which older QGIS releases open without a warning."""
    if len(table.columns) > MAX_COLUMNS:
        raise InputError(
            f"A GeoPackage holds {MAX_COLUMNS} columns, and layer '{layer}' needs {len(table.columns)}. "
            "Use fewer dates, with `step`, `start` or `end`."
        )
    write_vector(table, path, layer=layer, driver="GPKG", dataset_options={"VERSION": "1.2"})


def write_styles(path: Path, styles: dict[str, str]) -> None:
    """Make each QML text the default style of the layer that it is named for."""
    rows = {
        "f_table_catalog": "",
        "f_table_schema": "",  # QGIS ignores a style where this is NULL
        "f_table_name": list(styles),
        "f_geometry_column": "geom",
        "styleName": list(styles),
        "styleQML": list(styles.values()),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": "",
    }
    write_layer(pd.DataFrame(rows), path, "layer_styles")
