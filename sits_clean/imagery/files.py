"""Finding rasters in folders, globs and archives."""

import glob
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sits_clean.errors import InputError
from sits_clean.formats.names import natural_order
from sits_clean.imagery.findings import Findings

MAX_FILES = 200_000
MAX_METADATA_BYTES = 20_000_000
RASTERS = (".tif", ".tiff", ".gtiff", ".jp2", ".img", ".bil", ".bsq", ".envi", ".hdf", ".nc", ".vrt")
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz")
# Hidden entries, and Sentinel-2's folders of previews and detector masks.
_PASSED_OVER = re.compile(r"\..*|__MACOSX|QI_DATA|AUX_DATA")
_ARCHIVE_FAULTS = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)

Paths = str | os.PathLike | Iterable[str | os.PathLike]


@dataclass(frozen=True)
class File:
    """A file on disk, or a ``member`` of the archive there.

    ``folders`` leads from the file up to what the user pointed at; ``named`` says it was this file.
    """

    disk: Path
    member: str = ""
    folders: tuple[str, ...] = ()
    named: bool = False

    @property
    def path(self) -> str:
        """The full path, an archive counting as a folder."""
        return f"{self.disk.as_posix()}/{self.member}" if self.member else self.disk.as_posix()

    @property
    def name(self) -> str:
        """The file's own name."""
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        """The name without its extension."""
        return self.name.rpartition(".")[0] or self.name

    @property
    def gdal_path(self) -> str:
        """The path by which GDAL opens the file."""
        if not self.member:
            return str(self.disk)
        return f"/vsi{'zip' if self.disk.suffix.lower() == '.zip' else 'tar'}/{self.path}"


def find_files(paths: Paths, findings: Findings) -> list[File]:
    """The rasters that files, folders and globs stand for, each once and in natural order."""
    found: dict[tuple[Path, str], File] = {}
    for given in [paths] if isinstance(paths, str | os.PathLike) else paths:
        with findings.collecting():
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


def read_metadata(file: File, name: str) -> tuple[Path, str] | None:
    """The place on disk and the text of the file ``name``, beside ``file`` or a few folders up."""
    for folder in list(PurePosixPath(file.member).parents if file.member else file.disk.parents)[:5]:
        with suppress(KeyError, *_ARCHIVE_FAULTS):
            if file.member:
                with zipfile.ZipFile(file.disk) as zipped, zipped.open(str(folder / name)) as stream:
                    return file.disk, stream.read(MAX_METADATA_BYTES).decode("latin-1")
            with Path(folder, name).open("rb") as stream:
                return Path(folder, name), stream.read(MAX_METADATA_BYTES).decode("latin-1")
    return None
