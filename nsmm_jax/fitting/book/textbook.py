"""A sharper σ for a tape on which the textbook holds: a Brownian value, seen through independent noise.

The Kalman filter can then use every trade. Its error is about half that of the two-scale estimate, which
gives up the shortest returns to be safe on any tape.
"""

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.fitting.book.errors import Estimate
from nsmm_jax.intraday.volatility.orders import cluster_seconds
from nsmm_jax.measures.local_level import local_level
from nsmm_jax.measures.sampling import annual, changes
from nsmm_jax.models.book.volatility import without_strays

FEWEST_TRADES = 500
# A squared price change must grow with the wait before it, at this share of the Kalman rate, to this error.
LEAST_SLOPE, MOST_ERROR = 0.8, 0.2
CHANCE = 3.0  # standard errors between the two estimates
TIED_SHARE = 0.01  # of the mean gap, in each: no wait is truly zero


def sharpened(two_scale: Estimate, tape: Tape) -> Estimate:
    """The Kalman estimate, unless trades cluster, the value moves by trades, or the two disagree."""
    if len(tape) < FEWEST_TRADES or not two_scale.mean or cluster_seconds(tape):
        return two_scale
    change = changes(tape, np.log(without_strays(tape.price / tape.tick, tape.opens)))
    longer = (tape.seconds - tape.seconds[~tape.opens].mean()) * ~tape.opens
    rate = local_level(change, tape.seconds - TIED_SHARE * longer).variance_rate
    growth, brownian = longer * np.nan_to_num(change**2 - np.nanmean(change**2)), rate * (longer @ longer)
    sigma = annual(rate, 1.0, tape)
    apart = abs(sigma / two_scale.mean - 1)
    by_the_clock = growth.sum() > LEAST_SLOPE * brownian and np.linalg.norm(growth) < MOST_ERROR * brownian
    if not by_the_clock or apart > CHANCE * two_scale.chance:
        return two_scale
    # What these tests miss shows as a gap between the two, so that widens the error.
    return Estimate(sigma, float(np.hypot(0.6 * two_scale.chance, apart / 2)))
