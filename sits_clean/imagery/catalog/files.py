"""Finding rasters in folders, globs and archives."""

import glob
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from sits_clean.errors import InputError
from sits_clean.formats.names import natural_order
from sits_clean.imagery.diagnostics import Diagnostics
from sits_clean.imagery.images import File

MAX_FILES = 200_000
MAX_METADATA_BYTES = 20_000_000
RASTERS = (".tif", ".tiff", ".gtiff", ".jp2", ".img", ".bil", ".bsq", ".envi", ".hdf", ".nc", ".vrt")
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz")
# Hidden entries, and Sentinel-2's folders of previews and detector masks.
_PASSED_OVER = re.compile(r"\..*|__MACOSX|QI_DATA|AUX_DATA")
_ARCHIVE_FAULTS = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

Paths = str | os.PathLike | Iterable[str | os.PathLike]


def find_files(paths: Paths, diagnostics: Diagnostics) -> list[File]:
    """The rasters that files, folders and globs stand for, each once and in natural order."""
    found: dict[tuple[Path, str], File] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with diagnostics.collecting():
            for file in _expand(os.path.expanduser(given)):  # noqa: PTH111 (Path.expanduser raises on ~nobody)
                found.setdefault((Path(os.path.realpath(file.disk)), file.member), file)
    return sorted(found.values(), key=lambda file: (natural_order(file.path), file.path))


def _expand(given: str) -> list[File]:
    literal = os.path.lexists(given)
    matches = [given] if literal else glob.glob(given, recursive=True) if "\0" not in given else []  # noqa: PTH207
    if not matches:
        raise InputError(f"{given}: no such file or folder. Check the path.")
    files: list[File] = []
    for path in (Path(os.path.abspath(match)) for match in matches):  # noqa: PTH100 (a link keeps its name)
        if path.is_dir():
            files += _scan(path)
        elif literal and not path.name.lower().endswith(ARCHIVES):
            # A shell expands * to the sidecars too.
            if not path.name.lower().endswith((".aux.xml", ".ovr", ".tfw", ".prj", ".msk", ".qml", ".hdr")):
                files.append(File(path, folders=(path.parent.name,), named=True))
            else:
                return []
        else:
            files += _rasters_in(path, (path.parent.name,))
    if not files:
        raise InputError(f"{given}: holds no rasters ({', '.join(RASTERS[:5])}…). Check the path.")
    # Beside real rasters, a virtual one only repeats them.
    return [file for file in files if not file.name.lower().endswith(".vrt")] or files


def _scan(root: Path) -> Iterator[File]:
    entries, visited = 0, set()
    for folder, children, names in os.walk(root, followlinks=True):
        here = Path(folder)
        if here.resolve() in visited:
            children.clear()
            continue
        visited.add(here.resolve())
        children[:] = sorted(child for child in children if not _PASSED_OVER.fullmatch(child))
        entries += len(names) + 1
        if entries > MAX_FILES:
            raise InputError(f"{root}: holds over {MAX_FILES:,} files. Point at the imagery's own folder.")
        folders = (*reversed(here.relative_to(root).parts), root.name)
        for name in names:
            # ENVI data has any extension, or none; its header gives it away.
            if name.lower().endswith(".hdr"):
                data = (here / name).with_suffix(""), (here / name).with_suffix(".dat")
                yield from (File(path, folders=folders) for path in data if path.is_file())
            elif not _PASSED_OVER.fullmatch(name):
                yield from _rasters_in(here / name, folders)


def _rasters_in(path: Path, folders: tuple[str, ...]) -> Iterator[File]:
    if path.name.lower().endswith(RASTERS):
        yield File(path, folders=folders)
    elif path.name.lower().endswith(ARCHIVES):
        for member in map(PurePosixPath, _members(path)):
            if member.name.lower().endswith(RASTERS) and not any(map(_PASSED_OVER.fullmatch, member.parts)):
                yield File(path, str(member), (*reversed(member.parent.parts), path.name, *folders))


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
