"""Refine and widen a surface until its posterior's numerical error is small."""

import numpy as np

from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.posterior.box import LEAST_HALF_WIDTH, SIDES
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.grid import Grid, integrate, spills
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.splines import TOP_LEVEL, contract
from nsmm_jax.posterior.surface import Index, Surface
from nsmm_jax.posterior.surface_errors import Assessed, assess

MOST_NODES, MOST_BOXES, TOP_LATTICE = 250, 5, 5
NODE_SAMPLING, LATTICE_SAMPLING = 0.25, 0.5  # shares of the tolerance that a sample of the tape may use up


def surface_over(problem: Problem, box: np.ndarray, cell: float | None = None, lattices: int = 2) -> Surface:
    """A surface whose windows suit all of the box that can matter."""
    # A long tape needs the second and third lattices, and has no need of the first to judge them.
    cell = cell or problem.coarse_cell(halvings=int(can_subsample(problem.passes)))
    widest = problem.planned_at + 0.7 * (box[:, 1] - problem.planned_at)
    if np.any((widest > problem.widest + 0.3) & ~problem.space.signed):
        problem.plan(Peak(problem.planned_at, np.eye(len(box))), widest)
    return Surface(problem, box, cell, lattices)


def settle(
    surface: Surface, upto: int, box: np.ndarray, tolerance: float, least_gain: float, shrink: bool = True
) -> Assessed:
    """The posterior given the trades `upto` a bin, with every node that may gain more than `least_gain`."""
    for _ in range(MOST_BOXES):
        found = _refine(surface, upto, box, tolerance, least_gain)
        box, over = found.grid.box, spills(surface, found.grid)
        if not over.any() or len(surface.rows) > MOST_NODES:
            break
        # Where one side spills, the other may be far too wide.
        kept = np.clip(
            box + (0.25 if shrink else np.inf) * np.diff(box) * SIDES, *np.split(surface.box, 2, 1)
        )
        box = np.where(over, box + 0.6 * np.minimum(np.diff(surface.box), 8.0) * SIDES, kept)
        box += np.maximum(LEAST_HALF_WIDTH - np.diff(box) / 2, 0) * SIDES
        # Lattices that proved too coarse would only lead back to the old box.
        surface = surface_over(surface.problem, box, 2 * surface.finest_cell)
    return found


def _refine(surface: Surface, upto: int, box: np.ndarray, tolerance: float, least_gain: float) -> Assessed:
    if not surface.levels[0]:
        rough = integrate(surface, surface.table(surface.log_likelihood(upto)), box)
        _add(surface, surface.star(1), rough, LATTICE_SAMPLING * tolerance)
    while True:
        found = assess(surface, upto, box)
        box, expected, lattice = found.grid.box, found.expected, int(surface.levels[0])
        spilt = spills(surface, found.grid).any() and max(expected.values(), default=0) < 0.5
        if spilt or len(surface.rows) > MOST_NODES:
            return found
        more = [
            index for index, gain in expected.items() if gain > least_gain and max(index[1:]) <= TOP_LEVEL
        ]
        room = lattice < TOP_LATTICE and surface.problem.passes.course.holds(surface.finest_cell / 2)
        if more:
            _add(surface, more, found.grid, NODE_SAMPLING * tolerance)
        elif found.lattice_error > tolerance and room:  # a finer lattice costs most, so it comes last
            _add(surface, surface.star(lattice + 1), found.grid, LATTICE_SAMPLING * tolerance)
        else:
            return found


def _add(surface: Surface, indices: list[Index], grid: Grid, tolerance: float) -> None:
    thinned = grid.thinned()

    def size(columns: np.ndarray) -> np.ndarray:
        return thinned.moments(contract(surface.table(columns), surface.bases(thinned.axes)))[1]

    surface.add(indices, size, tolerance)
