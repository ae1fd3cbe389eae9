"""Standard errors that allow for serial dependence and for a model that is not quite right.

Each estimate is, to first order, a sum of contributions from the trades. Long batches of trades are
nearly independent whatever happens within them, so the scatter of their sums gives its variance.
"""

import numpy as np

from nsmm_jax.lattice.filter import Reading
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space

BATCHES = 20


def batch_sd(sums: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The sd of the total of `sums` [bin, ...], whose bins end after `ends` trades."""
    firsts = np.unique(np.searchsorted(ends, np.arange(BATCHES) * ends[-1] / BATCHES, side="right"))
    shares = np.add.reduceat(np.diff(ends, prepend=0), firsts) / ends[-1]
    residuals = np.add.reduceat(sums, firsts) - np.multiply.outer(shares, sums.sum(axis=0))
    return np.sqrt(np.square(residuals).sum(axis=0) * len(firsts) / max(len(firsts) - 1, 1))


def influence(posterior: Posterior) -> np.ndarray:
    """[bin, axis]: what each bin adds to the posterior's mean, in the coordinates."""
    return posterior.scores @ posterior.normal.covariance


def parameter_influence(space: Space, posterior: Posterior) -> np.ndarray:
    """[bin, parameter]: the same for the parameters themselves, scaled to allow for the posterior's skew."""
    jacobian = space.jacobian(posterior.normal.mean)
    linear_sd = np.sqrt(np.diag(jacobian @ posterior.normal.covariance @ jacobian.T))
    return influence(posterior) @ jacobian.T * posterior.sd / linear_sd


def robust_reading_sds(posterior: Posterior) -> Reading:
    """Sandwich errors for the sums of the readings."""
    return Reading(
        *batch_sd(posterior.binned + influence(posterior) @ posterior.reading_slopes, posterior.ends)
    )


def spread_sd(mean: Reading, sd: Reading) -> float:
    """Of the summed spread, from the summed readings' posterior. Known parameters would not fix it."""
    return float(np.hypot(sd.spread, np.sqrt(max(mean.spread_variance, 0.0))))
