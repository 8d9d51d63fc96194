"""Running one task per block of a cube, on local threads or on a Dask cluster."""

import shutil
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.imagery.cube import FROM_FILES
from sits_clean.imagery.reading.chunks import Chunks
from sits_clean.imagery.reading.handles import empty_cache, small_cache
from sits_clean.imagery.reading.reader import BlockReader
from sits_clean.runtime.memory import release_memory
from sits_clean.runtime.progress import Progress, silent
from sits_clean.runtime.staging import whole_file
from sits_clean.runtime.threads import in_threads, results_in_order

Arrays = dict[str, np.ndarray]
# Gives a block's float32 values, (time, y, x) or (band, time, y, x), in any thread or process.
ReadBlock = Callable[[], np.ndarray]
# Takes a block's values, its window and what `prepare` made for it. Must be picklable.
BlockWork = Callable[[np.ndarray, Window, Any], Arrays]
Task = tuple[ReadBlock, Window, Any]

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
RELEASE_BLOCKS = 100
HELD_BYTES = 250_000_000  # beyond this, fresh memory takes about as long as decoding again
SPARE_DISK_BYTES = 5_000_000_000  # left free for the results


def new_name(chunks: Chunks) -> str:
    """The Dask name of a cube that reads files. It is all that an array keeps of how its blocks were chosen."""
    return f"{FROM_FILES}-{'strips-' * chunks.holds_strips}{uuid.uuid4().hex}"


def chunks_of(cube: xr.DataArray) -> Chunks:
    rows, columns = ([0, *np.cumsum(sizes).tolist()] for sizes in cube.data.chunks[-2:])
    return Chunks(rows, columns, "-strips-" in cube.data.name)


def block_windows(cube: xr.DataArray) -> list[Window]:
    """The window of each block, row by row."""
    return list(chunks_of(cube))


def _block_readers(cube: xr.DataArray) -> list[ReadBlock]:
    if cube.data.name.startswith(FROM_FILES):
        return [task[0] for task in cube.data.dask.values()]
    return [
        partial(dask.get, dict(block.dask.cull({block.key})), block.key) for block in cube.data.to_delayed().ravel()
    ]


@dataclass
class _HeldBlocks:
    """Reads each block from its files once, and from memory after that."""

    blocks: dict[Window, np.ndarray] = field(default_factory=dict)

    def __call__(self, window: Window, read: Callable[[Window], np.ndarray]) -> np.ndarray:
        if window not in self.blocks:
            self.blocks[window] = read(window)
        return self.blocks[window]


@dataclass
class _SavedBlocks:
    """Reads each block from its files once, and from ``folder`` after that."""

    folder: Path
    saving: bool = True

    def __call__(self, window: Window, read: Callable[[Window], np.ndarray]) -> np.ndarray:
        path = self.folder / f"{'-'.join(map(str, window.flatten()))}.npy"
        if path.exists():
            return np.load(path)
        values = read(window)
        # Saving only spares time, so a full disk is no reason to stop.
        with suppress(OSError, InputError):
            self.folder.mkdir(parents=True, exist_ok=True)
            if self.saving and shutil.disk_usage(self.folder).free > values.nbytes + SPARE_DISK_BYTES:
                with whole_file(path) as unfinished:
                    np.save(unfinished, values)
        return values


def reader_of(cube: xr.DataArray) -> BlockReader:
    """The reader behind a cube that nothing has changed since it was opened."""
    return next(iter(cube.data.dask.values()))[0].func


def held_values(reader: BlockReader, window: Window) -> np.ndarray | None:
    """What was observed in a window, (band, time, y, x), if it lies in a block that is held in memory."""
    for own, values in reader.kept.blocks.items() if isinstance(reader.kept, _HeldBlocks) else ():
        top, left = window.row_off - own.row_off, window.col_off - own.col_off
        if 0 <= top <= own.height - window.height and 0 <= left <= own.width - window.width:
            return values[..., top : top + window.height, left : left + window.width]
    return None


def lazy_array(reader: BlockReader, chunks: Chunks, leading: tuple[int, ...]) -> da.Array:
    """What a reader gives for each block. ``leading`` are the sizes of the axes before y and x."""
    name = new_name(chunks)
    places = zip(np.ndindex(*map(len, chunks.sizes)), chunks, strict=True)
    tasks = {(name, *(0,) * len(leading), *at): (partial(reader, window),) for at, window in places}
    return da.Array(tasks, name, (*((size,) for size in leading), *chunks.sizes), dtype=np.float32)


def decoded_once(cube: xr.DataArray, folder: Path, in_memory: bool = True) -> xr.DataArray:
    """The same cube, such that mapping need not decode what sampling did. Both start from the real dates.

    A small cube is held in memory if that is allowed. The blocks that the first stage reads from local JPEG 2000 are
    left in ``folder``, which the caller deletes. Other formats decode about as fast as such blocks would load.
    """
    if not cube.data.name.startswith(FROM_FILES):
        return cube
    reader = reader_of(cube)
    if in_memory and cube.nbytes / cube.sizes["time"] * len(reader.series) <= HELD_BYTES:
        reader = replace(reader, kept=_HeldBlocks())
    elif any(layer.source.driver == "JP2OpenJPEG" and not layer.source.remote for layer in reader.layers):
        reader = replace(reader, kept=_SavedBlocks(folder / uuid.uuid4().hex))
    else:
        return cube
    return cube.copy(data=lazy_array(reader, chunks_of(cube), cube.shape[:-2]))


def _apply(work: BlockWork, read: ReadBlock, window: Window, prepared: Any) -> Arrays:
    return work(read(), window, prepared)


@dataclass(frozen=True)
class BlockRunner:
    """Where block tasks run: on ``n_jobs`` threads, or on the workers of the Dask ``scheduler``.

    With a ``checkpoints`` folder, finished blocks are saved there and not computed again. The folder must
    belong to one set of inputs and settings.
    """

    n_jobs: int | None = None
    scheduler: str | None = None
    progress: Progress = silent
    checkpoints: Path | None = None

    def run(
        self, stage: str, cube: xr.DataArray, work: BlockWork, prepare: Callable[[Window], Any]
    ) -> Generator[tuple[Window, Arrays], None, None]:
        """Yield each block's window and result. A block for which ``prepare`` gives None is never read."""
        blocks = zip(_block_readers(cube), block_windows(cube), strict=True)
        tasks = [(read, window, made) for read, window in blocks if (made := prepare(window)) is not None]
        files = [self._checkpoint(stage, window) for _, window, _ in tasks]
        finished = {file for file in files if file and file.exists()}
        open_tasks = [task for task, file in zip(tasks, files, strict=True) if file not in finished]
        results = self._on_cluster(work, open_tasks) if self.scheduler else self._locally(work, open_tasks)
        with small_cache(chunks_of(cube).holds_strips), closing(results):
            for done, ((_, window, _), file) in enumerate(zip(tasks, files, strict=True)):
                self.progress(stage, done, len(tasks))
                if file in finished:
                    with np.load(file) as saved:
                        result = dict(saved)
                else:
                    result = next(results)
                    if file:
                        with whole_file(file) as unfinished:
                            np.savez(unfinished, **result)
                yield window, result
                if done % RELEASE_BLOCKS == RELEASE_BLOCKS - 1:
                    release_memory()
        empty_cache()
        release_memory()
        if cube.data.name.startswith(FROM_FILES) and isinstance(kept := reader_of(cube).kept, _SavedBlocks):
            kept.saving = False  # what only a later stage reads is read once anyway
        self.progress(stage, len(tasks), len(tasks))

    def _checkpoint(self, stage: str, window: Window) -> Path | None:
        name = "-".join([*stage.lower().split(), *map(str, window.flatten())])
        return self.checkpoints / f"{name}.npz" if self.checkpoints else None

    def _locally(self, work: BlockWork, tasks: Iterable[Task]) -> Any:
        return in_threads(lambda task: _apply(work, *task), tasks, self.n_jobs)

    def _on_cluster(self, work: BlockWork, tasks: Iterable[Task]) -> Any:
        try:
            import distributed
            from distributed.protocol import pickle
        except ImportError:
            raise InputError("`scheduler` needs dask.distributed. Install the 'cluster' extra.") from None
        try:
            client = distributed.Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {self.scheduler}. Start one with `dask scheduler`, "
                "or leave out `scheduler`."
            ) from None

        def result(future: Any) -> Arrays:
            while True:
                with suppress(TimeoutError):
                    return future.result(timeout=CONNECT_SECONDS)
                client.wait_for_workers(1, timeout=WORKER_SECONDS)

        with client:
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
                # The work holds the model: it goes to each worker once, and tasks only name it. The scheduler keeps
                # a task, unlike scattered data, so a worker that restarts gets it again.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)
                futures = (client.submit(_apply, shared, *task, pure=False) for task in tasks)
                waiting = (SimpleNamespace(result=partial(result, future)) for future in futures)
                yield from results_in_order(waiting, 3 * sum(client.nthreads().values()))
            except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
                raise InputError(
                    f"The cluster at {self.scheduler} has no working worker ({type(error).__name__}). "
                    f"Start some with `dask worker {self.scheduler}` and run the same command again."
                ) from None
