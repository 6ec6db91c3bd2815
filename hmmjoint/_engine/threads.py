"""Spread independent work over cores. The kernels release the GIL, so threads serve."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from hmmjoint import _checks

MAX_WORKERS = 4096


def check_workers(workers: int | None) -> None:
    if workers is not None:
        _checks.whole_number("workers", workers, 1, MAX_WORKERS)


def worker_count(workers: int | None) -> int:
    """None means HMMJOINT_WORKERS if that is set, or else every core open to the process."""
    if workers is not None:
        check_workers(workers)
        return workers
    if limit := os.environ.get("HMMJOINT_WORKERS"):
        number = int(limit) if limit.isdecimal() else limit
        return _checks.whole_number("HMMJOINT_WORKERS", number, 1, MAX_WORKERS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_chunks(
    task: Callable[[slice], object], n_items: int, chunk: int, workers: int | None
) -> None:
    """Call `task` on consecutive slices of `chunk` items, on up to `workers` threads."""
    slices = [slice(start, min(start + chunk, n_items)) for start in range(0, n_items, chunk)]
    threads = min(len(slices), worker_count(workers))
    if threads <= 1:
        for part in slices:
            task(part)
        return
    # A pool per call leaves no threads behind for a fork to lose. An error cancels the rest.
    with ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(task, slices):
            pass
