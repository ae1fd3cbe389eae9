"""The path's cost in CPU time, warm, beside that of the default fit."""

import os
import time
from pathlib import Path

import pandas as pd

import nsmm_jax as nj
from validation.intraday.market import simulate


def timed(trades):
    marks = [time.process_time()]
    fit = nj.fit(trades)
    for call in (fit.summary, fit.volatility, lambda: fit.volatility(causal=True)):
        call()
        marks.append(time.process_time())
    return pd.Series(marks, ["", "fit", "path", "causal"]).diff().dropna()


tapes = {f"{count:,} a day, 3 days": simulate(0, count)[0] for count in (1500, 8000, 40_000)}
if "NSMM_DATA" in os.environ:
    for name in ("amzn_2012", "ibm_1990", "ibm_1999"):
        tapes[name] = nj.read_trades(Path(os.environ["NSMM_DATA"]) / "trades" / f"{name}.csv.gz")[
            ["time", "price"]
        ]
table = pd.DataFrame(
    {name: pd.DataFrame([timed(trades) for _ in range(3)]).min() for name, trades in tapes.items()}
).T
print(
    table.assign(trades=list(map(len, tapes.values())), fits=table["path"] / table["fit"])
    .round(2)
    .to_string()
)
