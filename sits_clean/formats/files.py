"""Local files as GDAL gets them: unpacked, under a name that it takes literally, and never leading to a server."""

import gzip
import mmap
import re
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from sits_clean.errors import InputError

ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".gz"}
MAX_UNPACKED = 50_000_000_000
# A register shrinks to a twentieth at best; only padding or an archive made to fill the disk shrinks this much.
MAX_RATIO = 500
OTHER_ARCHIVES = {b"7z\xbc\xaf": "7z", b"Rar!": "RAR", b"\xfd7zXZ": "xz", b"BZh9": "bzip2"}
SERVICE = re.compile(rb"<OGRWFSDataSource|<(\w+:)?WFS_Capabilities|<GDAL_WM|gdal_streamed_alg", re.IGNORECASE)
LINKED_CRS = re.compile(rb'"(?:crs|CRS)"\s*:\s*\{[^}]{0,200}"(?:href|url)"\s*:')
VRT_SOURCES = {"srcdatasource", "sourcefilename", "sourcedataset"}


def first_bytes(path: Path, count: int = 8192) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def is_markup(path: Path) -> bool:
    """Whether a file is XML, JSON or a MapInfo table, whatever its name."""
    return bool(re.match(rb'(?i)(\xef\xbb\xbf)?\s*(<\?xml|<\w+:|\{\s*"|!table)', first_bytes(path)))


@contextmanager
def gdal_path(path: Path) -> Iterator[str]:
    """A name under which pyogrio can read or write ``path``.

    Except after a drive letter, it takes ``!`` and ``;`` for parts of a URL, so such a path is reached by links.
    """
    path = path.resolve()
    if sys.platform == "win32" or not re.search("[!;]", str(path)):
        yield str(path)
        return
    with TemporaryDirectory() as folder:
        if not re.search("[!;]", path.name):
            Path(folder, "folder").symlink_to(path.parent)
            yield str(Path(folder, "folder", path.name))
            return
        for part in {path, *(other for other in path.parent.iterdir() if other.stem == path.stem)}:
            Path(folder, re.sub("[!;]", "_", part.name)).symlink_to(part)
        yield str(Path(folder, re.sub("[!;]", "_", path.name)))


@contextmanager
def alone(path: Path) -> Iterator[Path]:
    """A copy in a temporary folder, where GDAL finds nothing beside it and leaves nothing behind."""
    with TemporaryDirectory() as folder:
        yield shutil.copyfile(path, Path(folder, path.name))


def _members(path: Path) -> Iterator[tuple[str, Any]]:
    if path.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(path) as zipped:
            yield from ((entry.filename, zipped.open(entry)) for entry in zipped.infolist() if not entry.is_dir())
    elif re.search(r"(?i)\.(tar|tgz|tar\.gz)$", path.name):
        with tarfile.open(path) as tar:
            yield from ((entry.name, tar.extractfile(entry)) for entry in tar if entry.isfile())
    else:
        with gzip.open(path) as member:
            yield path.stem, member


def archived_names(path: Path) -> set[str]:
    """The names of the files in an archive, without their folders."""
    return {name.rpartition("/")[2] for name, _ in _members(path)}


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with the files of a zip, tar or gzip archive."""
    with TemporaryDirectory() as folder:
        room = min(MAX_UNPACKED, 0.9 * shutil.disk_usage(folder).free, 1e8 + MAX_RATIO * path.stat().st_size)
        for name, member in _members(path):
            target = Path(folder, *(part for part in re.split(r"[/\\:]", name) if part.strip(".")))
            target.parent.mkdir(parents=True, exist_ok=True)
            with member, target.open("wb") as file:
                while block := member.read(1 << 20):
                    if (room := room - file.write(block)) < 0:
                        raise InputError(f"{path} is too large to unpack here. Unpack it yourself, and give the file.")
        yield Path(folder)


def refuse_other_archive(path: Path, source: object) -> None:
    if kind := next((kind for start, kind in OTHER_ARCHIVES.items() if first_bytes(path).startswith(start)), None):
        raise InputError(f"{source} is a {kind} archive, which is not read. Unpack it, and give the file inside.")


def _is_finished(path: Path) -> bool:
    head, size = first_bytes(path), path.stat().st_size
    if head.startswith(b"SQLite format 3"):
        return size >= int.from_bytes(head[16:18]) * int.from_bytes(head[28:32])  # the size and number of its pages
    if not is_markup(path):
        return True
    with path.open("rb") as file:
        file.seek(max(0, size - 8192))
        tail = file.read().rstrip(b"\0\x1a \t\r\n")
    head = re.sub(rb"(?s)<!--.*?(-->|$)", b"", head)
    if root := re.match(rb"[^<{]*(?:<[?!][^>]*>\s*)*<([\w:.-]+)", head):
        return b"</" + root[1] in tail or (tail.endswith(b"/>") and head.count(b"<") < 3)
    return tail.endswith(b"}") or b"{" not in head[:100]


def refuse_unfinished(path: Path, source: object) -> None:
    """Refuse SQLite, XML or JSON that stops short of its end. GDAL would read what is there without a word."""
    if not _is_finished(path):
        raise InputError(f"{source} is truncated: it stops before its end. Copy or download it again.")


def refuse_remote(path: Path, source: object, depth: int = 0) -> None:
    """Refuse a local file that GDAL could only read by contacting a server."""
    head = first_bytes(path).lstrip(b"\xef\xbb\xbf \t\r\n\x1e")
    if SERVICE.search(head):
        raise InputError(f"{source} describes a service, not data. Save the data in a file, and give that.")
    if head.startswith(b"{"):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if LINKED_CRS.search(content):
                raise InputError(f"{source} only links to its CRS. Remove its crs member, and give `parcels_crs`.")
    if re.search(rb"(?i)<(OGRVRTDataSource|VRTDataset)", head):
        try:
            names = {(e.text or "").strip() for e in ElementTree.parse(path).iter() if e.tag.lower() in VRT_SOURCES}
        except ElementTree.ParseError as error:
            raise InputError(f"{source} is not valid XML ({error}). Check that it is complete.") from None
        for name in names:
            found = [file for file in (path.parent / name.removeprefix("CSV:"), Path(name)) if file.exists()]
            if not found or depth > 3:
                raise InputError(f"{source} reads {name[:200]}, which is no local file. Give the data's own file.")
            refuse_remote(found[0], source, depth + 1)
