"""A mixture of Student laws, to propose points of a posterior that is curved or has several modes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, softmax

from nsmm_jax.posterior.normal import Normal

FREEDOM = 12  # degrees, of each part
EM_STEPS = 6
INERTIA = 2  # points for each axis, which a part's earlier shape counts for when it is fitted again


class Mixture(NamedTuple):
    shares: np.ndarray  # [part]
    means: np.ndarray  # [part, axis]
    roots: np.ndarray  # [part, axis, axis] Cholesky factors of the scales
    whiteners: np.ndarray  # their inverses

    @classmethod
    def of(cls, parts: Sequence[Normal], shares: np.ndarray | None = None) -> Self:
        roots = np.linalg.cholesky([part.covariance for part in parts])
        shares = np.ones(len(parts)) if shares is None else shares
        return cls(
            shares / shares.sum(), np.array([part.mean for part in parts]), roots, np.linalg.inv(roots)
        )

    def refitted(self, points: np.ndarray, weights: np.ndarray) -> Self:
        """By weighted EM from here. A small mode gets more than its share, or it would seldom be seen."""
        mixture, size = self, points.shape[1]
        for _ in range(EM_STEPS):
            belongs, parts = softmax(mixture._log_parts(points), axis=0) * weights + 1e-100, []
            for row, mean, root in zip(belongs, self.means, self.roots, strict=True):
                row = row / row.sum()
                own = 1 / (1 + INERTIA * size * (row @ row))
                apart = points - (centre := mean + own * (row @ points - mean))
                parts.append(Normal(centre, own * (apart.T * row @ apart) + (1 - own) * root @ root.T))
            mixture = self.of(parts, belongs.sum(axis=1))
        return self.of(parts, np.sqrt(mixture.shares))

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        size = self.means.shape[1]
        standard = rng.standard_normal((count, size)) * np.sqrt(FREEDOM / rng.chisquare(FREEDOM, (count, 1)))
        groups = np.split(standard, rng.multinomial(count, self.shares).cumsum()[:-1])
        parts = zip(self.means, self.roots, groups, strict=True)
        return np.vstack([mean + group @ root.T for mean, root, group in parts])

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self._log_parts(points))

    def _log_parts(self, points: np.ndarray) -> np.ndarray:
        """[part, point], each times its share."""
        size = points.shape[1]
        squares = np.square((points - self.means[:, None]) @ self.whiteners.swapaxes(1, 2)).sum(axis=-1)
        constant = gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
        levels = np.log(self.shares) + np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        return constant + levels[:, None] - (FREEDOM + size) / 2 * np.log1p(squares / FREEDOM)
