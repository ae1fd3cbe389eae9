"""Simulated files for the panel scripts. Run alone: three stocks by four months to the six tables."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import nsmm_jax as nj

COMMAND = [str(Path(sys.executable).with_name("nsmm")), "panel", "--model", "nsmm"]


def write_tapes(folder: Path, symbols: int, periods: int, days: int) -> Path:
    """A file for each symbol and period, with 1,500 trades a day and the same true parameters."""
    folder.mkdir()
    for seed in range(symbols * periods):
        symbol, period = divmod(seed, periods)
        trades = nj.simulate(seed, days)
        trades["time"] += pd.Timedelta(weeks=5 * period)
        trades.to_csv(folder / f"S{symbol:03d}_{period}.csv", index=False)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files, out = write_tapes(Path(scratch, "files"), 3, 4, 22), Path(scratch, "out")
        for run in ("first run", "again, with nothing to fit"):
            start = time.perf_counter()
            subprocess.run([*COMMAND, files, "--out", out], check=True, capture_output=True)
            print(f"{run}: {time.perf_counter() - start:.1f} s")
        tables = sorted(path.stem for path in out.glob("tables/table_*.tex"))
        print(*tables)
        assert len(tables) == 6
