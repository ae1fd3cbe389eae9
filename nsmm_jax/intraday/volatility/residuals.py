"""What the price changes say of each step of the value and each price's noise.

The price is the value plus noise. Step i of the value has variance `steps[i]` and the noise in
price i has variance `noises[i]`, so the changes have a tridiagonal covariance.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.measures.tridiagonal import Tridiagonal


class Residuals(NamedTuple):
    """Of the steps or of the noises (de Jong and Penzer, 1998). Each is [order].

    The log-likelihood's derivative in a term's variance is (pull² − precision) / 2.
    """

    pull: np.ndarray  # times the term's variance, this is its posterior mean
    precision: np.ndarray  # the variance of `pull` under the model

    def without(self, extra: np.ndarray) -> "Residuals":
        """As each would be if its own variance, and no other's, were less by `extra`."""
        factor = 1 / np.maximum(1 - extra * self.precision, 1e-12)
        return Residuals(self.pull * factor, self.precision * factor)

    @property
    def size(self) -> np.ndarray:
        """The best estimate of an extra term, of any size, in this place."""
        return self.pull / self.precision

    @property
    def squared_score(self) -> np.ndarray:
        """`size` over its standard error, squared."""
        return self.pull**2 / self.precision


def residuals(change: np.ndarray, steps: np.ndarray, noises: np.ndarray) -> tuple[Residuals, Residuals]:
    """Those of the steps and those of the noises."""
    covariance = Tridiagonal(steps + noises + np.append(0.0, noises[:-1]), -noises)
    pull = covariance.solve(change)
    precision, beside = covariance.inverse_bands()
    return (
        Residuals(pull, precision),
        Residuals(-np.diff(pull, append=0.0), precision + np.append(precision[1:], 0.0) - 2 * beside),
    )
