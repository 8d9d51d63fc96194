"""The hidden folder in which a job keeps its finished work until every result exists."""

import hashlib
import json
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import filelock

from sits_clean import __version__
from sits_clean.errors import InputError
from sits_clean.runtime.staging import flush, move_entries, refuse_existing, refuse_inputs, whole_file

Result = TypeVar("Result")


def write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def fingerprint(files: Iterable[str | Path], settings: Any, arrays: Iterable[Any] = ()) -> str:
    """A name that changes with any of the files, settings or arrays that results depend on."""
    stats = {str(Path(file).resolve()): Path(file).stat() for file in files if Path(file).exists()}
    stamps = {name: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()}
    digest = hashlib.sha256(json.dumps([__version__, stamps, settings], default=str).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:24]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the moment that it takes to rename the results."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@dataclass(frozen=True)
class Destination:
    """The ``names`` that a job will write in ``out``. The last appears last, and so marks the job as finished."""

    out: Path
    names: list[str]
    overwrite: bool
    inputs: Sequence[str | Path] = ()

    @property
    def hidden(self) -> Path:
        return self.out / f".unfinished-{self.names[-1]}"

    @property
    def moving(self) -> Path:
        """Exists while results are moved into place: those already there then belong to an unfinished job."""
        return self.hidden / "moving"

    def refuse_finished(self, more: Iterable[str] = ()) -> None:
        """Refuse to replace an input, or without ``overwrite`` any file. ``more`` are further names to check."""
        names = list(dict.fromkeys([*self.names, *more]))
        refuse_inputs([self.out / name for name in names], self.inputs)
        refuse_existing(self.out, names, self.overwrite or self.moving.exists())


@dataclass(frozen=True)
class Workspace:
    """``checkpoints`` holds finished stages and blocks; ``staged`` collects the results."""

    destination: Destination
    checkpoints: Path
    staged: Path

    @property
    def scratch(self) -> Path:
        """For files that are of no use to a resumed job."""
        return self.destination.hidden / "scratch"

    def stage(
        self,
        name: str,
        compute: Callable[[], Result],
        write: Callable[[Result, Path], None] = write_json,
        read: Callable[[Path], Result] = read_json,
    ) -> Result:
        """The result of a stage, computed unless an interrupted job has left it."""
        path = self.checkpoints / name
        if path.exists():
            return read(path)
        result = compute()
        with whole_file(path) as partial:
            write(result, partial)
        return result

    def publish(self, stale: Iterable[str] = ()) -> None:
        """Move the results into place, and drop the ``stale`` files of an earlier job.

        Files can only be renamed one by one. The earlier job's last file goes aside before any is, so that a mix of
        old and new never looks finished.
        """
        out, hidden, last = self.destination.out, self.destination.hidden, self.destination.names[-1]
        self.destination.refuse_finished(path.name for path in self.staged.iterdir())
        flush(self.staged)
        with _uninterrupted():
            self.destination.moving.touch()
            with suppress(FileNotFoundError):
                (out / last).replace(hidden / f"earlier-{last}")
            for name in stale:
                (out / name).unlink(missing_ok=True)
            move_entries(self.staged, out, last)
            shutil.rmtree(hidden)


@contextmanager
def open_workspace(destination: Destination, fingerprint: str) -> Iterator[Workspace]:
    """Lock the destination for one job. Work left there under another ``fingerprint`` is thrown away."""
    hidden = destination.hidden
    destination.out.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{hidden}.lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {destination.out}. Wait for it, or choose another `out`."
        ) from None
    workspace = Workspace(destination, hidden / fingerprint, hidden / "results")
    try:
        destination.refuse_finished()  # another job may have finished since the first check
        workspace.checkpoints.mkdir(parents=True, exist_ok=True)
        for entry in hidden.iterdir():
            if entry.is_dir() and entry != workspace.checkpoints:
                shutil.rmtree(entry)
        workspace.staged.mkdir()
        yield workspace
    finally:
        for folder in (workspace.staged, workspace.scratch):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # only empty folders go
            workspace.checkpoints.rmdir()
            hidden.rmdir()
        with suppress(OSError):  # Windows cannot delete an open file
            Path(lock.lock_file).unlink()
        lock.release()
