"""Points as normal scores of their priors, where a parameter that the trades hardly inform is normal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, ndtri, ndtri_exp, softmax

from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.importance import Cloud, even_uniforms
from nsmm_jax.posterior.posterior import weighted_normal
from nsmm_jax.posterior.space import Space

GUESS_POINTS = 1024


class Component(NamedTuple):
    normal: Peak
    share: float

    def log_density(self, scores: np.ndarray) -> np.ndarray:
        """Times its share, and without the constant that all normals have."""
        root = np.linalg.cholesky(self.normal.covariance)
        white = np.einsum("ij,pj->pi", np.linalg.inv(root), scores - self.normal.point)
        return np.log(self.share / np.diag(root).prod()) - np.square(white).sum(axis=1) / 2


class Sample:
    """Scores drawn from several normals, and weighed as if from their mixture.

    `evaluate` gives [point, field of Reading]. `guess` is the `peak` as a normal in scores.
    """

    def __init__(self, space: Space, evaluate: Callable[[np.ndarray], np.ndarray], peak: Peak) -> None:
        self.evaluate, self.prior = evaluate, Peak(np.zeros(len(space)), np.eye(len(space)))
        tables = [_table(space, peak, axis) for axis in range(len(space))]
        self._coordinates, self._scores, log_masses = zip(*tables, strict=True)
        self._log_mass = sum(log_masses)
        near = np.column_stack(
            list(map(np.interp, even_normal(peak, GUESS_POINTS).T, self._coordinates, self._scores))
        )
        self.guess = weighted_normal(near, np.full(GUESS_POINTS, 1 / GUESS_POINTS))
        self.scores, self._log_drawn = np.empty((0, len(space))), np.empty(0)
        self._sources: list[Component] = []
        self.readings = np.empty((0, len(Reading._fields)))

    def points(self, scores: np.ndarray) -> np.ndarray:
        return np.column_stack(list(map(np.interp, scores.T, self._scores, self._coordinates)))

    def add(self, scores: np.ndarray, sources: list[Component]) -> None:
        """Filter at `scores`, of which each of the `sources` gave its share, as a count."""
        self._sources += sources
        old = np.logaddexp(self._log_drawn, _log_density(sources, self.scores))
        self._log_drawn = np.append(old, _log_density(self._sources, scores))
        self.scores = np.concatenate([self.scores, scores])
        self.readings = np.concatenate([self.readings, self.evaluate(self.points(scores))])
        self.log_posterior = named(self.readings).log_likelihood - np.square(self.scores).sum(axis=1) / 2
        self._log_weights = self.log_posterior - self._log_drawn

    def cloud(self) -> Cloud:
        evidence = logsumexp(self._log_weights) + self._log_mass
        return Cloud(self.points(self.scores), softmax(self._log_weights), self.readings, evidence)

    def effective(self, power: float = 1.0) -> float:
        return 1 / np.square(softmax(power * self._log_weights)).sum()

    def flattened(self, power: float, fewest: float) -> np.ndarray:
        """The weights to that `power`, or to a lower one if that leaves under `fewest` effective points."""
        if self.effective(power) < fewest:
            power = brentq(lambda lower: self.effective(lower) - fewest, 0, power)
        return softmax(power * self._log_weights)


def even_normal(normal: Peak, count: int, seed: int = 0) -> np.ndarray:
    white = ndtri(even_uniforms(count, len(normal.point), seed))
    return normal.point + np.einsum("ij,pj->pi", np.linalg.cholesky(normal.covariance), white)


def _table(space: Space, peak: Peak, axis: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Coordinates, closest around the `peak`; their scores; and the log of the prior's mass in the range."""
    around = peak.point[axis] + peak.sd[axis] * np.linspace(-8, 8, 321)
    grid = np.sort(np.append(np.linspace(-40, 25, 2601), around))
    density = np.maximum(space.log_prior_along((grid[1:] + grid[:-1]) / 2, axis), -300)
    masses = density + np.log(np.maximum(np.diff(grid), 1e-12))
    below, above = np.logaddexp.accumulate(masses), np.logaddexp.accumulate(masses[::-1])[::-1]
    odds = below[:-1] - above[1:]
    return grid[1:-1], -np.sign(odds) * ndtri_exp(log_expit(-np.abs(odds))), below[-1]


def _log_density(mixture: list[Component], scores: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce([each.log_density(scores) for each in mixture])
