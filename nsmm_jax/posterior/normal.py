"""Normal approximations, and moments of weighted points."""

from typing import NamedTuple

import numpy as np


class Normal(NamedTuple):
    mean: np.ndarray  # [axis]
    covariance: np.ndarray  # [axis, axis]

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    @property
    def root(self) -> np.ndarray:
        """[step, axis]: independent steps of one sd, each as nearly along one axis as they can be."""
        values, vectors = np.linalg.eigh(self.covariance / np.outer(self.sd, self.sd))
        return (vectors * np.sqrt(np.maximum(values, 1e-12))) @ vectors.T * self.sd

    def shift(self, gradient: np.ndarray) -> np.ndarray:
        """[axis]: how many sd the mean would move if `gradient` were added to the log density's."""
        return np.abs(self.covariance @ gradient) / self.sd


def weighted_normal(points: np.ndarray, weights: np.ndarray) -> Normal:
    """The mean and covariance of `points` [point, axis], for `weights` that sum to 1."""
    mean = weights @ points
    return Normal(mean, (points - mean).T * weights @ (points - mean))


def balanced_normals(count: int, size: int, seed: int = 0) -> np.ndarray:
    """[count, size] standard normals in opposite pairs, with exactly unit covariance if there are enough."""
    half = np.random.default_rng(seed).standard_normal((count // 2, size))
    left, values, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(max(len(half), size)) if len(values) else half
    return np.concatenate([half, -half])
