"""Work that can use a GPU, on it and on the machine's cores: the time, and how far results differ."""

import functools

import jax
import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax import volatility
from nsmm_jax.decomposition import simulate_quotes
from nsmm_jax.runtime.threads import cores
from validation.common import seconds

LEVERAGE = {"sigma_nu": 0.01, "mu_h": -9.0, "phi": 0.95, "sigma_eta": 0.9, "g_0": -0.7, "h_0": -9.0}


def search(returns: pd.Series) -> np.ndarray:
    best = volatility.global_search(returns, searches=100, iterations=10).summary().iloc[0]
    return np.array([[best["log_likelihood"]], [1.0]])


def filter_many(returns: pd.Series) -> np.ndarray:
    return np.array([[volatility.leverage_log_likelihood(returns, LEVERAGE, particles=200_000)], [1.0]])


def decompose(quotes: pd.DataFrame) -> np.ndarray:
    inventory = nj.decompose(quotes).components["inventory"]
    return np.array([inventory, np.full(len(quotes), inventory.std())])


if __name__ == "__main__":
    if jax.default_backend() == "cpu":
        raise SystemExit("JAX sees no GPU.")
    returns = volatility.simulate_leverage(LEVERAGE, days=1000, seed=1)["return"]
    cases = {
        "IF2, 100 searches": functools.partial(search, returns),
        "Filter, 200,000 particles": functools.partial(filter_many, returns),
        "Decomposition, 1,000,000 ticks": functools.partial(decompose, simulate_quotes(1_000_000, seed=4)),
    }
    print(f"{jax.devices()[0].device_kind} against {cores()} cores, JAX {jax.__version__}")
    for name, case in cases.items():
        expected, scale = case()
        on_cores = seconds(case, 1)
        with jax.default_device(jax.devices()[0]):
            cold, warm, apart = (
                seconds(case, 1),
                seconds(case, 1),
                np.abs((case()[0] - expected) / scale).max(),
            )
        print(
            f"{name}: cores {on_cores:.2f} s, GPU {warm:.2f} s, cold {cold:.1f} s; apart by {apart:.1g}",
            flush=True,
        )
