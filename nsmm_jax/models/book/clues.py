"""What the trades so far say of the quotes: the inputs of the law in `midpoint`."""

from typing import NamedTuple

import numpy as np

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.memory import Memory
from nsmm_jax.models.book.moves import Moves

# Fitted parameters are clues too: shares by their log over a usual value, and powers as they are.
SHARES = {"impact": 0.27, "still": 0.2}
POWERS = ("news_gap",)


class Clues(NamedTuple):
    """An array of trades for each name."""

    habits: Trades  # of the market: they change slowly
    even: Trades  # of the moment: these stay the same if the tape is turned upside down
    odd: Trades  # and these change sign
    walks: Trades  # how far the price has come in an order or from its recent level, in units
    unit: np.ndarray  # the mean size of recent reversals, in ticks
    bounce: np.ndarray  # a first guess at the spread, in units


def clues(trades: Trades, sides: np.ndarray, params: Params, memory: Memory) -> Clues:
    """`sides` is [trade, old side, new side], filtered, at the fitted `params`."""
    moves, mean = Moves(trades, memory), memory.fading_mean
    unit, length, reverses, tied, gap = moves.unit, moves.length, moves.reverses, moves.tied, moves.gap

    # Stated sides show each bounce. Without them the filter's guesses add nothing to the reversals.
    stated = moves.habit(np.abs(trades["side"]), ~trades["silent"], 0.0) * ~trades["silent"]
    buy, inside, sell = sides.sum(1).T
    up, down = sides[:, 2, 0], sides[:, 0, 2]
    flips = (up + down) * moves.follows
    crossed = (up - down) / (up + down + 1e-9) * np.sign(moves.change) * length
    recent_bounce = np.maximum(mean(crossed, flips, 30, 1.0) / unit, 0.2)

    walks = {
        "order": moves.walk(1.0 * tied),
        "sweep": moves.walk(1.0 * (tied & ~reverses)),
        "quick": moves.walk(np.exp(-gap / 0.1)),
        "slow": moves.walk(np.exp(-gap / 2)),
        "over_2": moves.walk(1 - 1 / 2),
        "over_16": moves.walk(1 - 1 / 16),
    }
    lengths = {name: walks[name] for name in ("order", "slow", "over_2", "over_16")}
    lengths |= {
        "over_5": moves.walk(1 - 1 / 5),
        "last_move": moves.last / unit,
        "past_other_side": buy * moves.walk(1 - sell) + sell * moves.walk(1 - buy),
    }
    odd = {name: _soft(np.arcsinh(each), 3) for name, each in lengths.items()}
    odd |= {"buy": buy - sell, "side": trades["side"]}

    instant, size = gap < 0.02, trades["log_size"]
    overlap = np.minimum(length, np.abs(memory.previous(moves.last)))
    # On a clock of whole seconds, several orders can pass for one.
    coarse = moves.habit(1.0 * (np.round(trades["seconds"], 4) % 1 == 0), moves.follows & ~tied, 0.5) ** 4
    even = {
        "tick": 1 / np.maximum(unit, 1),
        "this_move": _soft(np.log1p(length / unit), 3),
        "recent_moves": _log(moves.recent(moves.moved, 12)),
        "recent_overlaps": _log(mean(overlap, reverses, 15, 1.0) / unit),
        "recent_returns": _log(moves.recent(moves.returns, 6)),
        "recent_quick_reversals": _log(moves.recent(reverses & (gap < 0.3), 12)),
        "recent_tick_reversals": mean(1.0 * (length < 1.01), reverses, 10, 0.5),
        "recent_wandering": _log(mean(np.minimum(np.abs(lengths["over_5"]), 20) * unit, 1.0, 50, 1.0) / unit),
        "recent_bounce": stated * _soft(recent_bounce - 1, 1),
        "gap": np.log(gap + 1e-4),
        "recent_crossings": stated * _log(mean(np.maximum(crossed, 1), flips, 12, 1.0) / unit),
        "burst": np.log1p(memory.recur(instant, instant)),
        "order_reversals": np.log1p(memory.recur(tied, tied & reverses)),
        "order_length": np.abs(odd["order"]),
        "order_length_if_coarse": np.abs(odd["order"]) * coarse,
        "morning": memory.recur(0.97 * moves.follows, ~moves.follows),
        "half_tick": 1.0 * (np.abs(trades["price"] % 1 - 0.5) < 0.01),
        "size": size,
        "size_by_its_effect": size * _size_effect(moves, size),
        "flip": flips,
        "unstated": stated * (trades["side"] == 0),
        "inside": inside * (stated > 0),
    }
    habits = _habits(moves, trades, params, walks["over_16"]) | {"stated": stated}
    # A buy at the last sale's price shows that the quotes moved, and not that they were under a tick apart.
    bounce = np.maximum(recent_bounce, np.minimum(1 / unit, 1)) ** (stated**2 / 2)
    return Clues(habits, even, odd, walks, unit, bounce)


def _habits(moves: Moves, trades: Trades, params: Params, stray: np.ndarray) -> Trades:
    """`stray` is how far the price lies from its recent level."""
    habit, previous = moves.habit, moves.memory.previous
    units, signed, reverses, tied, gap = moves.units, moves.signed, moves.reverses, moves.tied, moves.gap
    usual_unit, squares = habit(moves.length, reverses, 1.0), habit(signed**2, 1.0, 1.0)
    # Where the quotes are a tick apart, reversals of one tick far outnumber those of two or three, however
    # far the price jumps in between. A wide spread has no such spike.
    one, up_to_three = (habit(1.0 * (moves.length < k + 0.01), reverses, k / 4 + 0.1) for k in (1, 3))
    spike = np.log((one + 0.02) / (up_to_three - one + 0.02))
    after_long, after_short = (habit(units, when, 1.0) for when in (gap > 1, (gap < 0.5) & (gap >= 0.02)))
    news = params["news"] * trades["before"] * np.sqrt(trades["usual_gap"])
    fitted = {name: np.log(params[name] / usual + 1e-9) for name, usual in SHARES.items()}
    fitted |= {name: params[name] for name in POWERS}
    return {
        "unit": _soft(np.log(usual_unit), 4),
        "spike": spike,
        "spike_among_jumps": spike * (1 - 1 / np.maximum(usual_unit, 1)),
        "reversal_evenness": _soft(habit(np.log(np.maximum(units, 0.01)), reverses, 0.0), 1),
        "moves_between_orders": habit(1.0 * moves.moved, ~tied, 0.5),
        "returns": habit(1.0 * moves.returns, reverses, 0.5),
        "reversals_between_orders": habit(1.0 * reverses, moves.moved & ~tied, 0.5),
        "reversals_within_orders": _log(4 * habit(1.0 * reverses, moves.moved & tied, 0.5), 3),
        "swept": habit(units * tied, 1.0, 0.0) / habit(units, 1.0, 1.0),
        "continuation_size": _log(habit(units, moves.moved & ~reverses, 1.0), 1),
        "growth_with_gap": _log(after_long / after_short, 1),
        "serial_reversal": habit(-signed * previous(signed), 1.0, 0.0) / squares,
        "slow_reversal": _soft(habit(-signed * previous(_soft(stray, 10)), 1.0, 0.0) / squares, 0.6),
        "gap_evenness": habit(np.log(gap + 0.01), moves.follows, -1.0),
        "pace": _soft(np.log(moves.usual_gap), 2),
        "off_grid": np.sqrt(
            habit(1.0 * (np.abs(trades["price"] - np.rint(trades["price"])) > 0.01), 1.0, 0.0)
        ),
        "fitted_bounce": _log(2 * params["bounce"] / usual_unit, 1),
        "fitted_news": _log(news / usual_unit),
    } | {f"fitted_{name}": np.full(len(gap), _soft(value, 2)) for name, value in fitted.items()}


def _size_effect(moves: Moves, size: np.ndarray) -> np.ndarray:
    """How much more of a larger trade's move the next trade undoes: what is undone was spread."""
    before, its_size = moves.memory.previous(moves.signed), moves.memory.previous(size)
    undone = np.minimum(np.abs(before), moves.units) * np.sign(-before * moves.signed)
    return _soft(moves.habit(undone * its_size, 1.0, 0.0) / moves.habit(moves.units, 1.0, 1.0), 0.3)


def _soft(x: np.ndarray, limit: float) -> np.ndarray:
    """x, bent to stay within ±`limit`, so that a market unlike any seen is not extrapolated to."""
    return limit * np.tanh(x / limit)


def _log(x: np.ndarray, limit: float = 1.5) -> np.ndarray:
    return _soft(np.log(x + 0.01), limit)
