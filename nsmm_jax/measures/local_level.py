"""The Kalman local level: a Brownian log value, seen through independent normal noise."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.optimize on first use

from nsmm_jax.measures.tridiagonal import Tridiagonal

LOG_RATIOS = (-25.0, 15.0)  # of the value's variance over a mean gap to the noise's


class LocalLevel(NamedTuple):
    variance_rate: float  # of the log value, per unit of the gaps
    noise_variance: float


def local_level(changes: np.ndarray, gaps: np.ndarray) -> LocalLevel:
    """Maximum likelihood from changes in log price, NaN where a day opens, and the gaps before them.

    The changes have a tridiagonal covariance, whose factorisation is the Kalman filter.
    """
    rows = np.flatnonzero(~np.isnan(changes))
    change, gap = changes[rows], gaps[rows]
    if not gap.any() or not change.any():
        return LocalLevel(
            0.0 if gap.any() else np.nan, float(np.square(change).sum() / max(2 * len(rows), 1))
        )
    neighbours, relative_gap = np.append(-1.0 * (np.diff(rows) == 1), 0.0), gap / gap.mean()

    def profile(log_ratio: float) -> tuple[float, float]:
        covariance = Tridiagonal(2 + np.exp(log_ratio) * relative_gap, neighbours)
        noise = (change * covariance.solve(change)).sum() / len(change)
        return (np.log(noise) + covariance.log_determinant() / len(change)) / 2, noise

    best = scipy.optimize.minimize_scalar(lambda log_ratio: profile(log_ratio)[0], bounds=LOG_RATIOS).x
    noise = float(profile(best)[1])
    return LocalLevel(float(noise * np.exp(best) / gap.mean()), noise)
