"""Trades a second for the default fit, warm, from DataFrame to summary, and the futures file's answer."""

import functools
import time

import pandas as pd

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.measures.classical import classical_estimates
from nsmm_jax.runtime.threads import cores
from validation.bidask.accuracy import TAPES, quoted_tape
from validation.common import data_folder, seconds


def summary(trades: pd.DataFrame) -> pd.DataFrame:
    return nj.fit(trades).summary()


if __name__ == "__main__":
    tapes = {name: quoted_tape(name)[["time", "price"]] for name in TAPES}
    print(
        f"On {cores()} cores. Cold, with compilation: {seconds(lambda: summary(tapes['amzn_2012']), 1):.1f} s"
    )
    for name, trades in tapes.items():
        took = seconds(functools.partial(summary, trades), 2)
        print(
            f"{name}: {len(trades):,} trades in {took:.2f} s, {len(trades) / took:,.0f} a second", flush=True
        )

    futures = nj.read_trades(data_folder() / "trades" / "es_futures_2013.csv.gz")
    start = time.perf_counter()
    mean = summary(futures)["mean"]
    took = time.perf_counter() - start
    print(f"es_futures_2013: {len(futures):,} trades in {took:.1f} s, {len(futures) / took:,.0f} a second")
    classical = classical_estimates(prepare(futures))
    print(f"  spread {mean['spread']:.3f} on a tick of 0.25 (EDGE: {classical.spread['edge']:.3f})")
    print(f"  sigma {mean['sigma']:.3f} (realized kernel: {classical.sigma['realized_kernel']:.3f})")
