"""Writing a sample table to a file."""

from pathlib import Path

import pandas as pd

from sits_clean.errors import InputError
from sits_clean.formats.delimited import write_delimited
from sits_clean.formats.vectors import PARQUET_SUFFIXES
from sits_clean.runtime.staging import staged_folder


def check_writable(samples: pd.DataFrame | None, path: Path) -> None:
    """Refuse a format that a table cannot be written in, before any work goes into it."""
    if path.suffix.lower() not in {".csv", ".gpkg", *PARQUET_SUFFIXES}:
        raise InputError(f"{path}: tables are written as .csv, .parquet or .gpkg. Use one of these endings.")
    if path.suffix.lower() == ".gpkg" and not (samples is None or "crs" in samples.attrs or hasattr(samples, "crs")):
        raise InputError(f"{path}: this table has no CRS, so it cannot be a GeoPackage. Write .csv or .parquet.")


def write_samples(samples: pd.DataFrame, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a sample table as CSV, Parquet or GeoPackage, by the suffix of ``path``."""
    path = Path(path)
    suffix = path.suffix.lower()
    check_writable(samples, path)
    with staged_folder(path.parent, [path.name], overwrite) as folder:
        if suffix == ".csv":
            write_delimited(samples, folder / path.name)
        elif suffix == ".gpkg":
            from sits_clean.formats.geopackage import as_points, write_layer

            write_layer(as_points(samples), folder / path.name, "samples")
        else:
            table = samples.copy(deep=False)
            table.attrs = {}
            table.to_parquet(folder / path.name, index=False)
