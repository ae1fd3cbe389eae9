"""One replicate's joint posterior, from a few stars of parameter nodes.

Newton's method finds the peak, and lattices are halved until the peak stays put. The log-likelihood is
then taken as quadratic on scales where it nearly is, and weighed against the exact prior at a cloud of
points. On a short tape it is not quadratic on any scale, so the filter runs at every point.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from nsmm_jax.experiments.study.filter import LANES, Filtered, Fitting, Pass
from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.passes import MOST_SLACK, WIDENING, named
from nsmm_jax.lattice.step import Lanes
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.climb import (
    LONGEST_ARM,
    LONGEST_STEP,
    MOST_STEPS,
    Peak,
    differences,
    newton_step,
    star,
)
from nsmm_jax.posterior.cloud import LONGEST_WEIGHED
from nsmm_jax.posterior.errors import TILT, cost_error_variance
from nsmm_jax.posterior.importance import even_uniforms
from nsmm_jax.posterior.posterior import NEXT_LATTICE, SPREAD_ERROR, weighted_normal
from nsmm_jax.posterior.problem import Problem, spread_sample
from nsmm_jax.posterior.space import Space

NEAR = 1.0  # standard deviations from the peak, over all axes together
TOP_LATTICE = 3
SAMPLE_SHARE, LEAST_SAMPLE = 12, 640  # one trade in so many, if that makes so many
MANY_CELLS = 40  # in the reach of a typical step
CLIMB_BINS, MOST_BINS = 125, 1024
PROBE_LOSS = 1e-4  # log-likelihood a trade that the probe may lose
POINTS, WEIGHED_POINTS = 1024, 512
FREEDOM, INFLATION = 8.0, 1.05  # of the Student law from which points are drawn


class Sums(NamedTuple):
    log_likelihood: np.ndarray  # [node, bin]
    totals: np.ndarray  # [node, field of Reading]


class Estimate(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray
    readings: np.ndarray  # [point, field of Reading], summed over the trades
    filtered: Filtered  # near the peak, on the finest lattice
    error: float  # from the lattice, in posterior sd
    converged: bool


class Star(NamedTuple):
    """The readings at a star of nodes along the axes."""

    nodes: np.ndarray
    prior: np.ndarray  # [node] log density
    sums: Sums
    filtered: Filtered  # at the centre

    @property
    def arms(self) -> np.ndarray:
        return differences(self.nodes)[0]

    def newton(self) -> tuple[Peak, float]:
        return newton_step(
            self.nodes[0], self.arms, _binned(self.sums.log_likelihood, CLIMB_BINS), self.prior
        )

    def carried(self, totals: np.ndarray, points: np.ndarray) -> np.ndarray:
        """[point, field]: `totals` at the nodes, carried along their slopes to `points`."""
        steps = (points - self.nodes[0]) / np.diag(self.arms)
        return totals[0] + np.einsum("pa,af->pf", steps, differences(totals)[0])


def estimate(space: Space, trades: Trades, tolerance: float) -> Fitting[Estimate]:
    start = yield from _rough_peak(space, trades)
    problem = Problem(space, trades, start)
    climbed, cell, converged = yield from _climb(problem, start)
    limit, peak, error = yield from _extrapolate(problem, climbed, cell, tolerance)
    points, drawn = _scatter(peak, POINTS)
    weights = _weights(_quadratic(space, limit, points) + space.log_prior(points) - drawn)
    if problem.size > LONGEST_WEIGHED:
        readings = limit.carried(limit.sums.totals, points)
    else:
        fitted = weighted_normal(points, weights)
        trust = 1 / (1 + 2 * len(space) * np.square(weights).sum())
        around = Peak(*(trust * new + (1 - trust) * old for new, old in zip(fitted, peak, strict=True)))
        points, drawn = _scatter(around, WEIGHED_POINTS)
        sums, _ = yield from _evaluate(problem, points, cell)
        readings = sums.totals + limit.carried(limit.sums.totals - climbed.sums.totals, points)
        weights = _weights(named(readings).log_likelihood + space.log_prior(points) - drawn)
    named(readings).spread_variance[:] = yield from _cost_error(problem, peak.point, cell, limit.filtered)
    return Estimate(points, weights, readings, limit.filtered, error, converged)


def _cost_error(problem: Problem, point: np.ndarray, cell: float, near: Filtered) -> Fitting[float]:
    course, tilt = problem.passes.course, TILT / near.cost.mean()
    params = problem.space.params(np.tile(point, (LANES, 1)))
    (found,) = yield [Pass(course, course.layout(cell), params, cell, Lanes(False, tilt))]
    return cost_error_variance(found.log_likelihood, found.cost, tilt)


def _rough_peak(space: Space, trades: Trades) -> Fitting[Peak]:
    """A start for the climb: a guess or, on a long tape, the peak for a sample of it."""
    guess, size = Peak(space.start(trades), np.eye(len(space)) * 0.2**2), len(trades["price"])
    if size < SAMPLE_SHARE * LEAST_SAMPLE:
        return guess
    sample = spread_sample(trades, size // SAMPLE_SHARE)
    peak = (yield from _climb(Problem(space, sample, guess), guess))[0].newton()[0]
    return Peak(np.where(space.signed, guess.point, peak.point), peak.covariance / SAMPLE_SHARE)


def _climb(problem: Problem, peak: Peak) -> Fitting[tuple[Star, float, bool]]:
    """The last star, its cell, and whether it is near the peak."""
    point, base, best = peak.point, peak.point, -np.inf
    for _ in range(MOST_STEPS):
        problem.follow(Peak(point, peak.covariance))
        nodes, cell = star(point, np.diag(np.minimum(peak.sd, LONGEST_ARM))), _climbing_cell(problem)
        here = yield from _star(problem, nodes, cell)
        if (height := here.sums.log_likelihood[0].sum() + here.prior[0]) < best - 1:
            # A new plan may have changed the lattice, so the bar comes down a little each time.
            point, best = (point + base) / 2, best - 1
            continue
        peak, distance = here.newton()
        if distance < NEAR:
            return here, cell, True
        step, base, best = peak.point - point, point, height
        point = point + step * min(1.0, LONGEST_STEP / np.abs(step).max())
    return here, cell, False


def _climbing_cell(problem: Problem) -> float:
    """Half of the coarse cell, unless even the model's widest is far finer than the value's steps."""
    widest, plan = problem.space.model.widest_cell, problem.passes.course.plan
    return widest if np.median(plan.reach) > MANY_CELLS * widest else problem.coarse_cell() / 2


def _extrapolate(
    problem: Problem, fine: Star, cell: float, tolerance: float
) -> Fitting[tuple[Star, Peak, float]]:
    """The star and the peak at a cell of zero, and the error that is left in posterior sd."""
    if cell < problem.space.model.widest_cell:
        coarse, _ = yield from _evaluate(problem, fine.nodes, 2 * cell)
    else:
        cell, coarse = cell / 2, fine.sums
        fine = yield from _star(problem, fine.nodes, cell)
    last, last_peak = fine, fine.newton()[0]
    for level in range(TOP_LATTICE + 1):
        best = fine._replace(sums=limit(coarse, fine.sums))
        peak, spreads = best.newton()[0], [named(each.sums.totals[0]).spread for each in (last, best)]
        shift = np.max(np.abs(peak.point - last_peak.point) / peak.sd)
        error = NEXT_LATTICE * float(max(shift, abs(spreads[0] / spreads[1] - 1) / SPREAD_ERROR))
        if error < tolerance or level == TOP_LATTICE:
            break
        cell, coarse, last, last_peak = cell / 2, fine.sums, best, peak
        fine = yield from _star(problem, fine.nodes, cell)
    return best, peak, error


def _star(problem: Problem, nodes: np.ndarray, cell: float) -> Fitting[Star]:
    return Star(nodes, problem.space.log_prior(nodes), *(yield from _evaluate(problem, nodes, cell)))


def _evaluate(problem: Problem, points: np.ndarray, cell: float) -> Fitting[tuple[Sums, Filtered]]:
    """Readings at `points`. Windows widen until a probe at the first point loses next to nothing."""
    course, params = problem.passes.course, problem.space.params(points)
    order = np.insert(np.arange(max(len(points), LANES - 1)), LANES - 1, 0)
    lanes = np.resize(order % len(points), (-(-len(order) // LANES), LANES))
    while True:
        layout = course.layout(cell)
        found = yield [
            Pass(course, layout, {name: values[pick] for name, values in params.items()}, cell, Lanes(k == 0))
            for k, pick in enumerate(lanes)
        ]
        loss = np.abs(found[0].log_likelihood[0] - found[0].log_likelihood[-1]).sum()
        slack = WIDENING * float(course.slack[0])
        if (
            loss < PROBE_LOSS * max(course.size, 1000) * (10 if course.model.heavy_tailed else 1)
            or slack > MOST_SLACK
        ):
            break
        course.widen((0, course.size), slack)
    rows = np.unique(lanes, return_index=True)[1]
    log_likelihood = np.concatenate([_binned(each.log_likelihood, MOST_BINS) for each in found])
    return Sums(log_likelihood[rows], np.concatenate([each.totals for each in found])[rows]), found[0]


def _binned(rows: np.ndarray, most: int) -> np.ndarray:
    size = -(-rows.shape[1] // most)
    return np.add.reduceat(rows, np.arange(0, rows.shape[1], size), axis=1) if size > 1 else rows


def _quadratic(space: Space, at: Star, points: np.ndarray) -> np.ndarray:
    """The log-likelihood at `points`, up to a constant."""
    scaled = _even_scale(space, at.nodes)
    arm, lopsided = (np.diag(part) for part in differences(scaled))
    scores, bends = differences(at.sums.log_likelihood)
    slope, centred = scores.sum(axis=1), scores - scores.mean(axis=1, keepdims=True)
    information = np.einsum("ib,jb->ij", centred, centred) + 1e-12 * np.eye(len(slope))
    # The star gives each axis's curvature, and the scores' scatter gives how the axes interact.
    ratio = np.sqrt(np.maximum((bends.sum(axis=1) - slope * lopsided / arm) / np.diag(information), 0.1))
    steps = (_even_scale(space, points) - scaled[0]) / arm
    pulls = np.einsum("pi,ij->pj", steps, information * np.outer(ratio, ratio))
    return np.einsum("pi,pi->p", steps, slope - pulls / 2)


def _even_scale(space: Space, points: np.ndarray) -> np.ndarray:
    """Scales on which information hardly varies: a drift itself, a probability's arcsine, or the log."""
    share = expit(points)
    return np.where(space.signed, share, np.where(space.high <= 1, np.arcsin(np.sqrt(share)), points))


def _scatter(around: Peak, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spread points, and their log density up to a constant."""
    white, density = _white(count, len(around.point))
    return around.point + np.einsum("pj,ij->pi", white, np.linalg.cholesky(around.covariance)), density


@functools.cache
def _white(count: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    white = stdtrit(FREEDOM, even_uniforms(count, dimensions, 0))
    return INFLATION * white, -(FREEDOM + 1) / 2 * np.log1p(white**2 / FREEDOM).sum(axis=1)


def _weights(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()
