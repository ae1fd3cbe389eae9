"""Moves too large for the volatility around them: jumps, which stay, and bad prints and sweeps."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import expit, logsumexp

from nsmm_jax.data import Tape
from nsmm_jax.intraday.volatility.orders import Orders
from nsmm_jax.intraday.volatility.residuals import Residuals, residuals
from nsmm_jax.measures.sampling import changes

SHOCKS_A_DAY = 1.0  # the prior's rate
SHOCK_SCALE = 0.3  # of the Cauchy prior on a shock's size, in sds of a day's return
SUSPECT = 3.0**2  # below this squared score, the odds of a shock are negligible
STRAY = 4.0**2  # above this one, a price is set aside
NEIGHBOURS = 3  # on either side: a shock raises their scores too
RECENT = 101  # price changes, whose size is the yardstick for the one in their middle
LEAST_DOUBT = 0.2  # of that yardstick's log variance
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(24)

# The prior odds that a shock is undone within so many orders, before it or after. Over more than two
# orders they fall by a factor e for each UNDOING_SECONDS that those take.
UNDONE = {1: 0.1, 2: 0.05, 3: 0.03, 5: 0.02, 8: 0.02, 13: 0.02, 21: 0.02, 34: 0.02}
UNDOING_SECONDS = 30.0


class Variances(NamedTuple):
    """[order], in ticks squared."""

    step: np.ndarray  # of the value
    noise: np.ndarray  # in the price


class Shocks(NamedTuple):
    """Each array is [order]."""

    extra: Variances  # which takes a step, or a price, out of the estimate of volatility
    step: Residuals  # with the step's own extra variance left out
    log_odds: np.ndarray  # that the step holds a shock


class Leaps(NamedTuple):
    """The largest price change from one trade to the next within each order's step."""

    rows: np.ndarray  # [order], in the tape
    residuals: Residuals  # against the size of the changes around it
    doubt: np.ndarray
    per_order: float  # price changes

    @classmethod
    def of(cls, tape: Tape, orders: Orders) -> "Leaps":
        change = np.nan_to_num(changes(tape, tape.price / tape.tick))
        moved, variance = change != 0, np.ones(len(change))
        squares = change[moved] ** 2
        variance[moved] = np.maximum(uniform_filter1d(squares, RECENT) - squares / RECENT, 1.0)
        by_size = np.lexsort((np.abs(change), np.searchsorted(orders.rows, np.arange(len(change)))))
        rows, doubt = by_size[orders.rows], LEAST_DOUBT + excess_doubt(squares / variance[moved])
        # With no trade passed over, the step's own residual says all that there is to say.
        precision = 1 / variance[rows] / np.where(np.diff(orders.rows, prepend=-1) > 1, 1.0, np.inf) + 1e-30
        per_order = max(moved.sum() / len(orders), 1.0)
        return cls(rows, Residuals(change[rows] * precision, precision), np.full(len(rows), doubt), per_order)


def find_shocks(
    orders: Orders,
    leaps: Leaps,
    ordinary: Variances,
    extra: Variances,
    doubt: np.ndarray,
    orders_a_day: float,
) -> Shocks:
    """Keep those of `extra` that still stand out, and add those that stand out most among their neighbours.

    `doubt` is the variance of the log of each step's ordinary variance.
    """
    step, price = residuals(orders.change, ordinary.step + extra.step, ordinary.noise + extra.noise)
    step, price = step.without(extra.step), price.without(extra.noise)
    daily_sd = np.sqrt(ordinary.step[~orders.opens].mean() * orders_a_day)
    log_odds = _log_odds(step, doubt, daily_sd, orders_a_day)
    # Where trades were passed over, a move that is no rarity for a step may be one for a single trade.
    in_one_trade = (step.squared_score > SUSPECT) & (
        np.abs(leaps.residuals.size - step.size) < np.abs(step.size) / 2
    )
    for_a_trade = _log_odds(leaps.residuals, leaps.doubt, daily_sd, orders_a_day * leaps.per_order)
    log_odds = np.where(in_one_trade, np.maximum(log_odds, for_a_trade), log_odds)

    held = np.column_stack(extra).ravel() > 0
    # A day's first or last price explains a move as well as the step beside it: a bad print is likelier.
    scores = np.column_stack([step.squared_score, 1.05 * price.squared_score]).ravel()
    large = np.column_stack([(log_odds > 0) & ~orders.opens, price.squared_score > STRAY]).ravel()
    peaks = scores >= maximum_filter1d(np.where(held, 0.0, scores), 4 * NEIGHBOURS + 1)
    is_step, is_price = (large & (held | peaks)).reshape(-1, 2).T
    return Shocks(Variances(is_step * step.size**2, is_price * price.size**2), step, log_odds)


def _log_odds(step: Residuals, doubt: np.ndarray, daily_sd: float, steps_a_day: float) -> np.ndarray:
    """The log odds of a Cauchy shock against a normal step whose variance is lognormal."""
    log_odds = np.full(len(doubt), -np.inf)
    suspects = np.flatnonzero(step.squared_score > SUSPECT)
    square, variance = step.size[suspects] ** 2, 1 / step.precision[suspects]
    variances = variance[:, None] * np.exp(np.sqrt(doubt[suspects, None]) * NODES)
    ordinary = logsumexp(-square[:, None] / variances / 2, axis=1, b=WEIGHTS / np.sqrt(variances) / 2)
    breadth = (SHOCK_SCALE * daily_sd) ** 2 + variance
    log_odds[suspects] = np.log(SHOCKS_A_DAY / steps_a_day * np.sqrt(breadth) / (breadth + square)) - ordinary
    return log_odds


def excess_doubt(squares: np.ndarray) -> float:
    """The variance of the log of a random variance that would give these squared scores their fat tails."""
    ratio = np.pi / 2 * np.sqrt(squares).mean() ** 2 / squares.mean() if squares.any() else 1.0
    return float(-4 * np.log(np.clip(ratio, 0.5, 1.0)))


def jump_probability(orders: Orders, ordinary: Variances, shocks: Shocks, at: np.ndarray) -> np.ndarray:
    """That these steps hold shocks which no move just before or just after undoes."""
    spans, odds = np.array(list(UNDONE))[:, None], np.array(list(UNDONE.values()))[:, None]
    size, noise = shocks.step.size[at], ordinary.noise + shocks.extra.noise
    level, wandered, undone = np.cumsum(orders.change), np.cumsum(ordinary.step), []
    for ends in ((at - 1 - spans, at - 1), (at, at + spans)):
        first, last = (np.clip(end, 0, len(orders) - 1) for end in ends)
        variance = wandered[last] - wandered[first] + noise[first] + noise[last]
        prior = np.log(odds) - (spans > 2) * (orders.elapsed[last] - orders.elapsed[first]) / UNDOING_SECONDS
        undone.append(prior - size * (size + 2 * (level[last] - level[first])) / (2 * variance))
    return expit(shocks.log_odds[at]) * expit(-logsumexp(np.vstack(undone), axis=0))
