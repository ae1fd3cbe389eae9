"""Do the fits reach the highest maximum, on series that they were not designed on?

The leverage fit is set against IF2 from scattered starts and against quadrature climbs from random ones.
GARCH is set against `arch` started from a grid. The real series are those that ship with `arch`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from arch import arch_model

from nsmm_jax import volatility
from nsmm_jax.runtime.precision import float64
from nsmm_jax.volatility.leverage.model import NAMES
from nsmm_jax.volatility.leverage.search import Surface
from validation.volatility.series import arch_returns, simulated_garch

TRUTH = {"sigma_nu": 0.0, "mu_h": -9.0, "phi": 0.97, "sigma_eta": 0.9, "g_0": -0.6, "h_0": -9.0}
CHANGES = [
    {},
    {"phi": 0.5},
    {"g_0": -2.0},
    *({"sigma_nu": sd, "g_0": 0, "phi": 0.9} for sd in (0.03, 0.06, 0.1)),
]


def leverage_series():
    for name, returns in arch_returns().items():
        yield f"{name}, last 750", returns[-750:]
        yield f"{name}, first 1,250", returns[:1250]
    for seed, change in enumerate(CHANGES):
        simulated = volatility.simulate_leverage({**TRUTH, **change}, 750, seed)
        yield f"simulated {change}", simulated["return"].to_numpy()


@float64
def best_of_random_climbs(returns, generator, climbs=6):
    """Each end is scored by the particle filter, so that no error of the quadrature can win."""
    surface, scale = Surface(returns / returns.std()), returns.std()
    lowest, highest = [0.0, -1, 0.5, 0.3, -2, -1], [0.08, 0, 0.99, 1.2, 2, 1]
    starts = [dict(zip(NAMES, generator.uniform(lowest, highest), strict=True)) for _ in range(climbs)]
    best = max((surface.climb(start, NAMES, 32) for start in starts), key=lambda peak: peak.log_likelihood)
    checked = volatility.leverage_filter(surface.returns, best.params, 4000, 8)
    return checked.log_likelihood - len(returns) * np.log(scale)


def leverage():
    rows, generator = {}, np.random.default_rng(0)
    for name, returns in leverage_series():
        returns = returns - returns.mean()
        fit = volatility.fit_leverage(returns)
        check = fit.filter(4000, 8)
        search = volatility.global_search(returns, searches=4, iterations=50, particles=1000, replicates=8)
        rows[name] = {
            "sigma_nu": fit.params["sigma_nu"],
            "fit": fit.log_likelihood,
            "filter - fit": check.log_likelihood - fit.log_likelihood,
            "filter error": check.monte_carlo_error,
            "climbs - fit": best_of_random_climbs(returns, generator) - fit.log_likelihood,
            "IF2 - fit": search.log_likelihood - fit.log_likelihood,
        }
    print(pd.DataFrame(rows).T.round(3).to_string())


def garch(count=300):
    generator, real, shortfalls = np.random.default_rng(7), list(arch_returns().values()), []
    for case in range(count):
        days = generator.choice([100, 250, 500, 1000])
        if case % 2:
            source = real[generator.integers(len(real))]
            returns = source[generator.integers(len(source) - days) :][:days]
        else:
            alpha = generator.choice([0, 0.03, 0.08, 0.2])
            beta, nu = (1 - alpha) * generator.choice([0, 0.6, 0.9, 0.98]), generator.choice([4, 8, 1e6])
            returns = simulated_garch(generator, days, alpha, beta, nu=nu)[:, 0]
        returns = returns / np.sqrt(np.mean(returns**2))
        grid = [(0.09, 0.88), (0.01, 0.98), (0.001, 0.998), (0.05, 0.01), (0.15, 0.5), (0.6, 0.3)]
        model = arch_model(returns, mean="Zero", rescale=False)
        with warnings.catch_warnings(action="ignore"):
            heights = [
                model.fit(disp="off", backcast=1.0, starting_values=start, show_warning=False).loglikelihood
                for start in [None, *(np.array([1 - a - b, a, b]) for a, b in grid)]
            ]
        ours = volatility.fit_garch(returns, mean="zero").log_likelihood
        shortfalls.append(max(*heights, ours) - np.array([ours, heights[0]]))
    missed = (np.array(shortfalls) > 0.1).sum(axis=0)
    print(f"Of {count} series, over 0.1 below the best maximum found: ours {missed[0]}, arch {missed[1]}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["garch", "leverage"]:
        {"garch": garch, "leverage": leverage}[part]()
