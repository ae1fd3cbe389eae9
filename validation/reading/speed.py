"""Ten million rows, read and cleaned, against a bare `pandas.read_csv`; and one symbol out of many.

The files are made here. Each reading runs in a fresh process, so that imports count and the peak
memory is its own; each figure is the least of three runs.
Usage: python -m validation.reading.speed [ROWS [LAYOUT ...]]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

DAYS = 20
MEASURE = """
import re, sys, time
import pandas as pd
from nsmm_jax.data import read_trades
path, start, cpu = sys.argv[1], time.perf_counter(), time.process_time()
rows = len({call})
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - start, time.process_time() - cpu, int(peak) * 1024 / 1e9, rows)
"""


def days_of_trades(rows: int, layout: str) -> Iterator[pa.Table]:
    rng, count = np.random.default_rng(0), rows // DAYS
    for number, date in enumerate(np.busday_offset("2019-05-01", np.arange(DAYS))):
        clock = np.sort(rng.integers(9 * 3_600 * 10**9, 17 * 3_600 * 10**9, count))
        time = pa.array(date + clock.astype("timedelta64[ns]"))
        price = np.round(
            95 + np.cumsum(rng.normal(0, 1.5 / count**0.5, count)) + rng.normal(0, 0.01, count), 2
        )
        price[rng.random(count) < 1e-4] += 4.0
        size = rng.integers(1, 500, count)
        if layout == "plain":
            yield pa.table({"time": time, "price": price, "size": size})
        elif layout == "kraken":
            yield pa.table(
                {"time": pc.divide(time.cast(pa.int64()), 10**9), "price": price, "amount": size / 100}
            )
        else:
            yield pa.table(
                {
                    "DATE": pa.repeat(str(date).replace("-", ""), count),
                    "TIME_M": pc.ascii_ltrim(pc.utf8_slice_codeunits(time.cast(pa.string()), 11), "0"),
                    "EX": pa.array(list("NPQZ")).take(rng.integers(0, 4, count)),
                    "SYM_ROOT": pa.repeat(f"S{number}X" if layout == "symbols" else "ETR", count),
                    "SYM_SUFFIX": pa.repeat("", count),
                    "TR_SCOND": pa.array(["", "F I", "I", "4 B"]).take(
                        rng.choice(4, count, p=[0.4, 0.3, 0.29, 0.01])
                    ),
                    "SIZE": size,
                    "PRICE": price,
                    "TR_CORR": pa.repeat("00", count),
                }
            )


def write(path: Path, rows: int, layout: str) -> None:
    with path.open("wb") as file:
        for number, table in enumerate(days_of_trades(rows, layout)):
            if number == 0 and layout != "kraken":
                file.write(",".join(table.column_names).encode() + b"\n")
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def measure(call: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", MEASURE.format(call=call), str(path)]
    return [float(figure) for figure in subprocess.check_output(command, text=True).split()]


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    print("layout   pandas s  nsmm s  ratio  CPU ratio  peak GB   rows kept")
    for layout in sys.argv[2:] or ("plain", "wrds", "kraken", "symbols"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trades.csv")
            write(path, rows, layout)
            call = "read_trades(path, symbol='S7X')" if layout == "symbols" else "read_trades(path)"
            runs = [[measure("pd.read_csv(path)", path), measure(call, path)] for _ in range(3)]
        (bare, bare_cpu, _, _), (taken, cpu, peak, kept) = np.min(runs, axis=0)
        ratios = f"{taken / bare:6.2f} {cpu / bare_cpu:10.2f}"
        print(f"{layout:8} {bare:8.2f} {taken:7.2f} {ratios} {peak:8.2f} {kept:11,.0f}", flush=True)


if __name__ == "__main__":
    main()
