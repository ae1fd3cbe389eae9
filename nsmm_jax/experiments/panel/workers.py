"""Jobs on any executor: a few in flight at a time, and none lost with its worker."""

import gc
import itertools
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import Any, TypeVar

import jax

from nsmm_jax.runtime.threads import SHARE_OF_CORES, cores

K = TypeVar("K")

ATTEMPTS = 3
TRADES_IN_FLIGHT = 20_000_000  # 500 MB
UNKNOWN_WORKERS = 256
# New processes take seconds to import and compile. So the caller works alone for this long, and goes on
# alone if no more than a few jobs are then left.
ALONE_SECONDS, FEW_JOBS = 8.0, 16
PROBE_SECONDS = 3.0


def run_jobs(
    function: Callable[[Any], Any],
    jobs: Iterable[tuple[K, Sized]],
    executor: Executor | None,
    workers: int | None,
) -> Generator[tuple[K, Any], None, None]:
    """Each job's key with `function` of its trades, as they finish, or with the exception that lost it."""
    jobs = iter(jobs)
    if executor is None and workers is None:
        until = time.monotonic() + ALONE_SECONDS
        for key, trades in jobs:
            yield key, function(trades)
            if time.monotonic() > until:
                break
        first = deque(_take(jobs, FEW_JOBS + 1, TRADES_IN_FLIGHT))
        many = len(first) > FEW_JOBS or (len(first) > 0 and _trades(first) >= TRADES_IN_FLIGHT)
        workers = cores() if many else 1
        jobs = itertools.chain((first.popleft() for _ in range(len(first))), jobs)
    if executor is None and workers == 1:
        yield from ((key, function(trades)) for key, trades in jobs)
        return
    pool = Pool(function, executor, workers)
    try:
        yield from pool.run(jobs)
    finally:
        pool.close()


class Pool:
    """The user's executor or else local processes, which also take over from one that breaks."""

    def __init__(
        self, function: Callable[[Any], Any], executor: Executor | None, workers: int | None
    ) -> None:
        self.function, self.executor, self.workers = function, executor, workers
        self.own: Any = None
        self.running: dict[Future, tuple[Any, Sized]] = {}

    def run(self, jobs: Iterator[tuple[K, Sized]]) -> Iterator[tuple[K, Any]]:
        lost: list[tuple[K, Sized]] = []
        while True:
            places = 2 * (self.workers or UNKNOWN_WORKERS) - len(self.running)
            room = TRADES_IN_FLIGHT - _trades(self.running.values())
            # However large the tapes, each worker gets one.
            room = sys.maxsize if len(self.running) < (self.workers or cores()) else room
            job = next(jobs, None) if places > 0 and room > 0 and not lost else None
            if job is not None:
                self.running[self._submit(job[1])] = job
            elif not self.running and not lost:
                return
            for future in self._finished(patient=job is None):
                key, trades = self.running.pop(future)
                if future.cancelled() or future.exception():
                    lost.append((key, trades))
                else:
                    yield key, future.result()
            while lost and not self.running:
                was_users = self.own is None
                key, trades = lost.pop()
                yield key, self._alone(trades)
                if was_users and self.own is not None:  # the executor was to blame, not these jobs
                    jobs, lost = itertools.chain(lost, jobs), []

    def _finished(self, patient: bool) -> set[Future]:
        """Once its scheduler is gone, Dask neither finishes nor fails the jobs that it has accepted."""
        while True:
            done = wait(self.running, PROBE_SECONDS if patient else 0, FIRST_COMPLETED).done
            if done or not patient or not self.running:
                return done
            if self.own is None and self._is_broken():
                self._take_over()

    def _is_broken(self) -> bool:
        """An executor has no other way to say so than to refuse work."""
        assert self.executor is not None
        try:
            self.executor.submit(int).cancel()
        except Exception:
            return True
        return False

    def _alone(self, trades: Sized) -> Any:
        """A dying worker takes other jobs with it, so only one that fails by itself is to blame."""
        for _ in range(ATTEMPTS - 1):
            self.running[self._submit(trades)] = None, trades
            (future,) = self._finished(patient=True)
            del self.running[future]
            if not future.cancelled() and not future.exception():
                return future.result()
        return BrokenExecutor("the job was cancelled") if future.cancelled() else future.exception()

    def _submit(self, trades: Sized) -> Future:
        if self.executor is not None:
            try:
                return self.executor.submit(self.function, trades)
            except Exception:
                if not self._is_broken():
                    raise
        self._take_over()
        return self.own.submit(self.function, trades)

    def _take_over(self) -> None:
        """Start local processes, and give them what the user's executor still holds."""
        stranded = [future for future in self.running if not future.done()] if self.own is None else []
        self._stop_own()
        self.executor = self.own = local_processes(self.function, min(self.workers or cores(), cores()))
        for job in [self.running.pop(future) for future in stranded]:
            self.running[self.own.submit(self.function, job[1])] = job

    def _stop_own(self) -> None:
        if self.own is not None:
            self.own.shutdown(kill_workers=True)

    def close(self) -> None:
        if self.own is None:
            for future in self.running:
                future.cancel()
        self._stop_own()


def local_processes(function: Callable[[Any], Any], workers: int) -> Executor:
    """Unlike the standard library's, loky's processes do not run the user's script again."""
    import loky

    cached = ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs")
    environment = {
        name.upper(): str(setting) for name in cached if (setting := getattr(jax.config, name)) is not None
    }
    # loky would take compiled code for a leak, and restart the worker that holds it.
    environment |= {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    environment[SHARE_OF_CORES] = str(cores() // workers)
    return loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(), function), env=environment
    )


def _start_worker(parent: int, function: object) -> None:
    """`function` is passed so that its modules are imported by now."""

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=leave_with_parent, daemon=True).start()
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (each fit's progress bar would overwrite the panel's)
    gc.freeze()  # loky collects every second, and JAX's modules are many objects


def _take(jobs: Iterator[tuple[K, Sized]], count: int, trades: int) -> Iterator[tuple[K, Sized]]:
    for job in itertools.islice(jobs, count):
        yield job
        if (trades := trades - len(job[1])) <= 0:
            return


def _trades(jobs: Iterable[tuple[Any, Sized]]) -> int:
    return sum(len(trades) for _, trades in jobs)
