"""The mean spread and the volatility of a book fit, each with the sd of its logarithm."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nsmm_jax.posterior.errors import batch_sd


class Estimate(NamedTuple):
    mean: float
    chance: float  # the relative error that a longer tape would remove
    unidentified: float = 0.0  # and that which it would not

    @property
    def sd(self) -> float:
        return self.mean * float(np.hypot(self.chance, self.unidentified))

    def row(self, probabilities: tuple[float, ...]) -> list[float]:
        """Of a summary. Its sd is robust already."""
        quantiles = self.mean * np.exp(np.hypot(self.chance, self.unidentified) * ndtri(probabilities))
        return [self.mean, self.sd, self.sd, *quantiles]


def mean_of(spreads: np.ndarray, unidentified: float) -> Estimate:
    """Spreads are serially dependent, so the error of their mean is from the scatter of long batches.

    Even if all are equal, one more trade could differ.
    """
    total = spreads.sum()
    chance = batch_sd(spreads, np.arange(len(spreads)) + 1) / total if total else 0.0
    return Estimate(float(spreads.mean()), max(float(chance), 1 / len(spreads)), unidentified)
