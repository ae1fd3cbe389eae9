"""What the common calls cost in default fits, warm and in CPU time, on simulated tapes and all the real ones.

A default fit is `nj.fit(trades).summary()` on times, prices and sizes. Name calls or tapes to run only those.
"""

import dataclasses
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import nsmm_jax as nj
from validation.common import data_folder

SIMULATED = {"2,000": (1, 2000), "20,000": (4, 5000), "130,000": (20, 6500)}  # days, and trades a day
SCRATCH = tempfile.TemporaryDirectory()
CALLS = {
    "write_report": lambda fit: nj.write_report(fit, Path(SCRATCH.name, "fit.html")),
    "compare": lambda fit: nj.compare(fit.tape.frame, market=fit.tape.market),
    "volatility": lambda fit: fit.volatility(),
    "running": lambda fit: fit.running(),
    "check_model": nj.check_model,
    "simulate": lambda fit: fit.simulate(),
    "live": lambda fit: fit.live(),
    "save": lambda fit: fit.save(Path(SCRATCH.name, "fit.nc")),
}


def tapes():
    """Each one's name, a function that gives its trades, and its market."""
    for name, (days, count) in SIMULATED.items():
        yield name, lambda d=days, n=count: nj.simulate(314, d, n, 60.0, 0.01, model="book"), None
    for file in sorted(data_folder().glob("trades/*")):
        yield file.name.split(".")[0], lambda file=file: nj.read_trades(file), None
    folder = data_folder().parent / "quoted" / "tapes"
    for tape in pd.read_csv(folder / "tapes.csv").itertuples():
        file = folder / f"{tape.name}.csv.gz"
        yield (
            f"quoted/{tape.name}",
            lambda f=file: pd.read_csv(f, parse_dates=[0], date_format="ISO8601"),
            tape.market,
        )


def cpu_seconds(call, make):
    """The shorter of two runs, since the first may compile."""
    timings = []
    for given in (make(), make()):
        start = time.process_time()
        call(given)
        timings.append(time.process_time() - start)
    return min(timings)


def costs(trades, market, calls):
    trades = trades[trades.columns.intersection(["time", "price", "size"])]
    unit = cpu_seconds(lambda trades: nj.fit(trades, market=market).summary(), trades.copy)
    fit = nj.fit(trades, market=market)
    fit = dataclasses.replace(fit, saved=fit.readout)  # each copy then has its values, and nothing later
    ratios = {name: cpu_seconds(CALLS[name], lambda: dataclasses.replace(fit)) / unit for name in calls}
    return {"trades": len(trades), "fit_ms": 1000 * unit, **ratios}


if __name__ == "__main__":
    calls = [word for word in sys.argv[1:] if word in CALLS] or list(CALLS)
    wanted = {*sys.argv[1:]} - {*CALLS}
    rows = {
        name: costs(read(), market, calls) for name, read, market in tapes() if name in wanted or not wanted
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(pd.concat([table, table.agg(["median", "max"])]).round(1).to_string())
