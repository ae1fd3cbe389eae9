"""A mixture fitted to the chains' draws. Proposals from it leap between modes that NUTS seldom crosses."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

ITERATIONS = 12
SHRINKAGE = 3  # draws for each axis, by which a part's covariance leans to the mean one
DEGREES_OF_FREEDOM = 12


class Mixture(NamedTuple):
    """Of Student laws."""

    weights: np.ndarray  # [part]
    means: np.ndarray  # [part, axis]
    roots: np.ndarray  # [part, axis, axis], lower triangular
    whiteners: np.ndarray  # their inverses

    @classmethod
    def fitted(cls, chains: np.ndarray) -> Self:
        """By EM, to [chain, draw, axis]. Each half of a chain starts a part: it may have kept to a mode."""
        points, parts = chains.reshape(-1, chains.shape[-1]), 2 * len(chains)
        shares, size = np.eye(parts)[:, np.arange(len(points)) * parts // len(points)], points.shape[1]
        for _ in range(ITERATIONS):
            counts = shares.sum(axis=1) + 1e-9
            means = shares @ points / counts[:, None]
            apart = points - means[:, None]
            scatter = (apart * shares[..., None]).swapaxes(1, 2) @ apart
            usual, lean = scatter.sum(axis=0) / len(points) + 1e-6 * np.eye(size), SHRINKAGE * size
            roots = np.linalg.cholesky((scatter + lean * usual) / (counts + lean)[:, None, None])
            mixture = cls(counts / counts.sum(), means, roots, np.linalg.inv(roots))
            shares = softmax(mixture._log_parts(points), axis=0)
        # A small mode must be proposed more often than it is visited, or chains would linger in it.
        return mixture._replace(weights=np.sqrt(mixture.weights) / np.sqrt(mixture.weights).sum())

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        part, normal = (
            rng.choice(len(self.means), count, p=self.weights),
            rng.standard_normal((count, self.means.shape[1], 1)),
        )
        scale = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (count, 1)))
        return self.means[part] + scale * (self.roots[part] @ normal)[..., 0]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """[point], but for a constant."""
        return np.logaddexp.reduce(self._log_parts(points))

    def _log_parts(self, points: np.ndarray) -> np.ndarray:
        squares = np.square((points - self.means[:, None]) @ self.whiteners.swapaxes(1, 2)).sum(axis=-1)
        levels = np.log(self.weights) + np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        power = (DEGREES_OF_FREEDOM + points.shape[1]) / 2
        return levels[:, None] - power * np.log1p(squares / DEGREES_OF_FREEDOM)
