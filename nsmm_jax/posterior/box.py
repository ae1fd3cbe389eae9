"""The box of parameters that holds the posterior, as [axis, (low, high)] in the space's coordinates."""

import itertools

import numpy as np

from nsmm_jax.lattice.passes import named
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.scattered import evaluate_scattered

SIDES = np.array([-1, 1])
BOX_SDS = 6.0
LEAST_HALF_WIDTH = 0.055  # in coordinates; leaves room for the climb's error on a long tape
SKEWED_SD = 0.06  # above this, the normal approximation cannot be trusted to size the box
BOUNDED_SD, PRIOR_TAIL = 0.3, 11.0  # above this sd, a drift reaches the ends of its range, this far out
EDGE_DEPTH, FURTHEST = 13.0, 14.0  # a box ends this far below the peak in logs, or from it in coordinates
DISTANCES = np.array([0.0, 2.2, 4.4, 8.0, 13.0])  # in standard deviations


def enclosing_box(problem: Problem, peak: Peak) -> np.ndarray:
    """Out to where the posterior is negligible, measured along each axis if skewed."""
    half = np.maximum(BOX_SDS * peak.sd, LEAST_HALF_WIDTH)[:, None] * SIDES
    # A drift's likelihood is a parabola, so it is skewed only where its prior ends.
    half[problem.space.signed & (peak.sd > BOUNDED_SD)] = -PRIOR_TAIL, PRIOR_TAIL
    skewed = np.flatnonzero((peak.sd > SKEWED_SD) & ~problem.space.signed)
    # Along a ridge: the other parameters follow as the normal approximation says they would.
    ridges = (peak.covariance / peak.sd).T[skewed, None] * SIDES[:, None]
    drops = _drops(problem, peak.point, ridges.reshape(2 * len(skewed), len(half)))
    for (axis, side), drop in zip(itertools.product(skewed, range(2)), drops, strict=True):
        reached = np.interp(EDGE_DEPTH**0.5, np.sqrt(np.maximum.accumulate(drop)), DISTANCES) * peak.sd[axis]
        # Further out, the prior alone falls by one for each unit.
        reached += max(EDGE_DEPTH - drop.max(), 0)
        half[axis, side] = np.sign(half[axis, side]) * np.clip(reached, LEAST_HALF_WIDTH, FURTHEST)
    return peak.point[:, None] + half


def _drops(problem: Problem, peak: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """[ray, distance]: how far the log posterior has fallen, measured until that is past EDGE_DEPTH."""
    drops = np.zeros((len(rays), len(DISTANCES)))
    for stage in (slice(1, 3), slice(3, 4), slice(4, 5)):
        if (going := drops.max(axis=1) < EDGE_DEPTH).any():
            steps = np.clip(rays[going, None] * DISTANCES[stage, None], -FURTHEST, FURTHEST)
            points = peak + np.concatenate([np.zeros((1, len(peak))), *steps])
            heights = named(evaluate_scattered(problem, points, [1])[0]).log_likelihood.sum(axis=1)
            heights += problem.space.log_prior(points)
            drops[going, stage] = (heights[0] - heights[1:]).reshape(steps.shape[:2])
    return drops


def is_wide(problem: Problem, box: np.ndarray, sd: float) -> bool:
    """Whether `box` is wider than a posterior with this sd needs."""
    return bool(np.any(np.diff(box)[~problem.space.signed] > 2 * BOX_SDS * sd))
