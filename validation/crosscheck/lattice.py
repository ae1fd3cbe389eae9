"""NUTS on the lattice likelihood of a whole simulated day, with the clustering probabilities sampled too."""

import time

import pandas as pd

import nsmm_jax as nj

if __name__ == "__main__":
    trades, start = nj.simulate(seed=0, days=1), time.process_time()
    samples = nj.mcmc(trades, model="nsmm", seed=0)
    print(samples.headline(), samples.facts(), f"{time.process_time() - start:.0f} CPU seconds")
    print(samples.table.assign(truth=pd.Series(trades.attrs["truth"])).round(3).to_string())
