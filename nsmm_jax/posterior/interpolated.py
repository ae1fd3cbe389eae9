"""The posterior of up to three parameters, by quadrature on an interpolated likelihood."""

import numpy as np

from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.posterior.box import SKEWED_SD, enclosing_box, is_wide
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.cloud import sampled_posterior
from nsmm_jax.posterior.errors import with_cost_error
from nsmm_jax.posterior.grid import spills
from nsmm_jax.posterior.posterior import MARGINAL_POINTS, Accuracy, Posterior, matched, resample
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.refinement import settle, surface_over
from nsmm_jax.posterior.splines import contract
from nsmm_jax.posterior.surface_errors import Assessed, interpolation_error

MOST_PARAMETERS = 3
CURVED_SD = 0.03  # above this, a box counts as wide for the choice of nodes
HOPELESS_SD = 1.5  # above this, no one plan of windows serves the box
# The gain that earns more nodes, as a share of the tolerance. Over a wide box gains fall more slowly.
LEAST_GAIN, WIDE_LEAST_GAIN, RETRY_GAIN = 0.5, 0.3, 0.1


def grid_posterior(problem: Problem, peak: Peak, tolerance: float) -> Posterior:
    """A wide posterior is checked at fresh points, and sampled instead if it fails."""
    box = enclosing_box(problem, peak)
    if not is_wide(problem, box, HOPELESS_SD):
        surface = surface_over(problem, box)
        for share in (WIDE_LEAST_GAIN if is_wide(problem, box, CURVED_SD) else LEAST_GAIN, RETRY_GAIN):
            found = settle(surface, -1, box, tolerance, share * tolerance)
            surface, box = found.surface, found.grid.box
            if not is_wide(problem, box, SKEWED_SD):
                return _posterior(found, 0.0)
            missed = interpolation_error(surface, found.grid)
            # Sampling takes a hundred passes, so a long tape is allowed more, and reports it.
            allowed = 1.5 if share == RETRY_GAIN and can_subsample(problem.passes) else 0.75
            if missed < allowed * tolerance and not spills(surface, found.grid).any():
                return _posterior(found, missed)
    return sampled_posterior(problem, Peak(peak.point, 2 * peak.covariance), tolerance)


def _posterior(found: Assessed, missed: float) -> Posterior:
    surface, grid = found.surface, found.grid
    space, passes = surface.problem.space, surface.problem.passes
    points, weights = grid.points(), grid.weights.ravel()
    normal, cell = grid.normal(), surface.finest_cell
    binned, slopes = surface.binned_near(normal)
    rng = np.random.default_rng(0)
    spacing = np.array([axis[1] - axis[0] for axis in grid.axes])
    chosen = points[resample(weights, rng)]
    marginals = np.empty((len(space), 2, MARGINAL_POINTS))
    for axis in range(len(space)):
        coordinates, density = grid.smooth_marginal(axis, MARGINAL_POINTS)
        marginals[axis] = space.values(coordinates, axis), density / space.slope(coordinates, axis)
    mean, sd = grid.moments(space.values(points).reshape(*grid.weights.shape, len(space)))
    reading_mean, reading_sd = grid.moments(
        contract(surface.table(surface.sums[:, -1]), surface.bases(grid.axes))
    )
    return Posterior(
        mean=mean,
        sd=sd,
        marginals=marginals,
        draws=space.values(matched(chosen + spacing * rng.uniform(-0.5, 0.5, chosen.shape), normal)),
        normal=normal,
        log_evidence=grid.log_evidence,
        reading_mean=with_cost_error(reading_mean, surface.problem, normal.point, 2 * cell),
        reading_sd=reading_sd,
        ends=passes.ends,
        binned=binned,
        slopes=slopes,
        accuracy=Accuracy(
            cell=cell,
            nodes=len(surface.rows),
            lattice_error=found.lattice_error,
            parameter_error=max(found.parameter_error, missed),
            window_loss=passes.window_loss,
            lost_trades=round(named(surface.sums[0, -1]).lost),
        ),
    )
