"""A tape's price changes and gaps, in the terms that `clues` are made of.

Lengths are measured against the mean size of recent reversals, which is roughly the spread, and gaps
against the mean gap, so that one law serves every market.
"""

import numpy as np

from nsmm_jax.models.base import Trades
from nsmm_jax.models.book.memory import Memory

HABIT = 3000  # events that a market's habits are averaged over
FARTHEST = 0.004  # of the price: a change counts for no more, lest one bad print be felt for long
# Seconds. A long sweep takes a millisecond or more to print, and all of it meets the same quotes. This is
# the exchanges' own pace, so it does not scale with the gaps between orders.
TIE = 0.0015


class Moves:
    """Arrays of trades. `change`, `length` and `unit` are in ticks."""

    def __init__(self, trades: Trades, memory: Memory) -> None:
        mean, price = memory.fading_mean, trades["price"]
        self.memory, self.follows = memory, ~trades["opens"]
        change = np.round(price - memory.previous(price, price[0]), 6) * self.follows
        self.moved = np.abs(change) > 0.26
        typical = np.exp(mean(np.log(np.maximum(np.abs(change), 0.5)), self.moved, 300))
        limit = np.maximum(FARTHEST * np.minimum(price, price - change), 10 * typical)
        self.change = change = np.clip(change, -limit, limit)
        self.length = np.minimum(np.abs(change), 17 * mean(np.abs(change), self.moved, 40, 1.0))
        self.last = memory.latest(change, self.moved)
        before = memory.previous(self.last)
        self.reverses = self.moved & (change * before < 0)
        self.returns = self.moved & (np.abs(change + before) < 1e-6)
        self.unit = mean(self.length, self.reverses, 30, 1.0)
        self.units = np.minimum(self.length / self.unit, 4)
        self.signed = np.sign(change) * self.units

        self.usual_gap = mean(trades["seconds"], self.follows, 300) + 1e-6
        self.gap = trades["seconds"] / self.usual_gap
        self.tied = (trades["seconds"] < TIE) & self.follows

    def habit(self, x: np.ndarray, weight: np.ndarray | float, guess: float) -> np.ndarray:
        return self.memory.fading_mean(x, weight, HABIT, guess)

    def recent(self, when: np.ndarray, span: int) -> np.ndarray:
        """The mean length, in units, of about `span` recent changes of a kind."""
        return self.memory.fading_mean(self.length, when, span, 1.0) / self.unit

    def walk(self, keep: np.ndarray | float) -> np.ndarray:
        """How far the price has come, in units, when each trade keeps this share of the way so far."""
        return self.memory.recur(keep * self.follows, keep * self.change) / self.unit
