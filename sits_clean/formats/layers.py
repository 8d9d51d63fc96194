"""Parquet, and the layers of the files that GDAL reads. Of a large one, only what lies on the imagery is read."""

import json
import warnings
import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import shapely

from sits_clean.errors import InputError
from sits_clean.formats.selection import Selection, bad_condition, bounds_in, known_crs
from sits_clean.formats.text import find_encoding

ARCHIVED_SUFFIXES = {".shp", ".gpkg", ".geojson", ".fgb", ".gml", ".kml", ".sqlite"}
# A file up to this size is read whole, so that parcels off the imagery get their reason too.
READ_WHOLE = 50_000
# A gap would otherwise turn integers into floats, which cannot hold a long id.
NULLABLE = {pa.int16(): "Int16", pa.int32(): "Int32", pa.int64(): "Int64", pa.bool_(): "boolean"}
TO_PANDAS = {"types_mapper": {kind: pd.api.types.pandas_dtype(name) for kind, name in NULLABLE.items()}.get}
PYOGRIO_OPTIONS = {"on_invalid": "fix", "fid_as_index": True, "use_arrow": True, "arrow_to_pandas_kwargs": TO_PANDAS}


def read_parquet(path: Path, selection: Selection) -> pd.DataFrame:
    with pyarrow.parquet.ParquetFile(path) as file:
        if b"geo" not in (metadata := file.schema_arrow.metadata or {}):
            table = file.read().to_pandas()
            return table.reset_index(drop=table.index.names == [None]).rename(columns=str)
        description = json.loads(metadata[b"geo"])
        name = description["primary_column"]
        column = description["columns"][name]
        if not selection.area or file.metadata.num_rows <= READ_WHOLE:
            return gpd.read_parquet(path, to_pandas_kwargs=TO_PANDAS)
        crs = known_crs(path, column.get("crs", "OGC:CRS84"), selection.crs)
        box = bounds_in(selection.area, crs)
        if "covering" in column or column["encoding"].upper() != "WKB":
            indexed = "covering" in column or column["encoding"] == "point"
            return gpd.read_parquet(path, bbox=box if indexed else None, to_pandas_kwargs=TO_PANDAS)
        area = shapely.box(*box)
        batches = [
            batch.filter(shapely.intersects(area, shapely.envelope(shapely.from_wkb(batch[name], on_invalid="fix"))))
            for batch in file.iter_batches()
        ]
    table = pa.Table.from_batches(batches).to_pandas(**TO_PANDAS)
    return gpd.GeoDataFrame(table, geometry=shapely.from_wkb(table.pop(name), on_invalid="fix"), crs=crs)


def read_layers(path: Path, selection: Selection) -> dict[str, pd.DataFrame]:
    """The selected layers of a file, folder or zip archive, by name."""
    sources = [str(path.resolve())]
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not Path(name).name.startswith("._")]
        members = [name for name in names if Path(name).suffix.lower() in ARCHIVED_SUFFIXES]
        members += {str(Path(name).parent) for name in names if name.endswith(".gdbtable")}
        sources = [f"/vsizip/{path.resolve()}/{member}" for member in sorted(members)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL's remarks on open rings or measured shapes; all are repaired
        found = {
            name: pyogrio.read_info(source, name) | {"source": source}
            for source in sources
            for name, shape in pyogrio.list_layers(source)
            if shape or not selection.area
        }
        chosen = selection.layers_among({name: info["fields"] for name, info in found.items()}, path)
        return {name: _read_layer(path, found[name], selection) for name in chosen}


def _read_layer(path: Path, info: dict, selection: Selection) -> pd.DataFrame:
    """A feature id that has a name of its own, such as ``OBJECTID``, becomes a column."""
    engine, where = selection.engine, selection.where
    options = {"layer": info["layer_name"], "rows": selection.most_rows, "encoding": _dbase_encoding(info)}
    if selection.area and not 0 <= info["features"] <= READ_WHOLE:
        options["bbox"] = bounds_in(selection.area, known_crs(path, info["crs"], selection.crs))
    options |= PYOGRIO_OPTIONS if engine == "pyogrio" else {}
    try:
        table = gpd.read_file(info["source"], where=where, engine=engine, **options)
    except ImportError:
        raise InputError(f"The engine {engine} is not installed. Install it, or leave out `engine`.") from None
    except (ValueError, RuntimeError, OSError) as error:
        raise (bad_condition(path, where, error) if where else error) from None
    if selection.area and engine == "pyogrio" and info["fid_column"] and info["fid_column"] not in table:
        table.insert(0, info["fid_column"], table.index)
    return table.reset_index(drop=True)


def _dbase_encoding(info: dict) -> str | None:
    """The encoding of a Shapefile that declares none. GDAL recodes all others."""
    if info["driver"] != "ESRI Shapefile" or info["encoding"] == "UTF-8":
        return None
    texts = pyogrio.read_dataframe(info["source"], info["layer_name"], "latin1", read_geometry=False)
    return find_encoding(texts.to_csv().encode("latin1"), info["source"]).replace("_", "-")
