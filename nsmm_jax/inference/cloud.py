"""A posterior over many parameters, as a cloud of points.

On a long tape it is normal in the space's coordinates. On a short one it is not, but the filter is
then cheap enough to weigh every point of the cloud.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from nsmm_jax.inference.climb import Peak, differences, newton_step, star
from nsmm_jax.inference.posterior import (
    MARGINAL_POINTS,
    Accuracy,
    Posterior,
    average,
    matched,
    resample,
    weighted_normal,
)
from nsmm_jax.inference.problem import Problem
from nsmm_jax.inference.surface import NEXT_LATTICE
from nsmm_jax.lattice.passes import named

LONGEST_WEIGHED = 600  # trades
ROUNDS = (1024, 1024, 4096)  # points in each round of importance sampling
INFLATION = 1.25  # of the proposal's scale
TOP_LATTICE = 3


class Local(NamedTuple):
    """The readings [star node, bin, field] around the peak, extrapolated to a cell of zero."""

    peak: Peak
    arms: np.ndarray
    sums: np.ndarray
    correction: np.ndarray  # what the extrapolation added to the lattice of the climb
    cell: float
    error: float


class Cloud(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray
    readings: np.ndarray  # [point, field]
    log_evidence: float
    error: float


def cloud_posterior(problem: Problem, peak: Peak, tolerance: float) -> Posterior:
    local, space = _extrapolate(problem, peak, tolerance), problem.space
    cloud = _weighed(problem, local) if problem.size <= LONGEST_WEIGHED else _normal(problem, local)
    values, weights = space.values(cloud.points), cloud.weights
    mean, readings = average(values, weights), average(cloud.readings, weights)
    normal = weighted_normal(cloud.points, weights)
    marginals = [_marginal(problem, cloud, normal, axis) for axis in range(len(space))]
    slopes = np.linalg.solve(local.arms, differences(local.sums)[0].reshape(len(space), -1))
    lost = round(named(local.sums[0]).lost.sum())
    nodes = len(local.sums) + sum(ROUNDS) * (problem.size <= LONGEST_WEIGHED)
    return Posterior(
        mean=mean,
        sd=np.sqrt(average(np.square(values - mean), weights)),
        marginals=np.array(marginals),
        draws=values[resample(weights, np.random.default_rng(0))],
        normal=normal,
        log_evidence=cloud.log_evidence,
        reading_mean=readings,
        reading_sd=np.sqrt(average(np.square(cloud.readings - readings), weights)),
        ends=problem.passes.ends,
        binned=local.sums[0],
        slopes=slopes.reshape(len(space), *local.sums.shape[1:]),
        accuracy=Accuracy(local.cell, nodes, local.error, cloud.error, problem.passes.window_loss, lost),
    )


def _extrapolate(problem: Problem, peak: Peak, tolerance: float) -> Local:
    """Halve the cell until Richardson's extrapolation no longer moves the peak."""
    arms, cell = peak.arms(), problem.coarse_cell() / 2
    nodes = star(peak.point, arms)
    prior = problem.space.log_prior(nodes)
    coarse, climbed = problem.evaluate([(nodes, 2 * cell), (nodes, cell)])
    fine, before = climbed, coarse
    for level in range(1, TOP_LATTICE + 1):
        sums = (4 * fine - coarse) / 3
        peaks = [
            newton_step(peak.point, arms, named(part).log_likelihood, prior)[0] for part in (before, sums)
        ]
        error = NEXT_LATTICE * float(np.max(np.abs(peaks[1].point - peaks[0].point) / peaks[1].sd))
        if error < tolerance or level == TOP_LATTICE:
            break
        cell /= 2
        coarse, before, (fine,) = fine, sums, problem.evaluate([(nodes, cell)])
    return Local(Peak(peak.point, peaks[1].covariance), arms, sums, sums - climbed, cell, error)


def _linear(local: Local, at_star: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[point, field]: the totals of `at_star`, carried along their slopes to `points`."""
    totals = at_star.sum(axis=1)
    return totals[0] + (points - local.peak.point) @ np.linalg.solve(local.arms, differences(totals)[0])


def _standard_normal(count: int, dimensions: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import

    return ndtri(qmc.Sobol(dimensions, seed=seed).random(count))


def _normal(problem: Problem, local: Local) -> Cloud:
    """Laplace's approximation."""
    prior = problem.space.log_prior(star(local.peak.point, local.arms))
    log_likelihood = named(local.sums).log_likelihood
    peak, distance = newton_step(local.peak.point, local.arms, log_likelihood, prior)
    points = matched(_standard_normal(ROUNDS[-1], len(peak.point), 0), peak)
    height = log_likelihood[0].sum() + prior[0] + distance**2 / 2
    evidence = height + np.linalg.slogdet(2 * np.pi * peak.covariance)[1] / 2
    return Cloud(
        points, np.full(len(points), 1 / len(points)), _linear(local, local.sums, points), evidence, 0.0
    )


def _weighed(problem: Problem, local: Local) -> Cloud:
    """Importance sampling, each round's proposal fitted to the rounds before, and all rounds mixed."""
    proposals: list[Peak] = []
    proposal, dimensions = local.peak, len(local.peak.point)
    points, readings = np.empty((0, dimensions)), np.empty((0, local.sums.shape[-1]))
    for seed, count in enumerate(ROUNDS):
        proposals.append(Peak(proposal.point, proposal.covariance * INFLATION**2))
        new = (
            proposal.point
            + _standard_normal(count, dimensions, seed) @ np.linalg.cholesky(proposals[-1].covariance).T
        )
        sums = [
            problem.evaluate([(part, problem.coarse_cell() / 2)])[0].sum(axis=1)
            for part in np.split(new, count // 1024)
        ]
        points = np.concatenate([points, new])
        readings = np.concatenate([readings, np.concatenate(sums) + _linear(local, local.correction, new)])
        drawn = logsumexp(
            [np.log(n) + _log_density(q, points) for q, n in zip(proposals, ROUNDS, strict=False)], axis=0
        )
        log_weights = named(readings).log_likelihood + problem.space.log_prior(points) - drawn
        weights = np.exp(log_weights - logsumexp(log_weights))
        effective, fitted = 1 / np.square(weights).sum(), weighted_normal(points, weights)
        trust = effective / (effective + 2 * dimensions)
        proposal = Peak(*(trust * new + (1 - trust) * old for new, old in zip(fitted, proposal, strict=True)))
    return Cloud(points, weights, readings, float(logsumexp(log_weights)), float(effective**-0.5))


def _log_density(normal: Peak, points: np.ndarray) -> np.ndarray:
    white = np.linalg.solve(np.linalg.cholesky(normal.covariance), (points - normal.point).T)
    return -(np.square(white).sum(axis=0) + np.linalg.slogdet(2 * np.pi * normal.covariance)[1]) / 2


def _marginal(problem: Problem, cloud: Cloud, normal: Peak, axis: int) -> np.ndarray:
    """A kernel estimate of the density, with the points drawn in so that it keeps their variance."""
    centre, sd, bandwidth = normal.point[axis], normal.sd[axis], 0.25
    shrunk = centre + (cloud.points[:, axis] - centre) * np.sqrt(1 - bandwidth**2)
    coordinates = centre + sd * np.linspace(-6, 6, MARGINAL_POINTS)
    counts = np.bincount(
        np.abs(
            np.clip(np.rint((shrunk - coordinates[0]) / np.diff(coordinates[:2])), 0, MARGINAL_POINTS - 1)
        ).astype(int),
        cloud.weights,
        MARGINAL_POINTS,
    )
    density = np.convolve(counts, np.exp(-np.square((coordinates - centre) / (bandwidth * sd)) / 2), "same")
    density /= np.trapezoid(density, coordinates) * problem.space.slope(coordinates, axis)
    return np.array([problem.space.values(coordinates, axis), density])
