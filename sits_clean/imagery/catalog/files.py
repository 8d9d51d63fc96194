"""Finding rasters in folders, globs and archives."""

import glob
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree

from rasterio.drivers import raster_driver_extensions

from sits_clean.errors import InputError
from sits_clean.formats.names import natural_order
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.images import File
from sits_clean.imagery.remote import http
from sits_clean.imagery.remote.links import Link, gdal_path, is_web
from sits_clean.settings.locations import as_location, is_remote, public

MAX_FILES = 200_000
MAX_METADATA_BYTES = 20_000_000
RASTERS = (
    *(".tif", ".tiff", ".jp2", ".nc", ".vrt", ".gtiff", ".j2k", ".img", ".bil", ".bip", ".bsq", ".envi", ".hdf", ".h5"),
    *(".he5", ".nc4", ".asc", ".rst", ".sdat", ".grd", ".ers", ".pix", ".ntf", ".grb", ".grb2", ".grib2", "hdr.adf"),
)
# These are as often previews, parcels or tables. They count only where there is nothing else.
_MAYBE_RASTERS = tuple(f".{extension}" for extension in raster_driver_extensions() if extension not in ("xml", "hdr"))
_SIDECARS = (".aux.xml", ".ovr", ".tfw", ".prj", ".msk", ".qml", ".hdr", ".stx", ".rdc", ".sgrd", ".pgw", ".j2w")
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz")
# Hidden entries, and Sentinel-2's previews and detector masks. MSK_CLASSI is the cloud mask of Level 1.
_PASSED_OVER = re.compile(r"(?:^|/)(?:\.[^/]|__MACOSX|AUX_DATA/|QI_DATA/(?!MSK_CLASSI|$))")
_ARCHIVE_FAULTS = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

Paths = str | os.PathLike | Iterable[str | os.PathLike]


def locations(paths: Paths) -> list[str]:
    """Each path or URL as text, in one spelling."""
    if hasattr(paths, "dims"):
        raise InputError(
            "`rasters` must name files. An xarray cube needs no opening: pass it to the next stage as it is."
        )
    found = []
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        text = re.sub(r"^/vsicurl(?:_streaming)?/(?=http)", "", str(as_location(given)) if given else "")
        local = url2pathname(urlsplit(text).path) if text.lower().startswith("file://") else text
        found.append(os.path.expanduser(local))  # noqa: PTH111 (Path.expanduser raises on ~nobody)
    return found


def catalogues_at(location: str, expected: bool) -> list[str]:
    """The STAC documents that a location stands for, if any. Unless STAC is ``expected``, the content may decide."""
    name = public(location).lower()
    if name.endswith((".json", ".geojson")):
        literal = is_remote(location) or os.path.lexists(location)
        return [location] if literal else sorted(glob.glob(location, recursive=True)) or [location]  # noqa: PTH207
    if name.endswith(RASTERS + ARCHIVES + _SIDECARS):
        return []
    head = b""
    if is_web(location):
        head = b"{" if expected else http.ask(location, 64, headers={"Range": "bytes=0-63"}).body
    elif os.path.isfile(location):  # noqa: PTH113 (Path.is_file raises on a very long name)
        with suppress(OSError), Path(location).open("rb") as stream:
            head = stream.read(64)
    return [location] if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") else []


def find_files(paths: Paths, diagnostics: Diagnostics) -> list[File]:
    """The rasters that files, folders, globs and URLs stand for, each once and in natural order."""
    found: dict[tuple[object, str], File] = {}
    for given in locations(paths):
        with diagnostics.collecting():
            if is_remote(given):
                gdal_path(given)
                found[given, ""] = File(Path(), "", tuple(public(given).split("/")[-2:-1]), True, Link(given))
                continue
            for file in _expand(given):
                found.setdefault((Path(os.path.realpath(file.disk)), file.member), file)
    return sorted(found.values(), key=lambda file: (natural_order(file.path), file.path))


def _expand(given: str) -> list[File]:
    literal = os.path.lexists(given)
    matches = [given] if literal else glob.glob(given, recursive=True) if "\0" not in given else []  # noqa: PTH207
    if not matches:
        raise InputError(f"{given}: no such file or folder. Check the path.")
    paths = [Path(os.path.abspath(match)) for match in matches]  # noqa: PTH100 (a link keeps its name)
    if literal and paths[0].name.lower().endswith((".7z", ".rar")):
        raise InputError(f"{given}: only zip and tar archives are read in place. Unpack it first.")
    if literal and not (paths[0].is_dir() or paths[0].name.lower().endswith(ARCHIVES)):
        # A shell expands * to the sidecars too.
        return [] if given.lower().endswith(_SIDECARS) else [File(paths[0], "", (paths[0].parent.name,), named=True)]
    found = [
        file for path in paths for file in (_scan(path) if path.is_dir() else _unpacked(path, (path.parent.name,)))
    ]
    # ENVI data has any extension, or none; its header gives it away.
    headers = {file.path[:-4] for file in found if file.name.lower().endswith(".hdr")}
    rasters = [
        file
        for file in found
        if file.name.lower().removesuffix(".gz").endswith(RASTERS)
        or not headers.isdisjoint((file.path, re.sub(r"\.(dat|raw|bin)$", "", file.path)))
        or is_zarr(file.disk)
    ]
    # Beside real rasters, a virtual one only repeats them.
    real = [file for file in rasters if not file.name.lower().endswith(".vrt")]
    if chosen := real or rasters or [file for file in found if file.name.lower().endswith(_MAYBE_RASTERS)]:
        return chosen
    packed = any(re.search(r"\.(7z|rar|zip|zarray)$|zarr\.json$", file.name.lower()) for file in found)
    remedy = "Unpack its archives first." if packed else "Check the path."
    raise InputError(f"{given}: holds no rasters ({', '.join(RASTERS[:5])}…) that can be read in place. {remedy}")


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).exists() for name in ("zarr.json", ".zgroup"))


def _scan(root: Path) -> Iterator[File]:
    """Every file under a folder. A Zarr store counts as one."""
    entries, visited = 0, set()
    for folder, children, names in os.walk(root, followlinks=True):
        here = Path(folder)
        folders = (*reversed(here.relative_to(root).parts), root.name)
        if here.resolve() in visited or is_zarr(here):
            children.clear()
            yield from [] if here.resolve() in visited else [File(here, folders=(*folders[1:], root.parent.name))]
            continue
        visited.add(here.resolve())
        children[:] = sorted(child for child in children if not _PASSED_OVER.search(f"{child}/"))
        entries += len(names) + 1
        if entries > MAX_FILES:
            raise InputError(f"{root}: holds over {MAX_FILES:,} files. Point at the imagery's own folder.")
        for name in names:
            if not _PASSED_OVER.search(f"{here.name * (here != root)}/{name}"):
                yield from _unpacked(here / name, folders)


def _unpacked(path: Path, folders: tuple[str, ...]) -> list[File]:
    """A file, or the members of an archive."""
    if not path.name.lower().endswith(ARCHIVES):
        return [File(path, folders=folders)]
    members = [PurePosixPath(name) for name in _members(path) if not _PASSED_OVER.search(name)]
    return [File(path, str(member), (*reversed(member.parent.parts), path.name, *folders)) for member in members]


def _members(path: Path) -> list[str]:
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                return zipped.namelist()
        with tarfile.open(path) as tar:
            return tar.getnames()
    except _ARCHIVE_FAULTS:
        raise InputError(f"{path}: the archive is incomplete or damaged. Download it again.") from None


def read_metadata(file: File, name: str) -> tuple[Path, dict[str, str]] | None:
    """The place on disk of the XML file ``name``, beside ``file`` or a few folders up, and each element's text."""
    if file.link or file.asset:
        return None
    for folder in list(PurePosixPath(file.member).parents if file.member else file.disk.parents)[:5]:
        path = file.disk if file.member else Path(folder, name)
        try:
            with (zipfile.Path(path, str(folder / name)) if file.member else path).open("rb") as stream:
                elements = ElementTree.fromstring(stream.read(MAX_METADATA_BYTES)).iter()
            return path, {element.tag.rpartition("}")[2]: (element.text or "").strip() for element in elements}
        except ElementTree.ParseError:
            raise InputError(f"{path}: {name} is truncated or damaged. Download it again.") from None
        except (KeyError, *_ARCHIVE_FAULTS):
            continue
    return None
