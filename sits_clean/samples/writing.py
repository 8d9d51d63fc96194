"""Writing a sample table to a file."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.delimited import write_delimited
from sits_clean.formats.folders import PARQUET_SUFFIXES
from sits_clean.formats.geopackage import carry_over_layers, refuse_open, write_layer
from sits_clean.runtime.staging import staged_folder
from sits_clean.samples.table import table_info


def _shapes(samples: pd.DataFrame) -> list[str]:
    return [name for name, kind in samples.dtypes.items() if kind == "geometry"]


def as_points(samples: pd.DataFrame) -> gpd.GeoDataFrame:
    """Samples with their own shapes, or else with the centre of their pixel."""
    table = pd.DataFrame(samples)
    if shapes := _shapes(table):
        return gpd.GeoDataFrame(table, geometry=shapes[0])
    points = gpd.points_from_xy(table["x"], table["y"], crs=table_info(samples).crs)
    return gpd.GeoDataFrame(table.assign(geometry=points), copy=False)


def check_writable(samples: pd.DataFrame | None, path: Path) -> None:
    """Refuse a format that a table cannot be written in, before any work goes into it."""
    if path.suffix.lower() not in {".csv", ".gpkg", *PARQUET_SUFFIXES}:
        raise InputError(f"{path}: tables are written as .csv, .parquet or .gpkg. Use one of these endings.")
    if path.suffix.lower() == ".gpkg" and not (samples is None or _shapes(samples) or table_info(samples).crs):
        raise InputError(f"{path}: this table has no CRS, so it cannot be a GeoPackage. Write .csv or .parquet.")


def write_samples(samples: pd.DataFrame, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a sample table.

    Parameters
    ----------
    samples
        The table.
    path
        A file that ends in ``.csv``, ``.parquet`` or ``.gpkg``.
    overwrite
        Whether to replace an existing file. Of a GeoPackage, only the layer ``samples`` is replaced.

    Examples
    --------
    >>> write_samples(sits_clean.synthetic_table(), folder / "samples.parquet")
    """
    path = Path(path)
    check_writable(samples, path)
    with staged_folder(path.parent, [path.name], overwrite) as folder:
        if path.suffix.lower() == ".csv":
            write_delimited(samples, folder / path.name)
        elif path.suffix.lower() == ".gpkg":
            write_layer(as_points(samples), folder / path.name, "samples")
            refuse_open(path)
            carry_over_layers(path, folder / path.name, [])
        else:
            (as_points(samples) if _shapes(samples) else samples).to_parquet(folder / path.name, index=False)
