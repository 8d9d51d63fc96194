"""The cache of fetched pixels, which all runs on a machine share."""

import os
import shutil
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

from sits_clean.errors import InputError

GIGABYTES = 20
SPARE_DISK_BYTES = 2_000_000_000
_LOCK = threading.Lock()
_room: dict[Path, float] = {}  # the bytes that this process may add to a cache before it looks at its size again

Value = TypeVar("Value")


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("SITS_CLEAN_CACHE") or platformdirs.user_cache_dir("sits-clean", appauthor=False))


def cache_limit() -> float:
    """The most bytes that the cache may hold."""
    text = os.environ.get("SITS_CLEAN_CACHE_GB") or str(GIGABYTES)
    with suppress(ValueError):
        if (gigabytes := float(text)) >= 0:
            return gigabytes * 1e9
    raise InputError(f"SITS_CLEAN_CACHE_GB is {text[:40]!r}. Set it to a number of gigabytes, such as 50.")


def _path(name: str) -> Path:
    return cache_folder() / "blocks" / name[:2] / f"{name}.block"


def holds(name: str) -> bool:
    return os.path.exists(_path(name))  # noqa: PTH110 (Path.exists raises on a folder that may not be read)


def load(name: str, read: Callable[[IO[bytes]], Value]) -> Value | None:
    """An entry; None if it is missing or damaged."""
    path = _path(name)
    with suppress(OSError, ValueError, EOFError), path.open("rb") as stream:
        value = read(stream)
        with suppress(OSError):
            os.utime(path)
        return value
    return None


def store(name: str, size: int, write: Callable[[IO[bytes]], object]) -> None:
    """Add an entry of about ``size`` bytes. The cache only spares time, so a full disk is no reason to stop."""
    path, folder = _path(name), cache_folder()
    unfinished = path.with_name(f"{uuid.uuid4().hex}.block")
    try:
        with _LOCK:
            if _room.get(folder, 0) < size:
                (folder / "blocks").mkdir(0o700, parents=True, exist_ok=True)
                _room[folder] = _make_room(folder / "blocks")
            if _room[folder] < size:
                return
            _room[folder] -= size
        path.parent.mkdir(exist_ok=True)
        with unfinished.open("wb") as stream:
            write(stream)
        unfinished.replace(path)
    except OSError:
        with suppress(OSError):
            unfinished.unlink()


def _make_room(blocks: Path) -> float:
    """Delete the entries that were used longest ago until a tenth of the cache is free, and return that tenth."""
    entries = []
    for path in blocks.glob("??/*.block"):
        with suppress(OSError):  # another run may have deleted it
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    used = sum(size for _, size, _ in entries)
    limit = max(min(cache_limit(), used + shutil.disk_usage(blocks).free - SPARE_DISK_BYTES), 0)
    for _, size, path in sorted(entries):
        if used <= 0.9 * limit:
            break
        path.unlink(missing_ok=True)
        used -= size
    return 0.1 * limit
