"""Standard errors that allow for serial dependence and for a model that is not quite right.

Each estimate is, to first order, a sum of contributions from the trades. Long batches of trades are
nearly independent whatever happens within them, so the scatter of their sums gives its variance.
"""

import numpy as np

from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.posterior.climb import differences
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.problem import Problem

BATCHES = 20
TILT = 1e-3  # times the mean cost: small enough for differences to give derivatives
TILTED_EVERY = 12  # bins, on a long tape


def batch_sd(sums: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The sd of the total of `sums` [bin, ...], whose bins end after `ends` trades."""
    firsts = np.unique(np.searchsorted(ends, np.arange(BATCHES) * ends[-1] / BATCHES, side="right"))
    shares = np.add.reduceat(np.diff(ends, prepend=0), firsts) / ends[-1]
    residuals = np.add.reduceat(sums, firsts) - np.multiply.outer(shares, sums.sum(axis=0))
    return np.sqrt(np.square(residuals).sum(axis=0) * len(firsts) / (len(firsts) - 1))


def robust_sds(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Sandwich errors for each free parameter, and for the sum of each field of Reading."""
    influence = named(posterior.slopes).log_likelihood.T @ posterior.normal.covariance
    parameters = batch_sd(influence, posterior.ends) / posterior.normal.sd * posterior.sd
    readings = batch_sd(posterior.binned + influence @ posterior.slopes.sum(axis=1), posterior.ends)
    return parameters, readings


def cost_error_variance(log_likelihood: np.ndarray, cost: np.ndarray, tilt: float) -> float:
    """The mean square error of the filtered `cost` [bin], summed, from a pass with this `tilt`.

    Where the value moves slowly, many trades' costs share one error. The tilted `log_likelihood`
    [node, bin] counts that: its curvature is the variance of the true sum given every trade, and its
    slope is the cost with the revisions that hindsight brings.
    """
    (slope,), (bend,) = differences(log_likelihood[:3])
    return float(max(-bend.sum() / tilt**2, 0.0) + np.square(slope / tilt - cost).sum())


def with_cost_error(readings: np.ndarray, problem: Problem, point: np.ndarray, cell: float) -> np.ndarray:
    """The summed `readings`, with that error at `point` in place of the sum of each trade's own variance."""
    passes, totals = problem.passes, named(readings)
    sizes, tilt = np.diff(passes.ends, prepend=0), TILT * problem.size / max(totals.spread, 1.0)
    query = problem.query(np.tile(point, (3, 1)), cell)._replace(tilt=tilt)
    chosen = np.arange(len(sizes)) % (TILTED_EVERY if can_subsample(passes) else 1) == 0
    found = named((passes([query], probes=False) if chosen.all() else passes.at_bins([query], chosen))[0])
    variance = cost_error_variance(found.log_likelihood, found.spread[0], tilt)
    return np.array(totals._replace(spread_variance=variance * problem.size / sizes[chosen].sum()))


def spread_sd(mean: Reading, sd: Reading) -> float:
    """Of the summed spread, from the summed readings' posterior. Known parameters would not fix it."""
    return float(np.hypot(sd.spread, np.sqrt(max(mean.spread_variance, 0.0))))
