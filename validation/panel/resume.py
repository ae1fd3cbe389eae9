"""A run killed half-way and resumed, and a Dask cluster that loses a worker, against an unbroken run."""

import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from distributed import LocalCluster

from validation.panel.tapes import COMMAND, write_tapes

JOBS = 40


def half_way(command: list, out: Path) -> subprocess.Popen:
    run = subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)
    while len(list(out.glob("jobs/*.json"))) < JOBS // 2 and run.poll() is None:
        time.sleep(0.02)
    assert run.poll() is None
    return run


def contents(out: Path) -> dict:
    return {path.name: path.read_bytes() for path in [out / "panel.csv", *out.glob("tables/*")]}


def main(scratch: Path) -> None:
    command = [*COMMAND, write_tapes(scratch / "files", JOBS // 4, 4, 1)]
    subprocess.run([*command, "--out", scratch / "whole", "--workers", "1"], check=True, capture_output=True)
    unbroken = contents(scratch / "whole")

    run = half_way(command, scratch / "killed")
    workers = psutil.Process(run.pid).children()
    run.kill()
    run.wait()
    time.sleep(3)
    left = [worker for worker in workers if worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE]
    kept = {path: path.stat().st_mtime_ns for path in scratch.glob("killed/jobs/*.json")}
    subprocess.run([*command, "--out", scratch / "killed"], check=True, capture_output=True)
    assert not left
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert contents(scratch / "killed") == unbroken
    print(f"Killed after {len(kept)} of {JOBS} jobs and resumed: equal, none redone, no worker left behind.")

    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": scratch}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster:
        run = half_way([*command, "--scheduler", cluster.scheduler_address], scratch / "dask")
        psutil.Process(cluster.workers[0].pid).kill()
        assert run.wait() == 0
    assert contents(scratch / "dask") == unbroken
    print("Dask, with a worker killed half-way: equal.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
