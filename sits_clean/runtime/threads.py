"""Sharing work between threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

# `warnings.catch_warnings` swaps filters that all threads share, and rasterio uses it when it rasterizes.
WARNINGS_LOCK = threading.Lock()

FEWEST_ROWS_FOR_THREADS = 2000

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` stands for: ``None`` or a value below 1 means every usable core."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_worth(rows: int, n_jobs: int | None) -> int | None:
    """``n_jobs``, or 1 for trees on so few ``rows`` that threads would mostly wait for the interpreter's lock."""
    return n_jobs if rows >= FEWEST_ROWS_FOR_THREADS else 1


def results_in_order(futures: Iterable[Any], ahead: int) -> Iterator[Any]:
    """Yield each future's result, drawing at most ``ahead`` more from a lazy iterable to bound memory."""
    running: deque[Any] = deque()
    for future in futures:
        running.append(future)
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None) -> Iterator[Result]:
    """Yield ``work(item)`` in the order of ``items``, running only a few items ahead of the consumer."""
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from results_in_order((pool.submit(work, item) for item in items), 2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)
