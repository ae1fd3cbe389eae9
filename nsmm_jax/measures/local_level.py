"""The Kalman local level: a Brownian log value, seen through independent normal noise."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy.linalg import cho_solve_banded, cholesky_banded

LOG_RATIOS = (-25.0, 15.0)  # of the value's variance over a mean gap to the noise's


class LocalLevel(NamedTuple):
    variance_rate: float  # of the log value, per unit of the gaps
    noise_variance: float


def local_level(changes: np.ndarray, gaps: np.ndarray) -> LocalLevel:
    """Maximum likelihood from changes in log price, NaN where a day opens, and the gaps before them.

    The changes have a tridiagonal covariance, whose Cholesky factor is the Kalman filter.
    """
    rows = np.flatnonzero(~np.isnan(changes))
    change, gap = changes[rows], gaps[rows]
    if not gap.any() or not change.any():
        return LocalLevel(
            0.0 if gap.any() else np.nan, float(np.square(change).sum() / max(2 * len(rows), 1))
        )
    neighbours = np.append(-1.0 * (np.diff(rows) == 1), 0.0)

    def profile(log_ratio: float) -> tuple[float, float]:
        factor = cholesky_banded([2 + np.exp(log_ratio) * gap / gap.mean(), neighbours], lower=True)
        noise = np.mean(change * cho_solve_banded((factor, True), change))
        return np.log(noise) / 2 + np.log(factor[0]).mean(), noise

    best = scipy.optimize.minimize_scalar(lambda log_ratio: profile(log_ratio)[0], bounds=LOG_RATIOS).x
    noise = float(profile(best)[1])
    return LocalLevel(float(noise * np.exp(best) / gap.mean()), noise)
