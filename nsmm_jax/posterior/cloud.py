"""A posterior as a cloud of points.

With many parameters, a parabola stands in for a long tape's log-likelihood. The shorter the tape, the
less normal the posterior, and the more points the filter can afford: to fit a normal, or to weigh each one.
"""

import numpy as np

from nsmm_jax.lattice.extrapolation import guarded_limit
from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.ascent import Tangent, rough_peak, tangent
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.errors import with_cost_error
from nsmm_jax.posterior.importance import Cloud, Importance
from nsmm_jax.posterior.local import TOP_LATTICE, Local, near_peak
from nsmm_jax.posterior.mixture import sample_mixture
from nsmm_jax.posterior.posterior import (
    MARGINAL_POINTS,
    NEXT_LATTICE,
    Accuracy,
    Posterior,
    average,
    resample,
    weighted_normal,
)
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.quadratic import fit_normal
from nsmm_jax.posterior.scattered import evaluate_scattered
from nsmm_jax.posterior.scores import Sample
from nsmm_jax.posterior.space import Space

LONGEST_WEIGHED = 600  # trades
PARABOLA_ERROR = 0.32  # about the least that it is off by, in standard deviations
NORMAL_POINTS = 4096
WORTH = 1500  # independent draws, at the default tolerance; a tighter one gets up to four times as many
SELF_FITTED = 1.3  # the error of a sample whose proposal was fitted to it, as a multiple of a fresh one's
NEXT_STEP = 0.5  # the share of the climb's last step that it is taken to be off by
FEW_ROUND, FEW_ROUNDS = 256, 10  # points in a round of importance sampling, and the most rounds
BANDWIDTH = 0.2  # of a marginal's kernel, in standard deviations
TOP_SAMPLED_LATTICE = 5
# Where the value moves less than a cell over the whole tape, a lattice's error falls only as the cell does.
NEXT_SAMPLED_LATTICE = 0.6
# On a longer tape the tolerance is in the standard deviations of this many trades, which bounds the work.
PRECISE_TRADES = 500


def cloud_posterior(space: Space, trades: Trades, tolerance: float) -> Posterior:
    start = rough_peak(space, trades)
    problem = Problem(space, trades, start)
    worth = WORTH * np.clip(0.1 / tolerance, 0.25, 4)
    tolerance *= max(1.0, problem.size / PRECISE_TRADES) ** 0.5
    local, nodes = near_peak(problem, start.point, tolerance), 3 * len(space) + 2
    if tolerance > PARABOLA_ERROR:
        cloud = sample_mixture(Sample(space, local.parabola, local.peak), worth)
        last_step = np.abs((local.peak.point - local.tangent.point) / local.peak.sd).max()
        errors = local.error, max(float(NEXT_STEP * last_step), PARABOLA_ERROR)
        return _posterior(problem, cloud, local.tangent, local.cell / 2, nodes, errors)

    def evaluate(points: np.ndarray) -> np.ndarray:
        return problem.passes.totals(problem.query(points, local.cell)) + local.finer(points)

    sample = Sample(space, evaluate, local.peak)
    if problem.size > LONGEST_WEIGHED and (fitted := fit_normal(sample, NORMAL_POINTS)):
        cloud, cell, errors = fitted, local.cell / 2, (local.error, SELF_FITTED * sample.effective() ** -0.5)
    else:
        cloud = sample_mixture(sample, worth * min(1.0, LONGEST_WEIGHED / problem.size) ** 0.5).thinned()
        cloud, cell, error = _reweighed(problem, local, cloud, tolerance)
        errors = error, SELF_FITTED * cloud.effective**-0.5
    return _posterior(problem, cloud, local.tangent, cell, nodes + len(sample.scores), errors)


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
        return guarded_limit(*sums).sum(axis=1, keepdims=True)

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
        binned=at.binned_near(normal.point),
        slopes=at.slopes,
        accuracy=Accuracy(
            cell, nodes, *errors, problem.passes.window_loss, round(named(at.binned).lost.sum())
        ),
    )


def _reweighed(problem: Problem, local: Local, cloud: Cloud, tolerance: float) -> tuple[Cloud, float, float]:
    """The `cloud` with finer lattices at its every point, the finest cell, and that lattice's error."""
    cell, coarse = local.cell, cloud.readings - local.finer(cloud.points)
    for _ in range(TOP_LATTICE + 1):
        fine = problem.passes.totals(problem.query(cloud.points, cell := cell / 2), probes=False)
        rough = cloud.reweighed(coarse)
        limit = cloud.reweighed(guarded_limit(coarse, fine))
        normal = weighted_normal(limit.points, limit.weights)
        error = NEXT_LATTICE * np.abs((average(rough.points, rough.weights) - normal.point) / normal.sd).max()
        if error < tolerance or not problem.passes.course.holds(cell / 2):
            break
        coarse = fine
    return limit, cell, float(error)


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
