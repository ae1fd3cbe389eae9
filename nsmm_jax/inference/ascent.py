"""The peak of a posterior over many parameters, by quasi-Newton steps.

A star of nodes costs twice what a gradient does, and still says little of how a dozen parameters
interact. So the climb takes its curvature from the scatter of the bins' scores (BHHH) while it is far
from the peak, and from the change in the gradient (BFGS) once it is near.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.inference.climb import LONGEST_STEP, MOST_STEPS, Peak, newton_step, star
from nsmm_jax.inference.problem import Problem, spread_sample
from nsmm_jax.inference.space import Space
from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Trades

NUDGE = 1e-4  # of each coordinate, for forward differences
FAR = 40.0  # a step that gains more log density than this says nothing of the curvature at the peak
LEAST_TRUST = 0.1  # the shortest share of a Newton step that is worth a try
FIRST_SAMPLE, GROWTH = 4096, 8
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


def tangent(problem: Problem, point: np.ndarray, cell: float) -> Tangent:
    nodes = point + NUDGE * np.eye(len(point) + 1, len(point), -1)
    (sums,) = problem.evaluate([(nodes, cell)])
    heights = named(sums).log_likelihood.sum(axis=1) + problem.space.log_prior(nodes)
    return Tangent(
        point, sums[0], (sums[1:] - sums[0]) / NUDGE, heights[0], (heights[1:] - heights[0]) / NUDGE
    )


def ascend(
    problem: Problem, here: Tangent, hessian: np.ndarray, cell: float, sds: float
) -> tuple[Tangent, np.ndarray]:
    """Climb until the next step is under `sds`. Both `hessian`s are of minus the log density."""
    trust = 1.0
    for _ in range(MOST_STEPS):
        step = np.linalg.solve(hessian, here.gradient)
        if step @ here.gradient < sds**2 or trust < LEAST_TRUST:
            break
        step *= trust * min(1.0, LONGEST_STEP / np.abs(step).max())
        there = tangent(problem, here.point + step, cell)
        if there.height > here.height + FAR:
            hessian = there.information()
        hessian = _bfgs(hessian, step, here.gradient - there.gradient)
        here, trust = (there, 1.0) if there.height > here.height else (here, trust / 2)
    return here, hessian


def curvature(problem: Problem, point: np.ndarray, hessian: np.ndarray, cell: float) -> np.ndarray:
    """A better `hessian`, measured over a standard deviation along each of its principal axes."""
    arms = Peak(point, np.linalg.inv(hessian)).arms()
    nodes = star(point, arms)
    log_likelihood = named(problem.evaluate([(nodes, cell)])[0]).log_likelihood
    return np.linalg.inv(
        newton_step(point, arms, log_likelihood, problem.space.log_prior(nodes))[0].covariance
    )


def rough_peak(space: Space, trades: Trades) -> Peak:
    """A start for the climb on the whole tape: the peak for samples of it, each GROWTH times the last."""
    size, sample = len(trades["price"]), FIRST_SAMPLE
    peak = Peak(space.start(trades), np.eye(len(space)) * 0.1**2)
    while True:
        problem = Problem(space, spread_sample(trades, sample) if 2 * sample < size else trades, peak)
        start = tangent(problem, peak.point, problem.coarse_cell())
        top, hessian = ascend(problem, start, start.information(), problem.coarse_cell(), 2 * NEAR)
        peak = Peak(top.point, np.linalg.inv(hessian) * problem.size / size)
        if 4 * (sample := sample * GROWTH) > size:
            return peak


def _bfgs(hessian: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """`hessian`, amended to give the `fall` in the gradient along `step`, but never to lose its sign."""
    expected = hessian @ step
    bend, found = step @ expected, step @ fall
    if found < 0.2 * bend:  # Powell's damping
        fall = expected + (fall - expected) * 0.8 * bend / (bend - found)
    return hessian - np.outer(expected, expected) / bend + np.outer(fall, fall) / (step @ fall)
