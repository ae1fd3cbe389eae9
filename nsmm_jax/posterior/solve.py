"""From a filter and a space of parameters to their posterior."""

import numpy as np

from nsmm_jax.lattice.filter import Filter, named
from nsmm_jax.posterior.importance import WeightedSample
from nsmm_jax.posterior.integration import Integral, integrate
from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE, Likelihood
from nsmm_jax.posterior.posterior import Accuracy, Posterior, summarised
from nsmm_jax.posterior.refinement import refine, refine_again
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.blas import one_blas_thread

TOLERANCE = 0.1
# An error, in sd, at which a fit is tried again. A long tape's is larger, in proportion, since a second
# try costs more.
FAILED, LONG = 0.3, 5000


@one_blas_thread()
def solve(space: Space, filter: Filter, start: np.ndarray, tolerance: float, power: float = 1.0) -> Posterior:
    """The posterior, for the likelihood to this `power`, with an error of about `tolerance` of its sd."""
    whole = Likelihood(space, filter, power)
    refined = refine(whole, start, tolerance)
    if len(space):
        integral = integrate(refined, tolerance)
        if integral.error > max(FAILED * np.clip(filter.ends[-1] / LONG, 1, 6), tolerance):
            refined = refine_again(refined, tolerance)
            integral = integrate(refined, tolerance)
        sample, _, nodes, error = integral
        readings, centre, slopes = _readings(integral)
    else:
        centre, nodes, error = refined.likelihood.known[READINGS], 1, 0.0
        sample = WeightedSample(np.zeros((1, 0)), np.ones(1), centre[VALUE], 0.0)
        readings, slopes = centre[None], np.zeros((0, len(centre)))

    # The stretches' sums move from the anchor to the posterior's centre, each by its share of the trades.
    anchored, scores = refined.limit.table[:, READINGS], refined.limit.table[:, SCORES]
    binned = anchored + whole.shared_out(centre - anchored.sum(axis=0))
    binned[:, VALUE] /= power
    part, lost = refined.likelihood.sample, round(named(anchored).lost.sum())
    variance = part.weights @ part.filter.cost_variance(
        space.params(sample.normal.mean), refined.likelihood.cell
    )
    cell, lattice_error = min(refined.limit.totals), refined.limit.error
    accuracy = Accuracy(cell, nodes, lattice_error, error, filter.window_loss, lost, sample.pareto_k)
    return summarised(space, sample, readings, variance, filter.ends, binned, scores, slopes, accuracy)


def _readings(integral: Integral) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tape's summed readings at each point of the sample, at its centre, and their slopes there."""
    surrogate, normal = integral.surrogate, integral.sample.normal
    centre = surrogate.readings(normal.mean[None])[0]
    centre[VALUE] = surrogate(normal.mean[None])[0]
    up, down = (surrogate.readings(normal.mean + sign * np.diag(normal.sd)) for sign in (1, -1))
    return surrogate.readings(integral.sample.points), centre, (up - down) / (2 * normal.sd[:, None])
