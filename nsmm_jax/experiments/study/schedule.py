"""A study's batches over the cores: in threads, and then in processes if that would be quicker.

Fits of short tapes spend half their time in Python, where threads take turns. Processes do not, but
each must first import and compile.
"""

import time
from collections.abc import Iterator

from nsmm_jax.experiments.panel.workers import run_jobs
from nsmm_jax.experiments.study.batch import Batch, Outcome
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress_bar
from nsmm_jax.runtime.threads import cores, run_in_threads

START_UP = 15.0  # seconds, for a process
ROUND = 3  # batches for each core, between looks at the clock


def run_batches(batches: list[Batch]) -> list[list[Outcome]]:
    done: list[list[Outcome]] = [[] for _ in batches]
    with progress_bar("Replicates", sum(len(batch.replicates) for batch in batches)) as bar:

        def run(turn: int) -> Iterator[None]:
            for outcome in batches[turn].outcomes():
                done[turn].append(outcome)
                bar.update()
                yield

        start, step, gain = 0, ROUND * cores(), 0.0
        while start < len(batches) and gain < START_UP:
            clock, busy = time.perf_counter(), time.process_time()
            run_in_threads(map(run, range(start, min(start + step, len(batches)))))
            idle = time.perf_counter() - clock - (time.process_time() - busy) / cores()
            # The first round compiles, so it says nothing of the rest.
            gain, start = idle * (len(batches) - start - step) / step * (start > 0), start + step
        for turn, outcomes in run_jobs(_in_worker, list(enumerate(batches))[start:], None, cores()):
            if isinstance(outcomes, BaseException):
                raise outcomes
            done[turn] = outcomes
            bar.update(len(outcomes))
    return done


@float64
def _in_worker(batch: Batch) -> list[Outcome]:
    return list(batch.outcomes())
