"""Adaptive importance sampling from a Student t, with Pareto smoothing (Vehtari and others, 2024)."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, gammaln, logsumexp, softmax

from nsmm_jax.posterior.normal import Normal, balanced_normals, weighted_normal

FREEDOM = 8  # degrees, of the proposal
FLATTENING = 0.6
MOST_ADAPTATIONS = 6
GOOD_SHARE = 0.25  # of its points that a round must be worth, for the proposal to need no more adapting


class WeightedSample(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray  # [point], summing to 1
    log_evidence: float
    pareto_k: float  # the shape of the weights' tail: above 0.7, the sample is not to be trusted

    @property
    def effective(self) -> float:
        """The independent draws that it is worth."""
        return 1 / (self.weights @ self.weights)

    @property
    def normal(self) -> Normal:
        mean, covariance = weighted_normal(self.points, self.weights)
        return Normal(mean, covariance + 1e-18 * np.eye(len(mean)))  # even if one point has all the weight

    def resampled(self, count: int, seed: int = 0) -> np.ndarray:
        """Points in random order, each as often as its weight says, give or take one."""
        return self.points[_systematic(self.weights, count, seed)]


def importance_sample(
    log_density: Callable[[np.ndarray], np.ndarray], proposal: Normal, counts: Sequence[int]
) -> WeightedSample:
    """Adapt the proposal in rounds of `counts[0]` points, and then draw `counts[1]`."""
    for seed in range(1, MOST_ADAPTATIONS + 1):
        points, log_weights = _draw(log_density, proposal, counts[0], seed)
        weights, power = softmax(log_weights), 1.0
        good = weights @ weights * GOOD_SHARE * counts[0] < 1
        # Flattened weights move the proposal only as far as the sample can tell.
        while (effective := 1 / (weights @ weights)) < min(
            4 * points.shape[1], counts[0] / 4
        ) and power > 1e-3:
            weights = softmax((power := power / 2) * log_weights)
        found, kept = weighted_normal(points, weights), points.shape[1] / (points.shape[1] + effective)
        proposal = Normal(found.mean, kept * proposal.covariance + (1 - kept) * found.covariance)
        if good:
            break
    points, log_weights = _draw(log_density, proposal, counts[1], 0)
    return _smoothed_sample(points, log_weights - np.log(counts[1]))


def reweighed(
    sample: WeightedSample, log_ratio: Callable[[np.ndarray], np.ndarray], count: int
) -> WeightedSample:
    """About `count` of the points, for a density that is dearer to work out: the old one times a ratio.

    They are chosen by flattened weights, so that some come from where the old density was too low.
    """
    chances = sample.weights**FLATTENING / np.sum(sample.weights**FLATTENING)
    chosen, times = np.unique(_systematic(chances, count, 0), return_counts=True)
    log_weights = np.log(sample.weights[chosen] * times / (count * chances[chosen])) + log_ratio(
        sample.points[chosen]
    )
    return _smoothed_sample(sample.points[chosen], log_weights + sample.log_evidence)


def _smoothed_sample(points: np.ndarray, log_weights: np.ndarray) -> WeightedSample:
    smoothed, pareto_k = pareto_smoothed(np.nan_to_num(log_weights, nan=-1e300, neginf=-1e300))
    return WeightedSample(points, softmax(smoothed), float(logsumexp(smoothed)), pareto_k)


def _systematic(weights: np.ndarray, count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    marks = (rng.permutation(count) + rng.uniform()) / count
    return np.minimum(np.searchsorted(weights.cumsum(), marks), len(weights) - 1)


def pareto_smoothed(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The largest weights replaced by quantiles of a generalised Pareto law fitted to them, and its shape."""
    count = int(np.ceil(min(len(log_weights) / 5, 3 * np.sqrt(len(log_weights)))))
    cut, *tail = np.argsort(log_weights)[-count - 1 :]
    top = log_weights.max()
    floor = np.exp(log_weights[cut] - top)
    excess = np.exp(log_weights[tail] - top) - floor
    if not (quartile := excess[int(count / 4 + 0.5) - 1]) > 1e-200:
        return log_weights, 0.0 if excess[-1] < 1e-9 else np.inf
    # Zhang and Stephens's (2009) estimate: a mean over a grid of rates, weighed by the profile likelihood.
    grid = 30 + int(np.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = softmax(count * (np.log(-rates / shapes) - shapes)) @ rates
    shape = np.log1p(-rate * excess).mean()
    scale, shape = -shape / rate, (count * shape + 5) / (count + 10)
    quantiles = scale * np.expm1(-shape * np.log1p(-(np.arange(count) + 0.5) / count)) / shape
    smoothed = log_weights.copy()
    smoothed[tail] = top + np.minimum(np.log(quantiles + floor), 0)
    return smoothed, float(shape)


def _draw(
    log_density: Callable[[np.ndarray], np.ndarray], proposal: Normal, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    (standard, log_proposal), root = _student(count, len(proposal.mean), seed), proposal.root
    points = proposal.mean + standard @ root
    log_weights = log_density(points) - log_proposal + np.linalg.slogdet(root)[1]
    return points, np.nan_to_num(log_weights, nan=-1e300, neginf=-1e300)


@functools.lru_cache(maxsize=64)
def _student(count: int, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread points from a standard t, and their log density."""
    chi_squares = 2 * gammaincinv(FREEDOM / 2, (np.arange(count // 2) + 0.5) / (count // 2))
    points = balanced_normals(count, size, seed) * np.tile(np.sqrt(FREEDOM / chi_squares), 2)[:, None]
    constant = gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
    return points, constant - (FREEDOM + size) / 2 * np.log1p(np.square(points).sum(axis=1) / FREEDOM)
