"""Running one task per block of a cube, on local threads or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from sits_clean.errors import InputError
from sits_clean.export.staging import whole_file
from sits_clean.imagery.cube_blocks import CubeBlocks, ReadBlock
from sits_clean.progress import Progress, silent
from sits_clean.threads import in_threads, results_in_order

Arrays = dict[str, np.ndarray]
# Takes a block's values, its window and what `prepare` made for it. Must be picklable.
BlockWork = Callable[[np.ndarray, Window, Any], Arrays]
Task = tuple[ReadBlock, Window, Any]

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def block_windows(cube: CubeBlocks) -> dict[tuple[int, ...], Window]:
    """The window of each block, by row and column."""
    return {at: Window.from_slices(*cube.chunks.window(*at).slices()) for at in np.ndindex(cube.chunks.shape)}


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
        self, stage: str, cube: CubeBlocks, work: BlockWork, prepare: Callable[[Window], Any]
    ) -> Iterator[tuple[Window, Arrays]]:
        """Yield each block's window and result. A block for which ``prepare`` gives None is never read."""
        windows = block_windows(cube).items()
        tasks = [(cube.reader(*at), window, made) for at, window in windows if (made := prepare(window)) is not None]
        files = [self._checkpoint(stage, window) for _, window, _ in tasks]
        finished = {file for file in files if file and file.exists()}
        open_tasks = [task for task, file in zip(tasks, files, strict=True) if file not in finished]
        results = self._on_cluster(work, open_tasks) if self.scheduler else self._locally(work, open_tasks)
        try:
            for done, ((_, window, _), file) in enumerate(zip(tasks, files, strict=True)):
                self.progress(stage, done, len(tasks))
                if file in finished:
                    with np.load(file) as saved:
                        result = dict(saved)
                else:
                    result = next(results)
                    if file:
                        with whole_file(file) as partial:
                            np.savez(partial, **result)
                yield window, result
        finally:
            results.close()
        self.progress(stage, len(tasks), len(tasks))

    def _checkpoint(self, stage: str, window: Window) -> Path | None:
        name = "-".join([*stage.lower().split(), *map(str, window.flatten())])
        return self.checkpoints / f"{name}.npz" if self.checkpoints else None

    def _locally(self, work: BlockWork, tasks: Iterable[Task]) -> Any:
        return in_threads(lambda task: _apply(work, *task), tasks, self.n_jobs)

    def _on_cluster(self, work: BlockWork, tasks: Iterable[Task]) -> Any:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs dask.distributed. Install the 'cluster' extra.") from None
        try:
            client = distributed.Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {self.scheduler}. Start one with `dask scheduler`, "
                "or leave out --scheduler."
            ) from None
        with client:
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
                # The work holds the model: it goes to each worker once, and tasks only name it.
                [shared] = client.scatter([work], broadcast=True, hash=False)
                futures = (client.submit(_apply, shared, *task, pure=False) for task in tasks)
                yield from results_in_order(futures, 3 * sum(client.nthreads().values()))
            except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
                raise InputError(
                    f"The cluster at {self.scheduler} has no working worker ({type(error).__name__}). "
                    f"Start some with `dask worker {self.scheduler}` and run the same command again."
                ) from None
