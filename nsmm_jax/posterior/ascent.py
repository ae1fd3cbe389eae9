"""The peak of a posterior over many parameters, by quasi-Newton steps.

A star of nodes costs twice what a gradient does, and still says little of how a dozen parameters
interact. So the climb takes its curvature from the scatter of the bins' scores (BHHH) while it is far
from the peak, and from the change in the gradient (BFGS) once it is near.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from nsmm_jax.lattice.course import cut
from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.subsample import subsampled
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.climb import LONGEST_STEP, MOST_STEPS, Peak, corners, newton_step, star
from nsmm_jax.posterior.problem import Problem, spread_sample
from nsmm_jax.posterior.space import Space

NUDGE = 1e-4  # of each coordinate, for forward differences
FAR = 40.0  # a step that gains more log density than this says nothing of the curvature at the peak
LEAST_TRUST = 0.1  # the shortest share of a Newton step that is worth a try
REACH = 1.0  # in coordinates: how far a slope can be trusted
SHORTEST_SAMPLE, GROWTH = 1500, 5
SAMPLE_PIECES = 8  # long ones, since the value may take hundreds of trades to move a tick
AT_ONCE = 32  # nodes in a pass, whose readings take 2 bytes a node and trade
NEAR = 1.0  # in standard deviations over all axes together; one Newton step more closes the gap


class Tangent(NamedTuple):
    """The readings at a point, to first order."""

    point: np.ndarray
    binned: np.ndarray  # [bin, field]
    slopes: np.ndarray  # [axis, bin, field]
    height: float  # the log posterior density
    gradient: np.ndarray

    def information(self) -> np.ndarray:
        """BHHH's curvature, plus that of a prior as wide as one coordinate.

        On a real tape the scores' mean drifts, so their scatter is taken between neighbouring bins.
        """
        changes = np.diff(named(self.slopes).log_likelihood, axis=1)
        return changes @ changes.T / 2 + np.eye(len(changes))

    def totals(self, points: np.ndarray) -> np.ndarray:
        """[point, field]: the totals of the readings, carried along their slopes to `points`."""
        away = _offsets(self.point, points)
        return self.binned.sum(axis=0) + np.einsum("pi,if->pf", away, self.slopes.sum(axis=1))

    def binned_near(self, point: np.ndarray) -> np.ndarray:
        """[bin, field] at a `point` by the peak, where the log-likelihood gains only half its slope."""
        gain = np.tensordot(_offsets(self.point, point), self.slopes, 1)
        named(gain).log_likelihood[:] /= 2
        return self.binned + gain

    def minus(self, other: "Tangent") -> "Tangent":
        """What this adds to `other`, at the same point."""
        return jax.tree.map(np.subtract, self, other)._replace(point=self.point)

    def plus(self, other: "Tangent") -> "Tangent":
        """With the readings of `other`, carried here. They level off, or a climb would chase them."""
        share = np.tanh(_offsets(other.point, self.point) / REACH)
        away, rate = REACH * share, (1 - share**2) * np.cosh(other.point / 2) / np.cosh(self.point / 2)
        return Tangent(
            self.point,
            self.binned + other.binned + np.tensordot(away, other.slopes, 1),
            self.slopes + other.slopes * rate[:, None, None],
            self.height + other.height + away @ other.gradient,
            self.gradient + other.gradient * rate,
        )


class Curvature(NamedTuple):
    point: np.ndarray
    posterior: np.ndarray  # minus the second derivatives of the log density
    likelihood: np.ndarray

    def fall(self, at: Tangent, points: np.ndarray) -> np.ndarray:
        """How far below the tangent `at` the log-likelihood lies at `points`."""
        away = _offsets(self.point, points) - _offsets(self.point, at.point)
        return np.einsum("pi,ij,pj->p", away, self.likelihood, away) / 2


def tangent(problem: Problem, point: np.ndarray, cell: float, missed: Tangent | None = None) -> Tangent:
    """On one lattice, plus what it `missed` nearby."""
    found = _from_sums(problem, point, problem.evaluate([(_nudged(point), cell)])[0])
    return found.plus(missed) if missed else found


def amended_tangent(problem: Problem, guess: Tangent, cell: float, peak: Peak) -> tuple[Tangent, float]:
    """The `guess`, put right on a sample of the tape, and how far that may misplace the `peak`, in sds."""

    def weigh(errors: np.ndarray) -> float:
        shifts = peak.covariance @ (errors[1:] - errors[0]) / NUDGE
        return float(np.max(np.linalg.norm(shifts, axis=1) / peak.sd))

    sums = guess.binned + NUDGE * np.concatenate([np.zeros_like(guess.slopes[:1]), guess.slopes])
    query, signs = problem.query(_nudged(guess.point), cell), named(guess.slopes).log_likelihood
    sums, error = subsampled(problem.passes, [query], sums, signs, weigh, np.inf)
    return _from_sums(problem, guess.point, sums), error


def _nudged(point: np.ndarray) -> np.ndarray:
    return point + NUDGE * np.eye(len(point) + 1, len(point), -1)


def _from_sums(problem: Problem, point: np.ndarray, sums: np.ndarray) -> Tangent:
    heights = named(sums).log_likelihood.sum(axis=1) + problem.space.log_prior(_nudged(point))
    slopes, gradient = (sums[1:] - sums[0]) / NUDGE, (heights[1:] - heights[0]) / NUDGE
    return Tangent(point, sums[0], slopes, heights[0], gradient)


def ascend(
    tangent_at: Callable[[np.ndarray], Tangent], here: Tangent, hessian: np.ndarray, sds: float
) -> tuple[Tangent, np.ndarray]:
    """Climb until the next step is under `sds`. Both `hessian`s are of minus the log density."""
    trust = 1.0
    for _ in range(MOST_STEPS):
        step = np.linalg.solve(hessian, here.gradient)
        if step @ here.gradient < sds**2 or trust < LEAST_TRUST:
            break
        step = trust * _damped(hessian, here.gradient)
        there = tangent_at(here.point + step)
        if there.height > here.height + FAR:
            hessian = there.information()
        hessian = _bfgs(hessian, step, here.gradient - there.gradient)
        here, trust = (there, 1.0) if there.height > here.height else (here, trust / 2)
    return here, hessian


def curvature(problem: Problem, point: np.ndarray, hessian: np.ndarray, cell: float) -> Curvature:
    """Measured over a standard deviation along each principal axis of `hessian`."""
    arms = Peak(point, np.linalg.inv(hessian)).arms()
    origin = np.zeros(len(arms))
    offsets = np.concatenate([star(origin, arms), corners(origin, arms)])
    nodes = 2 * np.log(np.tan((_arc(point) + offsets / (2 * np.cosh(point / 2))) / 2))
    queries = [problem.query(nodes[start:stop], cell) for start, stop in cut((0, len(nodes)), AT_ONCE)]
    sums = np.concatenate([problem.passes([query], probes=False)[0] for query in queries])
    log_likelihood = named(sums).log_likelihood
    log_priors = problem.space.log_prior(nodes[: 2 * len(arms) + 1]), np.zeros(2 * len(arms) + 1)
    peaks = [newton_step(point, arms, log_likelihood, log_prior)[0] for log_prior in log_priors]
    return Curvature(point, *(np.linalg.inv(peak.covariance) for peak in peaks))


def rough_peak(space: Space, trades: Trades) -> Peak:
    """A start for the climb on the whole tape: the peak for samples of it, each GROWTH times the last."""
    size = len(trades["price"])
    samples = [size // GROWTH**power for power in range(9, 0, -1) if size // GROWTH**power > SHORTEST_SAMPLE]
    peak = Peak(space.start(trades), np.eye(len(space)) * 0.1**2)
    for sample in samples or [size]:
        part = spread_sample(trades, sample, SAMPLE_PIECES) if sample < size else trades
        problem = Problem(space, part, peak)
        tangent_at = functools.partial(tangent, problem, cell=problem.coarse_cell())
        start = tangent_at(peak.point)
        top, hessian = ascend(tangent_at, start, start.information(), 2 * NEAR)
        peak = Peak(top.point, np.linalg.inv(hessian) * problem.size / size)
    return peak


def _arc(points: np.ndarray) -> np.ndarray:
    """2 arcsin √p, for the place p in a range. A log-likelihood is near a parabola in it, even at an edge."""
    return 2 * np.arctan(np.exp(points / 2))


def _offsets(origin: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`points` less `origin` to first order, but measured in arcs."""
    return (_arc(points) - _arc(origin)) * 2 * np.cosh(origin / 2)


def _damped(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Levenberg's step: a parameter that hardly matters is held back, and holds back no other."""
    dampings = np.append(0, np.geomspace(1e-2, 1e9, 80))[:, None, None]
    steps = np.linalg.solve(hessian + dampings * np.eye(len(hessian)), gradient[:, None])[..., 0]
    return steps[np.argmax(np.abs(steps).max(axis=1) <= LONGEST_STEP)]


def _bfgs(hessian: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """`hessian`, amended to give the `fall` in the gradient along `step`, but never to lose its sign."""
    expected = hessian @ step
    bend, found = step @ expected, step @ fall
    if found < 0.2 * bend:  # Powell's damping
        fall = expected + (fall - expected) * 0.8 * bend / (bend - found)
    return hessian - np.outer(expected, expected) / bend + np.outer(fall, fall) / (step @ fall)
