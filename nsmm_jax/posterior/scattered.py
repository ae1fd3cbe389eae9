"""The filter at points so far apart that no one plan of windows, and no one lattice, suits them all."""

from collections.abc import Sequence

import numpy as np

from nsmm_jax.lattice.course import CAPACITIES
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.window import cells_wanted
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.problem import Problem

NEIGHBOURLY = 1.0  # the range of a group of points along any axis
MOST_CELLS = 256


def evaluate_scattered(
    problem: Problem, points: np.ndarray, levels: Sequence[int] = (0, 1), cell: float | None = None
) -> np.ndarray:
    """[level, point, bin, field of Reading], on lattices that many halvings finer than `cell`.

    By default that is the coarse cell that suits each group of points.
    """
    if not problem.passes.best:
        problem.evaluate([(problem.planned_at[None], problem.coarse_cell())])
    sums = np.zeros((len(levels), len(points), len(problem.passes.ends), len(Reading._fields)))
    for group in _groups(problem, points):
        centre, top = np.median(points[group], axis=0), points[group].max(axis=0)
        local = type(problem)(problem.space, problem.trades, Peak(centre, np.eye(len(centre))), top)
        coarse = (cell or local.coarse_cell()) / 2.0 ** levels[0]
        # Noise far wider than the peak's has next to no weight, and is smooth enough for wide cells.
        room = np.clip(4 * _ticks_wanted(problem), MOST_CELLS * coarse, CAPACITIES[-1] * coarse / 2)
        excess = _ticks_wanted(local) / room
        coarse *= 2 ** np.ceil(np.log2(max(excess, 1)))
        local.passes.yardstick = min(problem.passes.best.values(), default=-np.inf)
        sums[:, group] = local.evaluate(
            [(points[group], coarse / 2 ** (level - levels[0])) for level in levels]
        )
    return sums


def _ticks_wanted(problem: Problem) -> float:
    return float(np.max(cells_wanted(problem.passes.course.plan, 1.0)))


def _groups(problem: Problem, points: np.ndarray) -> list[np.ndarray]:
    """Rows of `points` by how far each lies beyond the peak. Below it, the peak's windows will do."""
    beyond = (points - problem.planned_at)[:, ~problem.space.signed]
    labels = np.unique(np.floor(np.maximum(beyond, 0) / NEIGHBOURLY), axis=0, return_inverse=True)[1]
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
