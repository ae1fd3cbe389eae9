"""Standard errors that allow for serial dependence and for a model that is not quite right.

Each estimate is, to first order, a sum of contributions from the trades. Long batches of trades are
nearly independent whatever happens within them, so the scatter of their sums gives its variance.
"""

import numpy as np

from nsmm_jax.inference.posterior import Posterior
from nsmm_jax.lattice.passes import named

BATCHES = 20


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
