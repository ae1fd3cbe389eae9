"""What `values()` and `running()` cost, as multiples of the fit that they come from."""

import dataclasses

import pandas as pd

import nsmm_jax as nj
from validation.common import data_folder, seconds


def in_fits(trades: pd.DataFrame) -> dict[str, float]:
    fit = nj.fit(trades, "nsmm")
    # A fit keeps its results, so each call gets a copy.
    calls = {
        "fit, s": lambda: nj.fit(trades, "nsmm"),
        "values": lambda: dataclasses.replace(fit).values(),
        "running": lambda: dataclasses.replace(fit).running(),
    }
    took = pd.DataFrame([{name: seconds(call, 1) for name, call in calls.items()} for _ in range(4)]).min()
    return {"fit, s": took["fit, s"], **took[["values", "running"]] / took["fit, s"]}


if __name__ == "__main__":
    tapes = {
        "simulated": nj.simulate(seed=22, days=22, trades_per_day=6000, price=110.0),
        "ibm_1999": pd.read_csv(data_folder() / "trades/ibm_1999.csv.gz", parse_dates=["time"]),
    }
    rows = {
        (name, size): in_fits(trades[:size])
        for name, trades in tapes.items()
        for size in (len(trades), 20_000, 5000, 1000)
    }
    print(pd.DataFrame(rows).T.round(2).to_string())
