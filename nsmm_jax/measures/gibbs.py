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
    count, squares = linked.sum(), np.square(change).sum()
    # Small changes are ignored at the start: where the spread is wide, a wrong side is slow to mend.
    start = tick_signs(np.where(np.abs(changes) < roll(changes) / 2, 0.0, changes))

    # Given the odd trades' sides the even ones' are independent, and the reverse. So each array is
    # [parity, pair], in single precision, which halves the time.
    def by_parity(values: np.ndarray) -> np.ndarray:
        return np.pad(values, (0, len(values) % 2)).reshape(-1, 2).T.astype(np.float32, order="C")

    reversal, has_before, has_after = map(by_parity, (-np.diff(change), linked[:-1], linked[1:]))
    sides = np.pad(by_parity(np.where(start == 0, 1, start)), ((0, 0), (1, 1)))
    own, before, after = sides[:, 1:-1], (sides[1, :-2], sides[0, 1:-1]), (sides[1, 1:-1], sides[0, 2:])

    def neighbours(parity: int) -> np.ndarray:
        return before[parity] * has_before[parity] + after[parity] * has_after[parity]

    variance, around = squares / count / 2 + VARIANCE_PRIOR, neighbours(1)
    draws = np.empty((sweeps, 2))
    for sweep in range(sweeps):
        # The sums of bounce² and of bounce × change, where a bounce is the change in side.
        bounces, crossed = 2 * (count - float(own[1] @ around)), float((own * reversal).sum())
        precision = bounces / variance + COST_PRIOR_SD**-2
        cost = float(_positive_normal(random, crossed / variance / precision, precision**-0.5))
        left = max(squares - 2 * cost * crossed + cost**2 * bounces, 0.0)
        variance = float((VARIANCE_PRIOR + left / 2) / random.gamma(VARIANCE_PRIOR + count / 2))
        uniform = 2 * random.random(own.shape, np.float32) - 1
        for parity in (0, 1):
            around = neighbours(parity)
            mean_side = np.tanh(cost / variance * (reversal[parity] + cost * around))
            np.copysign(1, mean_side - uniform[parity], out=own[parity])
        draws[sweep] = cost, variance
    return RollDraws(*draws[sweeps // 5 :].T)


def _positive_normal(random: np.random.Generator, mean: float, sd: float) -> float:
    return mean - sd * ndtri_exp(log_ndtr(mean / sd) - random.exponential())
