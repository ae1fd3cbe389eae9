"""What the filter says near the peak of a posterior in many parameters, with the lattice's error removed."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.posterior.ascent import (
    NEAR,
    REACH,
    Curvature,
    Tangent,
    amended_tangent,
    ascend,
    curvature,
    tangent,
)
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.posterior import NEXT_LATTICE
from nsmm_jax.posterior.problem import Problem

TOP_LATTICE = 3
WORTH_SAMPLING = 0.75  # in sds: a larger lattice error is cut by one more halving, on a sample of the tape
NEAR_ENOUGH = 1.5 * NEAR  # once the curvature is measured, the last step can be longer


class Local(NamedTuple):
    """The readings near the peak, extrapolated to a cell of zero."""

    tangent: Tangent
    missed: Tangent  # by the lattice of the climb
    curvature: Curvature
    peak: Peak
    cell: float  # of that lattice
    error: float

    def finer(self, points: np.ndarray) -> np.ndarray:
        """[point, field]: what that lattice misses, to first order, which holds only near the peak."""
        near = np.clip(points, *(self.peak.point + side * 3 * self.peak.sd for side in (-1, 1)))
        return self.missed.totals(near)

    def parabola(self, points: np.ndarray) -> np.ndarray:
        """[point, field], with the log-likelihood to second order."""
        totals = self.tangent.totals(points)
        named(totals).log_likelihood[:] -= self.curvature.fall(self.tangent, points)
        return totals


def near_peak(problem: Problem, start: np.ndarray, tolerance: float) -> Local:
    """Climb to the peak, and halve the cell until halving it once more no longer moves the peak."""
    cell = problem.coarse_cell()
    here = tangent(problem, start, cell)
    here, hessian = ascend(partial(tangent, problem, cell=cell), here, here.information(), NEAR)
    bend = curvature(problem, here.point, hessian, cell)
    hessian, covariance = bend.posterior, np.linalg.inv(bend.posterior)
    for level in range(TOP_LATTICE + 1):
        here, hessian = ascend(partial(tangent, problem, cell=cell), here, hessian, NEAR_ENOUGH)
        fine = tangent(problem, here.point, cell / 2)
        missed = limit(here, fine).minus(here)
        shift = np.abs(covariance @ missed.gradient)
        error = NEXT_LATTICE * float(np.max(shift / np.diag(covariance) ** 0.5))
        settled = error < tolerance and shift.max() < REACH
        if settled or level == TOP_LATTICE or not problem.passes.course.holds(cell / 4):
            break
        here, cell = fine, cell / 2
    if error > WORTH_SAMPLING and can_subsample(problem.passes) and problem.passes.course.holds(cell / 4):
        guess = jax.tree.map(lambda far, near: near + NEXT_LATTICE * (near - far), here, fine)
        finer, sampling = amended_tangent(problem, guess, cell / 4, Peak(here.point, covariance))
        if (left := float(np.hypot(4 / 3 * sampling, NEXT_LATTICE * error))) < error:
            missed, error = limit(fine, finer).minus(here), left
    amended = partial(tangent, problem, cell=cell, missed=missed)
    here, hessian = ascend(amended, here.plus(missed), hessian, NEAR_ENOUGH)
    peak = Peak(here.point + np.linalg.solve(hessian, here.gradient), covariance)
    return Local(here, missed, bend, peak, cell, error)
