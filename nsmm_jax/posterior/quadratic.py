"""The normal that best fits a posterior across its bulk, by least squares on its log density.

Laplace's approximation sees only the peak. On a few thousand trades that misplaces skewed parameters by
up to a standard deviation, and a few hundred points put it right.
"""

import numpy as np

from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.importance import Cloud
from nsmm_jax.posterior.scores import Component, Sample, even_normal

ROUND, MOST_ROUNDS = 128, 7  # points in a round, and rounds
WORTH = 110  # effective points
FITTED_SHARE = 0.55  # the weights are flattened until this share of the points count
RIDGE = 0.003  # towards the last normal
LEAST_CURVATURE = 0.3  # as a share of the last normal's


def fit_normal(sample: Sample, count: int) -> Cloud | None:
    """`count` even points of the normal, or None if the posterior is too unlike one."""
    normal = sample.guess
    for number in range(1, MOST_ROUNDS + 1):
        sample.add(even_normal(normal, ROUND, number), [Component(normal, ROUND)])
        weights = sample.flattened(1.0, FITTED_SHARE * len(sample.scores))
        normal = _refitted(normal, sample.scores, sample.log_posterior, weights)
        if sample.effective() > WORTH:
            scores = even_normal(normal, count)
            slopes = _least_squares(_linear(sample.scores - normal.point), sample.readings, weights, 0.0)
            readings = _linear(scores - normal.point) @ slopes
            return Cloud(
                sample.points(scores), np.full(count, 1 / count), readings, sample.cloud().log_evidence
            )
    return None


def _refitted(normal: Peak, scores: np.ndarray, log_density: np.ndarray, weights: np.ndarray) -> Peak:
    size, root = len(normal.point), np.linalg.cholesky(normal.covariance)
    white, pairs = np.linalg.solve(root, (scores - normal.point).T).T, np.triu_indices(size)
    misfit = log_density + np.square(white).sum(axis=1) / 2
    terms = np.column_stack([_linear(white), white[:, pairs[0]] * white[:, pairs[1]]])
    _, slope, bends = np.split(
        _least_squares(terms, misfit - weights @ misfit, weights, RIDGE), [1, size + 1]
    )
    bend = np.zeros((size, size))
    bend[pairs] = bends
    curvatures, axes = np.linalg.eigh(np.eye(size) - bend - bend.T)
    covariance = axes / np.maximum(curvatures, LEAST_CURVATURE) @ axes.T
    return Peak(normal.point + root @ covariance @ slope, root @ covariance @ root.T)


def _linear(offsets: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(offsets)), offsets])


def _least_squares(terms: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float) -> np.ndarray:
    weighted = terms.T * weights
    return np.linalg.solve(weighted @ terms + ridge * np.eye(len(weighted)), weighted @ targets)
