"""The path of volatility, given all the trades.

The variance of the value and that of the noise are both hidden processes. Each round sets shocks aside,
filters the prices at nudged settings for their derivatives, and takes one scoring step in everything.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.intraday.sessions import Sessions
from nsmm_jax.intraday.volatility.bounce import NUDGE, NUDGES, ROUNDING, derivatives, log_likelihoods
from nsmm_jax.intraday.volatility.cells import Cells
from nsmm_jax.intraday.volatility.excursions import excursion_noise
from nsmm_jax.intraday.volatility.orders import Orders, Sampling
from nsmm_jax.intraday.volatility.pattern import pattern_shapes
from nsmm_jax.intraday.volatility.process import EACH, SIZES, WITHIN_DAYS
from nsmm_jax.intraday.volatility.scoring import LogVariance
from nsmm_jax.intraday.volatility.shocks import (
    Leaps,
    Shocks,
    Variances,
    excess_doubt,
    find_shocks,
    jump_probability,
)
from nsmm_jax.intraday.volatility.trends import with_trends
from nsmm_jax.measures.local_level import local_level
from nsmm_jax.runtime.errors import InputError

ROUNDS = 6
LEARNING_ROUND = 3  # which learns the dynamics. Until then, tails look fat because the path is too flat
FEWEST_DAYS = 4  # from which to learn how days differ
ROUGH_STRETCHES, ROUGH_ORDERS = 32, 128  # for the first estimates
NIGHT = 100.0  # typical squared price changes: after so wide a step, the value is as good as unknown
SHARES_LOGIT, SHARES_PRECISION, LONGEST_STEP = -2.5, 0.2, 1.5  # of the order share and the blur share
UNLIKELY = -5.0  # log odds of a shock, below which it is not reported


@dataclass(frozen=True, eq=False)
class Path:
    sessions: Sessions
    cells: Cells
    sampling: Sampling
    mean_gap: float  # between the trades that are read
    night: float  # the variance of the step to a day's first price, in ticks squared
    volatility: LogVariance  # of the log value, a second
    noise: LogVariance  # in ticks squared
    shares: np.ndarray  # the filter's `order_share` and `blur_share`
    excess: float  # how fat the steps' tails are: see `excess_doubt`
    exposure: np.ndarray  # [cell], its seconds, with more where orders were many
    jumps: pd.DataFrame  # the `row` of the tape, `size` in log price, its `sd`, and `probability`


def estimate_path(tape: Tape) -> Path:
    if not tape.seconds.any():
        raise InputError("No time passes between the trades of any day, so they show no path of volatility.")
    sessions = Sessions.of(tape)
    sampling = Sampling.of(tape, sessions.market)
    orders = Orders.of(tape, sampling)
    clock, change, steps = sessions.clock[orders.rows], orders.change, ~orders.opens
    mean_gap = float(orders.gap[steps].mean())
    cells, orders_a_day = Cells.of(sessions, mean_gap), tape.market.session_seconds / mean_gap
    cell, waits = cells.holding(clock), cells.overlaps(np.where(steps, np.roll(clock, 1), clock), clock)
    shapes = pattern_shapes(sessions.market, sessions.since_open(cells.middles))

    rate, noise_variance, typical = _rough_variances(orders, mean_gap)
    directions = EACH if len(sessions.dates) >= FEWEST_DAYS else WITHIN_DAYS
    volatility = LogVariance(cells, shapes, np.log(rate / np.mean(orders.level**2)), directions)
    noise = LogVariance(cells, shapes, np.log(noise_variance), SIZES)
    logits, night = np.full(2, SHARES_LOGIT), NIGHT * typical
    leaps, extra, excess = Leaps.of(tape, orders), Variances(*np.zeros((2, len(orders)))), 0.0
    aside = orders.unquoted + excursion_noise(change)
    for number in range(ROUNDS):
        rates, noises, share = np.exp(volatility.mean), np.exp(noise.mean)[cell], expit(logits[0])
        by_time = orders.level**2 * (waits @ rates)
        by_order = orders.level**2 * mean_gap * steps * rates[cell]
        step = (1 - share) * by_time + share * by_order + night * orders.opens
        ordinary = Variances(step, noises + ROUNDING + aside)
        shocks = find_shocks(orders, leaps, ordinary, extra, volatility.variance[cell] + excess, orders_a_day)
        extra = shocks.extra
        if number >= LEARNING_ROUND - 1:
            excess = excess_doubt(shocks.step.squared_score[steps & (extra.step == 0)])

        extras = night * orders.opens + extra.step, aside + extra.noise
        logs = log_likelihoods(
            np.stack([change, orders.buy, by_time, by_order, noises, *extras]), _variants(logits)
        )
        (score, noise_score), (curvature, noise_curvature) = derivatives(logs)
        if sampling.pause:
            score = with_trends(score, orders, ordinary, shocks)
        volatility.update(cell, score, curvature, learn=number == LEARNING_ROUND)
        noise.update(cell, noise_score, noise_curvature, learn=number == LEARNING_ROUND)
        logits = logits + _scoring_step((logs[-2:] - logs[0]) / NUDGE, logits)

    shares = expit(logits)
    by_orders = shares[0] * (mean_gap * np.bincount(cell, steps, len(cells)) - cells.widths) * cells.covered
    exposure = cells.widths + by_orders
    jumps = _jumps(orders, leaps, ordinary, shocks)
    return Path(
        sessions, cells, sampling, mean_gap, night, volatility, noise, shares, excess, exposure, jumps
    )


def _rough_variances(orders: Orders, mean_gap: float) -> tuple[float, float, float]:
    """Of the value a second, of the noise and of a price change, in ticks, with the largest cut back."""
    steps = np.flatnonzero(~orders.opens)
    rows = steps[even_stretches(len(steps), ROUGH_STRETCHES, ROUGH_ORDERS).ravel()]
    change, gap = orders.change[rows], orders.gap[rows]
    most = max(np.quantile(np.abs(change), 0.99), 1.0)
    rate, noise = local_level(np.clip(change, -most, most), 0.9 * gap + 0.1 * mean_gap)
    typical = rate * mean_gap + noise + ROUNDING
    return max(rate, 1e-3 * typical / mean_gap), max(noise - ROUNDING, 0.05 * typical), typical


def _variants(logits: np.ndarray) -> np.ndarray:
    """[field, variant]: the nudged variances, and then each share nudged up."""
    scales = np.exp(np.pad(NUDGES, ((0, 0), (0, 2))))
    return np.vstack([scales, expit(logits[:, None] + NUDGE * np.eye(2, scales.shape[1], NUDGES.shape[1]))])


def _scoring_step(scores: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """From scores [share, order], whose squares give the information. No one order may hold it back."""
    information = np.minimum(scores**2, 3 * np.abs(scores)).sum(axis=1) + SHARES_PRECISION
    step = (scores.sum(axis=1) - SHARES_PRECISION * (logits - SHARES_LOGIT)) / information
    return np.clip(step, -LONGEST_STEP, LONGEST_STEP)


def _jumps(orders: Orders, leaps: Leaps, ordinary: Variances, shocks: Shocks) -> pd.DataFrame:
    at = np.flatnonzero((shocks.log_odds > UNLIKELY) & ~orders.opens)
    size, after = shocks.step.size[at], orders.level[at]
    return pd.DataFrame(
        {
            "row": leaps.rows[at],
            "size": np.log(after / np.maximum(after - size, orders.level[at - 1] / 2)),
            "sd": shocks.step.precision[at] ** -0.5 / after,
            "probability": jump_probability(orders, ordinary, shocks, at),
        }
    )
