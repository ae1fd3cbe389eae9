"""Pooled against separate fits on real days, thinned at random, with the quotes as the judge.

A day's truth is its own effective spread, and the realized kernel of all its trades.
"""

import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.measures.classical import classical_estimates, quote_measures
from validation.common import data_folder
from validation.pooling.study import errors

FEWEST, MOST = 30, 600

if __name__ == "__main__":
    trades, rng = nj.read_trades(data_folder() / "trades" / "ibm_1990.csv.gz"), np.random.default_rng(0)
    days = [day for _, day in trades.groupby(trades["time"].dt.date)]
    truths = pd.DataFrame(
        {
            "sigma": classical_estimates(tape).at["realized_kernel", "sigma"],
            "spread": quote_measures(tape).at["effective_spread", "spread"],
        }
        for tape in (prepare(day, tick=1 / 8) for day in days)
    )
    counts = np.exp(rng.uniform(np.log(FEWEST), np.log(MOST), len(days))).round().astype(int)
    thin = [
        day.sample(min(count, len(day)), random_state=rng) for day, count in zip(days, counts, strict=True)
    ]
    table = nj.pool(pd.concat(thin).sort_index(), prices_only=True).table
    means = pd.concat(errors(table, truths)).groupby("measure").mean()
    means[["alone", "pooled"]] **= 0.5
    print(f"IBM 1990, {len(days)} days: rms log error, and coverage at 90%")
    print(means.round(3).to_string())
