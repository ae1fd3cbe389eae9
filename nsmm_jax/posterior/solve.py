"""From trades and a space of parameters to their posterior."""

from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.cloud import cloud_posterior
from nsmm_jax.posterior.interpolated import MOST_PARAMETERS, grid_posterior
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.problem import find_peak
from nsmm_jax.posterior.space import Space

TOLERANCE = 0.1


def solve(space: Space, trades: Trades, tolerance: float) -> Posterior:
    """The posterior, with a numerical error of about `tolerance` of its standard deviations."""
    if len(space) <= MOST_PARAMETERS:
        # The grid finds the peak for itself, once the climb has put it inside the box.
        return grid_posterior(*find_peak(space, trades, sds=0.7, coordinates=0.12), tolerance)
    return cloud_posterior(space, trades, tolerance)
