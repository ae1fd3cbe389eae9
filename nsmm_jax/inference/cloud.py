"""A posterior over many parameters, as a cloud of points.

On a long tape it is normal in the space's coordinates. On a short one it is not, but the filter is
then cheap enough to weigh every point of the cloud.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtri

from nsmm_jax.inference.ascent import NEAR, Tangent, ascend, curvature, rough_peak, tangent
from nsmm_jax.inference.climb import Peak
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
from nsmm_jax.inference.space import Space
from nsmm_jax.inference.surface import NEXT_LATTICE
from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Trades

LONGEST_WEIGHED = 600  # trades
ROUNDS = (1024, 1024, 4096)  # points in each round of importance sampling
INFLATION = 1.25  # of the proposal's scale
TOP_LATTICE = 3
# On a longer tape the tolerance is in the standard deviations of this many trades, which bounds the work.
PRECISE_TRADES = 500


class Local(NamedTuple):
    """The readings near the peak, extrapolated to a cell of zero."""

    tangent: Tangent
    coarse: Tangent  # on the lattice of the climb
    peak: Peak
    cell: float  # of that lattice
    error: float


class Cloud(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray
    readings: np.ndarray  # [point, field]
    log_evidence: float
    error: float


def cloud_posterior(space: Space, trades: Trades, tolerance: float) -> Posterior:
    start = rough_peak(space, trades)
    problem = Problem(space, trades, start)
    local = _extrapolate(problem, start.point, tolerance)
    cloud = _weighed(problem, local) if problem.size <= LONGEST_WEIGHED else _normal(problem, local)
    values, weights = space.values(cloud.points), cloud.weights
    mean, readings = average(values, weights), average(cloud.readings, weights)
    normal = weighted_normal(cloud.points, weights)
    marginals = [_marginal(problem, cloud, normal, axis) for axis in range(len(space))]
    lost = round(named(local.tangent.binned).lost.sum())
    nodes = 3 * len(space) + 2 + sum(ROUNDS) * (problem.size <= LONGEST_WEIGHED)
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
        binned=_carried(local.tangent, normal.point - local.tangent.point),
        slopes=local.tangent.slopes,
        accuracy=Accuracy(local.cell / 2, nodes, local.error, cloud.error, problem.passes.window_loss, lost),
    )


def _extrapolate(problem: Problem, start: np.ndarray, tolerance: float) -> Local:
    """Climb to the peak, and halve the cell until halving it once more no longer moves the peak."""
    cell = problem.coarse_cell()
    here = tangent(problem, start, cell)
    here, hessian = ascend(problem, here, here.information(), cell, NEAR)
    hessian = curvature(problem, here.point, hessian, cell)
    covariance = np.linalg.inv(hessian)
    tolerance *= max(1.0, problem.size / PRECISE_TRADES) ** 0.5
    for level in range(TOP_LATTICE + 1):
        here, hessian = ascend(problem, here, hessian, cell, 1.5 * NEAR)
        fine = tangent(problem, here.point, cell / 2)
        limit = Tangent(*(near + (near - far) / 3 for near, far in zip(fine, here, strict=True)))
        shift = covariance @ (limit.gradient - here.gradient) / np.sqrt(np.diag(covariance))
        error = NEXT_LATTICE * float(np.abs(shift).max())
        if error < tolerance or level == TOP_LATTICE:
            break
        here, cell = fine, cell / 2
    return Local(limit, here, Peak(here.point + covariance @ limit.gradient, covariance), cell, error)


def _carried(at: Tangent, step: np.ndarray) -> np.ndarray:
    """[bin, field] a short step on. The log-likelihood is near its peak, so it gains half its slope."""
    gain = np.tensordot(step, at.slopes, 1)
    named(gain).log_likelihood[:] /= 2
    return at.binned + gain


def _linear(at: Tangent, points: np.ndarray) -> np.ndarray:
    """[point, field]: the totals of the readings, carried along their slopes to `points`."""
    return at.binned.sum(axis=0) + (points - at.point) @ at.slopes.sum(axis=1)


def _standard_normal(count: int, dimensions: int, seed: int) -> np.ndarray:
    from scipy.stats import qmc  # slow to import

    return ndtri(qmc.Sobol(dimensions, seed=seed).random(count))


def _normal(problem: Problem, local: Local) -> Cloud:
    """Laplace's approximation."""
    peak, at = local.peak, local.tangent
    points = matched(_standard_normal(ROUNDS[-1], len(peak.point), 0), peak)
    height = at.height + at.gradient @ (peak.point - at.point) / 2
    evidence = height + np.linalg.slogdet(2 * np.pi * peak.covariance)[1] / 2
    return Cloud(points, np.full(len(points), 1 / len(points)), _linear(at, points), evidence, 0.0)


def _weighed(problem: Problem, local: Local) -> Cloud:
    """Importance sampling, each round's proposal fitted to the rounds before, and all rounds mixed."""
    proposals: list[Peak] = []
    proposal, dimensions = local.peak, len(local.peak.point)
    points, readings = np.empty((0, dimensions)), np.empty((0, local.tangent.binned.shape[-1]))
    for seed, count in enumerate(ROUNDS):
        proposals.append(Peak(proposal.point, proposal.covariance * INFLATION**2))
        new = (
            proposal.point
            + _standard_normal(count, dimensions, seed) @ np.linalg.cholesky(proposals[-1].covariance).T
        )
        sums = [
            problem.evaluate([(part, local.cell)])[0].sum(axis=1) for part in np.split(new, count // 1024)
        ]
        points = np.concatenate([points, new])
        finer = _linear(local.tangent, new) - _linear(local.coarse, new)
        readings = np.concatenate([readings, np.concatenate(sums) + finer])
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
