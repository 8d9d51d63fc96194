"""Making output files appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from sits_clean.errors import InputError, listed

# Left beside a raster by GIS programs; they would describe the old pixels.
STALE_SIDECARS = (".aux.xml", ".ovr")


def refuse_existing(out: Path, names: Iterable[str], overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, not a folder. Choose another `out`.")
    existing = [name for name in names if (out / name).exists()]
    if folders := [name for name in existing if (out / name).is_dir()]:
        raise InputError(f"{out / folders[0]} is a folder and will not be replaced. Choose another `out`.")
    if existing and not overwrite:
        raise InputError(
            f"{out} already holds {listed(existing, 3)}. Add `overwrite=True` to replace earlier results, "
            "or choose another `out`."
        )


def _place(path: Path) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        return (status := path.stat()).st_dev, status.st_ino
    return None


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    """Even ```overwrite=True``` does not replace a file that is being read."""
    # A file is known by its place on the disk, whatever the link or the letter case that names it.
    sources = {_place(Path(path)) for path in inputs if path} - {None}
    for output in outputs:
        if _place(output) in sources:
            raise InputError(f"{output} is one of the inputs, and inputs are never replaced. Choose another `out`.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which becomes ``path`` if the block succeeds."""
    partial = path.with_name(f"partial-{path.name}")
    partial.unlink(missing_ok=True)
    yield partial
    partial.replace(path)


def flush(folder: Path) -> None:
    """Wait until the folder's files are safely on disk."""
    for path in filter(Path.is_file, folder.iterdir()):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def move_entries(staged: Path, out: Path, last: str = "") -> None:
    """Move every entry of ``staged`` into ``out``; ``last`` goes last."""
    paths = sorted(staged.iterdir(), key=lambda path: (path.name == last, path.name))
    for path, suffix in product(paths, STALE_SIDECARS):
        (out / (path.name + suffix)).unlink(missing_ok=True)
    for path in paths:
        path.replace(out / path.name)


@contextmanager
def staged_folder(out: Path, names: Iterable[str], overwrite: bool) -> Iterator[Path]:
    """A hidden folder whose content moves into ``out`` if the block succeeds.

    ``names`` are the entries to come; without ``overwrite``, none of them may exist yet.
    """
    names = list(names)
    refuse_existing(out, names, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as folder:
        yield Path(folder)
        refuse_existing(out, names, overwrite)
        flush(Path(folder))
        move_entries(Path(folder), out)
