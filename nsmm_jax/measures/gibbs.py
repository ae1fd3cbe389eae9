"""Hasbrouck's (2009) Gibbs estimator of Roll's model.

A change in log price is c (q_t − q_(t−1)) + u_t, with sides q = ±1 equally likely and u normal.
The priors are c ~ N(0, 0.05²), kept positive, and var u ~ inverse gamma(1e-12, 1e-12).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from nsmm_jax.measures.quoted import tick_signs
from nsmm_jax.measures.spread_estimators import roll

COST_PRIOR_SD = 0.05
VARIANCE_PRIOR = 1e-12


class RollDraws(NamedTuple):
    half_spread: np.ndarray  # c, a fraction of the price
    variance: np.ndarray  # of u


def hasbrouck(changes: np.ndarray, sweeps: int = 1000, seed: int = 0) -> RollDraws:
    """Posterior draws from changes in log price, NaN where a day opens. The first fifth is dropped."""
    random = np.random.default_rng(seed)
    linked = np.append(~np.isnan(changes), False)
    change = np.append(np.nan_to_num(changes), 0.0)
    # Small changes are ignored at the start: where the spread is wide, a wrong side is slow to mend.
    large = np.where(np.abs(changes) < roll(changes) / 2, 0.0, changes)
    side = np.append(tick_signs(large), 0.0)  # the extra entry is the neighbour of both ends
    variance = np.square(change).sum() / linked.sum() / 2 + VARIANCE_PRIOR
    halves = [np.arange(first, len(changes), 2) for first in (0, 1)]
    # Given c and the other half's sides, a side's log odds are linear in c and c².
    terms = [(t, change[t] - change[t + 1], linked[t], linked[t + 1]) for t in halves]
    draws = np.empty((sweeps, 2))
    for sweep in range(sweeps):
        bounce = (side - np.roll(side, 1)) * linked
        precision = np.square(bounce).sum() / variance + COST_PRIOR_SD**-2
        cost = _positive_normal(random, (bounce * change).sum() / variance / precision, precision**-0.5)
        squares = np.square(change - cost * bounce).sum()
        variance = (VARIANCE_PRIOR + squares / 2) / random.gamma(VARIANCE_PRIOR + linked.sum() / 2)
        for t, reversal, has_before, has_after in terms:
            pull = reversal + cost * (side[t - 1] * has_before + side[t + 1] * has_after)
            side[t] = np.where(np.tanh(cost / variance * pull) > random.uniform(-1, 1, len(t)), 1.0, -1.0)
        draws[sweep] = cost, variance
    return RollDraws(*draws[sweeps // 5 :].T)


def _positive_normal(random: np.random.Generator, mean: float, sd: float) -> float:
    return mean - sd * ndtri_exp(log_ndtr(mean / sd) - random.exponential())
