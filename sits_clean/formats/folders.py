"""Which files of a folder hold its tables or shapes."""

import json
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

from sits_clean.errors import InputError
from sits_clean.formats.files import ARCHIVE_SUFFIXES, archived_names, first_bytes
from sits_clean.formats.sheets import WORKBOOK_SUFFIXES

RECORD = "run.json"
PARQUET_SUFFIXES = {".parquet", ".geoparquet", ".pq"}
VECTOR_SUFFIXES = {".shp", ".gpkg", ".geojson", ".geojsonl", ".fgb", ".gml", ".kml", ".kmz", ".sqlite", ".gdb", ".mif"}
# In a folder or an archive, the first of these kinds that is there is read. The others are its read-me and code lists.
MEMBER_KINDS = (
    VECTOR_SUFFIXES | PARQUET_SUFFIXES | {".tab"},
    ARCHIVE_SUFFIXES,
    {".csv", ".tsv", ".dbf", *WORKBOOK_SUFFIXES},
    {".json", ".gpx"},
    {".xml", ".txt"},
)
ARCHIVE_ERRORS = (RuntimeError, ValueError, OSError, EOFError, BadZipFile, tarfile.TarError, zlib.error)


def is_folder(path: Path) -> bool:
    """A File Geodatabase is a directory too, but is read as one file."""
    return path.is_dir() and not any(path.glob("*.gdbtable"))


def results_in(folder: Path) -> set[str]:
    """The names of the files that a finished run wrote into a folder."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return set(json.loads((folder / RECORD).read_bytes())["outputs"])
    return set()


def _adds_shapes(file: Path, members: list[Path]) -> bool:
    """Whether a file is GeoJSON, or an archive of vector files that do not lie unpacked among the ``members``."""
    if file.suffix.lower() in ARCHIVE_SUFFIXES:
        try:
            names = archived_names(file) - {member.name for member in members}
        except ARCHIVE_ERRORS:
            raise InputError(f"{file} cannot be unpacked, and may hold parcels. Copy it again, or move it.") from None
        return any(Path(name).suffix.lower() in VECTOR_SUFFIXES for name in names)
    return file.suffix.lower() == ".json" and b'"FeatureCollection"' in first_bytes(file)


def folder_members(folder: Path, source: str) -> list[Path]:
    """A folder's files of the first of the ``MEMBER_KINDS``, and any others with shapes. A run's results are not."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() or file.suffix.lower() == ".gdb"]
    results = {file.parent / name for file in files if file.name == RECORD for name in results_in(file.parent)}
    files = [
        file
        for file in files
        if file not in results and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]
    for suffixes in MEMBER_KINDS:
        if members := [file for file in files if file.suffix.lower() in suffixes]:
            return members + [f for f in files if f.suffix.lower() not in suffixes and _adds_shapes(f, members)]
    raise InputError(f"{source} holds no table and no vector file. Give one, or unpack the raster that it holds.")
