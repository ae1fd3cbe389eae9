"""Known parameters come back with calibrated intervals."""

import sys

import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.models.bidask.model import REMOTE

PENNIES = {"days": 2, "trades_per_day": 1500, "price": 30.0, "tick": 0.01}


def replicate(seed: int) -> pd.DataFrame:
    trades = nj.simulate(seed=seed, model="bidask", sigma=0.25, **PENNIES)
    fit, truth = nj.fit(trades, "bidask"), pd.Series(trades.attrs["truth"])
    distance = (trades["price"] - trades["value"]).abs()
    bad = distance > np.maximum(
        0.005 * trades["price"], REMOTE * np.exp(fit.covariates["activity"]) * fit.tick
    )
    truth["spread"] = 2 * distance[~bad].mean()
    summary = fit.summary().loc[truth.index]
    covered = truth.between(summary["5%"], summary["95%"])
    return pd.DataFrame(
        {
            "truth": truth,
            "error": summary["mean"] - truth,
            "sd": summary["sd"],
            "robust_sd": summary["robust_sd"],
            "covered": covered,
        }
    )


if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    rows = pd.concat(replicate(seed) for seed in range(replicates)).groupby(level=0, sort=False)
    table = rows.mean().rename(columns={"error": "bias", "covered": "coverage_90"})
    print(table.assign(error_sd=rows["error"].std()).round(5).to_string())
    print(
        f"{replicates} replicates; the Monte Carlo error of a coverage is {np.sqrt(0.09 / replicates):.3f}."
    )
