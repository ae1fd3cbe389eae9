import os
import subprocess
import sys
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info

from nsmm_jax.experiments.panel import workers as panel_workers
from nsmm_jax.experiments.panel.workers import run_jobs
from nsmm_jax.runtime.blas import one_blas_thread

SCRIPT = """
import os, pathlib
from nsmm_jax.experiments.panel.workers import run_jobs

print("started")

def work(job):
    if job == "b" and not pathlib.Path("died").exists():
        pathlib.Path("died").touch()
        os._exit(1)
    return job.upper()

print(sorted(run_jobs(work, enumerate("abc"), None, 2)))
"""


def test_a_script_with_no_guard_loses_nothing_with_a_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.stdout.splitlines() == ["started", "[(0, 'A'), (1, 'B'), (2, 'C')]"], done.stderr
    assert (tmp_path / "died").exists()


def test_only_a_job_that_keeps_failing_is_given_up():
    attempts = []

    def work(job):
        attempts.append(job)
        if job == "never" or (job == "late" and attempts.count(job) < 3):
            raise ConnectionError
        return len(job)

    with ThreadPoolExecutor(2) as executor:
        outcomes = dict(run_jobs(work, [(job, job) for job in ("never", "late", "x")], executor, None))
    assert isinstance(outcomes.pop("never"), ConnectionError)
    assert (outcomes, attempts.count("never")) == ({"late": 4, "x": 1}, panel_workers.ATTEMPTS)


@pytest.mark.parametrize("silently", [False, True])
@pytest.mark.parametrize("accepted", [1, 2])
def test_local_workers_take_over_from_a_broken_executor(monkeypatch, silently, accepted):
    """Without its scheduler, Dask leaves futures pending for ever, and refuses new work in its own words."""

    class Breaking(ThreadPoolExecutor):
        calls = 0

        def submit(self, *call):
            self.calls, future = self.calls + 1, Future()
            if self.calls > accepted:
                raise Exception("closed") if silently else BrokenExecutor
            if not silently:
                future.set_exception(BrokenExecutor())
            return future

    class Local(ThreadPoolExecutor):
        def shutdown(self, kill_workers):
            super().shutdown()

    monkeypatch.setattr(panel_workers, "PROBE_SECONDS", 0.01)
    monkeypatch.setattr(panel_workers, "local_processes", lambda function, workers: Local(workers))
    assert sorted(run_jobs(str.upper, enumerate("abc"), Breaking(), 1)) == list(enumerate("ABC"))


def test_few_tapes_are_held_at_once():
    read = []
    jobs = ((read.append(key) or key, "trades") for key in range(100))
    with ThreadPoolExecutor(2) as executor:
        held = [len(read) - done for done, _ in enumerate(run_jobs(len, jobs, executor, 2))]
    assert (len(held), max(held) <= 4) == (100, True)


def test_blas_has_one_thread_until_the_last_job_ends():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before, first, second = threads(), one_blas_thread(), one_blas_thread()
    with ExitStack() as early, ExitStack() as late:
        early.enter_context(first)
        late.enter_context(second)
        early.close()
        assert set(threads()) <= {1}
    assert threads() == before


@pytest.mark.parametrize(("seconds", "jobs", "alone"), [(1e9, 30, 30), (-1, 10, 10), (-1, 30, 1)])
def test_processes_start_only_when_much_work_is_left(monkeypatch, seconds, jobs, alone):
    monkeypatch.setattr(panel_workers, "ALONE_SECONDS", seconds)
    monkeypatch.setattr(panel_workers, "cores", lambda: 2)
    done = dict(run_jobs(lambda _: os.getpid(), enumerate("x" * jobs), None, None))
    assert (len(done), list(done.values()).count(os.getpid())) == (jobs, alone)
