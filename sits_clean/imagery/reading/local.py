"""Opening a local raster so that no server is contacted, and knowing every file that lies behind it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from sits_clean.errors import InputError
from sits_clean.imagery.images import File
from sits_clean.imagery.reading.handles import environment, open_quietly
from sits_clean.imagery.reading.truncation import is_truncated

# These formats describe a service, or name other rasters in ways that are not checked here.
_INDIRECT = "DAAS DERIVED EEDAI GTI HTTP KMLSUPEROVERLAY MRF NGW OGCAPI PLMOSAIC STACIT STACTA VRT WCS WMS WMTS"
_REMOTE = re.compile(r"(?<!vrt)://|/vsi(?!zip/|tar/|gzip/)\w+[/?]")
_MAX_NESTING = 8


@cache
def _direct_drivers() -> list[str]:
    with environment() as settings:
        return [name for name in settings.drivers() if name not in _INDIRECT.split()]


def _gdal_path(file: File) -> str:
    if file.member:
        return f"/vsi{'zip' if file.disk.suffix.lower() == '.zip' else 'tar'}/{file.path}"
    return f"/vsigzip/{file.path}" if file.disk.suffix.lower() == ".gz" else file.path


def damaged(file: File) -> InputError:
    """The error for a file that is in a known format but cannot be read to its end."""
    if not file.disk.exists():
        return InputError(f"{file.path}: no such file. Check that it is still there, on every machine in use.")
    return InputError(f"{file.path}: is truncated or damaged. Download or copy it again, or leave it out.")


def _unopened(file: File, error: Exception) -> InputError:
    """Why GDAL could not open a file."""
    if _gdal_path(file) != file.path and re.search(r"\.(nc4?|h5|he5|hdf|vrt)(\.gz)?$", file.name.lower()):
        return InputError(f"{file.path}: this format cannot be read inside an archive. Unpack it first.")
    if "ermission denied" in str(error):
        return InputError(f"{file.path}: you may not read it. Check its permissions.")
    if "not recognized as" not in str(error) or _head(file).startswith((b"II", b"MM", b"CDF", b"\x89HDF", b"\0\0\0")):
        return damaged(file)
    return InputError(
        f"{file.path}: holds no pixels in a format that GDAL reads. It may be empty, a web page or the description "
        "of an online service. Download it again, save it as GeoTIFF, or leave it out."
    )


def _head(file: File) -> bytes:
    if file.member or not file.disk.is_file():
        return b""
    with file.disk.open("rb") as stream:
        return stream.read(1024)


@contextmanager
def open_local(file: File, nesting: int = 0) -> Iterator[tuple[DatasetReader, tuple[Path, ...]]]:
    """A whole raster, and the files on disk that it is read from: itself, its sidecars and a VRT's sources."""
    with environment():
        try:
            virtual = b"<VRTDataset" in _head(file)
            sources = _vrt_sources(file, nesting) if virtual else []
            dataset = open_quietly(_gdal_path(file), ["VRT"] if virtual else _direct_drivers())
        except (RasterioError, OSError, UnicodeError) as error:
            raise _unopened(file, error) from None
        try:
            with dataset:
                if not virtual and is_truncated(dataset, file.disk if dataset.name == file.path else None):
                    raise damaged(file)
                sidecars = [Path(name) for name in dataset.files if not name.startswith("/vsi") and not virtual]
                yield dataset, tuple(dict.fromkeys([file.disk, *sidecars, *sources]))
        except (RasterioError, OSError, UnicodeError):
            raise damaged(file) from None


def _vrt_sources(file: File, nesting: int) -> list[Path]:
    """The files behind a VRT, each checked like the VRT itself before GDAL follows the reference."""
    if nesting > _MAX_NESTING:
        raise InputError(f"{file.path}: virtual rasters refer to each other in a circle. Rebuild them.")
    try:
        root = ElementTree.parse(file.disk).getroot()
    except ElementTree.ParseError:
        raise damaged(file) from None
    names = {
        ((element.text or "").strip(), element.get("relativeToVRT") == "1", parent.get("subClass", ""))
        for parent in root.iter()
        for element in parent
        if element.tag.lower() in ("sourcefilename", "sourcedataset")
    }
    found: list[Path] = []
    for name, relative, kind in sorted(names):
        if _REMOTE.search(name):
            raise InputError(
                f"{file.path}: names {name.partition('?')[0][:100]}, and a local file may not make this program "
                "contact a server. Download its sources and rebuild it."
            )
        # NETCDF:"path":variable and /vsizip/path/member stand for a part of the file at that path.
        inner = re.sub(r'^\w+:"([^"]+)".*|^\w\w+:([^:]+):.*|^/vsi\w+/(.*)', r"\1\2\3", name)
        path = (file.disk.parent / inner if relative else Path(inner)).absolute()
        disk = next((part for part in (path, *path.parents) if part.is_file()), None)
        if disk is None:
            raise InputError(f"{file.path}: its source {name[:200]} is missing. Restore it, or rebuild the VRT.")
        if kind == "VRTRawRasterBand":
            found.append(disk)
            continue
        with open_local(File(disk, path.relative_to(disk).as_posix() if disk != path else ""), nesting + 1) as opened:
            found += opened[1]
    return found
