"""Warm time for 147 windows of 1,024 ticks, against the same pipeline on PyWavelets and FastICA."""

import os

import numpy as np

import nsmm_jax as nj
from nsmm_jax.decomposition import simulate_quotes
from validation.common import data_folder, seconds
from validation.decomposition import peer

TICKS = 147 * 1024


def race(name, quotes):
    def theirs():
        return peer.decompose(np.log((quotes["bid"] + quotes["ask"]).to_numpy() / 2))

    theirs()
    baseline = seconds(theirs, 7)
    print(f"{name}: PyWavelets and FastICA {baseline:.3f} s")
    for method in ("sharpened", "paper"):
        ours = seconds(lambda method=method: nj.decompose(quotes, method=method), 7)
        print(f"  {method}: {ours:.3f} s, {baseline / ours:.1f} times as fast")


if __name__ == "__main__":
    simulated = simulate_quotes(TICKS, seed=4000)
    print(f"First call, with compilation: {seconds(lambda: nj.decompose(simulated), 1):.1f} s")
    race("Simulated", simulated)
    if "NSMM_DATA" in os.environ:
        race("EUR/USD", nj.read_quotes(data_folder() / "fx/eurusd_2014.csv.gz"))
    many = simulate_quotes(5_000_000, seed=4001)
    print(f"{len(many):,} ticks: {seconds(lambda: nj.decompose(many), 1):.1f} s")
