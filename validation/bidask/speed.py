"""A warm bid-ask fit, from DataFrame to summary, on simulated tapes and on real ones with quotes."""

import functools

import pandas as pd

import nsmm_jax as nj
from validation.common import data_folder, seconds

REAL = ("azo_2007", "etn_2007", "xxx_2018", "aig_2013", "parkin_2025")


def timed(trades: pd.DataFrame) -> dict[str, float]:
    fit = functools.partial(nj.fit, trades[["time", "price"]], "bidask")
    error, taken = fit().posterior.accuracy.error, seconds(lambda: fit().summary(), 2)
    return {"trades": len(trades), "seconds": taken, "trades a second": len(trades) / taken, "error": error}


if __name__ == "__main__":
    simulated = nj.simulate(seed=31, days=20, trades_per_day=5000, model="bidask")
    tapes = {f"simulated, {size:,}": simulated[:size] for size in (5000, 30_000, 100_000)}
    files = {name: data_folder().parent / f"quoted/tapes/{name}.csv.gz" for name in REAL}
    files["ibm_1999"] = data_folder() / "trades/ibm_1999.csv.gz"
    for name, file in files.items():
        tapes[name] = pd.read_csv(file, parse_dates=["time"], date_format="ISO8601")[-100_000:]
    print(pd.DataFrame({name: timed(trades) for name, trades in tapes.items()}).T.round(2).to_string())
