"""Default fits against references that share their likelihood and nothing else of the engine.

Up to 3,000 trades the reference is NUTS. On a longer tape that would take hours, so it is plain importance
sampling of the whole tape's likelihood, on the fit's two finest lattices, from a wide Student t.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special, stats

import nsmm_jax as nj
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.lattice.extrapolation import extrapolated
from nsmm_jax.runtime.precision import float64
from validation.common import data_folder

LONGEST_BY_NUTS, POINTS = 3000, 600
REFERENCES = {  # σ, its sd, ρ and its sd by the paper's estimator, from a slow filter over all prices
    "simulated": (0.32705, 0.00416, 0.19586, 0.00362),
    "ibm_1999": (0.32480, 0.00177, 0.28840, 0.00130),
    "ibm_1990": (0.17040, 0.00125, 0.09843, 0.00153),
}


def real(name: str) -> pd.DataFrame:
    return pd.read_csv(data_folder() / f"trades/{name}.csv.gz", parse_dates=["time"])[["time", "price"]]


@float64
def by_importance(fit: nj.Fit) -> pd.DataFrame:
    space, normal = fit.space, fit.posterior.normal
    proposal = stats.multivariate_t(normal.mean, 1.1 * normal.covariance, df=10, seed=0)
    points, filter = (
        proposal.rvs(POINTS // 2),
        filter_for(fit.model, fit.covariates, space.params(normal.mean)),
    )
    points = np.vstack([points, 2 * normal.mean - points])
    filter.sums(space.params(points[:4]), fit.posterior.accuracy.cell)  # widens the windows
    heights = extrapolated(filter, space.params(points), fit.posterior.accuracy.cell).sum(axis=1)
    weights = special.softmax(heights + space.log_prior(points) - proposal.logpdf(points))
    mean = weights @ space.values(points)
    sd = np.sqrt(weights @ np.square(space.values(points) - mean))
    return pd.DataFrame({"mean": mean, "sd": sd, "ess": 1 / (weights @ weights)}, list(space.names))


def errors(fit: nj.Fit, reference: pd.DataFrame) -> dict[str, object]:
    found = fit.summary().loc[reference.index]
    means, sds = (
        ((found["mean"] - reference["mean"]) / reference["sd"]).abs(),
        (found["sd"] / reference["sd"] - 1).abs(),
    )
    return {
        "mean_in_sd": means.max(),
        "of": means.idxmax(),
        "sd": sds.max(),
        "sd_of": sds.idxmax(),
        "reported": fit.posterior.accuracy.error,
        "reference_ess": reference["ess"].min() if "ess" in reference else np.inf,
    }


if __name__ == "__main__":
    model, rows = (sys.argv[1:] or ["nsmm"])[0], {}
    for name, trades in {
        "simulated": nj.simulate(101, model=model),
        "ibm_1999": real("ibm_1999")[90_000:],
    }.items():
        for size in (200, 3000, 30_000):
            fit = nj.fit(trades[:size], model)
            reference = nj.mcmc(trades[:size], model).table if size <= LONGEST_BY_NUTS else by_importance(fit)
            rows[f"{name}, {size} trades"] = errors(fit, reference)
            print(name, size, rows[f"{name}, {size} trades"], flush=True)
    for name, expected in REFERENCES.items() if model == "nsmm" else ():
        reference = pd.DataFrame(np.reshape(expected, (2, 2)), ["sigma", "rho"], ["mean", "sd"])
        rows[f"{name}, the paper's"] = errors(nj.fit(real(name), model, clustering="frequencies"), reference)
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
