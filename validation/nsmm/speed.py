"""A warm fit by the paper's estimator, from DataFrame to summary, against its peers in the same run.

Give the path of a script that times the published algorithm in C to add that: it is called with a file,
the ticks in a unit of price, σ and ρ, and must end by printing its seconds.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.runtime.threads import cores
from validation.common import seconds
from validation.nsmm.peers import GRID, general_hmm, published


def in_c(script: str, trades: pd.DataFrame, fit: nj.Fit) -> float:
    with tempfile.TemporaryDirectory() as folder:
        trades.to_csv(file := Path(folder, "trades.csv"), index=False)
        settings = [round(1 / fit.tick), fit.params["sigma"], fit.params["rho"]]
        printed = subprocess.check_output(
            [sys.executable, "-B", script, file, *map(str, settings)], text=True
        )
    return float(printed.splitlines()[-1].split()[0])


def ratios(trades: pd.DataFrame) -> dict[str, float]:
    fit = nj.fit(trades, "nsmm", clustering="frequencies")
    ours = seconds(lambda: nj.fit(trades, "nsmm", clustering="frequencies").summary(), 5)
    default = seconds(lambda: nj.fit(trades, "nsmm").summary(), 3)
    with jax.enable_x64(True):
        (numba, log_likelihood), hmm = published(fit), general_hmm(fit)
    return {
        "trades": len(trades),
        "seconds": ours,
        "with clustering by likelihood": default,
        **({"C": in_c(sys.argv[1], trades, fit) / ours} if sys.argv[1:] else {}),
        "Numba": numba / ours,
        "dynamax, grid": hmm * GRID / cores() / ours,
        "Numba's log-likelihood less ours": log_likelihood - fit.log_likelihood,
    }


if __name__ == "__main__":
    tapes = {
        "simulated, 1,500 a day": nj.simulate(seed=21, days=14)[:20_000],
        "simulated, 6,000 a day": nj.simulate(seed=22, days=22, trades_per_day=6000, price=110.0),
    }
    if "NSMM_DATA" in os.environ:
        ibm = pd.read_csv(Path(os.environ["NSMM_DATA"], "trades/ibm_1999.csv.gz"), parse_dates=["time"])
        tapes |= {"ibm_1999, start": ibm[:20_000], "ibm_1999": ibm}
    print(f"How many times as long each peer takes, on {cores()} cores")
    print(pd.DataFrame({name: ratios(trades) for name, trades in tapes.items()}).round(2).to_string())
