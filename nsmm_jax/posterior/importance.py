"""Adaptive importance sampling: the filter runs at every point, so nothing is assumed of the posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logsumexp, softmax, stdtrit

from nsmm_jax.lattice.passes import named
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.posterior import weighted_normal
from nsmm_jax.posterior.space import Space

INFLATION = 1.15  # of a proposal's scale


class Cloud(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray  # summing to 1
    readings: np.ndarray  # [point, field of Reading]
    log_evidence: float

    @property
    def effective(self) -> float:
        """The number of independent draws that it is worth, not counting what even spacing gains."""
        return float(1 / np.square(self.weights).sum())

    def thinned(self) -> "Cloud":
        """Without most of its light points, whose weight goes to the rest of them."""
        least = 1 / self.effective
        passed = np.floor(np.cumsum(np.minimum(self.weights / least, 1)) + 0.5)
        kept = np.diff(passed, prepend=0) > 0
        weights = np.maximum(self.weights[kept], least)
        return Cloud(self.points[kept], weights / weights.sum(), self.readings[kept], self.log_evidence)

    def reweighed(self, readings: np.ndarray) -> "Cloud":
        """Given better `readings` at its points."""
        log_weights = np.log(self.weights) + named(readings - self.readings).log_likelihood
        return Cloud(self.points, softmax(log_weights), readings, self.log_evidence + logsumexp(log_weights))


def even_uniforms(count: int, dimensions: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import

    return qmc.Sobol(dimensions, seed=seed).random(count)


class Importance:
    """Points from Student proposals, each fitted to the rounds before, and all weighed as one mixture.

    `evaluate` gives [point, prefix, field of Reading]: sums over each prefix of the tape that is of interest.
    """

    def __init__(self, space: Space, evaluate: Callable[[np.ndarray], np.ndarray]) -> None:
        self.space, self.evaluate = space, evaluate
        self.freedom = 2.0 + len(space)
        self.rounds: list[tuple[Peak, int]] = []
        self.points = np.empty((0, len(space)))
        self._sums: list[np.ndarray] = []

    def draw(self, around: Peak, count: int) -> None:
        """Add `count` points, a power of two."""
        root = INFLATION * np.linalg.cholesky(around.covariance)
        white = stdtrit(self.freedom, even_uniforms(count, len(self.space), len(self.rounds)))
        new = around.point + white @ root.T
        self._sums.append(self.evaluate(new))
        self.rounds.append((around, count))
        self.points = np.concatenate([self.points, new])
        drawn = logsumexp(
            [np.log(count) + self._log_density(around) for around, count in self.rounds], axis=0
        )
        self._log_ratio = self.space.log_prior(self.points) - drawn

    def cloud(self, prefix: int = -1) -> Cloud:
        readings = np.concatenate([sums[:, prefix] for sums in self._sums])
        log_weights = named(readings).log_likelihood + self._log_ratio
        weights = np.exp(log_weights - log_weights.max())
        return Cloud(
            self.points, weights / weights.sum(), readings, log_weights.max() + np.log(weights.sum())
        )

    def adapt(self, count: int, prefix: int = -1) -> None:
        """Add points around the posterior as it now seems, as far as the sample can be trusted to tell."""
        cloud = self.cloud(prefix)
        trust = cloud.effective / (cloud.effective + 2 * len(self.space))
        fitted, last = weighted_normal(cloud.points, cloud.weights), self.rounds[-1][0]
        point = fitted.point + (last.point - fitted.point) * (1 - trust) / 2
        self.draw(Peak(point, trust * fitted.covariance + (1 - trust) * last.covariance), count)

    def _log_density(self, around: Peak) -> np.ndarray:
        root, freedom = INFLATION * np.linalg.cholesky(around.covariance), self.freedom
        white = np.linalg.solve(root, (self.points - around.point).T)
        each = (
            -(freedom + 1) / 2 * np.log1p(white**2 / freedom) - betaln(0.5, freedom / 2) - np.log(freedom) / 2
        )
        return each.sum(axis=0) - np.log(np.diag(root)).sum()
