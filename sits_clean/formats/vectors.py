"""Reading vector files, and of a large one only what lies on the imagery."""

import json
import sqlite3
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj
import shapely

from sits_clean.errors import InputError, listed
from sits_clean.formats.columns import match_column, require_column
from sits_clean.formats.crs import parse_crs
from sits_clean.formats.delimited import read_delimited
from sits_clean.formats.text import decode
from sits_clean.imagery.grid import Grid
from sits_clean.parcels.points import located_rows

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
PARQUET_SUFFIXES = {".parquet", ".geoparquet", ".pq"}
ARCHIVED_SUFFIXES = {".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".sqlite"}
# A file up to this size is read whole, so that parcels off the imagery get their reason too.
READ_WHOLE = 50_000
# A gap would otherwise turn integers into floats, which cannot hold a long id.
NULLABLE = {pa.int16(): "Int16", pa.int32(): "Int32", pa.int64(): "Int64", pa.bool_(): "boolean"}
TO_PANDAS = {"types_mapper": {kind: pd.api.types.pandas_dtype(name) for kind, name in NULLABLE.items()}.get}
PYOGRIO_OPTIONS = {"on_invalid": "fix", "fid_as_index": True, "use_arrow": True, "arrow_to_pandas_kwargs": TO_PANDAS}
READ_ERRORS = (
    RuntimeError,
    ValueError,
    OSError,
    zipfile.BadZipFile,
    pa.ArrowException,
    shapely.errors.ShapelyError,
)


def known_crs(path: object, recorded: Any, given: Any) -> pyproj.CRS:
    crs = parse_crs(given or recorded) if given or recorded else None
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        raise InputError(
            f"{path} has no CRS, so it cannot be placed on the imagery. Restore its .prj file, "
            "or state the CRS with `parcels_crs`, for example EPSG:2154."
        )
    return crs


def bounds_in(grid: Grid, crs: Any) -> tuple[float, float, float, float]:
    """A box in ``crs`` that holds the whole grid."""
    transformer = pyproj.Transformer.from_crs(grid.crs.to_wkt(), crs, always_xy=True)
    left, bottom, right, top = grid.bounds
    west, south, east, north = transformer.transform_bounds(left, bottom, right, top, densify_pts=101)
    return (west, south, east, north) if west <= east else (-180, south, 180, north)


def _layers(path: Path) -> list[tuple[str, str]]:
    """Each spatial layer of a file, folder or zip archive, as (source, name)."""
    sources = [str(path.resolve())]
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not Path(name).name.startswith("._")]
        members = [name for name in names if Path(name).suffix.lower() in ARCHIVED_SUFFIXES]
        members += {str(Path(name).parent) for name in names if name.endswith(".gdbtable")}
        sources = [f"/vsizip/{path.resolve()}/{member}" for member in sorted(members)]
    return [(source, name) for source in sources for name, shape in pyogrio.list_layers(source) if shape]


def _choose_layer(path: Path, layer: str | None, label: str | None) -> tuple[str, str]:
    layers = _layers(path)
    if not layers:
        raise InputError(f"{path} holds no layer with shapes. Give a Shapefile, GeoPackage or GeoJSON file.")
    names = [name for _, name in layers]
    if layer:
        if not (name := match_column(names, layer)):
            raise InputError(f"{path} has no layer '{layer}'. Give `layer` one of {listed(names)}.")
        layers = [entry for entry in layers if entry[1] == name]
    if label and len(layers) > 1:
        layers = [entry for entry in layers if match_column(pyogrio.read_info(*entry)["fields"], label)] or layers
    if len(layers) > 1:
        raise InputError(f"{path} has several layers: {listed(names)}. Choose one with `layer`.")
    return layers[0]


def select_rows(table: pd.DataFrame, where: str | None, path: object) -> pd.DataFrame:
    """Apply an SQL condition to a table that GDAL did not read."""
    if not where:
        return table
    named = [name for name in table.columns if name.lower() in where.lower() and name != "geometry"]
    # Numeric affinity lets `year = 2016` match a CSV's text.
    kinds = dict.fromkeys(named, "NUMERIC")
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            pd.DataFrame(table[named]).reset_index(drop=True).to_sql("t", database, index_label="_row", dtype=kinds)
            return table.iloc[[row for (row,) in database.execute(f"SELECT _row FROM t WHERE {where}")]]
        except sqlite3.Error as error:
            raise _bad_condition(path, where, error) from None


def _bad_condition(path: object, where: str, error: Exception) -> InputError:
    return InputError(
        f"`where` ({where}) cannot be applied to {path}: {str(error).rstrip('.')[-120:]}. "
        "Check the column names, and put text in single quotes."
    )


def _read_geoparquet(path: Path, grid: Grid, crs: Any) -> gpd.GeoDataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        metadata = file.schema_arrow.metadata or {}
        if b"geo" not in metadata:
            return located_rows(file.read().to_pandas(), path, grid, crs and parse_crs(crs))
        description = json.loads(metadata[b"geo"])
        name = description["primary_column"]
        column = description["columns"][name]
        crs = known_crs(path, column.get("crs", "OGC:CRS84"), crs)
        large = file.metadata.num_rows > READ_WHOLE
        if not large or "covering" in column or column["encoding"].upper() != "WKB":
            indexed = large and ("covering" in column or column["encoding"] == "point")
            parcels = gpd.read_parquet(path, bbox=bounds_in(grid, crs) if indexed else None, to_pandas_kwargs=TO_PANDAS)
            return parcels.set_crs(crs, allow_override=True)
        area = shapely.box(*bounds_in(grid, crs))
        batches = [
            batch.filter(shapely.intersects(area, shapely.envelope(shapely.from_wkb(batch[name], on_invalid="fix"))))
            for batch in file.iter_batches()
        ]
    table = pa.Table.from_batches(batches).to_pandas(**TO_PANDAS)
    shapes = shapely.from_wkb(table.pop(name), on_invalid="fix")
    return gpd.GeoDataFrame(table, geometry=shapes, crs=crs)


def read_vector(
    path: Path,
    grid: Grid,
    *,
    layer: str | None = None,
    label: str | None = None,
    where: str | None = None,
    crs: Any = None,
    engine: str = "pyogrio",
) -> gpd.GeoDataFrame:
    """The features of a vector file or a table of points, in their own CRS.

    Among several layers, the only one with the column ``label`` is taken. A feature id that has a name of its
    own, such as ``OBJECTID``, becomes a column.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        if path.suffix.lower() in TEXT_SUFFIXES:
            return select_rows(located_rows(read_delimited(path), path, grid, crs and parse_crs(crs)), where, path)
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return select_rows(_read_geoparquet(path, grid, crs), where, path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's remarks on open rings or measured shapes; all are repaired
            return _read_layer(path, *_choose_layer(path, layer, label), grid, where, crs, engine)
    except InputError:
        raise
    except READ_ERRORS as error:
        raise _unreadable(path, error) from None


def _read_layer(
    path: Path, source: str, layer: str, grid: Grid, where: str | None, crs: Any, engine: str
) -> gpd.GeoDataFrame:
    info = pyogrio.read_info(source, layer)
    crs = known_crs(path, info["crs"], crs)
    bbox = None if 0 <= info["features"] <= READ_WHOLE else bounds_in(grid, crs)
    options = PYOGRIO_OPTIONS if engine == "pyogrio" else {}
    if shapefile := info["driver"] == "ESRI Shapefile":
        options = options | ({} if info["encoding"] == "UTF-8" else {"encoding": "ISO-8859-1"})
    try:
        parcels = gpd.read_file(source, layer=layer, bbox=bbox, where=where, engine=engine, **options)
    except ImportError:
        raise InputError(f"The engine {engine} is not installed. Install it, or leave out `engine`.") from None
    except (ValueError, RuntimeError, OSError) as error:
        if where:
            raise _bad_condition(path, where, error) from None
        raise
    if engine == "pyogrio" and info["fid_column"] and info["fid_column"] not in parcels:
        parcels.insert(0, info["fid_column"], parcels.index)
    if shapefile:
        _recode(parcels)
    return parcels.reset_index(drop=True).set_crs(crs, allow_override=True)


def _recode(parcels: pd.DataFrame) -> None:
    """GDAL reads a Shapefile that has lost its .cpg as Latin-1; its bytes are really UTF-8 or Windows-1252."""
    for name in parcels.select_dtypes(["string", "object"]):
        texts = [text for text in parcels[name].unique() if isinstance(text, str) and not text.isascii()]
        if texts and max(joined := "\0".join(texts)) <= "\xff" and (decoded := decode(joined.encode("latin-1"))):
            parcels[name] = parcels[name].replace(dict(zip(texts, decoded.split("\0"), strict=False)))


def check_header(path: Path, label: str | None, layer: str | None, crs: Any) -> None:
    """What can be checked of a vector file without imagery to place it on."""
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() in {*ARCHIVED_SUFFIXES, ".zip"}:
        try:
            info = pyogrio.read_info(*_choose_layer(path, layer, label))
        except (RuntimeError, zipfile.BadZipFile) as error:
            raise _unreadable(path, error) from None
        require_column(info["fields"], label, path, "label")
        known_crs(path, info["crs"], crs)


def _unreadable(path: Path, error: Exception) -> InputError:
    cause = str(error).split(";")[0].rstrip(". ")
    return InputError(f"{path} cannot be read ({cause}). Check that it is complete, or export it again.")


def read_vector_table(path: Path) -> pd.DataFrame:
    """A sample table in Parquet or in a vector file; of several layers, ``samples`` or else the first."""
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            table = pd.read_parquet(path)
            if "geometry" in table and isinstance(next(iter(table["geometry"]), None), bytes):
                return gpd.read_parquet(path)
            return table.reset_index(drop=table.index.names == [None]).rename(columns=str)
        names = list(np.asarray(pyogrio.list_layers(path))[:, 0])
        return pyogrio.read_dataframe(path, layer=match_column(names, "samples") or 0)
    except READ_ERRORS as error:
        raise _unreadable(path, error) from None
