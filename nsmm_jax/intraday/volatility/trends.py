"""The variance that runs of steps in one direction add.

In a real market, a fall of 1% may come as a minute of small steps down. Their squares add up to far less
than the square of the fall, so each step's score is mixed with that of the sum of the steps around it.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from nsmm_jax.intraday.volatility.orders import Orders
from nsmm_jax.intraday.volatility.shocks import Shocks, Variances

RUN = 5  # steps
RUN_SHARE = 0.5  # of the score


def with_trends(score: np.ndarray, orders: Orders, ordinary: Variances, shocks: Shocks) -> np.ndarray:
    """Each order's score for the log variance, mixed."""
    weight = ordinary.step * ~orders.opens * (shocks.extra.step == 0)
    seen = RUN * uniform_filter1d(shocks.step.pull * np.sqrt(weight), RUN) ** 2
    expected = uniform_filter1d(shocks.step.precision * weight, RUN)
    # Runs as common as on the whole tape belong to the level, which the fit's σ sets.
    usual = seen.sum() / max(np.sum(shocks.step.pull**2 * weight), 1e-300)
    of_runs = (seen / max(usual, 1e-3) - expected) / 2
    return score + RUN_SHARE * (of_runs - score)
