"""A posterior as a cloud of points.

With many parameters, on a long tape it is normal in the space's coordinates. On a short one it is not,
but the filter is then cheap enough to weigh every point of the cloud.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtri

from nsmm_jax.inference.ascent import NEAR, Tangent, ascend, curvature, rough_peak, tangent
from nsmm_jax.inference.climb import Peak
from nsmm_jax.inference.errors import with_cost_error
from nsmm_jax.inference.importance import Cloud, Importance, even_uniforms
from nsmm_jax.inference.posterior import (
    MARGINAL_POINTS,
    NEXT_LATTICE,
    Accuracy,
    Posterior,
    average,
    matched,
    resample,
    weighted_normal,
)
from nsmm_jax.inference.problem import Problem
from nsmm_jax.inference.scattered import evaluate_scattered, extrapolated
from nsmm_jax.inference.space import Space
from nsmm_jax.inference.tempering import tempered
from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Trades

LONGEST_WEIGHED = 600  # trades
NORMAL_POINTS = 4096
PARTICLES = 350  # at the default tolerance; a tighter one gets up to four times as many
NEXT_STEP = 0.5  # the share of the climb's last step that it is taken to be off by
FEW_ROUND, FEW_ROUNDS = 256, 10  # points in a round of importance sampling, and the most rounds
BANDWIDTH = 0.2  # of a marginal's kernel, in standard deviations
TOP_LATTICE, TOP_SAMPLED_LATTICE = 3, 5
# Where the value moves less than a cell over the whole tape, a lattice's error falls only as the cell does.
NEXT_SAMPLED_LATTICE = 0.6
# On a longer tape the tolerance is in the standard deviations of this many trades, which bounds the work.
PRECISE_TRADES = 500


class Local(NamedTuple):
    """The readings near the peak, extrapolated to a cell of zero."""

    tangent: Tangent
    coarse: Tangent  # on the lattice of the climb
    peak: Peak
    cell: float  # of that lattice
    error: float


def cloud_posterior(space: Space, trades: Trades, tolerance: float) -> Posterior:
    start = rough_peak(space, trades)
    problem = Problem(space, trades, start)
    local, nodes = _extrapolate(problem, start.point, tolerance), 3 * len(space) + 2
    if problem.size > LONGEST_WEIGHED:
        last_step = np.abs((local.peak.point - local.tangent.point) / local.peak.sd).max()
        errors = local.error, float(NEXT_STEP * last_step)
        return _posterior(problem, _normal(local), local.tangent, local.cell / 2, nodes, errors)
    particles = round(PARTICLES * np.clip(0.1 / tolerance, 1, 4))
    cloud, more = _weighed(problem, local, particles)
    return _posterior(
        problem, cloud, local.tangent, local.cell / 2, nodes + more, (local.error, particles**-0.5)
    )


def sampled_posterior(problem: Problem, start: Peak, tolerance: float) -> Posterior:
    """For a few parameters whose likelihood is too wild to interpolate, as on a few dozen trades."""
    for level in range(1, TOP_SAMPLED_LATTICE + 1):
        enough = tolerance if level < TOP_SAMPLED_LATTICE else np.inf
        cloud, errors = _sampled_at(problem, start, level, tolerance, enough)
        start = weighted_normal(cloud.points, cloud.weights)
        if errors[0] < tolerance:
            break
    problem.plan(start)
    cell = problem.coarse_cell() / 2 ** (level + 1)
    at = tangent(problem, start.point, cell)
    return _posterior(problem, cloud, at, cell, len(cloud.points), errors)


def _sampled_at(
    problem: Problem, start: Peak, level: int, tolerance: float, fine_enough: float
) -> tuple[Cloud, tuple[float, float]]:
    """A cloud with its lattice and sampling errors. It is cut short if the first is not `fine_enough`."""
    fine: list[np.ndarray] = []

    def evaluate(points: np.ndarray) -> np.ndarray:
        sums = evaluate_scattered(problem, points, (level, level + 1))
        fine.append(named(sums[1]).log_likelihood.sum(axis=1))
        return extrapolated(sums).sum(axis=1, keepdims=True)

    sample = Importance(problem.space, evaluate)
    sample.draw(start, FEW_ROUND // 2)
    while True:
        cloud = sample.cloud()
        gain = named(cloud.readings).log_likelihood - np.concatenate(fine)
        lattice_error = NEXT_SAMPLED_LATTICE * weighted_normal(gain[:, None], cloud.weights).sd.item()
        # Evenly spaced points in a few dimensions do about twice as well as independent ones.
        error = cloud.effective**-0.5 / 2
        too_coarse = lattice_error > fine_enough and cloud.effective > FEW_ROUND // 8
        if too_coarse or error < tolerance / 3 or len(sample.rounds) == FEW_ROUNDS:
            return cloud, (lattice_error, error)
        sample.adapt(FEW_ROUND)


def _posterior(
    problem: Problem, cloud: Cloud, at: Tangent, cell: float, nodes: int, errors: tuple[float, float]
) -> Posterior:
    space = problem.space
    values, weights = space.values(cloud.points), cloud.weights
    mean, readings = average(values, weights), average(cloud.readings, weights)
    normal = weighted_normal(cloud.points, weights)
    return Posterior(
        mean=mean,
        sd=np.sqrt(average(np.square(values - mean), weights)),
        marginals=np.array([_marginal(space, cloud, normal, axis) for axis in range(len(space))]),
        draws=values[resample(weights, np.random.default_rng(0))],
        normal=normal,
        log_evidence=float(cloud.log_evidence),
        reading_mean=with_cost_error(readings, problem, normal.point, 2 * cell),
        reading_sd=np.sqrt(average(np.square(cloud.readings - readings), weights)),
        ends=problem.passes.ends,
        binned=_carried(at, normal.point - at.point),
        slopes=at.slopes,
        accuracy=Accuracy(
            cell, nodes, *errors, problem.passes.window_loss, round(named(at.binned).lost.sum())
        ),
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
        limit = jax.tree.map(lambda near, far: near + (near - far) / 3, fine, here)
        shift = covariance @ (limit.gradient - here.gradient) / np.sqrt(np.diag(covariance))
        error = NEXT_LATTICE * float(np.abs(shift).max())
        if error < tolerance or level == TOP_LATTICE or not problem.passes.course.holds(cell / 4):
            break
        here, cell = fine, cell / 2
    peak = Peak(here.point + np.linalg.solve(hessian, limit.gradient), covariance)
    return Local(limit, here, peak, cell, error)


def _carried(at: Tangent, step: np.ndarray) -> np.ndarray:
    """[bin, field] a short step on. The log-likelihood is near its peak, so it gains half its slope."""
    gain = np.tensordot(step, at.slopes, 1)
    named(gain).log_likelihood[:] /= 2
    return at.binned + gain


def _linear(at: Tangent, points: np.ndarray) -> np.ndarray:
    """[point, field]: the totals of the readings, carried along their slopes to `points`."""
    return at.binned.sum(axis=0) + (points - at.point) @ at.slopes.sum(axis=1)


def _normal(local: Local) -> Cloud:
    """Laplace's approximation."""
    peak, at = local.peak, local.tangent
    points = matched(ndtri(even_uniforms(NORMAL_POINTS, len(peak.point), 0)), peak)
    height = at.height + at.gradient @ (peak.point - at.point) / 2
    evidence = height + np.linalg.slogdet(2 * np.pi * peak.covariance)[1] / 2
    return Cloud(points, np.full(len(points), 1 / len(points)), _linear(at, points), evidence)


def _weighed(problem: Problem, local: Local, particles: int) -> tuple[Cloud, int]:
    def evaluate(points: np.ndarray) -> np.ndarray:
        # The lattice's error is known to first order, which holds only near the peak.
        near = np.clip(points, *(local.peak.point + side * 3 * local.peak.sd for side in (-1, 1)))
        finer = _linear(local.tangent, near) - _linear(local.coarse, near)
        return problem.evaluate([(points, local.cell)])[0].sum(axis=1) + finer

    return tempered(problem.space, evaluate, local.peak, particles)


def _marginal(space: Space, cloud: Cloud, normal: Peak, axis: int) -> np.ndarray:
    """A kernel estimate of the density, with the points drawn in so that it keeps their variance."""
    scores = (cloud.points[:, axis] - normal.point[axis]) / normal.sd[axis] * np.sqrt(1 - BANDWIDTH**2)
    grid, spacing = np.linspace(-6, 6, MARGINAL_POINTS, retstep=True)
    counts = np.histogram(
        scores, len(grid), (grid[0] - spacing / 2, grid[-1] + spacing / 2), weights=cloud.weights
    )
    density = np.convolve(counts[0], np.exp(-np.square(grid / BANDWIDTH) / 2), "same")
    coordinates = normal.point[axis] + normal.sd[axis] * grid
    density /= np.trapezoid(density, coordinates) * space.slope(coordinates, axis)
    return np.array([space.values(coordinates, axis), density])
