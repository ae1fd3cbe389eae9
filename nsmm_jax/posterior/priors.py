"""NumPyro priors as a NumPy function of the coordinates, with its derivatives.

Each prior is tabulated once, so that a fit neither calls nor compiles anything for it again.
"""

import functools

import jax
import numpy as np
from numpyro.distributions import Distribution

from nsmm_jax.posterior.ranges import FARTHEST, Ranges

# The table's nodes are closest near zero, and reach a million.
SPACING, HALF = 0.005, 2900
NODES = np.sinh(SPACING * np.arange(-HALF, HALF + 1))
IMPOSSIBLE = -1e12


class LogPrior:
    """Of independent `priors`."""

    def __init__(self, priors: tuple[Distribution, ...], ranges: Ranges) -> None:
        self._table = _tabulate(priors, tuple(ranges.low), tuple(ranges.high))
        self._offsets = HALF + len(NODES) * np.arange(len(priors))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """For `points` [..., axis]."""
        (height, slope, bend), step = self._nearest(points)
        return np.sum(height + step * (slope + step * bend / 2), axis=-1)

    def derivatives(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and minus the Hessian where that is positive."""
        (_, slope, bend), step = self._nearest(point)
        return slope + step * bend, np.diag(np.maximum(-bend, 0))

    def _nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        node = np.clip(np.rint(np.arcsinh(points) / SPACING).astype(int), -HALF, HALF)
        return self._table.take(node + self._offsets, axis=1), points - NODES.take(node + HALF)


@functools.lru_cache(maxsize=64)
def _tabulate(
    priors: tuple[Distribution, ...], low: tuple[float, ...], high: tuple[float, ...]
) -> np.ndarray:
    """[height, slope or second derivative; axis and node]."""
    ranges = Ranges(np.array(low), np.array(high))
    points = np.where(ranges.free, NODES[:, None], np.clip(NODES[:, None], -FARTHEST, FARTHEST))
    densities = np.reshape(list(map(_log_prob, priors, ranges.values(points).T)), (-1, len(NODES)))
    height = densities + (np.log(np.abs(ranges.slope(points))) - np.abs(NODES[:, None] - points)).T
    height = np.clip(np.nan_to_num(height, nan=IMPOSSIBLE), IMPOSSIBLE, -IMPOSSIBLE)
    slope = np.gradient(height, NODES, axis=1)
    return np.reshape([height, slope, np.gradient(slope, NODES, axis=1)], (3, -1))


@jax.jit
def _log_prob(prior: Distribution, values: jax.Array) -> jax.Array:
    """One prior at a time, so that all those of a family share a compilation."""
    return prior.log_prob(values)
