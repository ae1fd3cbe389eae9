"""Independent calls of compiled code, spread over the cores."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from typing import TypeVar

import jax

from nsmm_jax.runtime.precision import accelerator, float64
from nsmm_jax.runtime.progress import progress, progress_bar

T = TypeVar("T")
R = TypeVar("R")

SHARE_OF_CORES = "_NSMM_CORES"


def cores() -> int:
    """The cores that this process may use. A panel's workers each get a share."""
    if share := os.environ.get(SHARE_OF_CORES):
        return int(share)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(function: Callable[[T], R], items: Iterable[T], label: str | None = None) -> list[R]:
    """`function` of each item, in order and in float64, with a progress bar if there is a `label`.

    JAX releases the GIL, so threads overlap. Keep each call short: Ctrl-C drops the calls that have
    not started and waits for those that have.
    """
    items = list(items)
    work = float64(function)
    if len(items) == 1 or cores() == 1:
        return [work(item) for item in progress(items, label)]
    with ThreadPoolExecutor(cores()) as pool:
        try:
            return list(progress(pool.map(work, items), label, total=len(items)))
        finally:
            pool.shutdown(cancel_futures=True)


def map_batches(function: Callable[[T], R], batches: Iterable[T], label: str | None = None) -> list[R]:
    """For work that is batched under `vmap`: in turn on the user's accelerator, or else in threads."""
    if not (device := accelerator()):
        return map_in_threads(function, batches, label)
    with jax.default_device(device):
        return [function(batch) for batch in progress(list(batches), label)]


def run_in_threads(
    jobs: Iterable[Iterable[object]], label: str | None = None, steps: int | None = None
) -> None:
    """Exhaust each job, a generator that pauses often. Ctrl-C stops them all at the next pause.

    The progress bar counts pauses, of which there are `steps` in all. Jobs that a job starts run in
    its own thread, since the cores are busy already.
    """
    stopped, jobs, nested = threading.Event(), list(jobs), getattr(_worker, "busy", False)
    with progress_bar(None if nested else label, steps) as bar:

        @float64
        def exhaust(job: Iterable[object]) -> None:
            for _ in itertools.takewhile(lambda _: not stopped.is_set(), job):
                bar.update()

        if len(jobs) == 1 or cores() == 1 or nested:
            return exhaust(itertools.chain(*jobs))
        futures = [_pool(cores()).submit(exhaust, job) for job in jobs]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            stopped.set()
            wait([future for future in futures if not future.cancel()])
    return None


_worker = threading.local()


@functools.cache
def _pool(size: int) -> ThreadPoolExecutor:
    """Kept, since a fit makes dozens of short passes. A spare thread has a call ready as another ends."""
    return ThreadPoolExecutor(size + 1, initializer=setattr, initargs=(_worker, "busy", True))
