"""Default fits against brute force: the filter on fine lattices at every node of a plain grid."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from nsmm_jax.lattice.passes import named
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.problem import Problem

import nsmm_jax as nj
from nsmm_jax.runtime.precision import float64

DESIGNS = {
    "sixteenths": {},
    "no noise": {"rho": 0.0},
    "eighths, slow": {"price": 20.0, "tick": 1 / 8, "sigma": 0.2, "clustering": (0.1, 0.1, 0.1)},
    "$2, pennies": {"price": 2.0, "tick": 0.01, "sigma": 0.6},
    "$2,000, pennies": {"price": 2000.0, "tick": 0.01, "sigma": 0.2, "rho": 0.9, "trades_per_day": 20_000},
}
REFERENCES = {  # σ, its sd, ρ, its sd and the two spreads, from a slow filter over the whole range of prices
    "simulated": (0.32705, 0.00416, 0.19586, 0.00362, 0.16678, 0.15209),
    "ibm_1999": (0.32480, 0.00177, 0.28840, 0.00130, 0.08526, 0.06617),
    "ibm_1990": (0.17040, 0.00125, 0.09843, 0.00153, 0.09627, 0.06351),
}


def errors(summary: pd.DataFrame, expected: np.ndarray) -> dict[str, float]:
    means, sds = expected[:4].reshape(2, 2).T
    found = summary.loc[["sigma", "rho"]]
    return {
        "mean_in_sd": np.abs((found["mean"] - means) / sds).max(),
        "sd": np.abs(found["sd"] / sds - 1).max(),
        "spreads": np.abs(summary.loc[["spread", "spread_plugin"], "mean"] - expected[4:]).max()
        / expected[4],
    }


@float64
def brute_force(fit: nj.Fit) -> np.ndarray:
    normal, cell = fit.posterior.normal, fit.posterior.accuracy.cell / 4
    # In standard deviations. A short tape's posterior is skewed, and needs more nodes.
    nodes = np.linspace(-6, 6, 21 if len(fit.tape) < 1000 else 15)
    scores = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    points = normal.point + scores @ np.linalg.cholesky(normal.covariance).T
    problem = Problem(fit.space, fit.covariates, Peak(normal.point, 4 * normal.covariance))
    fine, coarse = (part.sum(axis=1) for part in problem.evaluate([(points, cell), (points, 2 * cell)]))
    sums = named((4 * fine - coarse) / 3)
    height = sums.log_likelihood + fit.space.log_prior(points)
    weights = np.exp(height - height.max()) / np.exp(height - height.max()).sum()
    values = fit.space.values(points)
    mean = weights @ values
    spreads = np.array([sums.spread, sums.spread_plugin]) @ weights * fit.tick / len(fit.tape)
    return np.append(np.column_stack([mean, np.sqrt(weights @ (values - mean) ** 2)]), spreads)


if __name__ == "__main__":
    rows = {}
    for seed, (name, design) in enumerate(DESIGNS.items(), 100):
        trades = nj.simulate(seed, days=3, **design)
        for size in (20, 200, 3000):
            fit = nj.fit(trades[:size], "nsmm", tick=design.get("tick", 1 / 16), fixed={"mu": 0})
            reported = {"reported": fit.posterior.accuracy.error}
            rows[f"{name}, {size} trades"] = errors(fit.summary(), brute_force(fit)) | reported
    for name, expected in REFERENCES.items() if "NSMM_DATA" in os.environ else ():
        trades = pd.read_csv(Path(os.environ["NSMM_DATA"], "trades", f"{name}.csv.gz"), parse_dates=["time"])
        fit = nj.fit(trades, "nsmm")
        rows[name] = errors(fit.summary(), np.array(expected)) | {"reported": fit.posterior.accuracy.error}
    table = pd.DataFrame(rows).T
    print(table.round(4).to_string())
    raise SystemExit(int((table["mean_in_sd"] > 0.25).any()))
