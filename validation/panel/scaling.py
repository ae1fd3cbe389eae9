"""200 stock-days on one core and on two: time, memory and compilations. Each run is a fresh process.

Give a number of stock-days to change it, and then the ways to run. It needs Linux, to confine a run to cores.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

WAYS = {"one core": 1, "default": 2, "threads": 2, "in turn": 2}


def run(way: str, files: str, out: str) -> None:
    start = time.perf_counter()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: WAYS[way]])
    import jax.monitoring

    import nsmm_jax as nj

    compiled, memory, me = [], {}, psutil.Process()

    def finished() -> int:
        return len(list(Path(out).glob("jobs/*.json")))

    def watch() -> None:
        while True:
            processes = [me, *me.children()]
            memory.setdefault(finished(), sum(process.memory_info().rss for process in processes) / 1e6)
            time.sleep(0.25)

    def note(event: str, seconds: float, **details: object) -> None:
        if event.endswith("backend_compile_duration"):
            compiled.append(finished())

    jax.monitoring.register_event_duration_secs_listener(note)
    threading.Thread(target=watch, daemon=True).start()
    executor = ThreadPoolExecutor(2) if way == "threads" else None
    workers = {"threads": 2, "in turn": 1}.get(way)
    panel = nj.fit_panel(files, out, "auto", executor, workers=workers)
    assert panel["error"].isna().all()
    marks = [min(memory, key=lambda done: abs(done - share * len(panel))) for share in (0.25, 0.5, 0.95)]
    megabytes = {done: round(memory[done]) for done in marks}
    print(json.dumps([time.perf_counter() - start, megabytes, len(compiled), max(compiled, default=0)]))


def main(count: int, ways: list[str]) -> None:
    from validation.panel.tapes import write_tapes

    with tempfile.TemporaryDirectory() as scratch:
        files, seconds, results = write_tapes(Path(scratch, "files"), count // 10, 10, 1), [], set()
        for way in ways:
            out = Path(scratch, way)
            printed = subprocess.check_output([sys.executable, "-m", __spec__.name, "--run", way, files, out])
            taken, megabytes, compilations, last = json.loads(printed)
            seconds.append(taken)
            results.add((out / "panel.csv").read_bytes())
            compiling = (
                f"; {compilations} compilations, the last after job {last}" if way != "default" else ""
            )
            print(f"{way}: {taken:.1f} s, {seconds[0] / taken:.2f}×; MB by jobs done {megabytes}{compiling}")
        assert len(results) == 1
        print("Every way gave the same panel.csv, byte for byte.")


if sys.argv[1:2] == ["--run"]:
    run(*sys.argv[2:])
else:
    main(int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or list(WAYS))
