"""The parameters' posterior, as plain arrays, whichever way it was worked out."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from nsmm_jax.posterior.climb import Peak

DRAWS = 4000
MARGINAL_POINTS = 257
NEXT_LATTICE = 0.25  # the share of a lattice's gain that the next is taken to make, until more is known
SPREAD_ERROR = 0.03  # a relative error in the spread that counts like one posterior sd


class Accuracy(NamedTuple):
    """How the posterior was worked out, and the numerical error that is left."""

    cell: float  # the finest lattice's spacing, in ticks
    nodes: int  # parameter vectors filtered for the final answer
    lattice_error: float  # in posterior standard deviations
    parameter_error: float  # likewise, from interpolating or sampling between the nodes
    window_loss: float  # log-likelihood lost by a narrower window than the one used
    lost_trades: int  # whose probability was too small for float64

    @property
    def error(self) -> float:
        return math.hypot(self.lattice_error, self.parameter_error)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays run over the free parameters in order. Readings are summed over all the trades."""

    mean: np.ndarray  # [parameter]
    sd: np.ndarray  # [parameter]
    marginals: np.ndarray  # [parameter, (value, density), point]
    draws: np.ndarray  # [draw, parameter], equally weighted
    normal: Peak  # mean and covariance in the space's coordinates
    log_evidence: float  # log ∫ likelihood × prior
    reading_mean: np.ndarray  # [field of Reading]
    reading_sd: np.ndarray  # [field of Reading]
    ends: np.ndarray  # [bin] the trades up to the end of each bin
    binned: np.ndarray  # [bin, field of Reading] at `normal.point`
    slopes: np.ndarray  # [parameter, bin, field of Reading] of `binned` in the coordinates
    accuracy: Accuracy

    def __post_init__(self) -> None:
        # Sums depend on the memory order in their last bit, and a loaded fit must give the same ones.
        for name in ("draws", "binned", "slopes"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name)))

    def quantiles(self, probabilities: tuple[float, ...]) -> np.ndarray:
        """[parameter, probability]."""
        table = np.empty((len(self.marginals), len(probabilities)))
        for row, (values, density) in zip(table, self.marginals, strict=True):
            below = cumulative_trapezoid(density, values, initial=0)
            row[:] = np.interp(probabilities, below / below[-1], values)
        return table


def average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the first axis. `@` would start BLAS threads, which then spin against the filter's."""
    return np.einsum("p,p...->...", weights, values)


def weighted_normal(points: np.ndarray, weights: np.ndarray) -> Peak:
    """The mean and covariance of `points` [point, axis], for `weights` that sum to 1."""
    mean = average(points, weights)
    return Peak(mean, np.einsum("pi,pj->ij", (points - mean) * weights[:, None], points - mean))


def matched(points: np.ndarray, normal: Peak) -> np.ndarray:
    """`points`, moved and stretched a little to have exactly this mean and covariance."""
    own = weighted_normal(points, np.full(len(points), 1 / len(points)))
    white = np.linalg.solve(np.linalg.cholesky(own.covariance), (points - own.point).T)
    return normal.point + (np.linalg.cholesky(normal.covariance) @ white).T


def resample(weights: np.ndarray, rng: np.random.Generator, count: int = DRAWS) -> np.ndarray:
    """`count` indices in random order, each appearing as often as its weight says, give or take one."""
    marks = (rng.permutation(count) + rng.uniform()) / count
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)
