"""What the trades so far say of the quotes: the inputs of the law in `midpoint`.

Lengths are measured against the mean size of recent reversals, which is roughly the spread, and gaps
against the mean gap, so that one law serves every market.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.memory import Memory

HABIT = 3000  # events that a market's habits are averaged over
FARTHEST = 0.004  # of the price: a change counts for no more, lest one bad print be felt for long
# Fitted parameters are clues too: shares by their log over a usual value, and powers as they are.
SHARES = {
    "scatter": 0.35,
    "impact": 0.27,
    "still": 0.2,
    "fat_tail": 0.13,
    "same_side": 0.57,
    "inside": 0.04,
    "burst": 0.08,
}
POWERS = ("news_gap", "news_activity", "bounce_activity")


class Clues(NamedTuple):
    """An array of trades for each name."""

    habits: Trades  # of the market: they change slowly
    even: Trades  # of the moment: these stay the same if the tape is turned upside down
    odd: Trades  # and these change sign
    walks: Trades  # how far the price has come in a burst or from its recent level, in units
    unit: np.ndarray  # the mean size of recent reversals, in ticks
    bounce: np.ndarray  # a first guess at the spread, in units


def clues(trades: Trades, sides: np.ndarray, params: Params, memory: Memory) -> Clues:
    """`sides` is [trade, old side, new side], filtered, at the fitted `params`."""
    mean, previous, follows = memory.fading_mean, memory.previous, ~trades["opens"]

    def habit(x: np.ndarray, weight: np.ndarray | float, guess: float) -> np.ndarray:
        return mean(x, weight, HABIT, guess)

    price = trades["price"]
    change = np.round(price - previous(price, price[0]), 6) * follows
    moved = np.abs(change) > 0.26
    typical = np.exp(mean(np.log(np.maximum(np.abs(change), 0.5)), moved, 300))
    limit = np.maximum(FARTHEST * np.minimum(price, price - change), 10 * typical)
    change = np.clip(change, -limit, limit)
    length = np.minimum(np.abs(change), 17 * mean(np.abs(change), moved, 40, 1.0))
    last_move = memory.latest(change, moved)
    move_before = previous(last_move)
    reverses, returns = moved & (change * move_before < 0), moved & (np.abs(change + move_before) < 1e-6)
    unit = mean(length, reverses, 30, 1.0)
    units = np.minimum(length / unit, 4)
    signed = np.sign(change) * units

    usual_gap = mean(trades["seconds"], follows, 300) + 1e-6
    gap = trades["seconds"] / usual_gap
    instant, quick = gap < 0.02, gap < 0.3

    def since(keep: np.ndarray) -> np.ndarray:
        return memory.recur(keep * follows, keep * change) / unit

    walks = {
        "instant": since(np.exp(-gap / 1e-3)),
        "quick": since(np.exp(-gap / 0.1)),
        "slow": since(np.exp(-gap / 2)),
        "one_way": since(1.0 * ~(reverses | (gap > 0.1))),
        "over_2": since(np.full(len(gap), 1 - 1 / 2)),
        "over_16": since(np.full(len(gap), 1 - 1 / 16)),
    }
    over_5, before = since(np.full(len(gap), 1 - 1 / 5)), previous(signed)

    # Stated sides show each bounce. Without them the filter's guesses add nothing to the reversals.
    stated = habit(np.abs(trades["side"]), ~trades["silent"], 0.0) * ~trades["silent"]
    buy, inside, sell = sides.sum(1).T
    up, down = sides[:, 2, 0], sides[:, 0, 2]
    flips, crossed = (up + down) * follows, (up - down) / (up + down + 1e-9) * np.sign(change) * length
    recent_bounce = np.maximum(mean(crossed, flips, 30, 1.0) / unit, 0.2)
    past_other_side = buy * since(1 - sell) + sell * since(1 - buy)

    size = trades["log_size"]
    undone = -previous(np.sign(last_move) * size) * signed
    off_grid = np.abs(price - np.rint(price)) > 0.01
    usual_unit = habit(length, reverses, 1.0)
    habits = {
        "moves": habit(1.0 * moved, 1.0, 0.4),
        "reversals": habit(1.0 * reverses, moved, 0.5),
        "reversals_when_instant": habit(1.0 * reverses, moved & instant, 0.5),
        "reversal_evenness": _soft(habit(np.log(np.maximum(length / unit, 0.01)), reverses, 0.0), 1),
        "reversals_of_a_tick": habit(1.0 * (length < 1.01), reverses, 0.5),
        "continuation_size": _log(habit(units, moved & ~reverses, 1.0), 1),
        "growth_with_gap": _log(habit(units, gap > 1, 1.0) / habit(units, (gap < 0.5) & ~instant, 1.0), 1),
        "serial_reversal": habit(-signed * before, 1.0, 0.0) / habit(before**2, 1.0, 1.0),
        "instant": habit(1.0 * instant, 1.0, 0.3),
        "gap_evenness": habit(np.log(gap + 0.01), follows, -1.0),
        "pace": _soft(np.log(usual_gap), 2),
        "off_grid": np.sqrt(habit(1.0 * off_grid, 1.0, 0.0)),
        "fitted_bounce": _log(2 * params["bounce"] / usual_unit, 1),
        "fitted_news": _log(params["news"] * trades["before"] * np.sqrt(trades["usual_gap"]) / usual_unit),
        "stated": stated,
    }
    fitted = {name: np.log(params[name] / usual + 1e-9) for name, usual in SHARES.items()}
    fitted |= {name: params[name] for name in POWERS}
    habits |= {name: np.full(len(gap), _soft(value, 2)) for name, value in fitted.items()}
    even = {
        "tick": 1 / np.maximum(unit, 1),
        "this_move": _soft(np.log1p(length / unit), 3),
        "recent_moves": _log(mean(length, moved, 12, 1.0) / unit),
        "recent_overlaps": _log(mean(np.minimum(length, np.abs(move_before)), reverses, 15, 1.0) / unit),
        "recent_returns": _log(mean(length, returns, 6, 1.0) / unit),
        "recent_quick_reversals": _log(mean(length, reverses & quick, 12, 1.0) / unit),
        "recent_tick_reversals": mean(1.0 * (length < 1.01), reverses, 10, 0.5),
        "recent_wandering": _log(mean(np.minimum(np.abs(over_5), 20) * unit, 1.0, 50, 1.0) / unit),
        "recent_bounce": stated * _soft(recent_bounce - 1, 1),
        "gap": np.log(gap + 1e-4),
        "burst": np.log1p(memory.recur(instant, instant)),
        "morning": memory.recur(0.97 * follows, ~follows),
        "half_tick": 1.0 * (np.abs(price % 1 - 0.5) < 0.01),
        "size": size,
        "size_by_its_effect": size * _soft(habit(undone, 1.0, 0.0) / habit(units, 1.0, 1.0), 0.3),
        "flip": flips,
        "unstated": stated * (trades["side"] == 0),
        "inside": inside * (stated > 0),
    }
    lengths = {name: walks[name] for name in ("quick", "slow", "one_way", "over_2", "over_16")}
    lengths |= {"over_5": over_5, "last_move": last_move / unit, "past_other_side": past_other_side}
    odd = {name: _soft(np.arcsinh(length), 3) for name, length in lengths.items()}
    odd |= {"buy": buy - sell, "side": trades["side"]}
    return Clues(habits, even, odd, walks, unit, recent_bounce ** (stated**2))


def _soft(x: np.ndarray, limit: float) -> np.ndarray:
    """x, bent to stay within ±`limit`, so that a market unlike any seen is not extrapolated to."""
    return limit * np.tanh(x / limit)


def _log(x: np.ndarray, limit: float = 1.5) -> np.ndarray:
    return _soft(np.log(x + 0.01), limit)
