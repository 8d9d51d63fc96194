"""The layers of the files that GDAL reads, and Parquet. Of a large one, only what lies on the imagery is read."""

import json
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import shapely

from sits_clean.errors import InputError
from sits_clean.formats.conditions import bad_condition, select_rows
from sits_clean.formats.files import (
    alone,
    first_bytes,
    gdal_path,
    is_markup,
    refuse_other_archive,
    refuse_remote,
    refuse_unfinished,
)
from sits_clean.formats.selection import Layer, Selection, bounds_in, known_crs
from sits_clean.formats.text import decode, encoding_name, encoding_notes

# A file up to this size is read whole, so that parcels off the imagery get their reason too.
READ_WHOLE = 50_000
# A gap would otherwise turn integers into floats, which cannot hold a long id.
NULLABLE = {pa.int16(): "Int16", pa.int32(): "Int32", pa.int64(): "Int64", pa.bool_(): "boolean"}
TO_PANDAS = {"types_mapper": {kind: pd.api.types.pandas_dtype(name) for kind, name in NULLABLE.items()}.get}
GML_OPTIONS = {
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "GML_REGISTRY": "none",  # some of its schemas are online
    "GML_ATTRIBUTES_TO_OGR_FIELDS": "YES",  # INSPIRE has the crop in an attribute
    "GML_FIELDTYPES": "ALWAYS_STRING",
}
# A dBASE header's byte for "no code page", and for "the writer's own", which many writers set whatever they use.
NO_CODE_PAGE = (0, 87)


def parquet_layer(path: Path, source: str, selection: Selection) -> Layer:
    schema = pyarrow.parquet.read_schema(path)
    geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))

    def read() -> pd.DataFrame:
        table = _read_geoparquet(path, source, geo, selection) if geo else pd.read_parquet(path).rename(columns=str)
        return select_rows(table.reset_index(drop=table.index.names == [None]), selection.where, source)

    return Layer(source, path.stem, schema.names, bool(geo), read)


def _read_geoparquet(path: Path, source: str, geo: dict, selection: Selection) -> gpd.GeoDataFrame:
    name = geo["primary_column"]
    column = geo["columns"][name]
    with pyarrow.parquet.ParquetFile(path) as file:
        if not selection.area or file.metadata.num_rows <= READ_WHOLE:
            return gpd.read_parquet(path, to_pandas_kwargs=TO_PANDAS)
        crs = known_crs(source, column.get("crs", "OGC:CRS84"), selection.crs)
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


@contextmanager
def _gml_options() -> Iterator[None]:
    before = {name: pyogrio.get_gdal_config_option(name) for name in GML_OPTIONS}
    pyogrio.set_gdal_config_options(GML_OPTIONS)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


def gdal_layers(path: Path, source: str, selection: Selection, opened: ExitStack) -> list[Layer]:
    """The layers of a file. They can be read as long as ``opened`` is."""
    refuse_other_archive(path, source)
    refuse_unfinished(path, source)
    refuse_remote(path, source)
    parts = _shapefile_parts(path, source) if path.suffix.lower() in (".shp", ".dbf") else {}
    opened.enter_context(_gml_options())
    # GDAL would write a schema beside a GML file, and trust one that another program left there.
    gml = is_markup(path) and b"opengis.net/gml" in first_bytes(path)
    name = opened.enter_context(gdal_path(opened.enter_context(alone(path)) if gml else path))
    infos = [pyogrio.read_info(name, layer) for layer, _ in pyogrio.list_layers(name) if layer != "layer_styles"]
    return [
        Layer(
            source,
            path.stem if parts or info["driver"].startswith("GeoJSON") else info["layer_name"],
            info["fields"],
            info["geometry_type"] is not None,
            _GdalLayer(name, source, info, selection, parts).read,
            text=info["driver"] == "GML",
        )
        for info in infos
    ]


def _shapefile_parts(path: Path, source: str) -> dict[str, Path]:
    """A Shapefile's files by suffix. GDAL would read what is left of one that is cut short, without a word."""
    parts = {part.suffix.lower(): part for part in path.parent.iterdir() if part.stem == path.stem}
    for suffix in (".shp", ".shx", ".dbf") if path.suffix.lower() == ".shp" else (".dbf",):
        if suffix not in parts:
            if suffix == ".dbf":
                continue
            raise InputError(f"{source} lacks its {suffix} file. Keep all the files of a Shapefile together.")
        head = first_bytes(parts[suffix], 32).ljust(32, b"\xff")
        rows, start, width = struct.unpack("<IHH", head[4:12])
        stated = start + rows * width if suffix == ".dbf" else 2 * int.from_bytes(head[24:28])
        if parts[suffix].stat().st_size < stated:
            raise InputError(f"{source} is truncated: its {suffix} file is shorter than it says. Copy it again.")
    return parts


def _has_long_integers(dbf: Path) -> bool:
    """Whether a field has 19 digits or more and no decimals. GDAL would make floats of it, which cannot hold an id."""
    header = first_bytes(dbf, int.from_bytes(first_bytes(dbf)[8:10], "little"))
    fields = (header[start : start + 32] for start in range(32, len(header) - 32, 32))
    return any(field[11:12] == b"N" and field[16] >= 19 and not field[17] for field in fields)


@dataclass(frozen=True)
class _GdalLayer:
    name: str  # the file's, for GDAL
    source: str
    info: dict[str, Any]
    selection: Selection
    parts: dict[str, Path]

    def read(self) -> pd.DataFrame:
        """The selected rows. Among features, an id that has a name of its own, such as OBJECTID, is a column."""
        info, area = self.info, self.selection.area
        if not area or not info["geometry_type"] or 0 <= info["features"] <= READ_WHOLE:
            table = self._within(None)
        else:
            west, south, east, north = bounds_in(area, known_crs(self.source, info["crs"], self.selection.crs))
            table = self._within((west, south, east, north))
            if table.empty:  # the file's axes may be swapped
                table = self._within((south, west, north, east))
        if self.selection.shapes and info["fid_column"] and info["fid_column"] not in table and table.index.name:
            table.insert(0, info["fid_column"], table.index)
        return table.reset_index(drop=True)

    def _within(self, box: tuple[float, ...] | None) -> pd.DataFrame:
        selection, gml = self.selection, self.info["driver"] == "GML"
        where, rows = None if gml else selection.where, selection.most_rows
        read = partial(gpd.read_file, self.name, bbox=box, rows=rows, layer=self.info["layer_name"])
        if ".dbf" in self.parts and _has_long_integers(self.parts[".dbf"]):
            read = partial(read, ADJUST_TYPE="YES")
        encoding, notes = self._encoding(read)
        try:
            table = _read_with(partial(read, where=where, encoding=encoding), "pyogrio" if gml else selection.engine)
        except (ValueError, RuntimeError, OSError) as error:
            raise (bad_condition(self.source, where, error) if where else error) from None
        if not (box or where or rows or self.parts) and len(table) < self.info["features"]:
            raise OSError(f"only {len(table)} of its {self.info['features']} features are there")
        table.attrs["notes"] = notes
        return table

    def _encoding(self, read: Callable[..., pd.DataFrame]) -> tuple[str | None, list[str]]:
        """The encoding of a dBASE file where GDAL cannot know it, with a note."""
        if ".dbf" not in self.parts:
            return None, []
        if self.selection.encoding:
            return encoding_name(self.selection.encoding), []
        stated = ".cpg" in self.parts or first_bytes(self.parts[".dbf"])[29] not in NO_CODE_PAGE
        if stated and self.info["encoding"] == "UTF-8":  # that is, GDAL recodes it
            return None, []
        table = _read_with(partial(read, encoding="ISO-8859-1"), "pyogrio")
        texts = [
            *table.columns,
            *(text for _, cells in table.select_dtypes("string").items() for text in cells.dropna().unique()),
        ]
        found = decode("\n".join(texts).encode("latin-1"), self.source)[1]
        return found, encoding_notes(self.source, found, None)


def _read_with(read: Callable[..., pd.DataFrame], engine: str) -> pd.DataFrame:
    if engine != "pyogrio":
        try:
            return read(engine=engine)
        except ImportError:
            raise InputError(f"The engine {engine} is not installed. Install it, or leave out `engine`.") from None
    read = partial(read, on_invalid="fix", fid_as_index=True)
    try:
        return read(use_arrow=True, arrow_to_pandas_kwargs=TO_PANDAS)
    except NotImplementedError:
        # Arrow hands curves over as they are; without it, GDAL turns them into short straight segments.
        return read(use_arrow=False)
