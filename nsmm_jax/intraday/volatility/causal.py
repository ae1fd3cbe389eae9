"""Volatility given only the trades so far, with the smoothed path's pattern and dynamics."""

from typing import Any, NamedTuple

import jax
import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.intraday.sessions import seconds_since_open
from nsmm_jax.intraday.volatility.bounce import NUDGES, Order, Variants, no_belief
from nsmm_jax.intraday.volatility.orders import Orders
from nsmm_jax.intraday.volatility.path import Path
from nsmm_jax.intraday.volatility.pattern import pattern_shapes
from nsmm_jax.intraday.volatility.tracking import PACE_ORDERS, SHOCK, Arrival, Settings, State, spot_of, track
from nsmm_jax.runtime.precision import float64

BLOCK = 128


class Spots(NamedTuple):
    """[order, ...]: what is known after each, of the volatility's three terms and the pace of trading."""

    mean: np.ndarray
    covariance: np.ndarray
    pace: np.ndarray

    def at(self, orders: np.ndarray) -> "Spots":
        return Spots(*(each[orders] for each in self))


class CausalFilter:
    """The result is the same however a tape is split between calls."""

    def __init__(self, path: Path) -> None:
        self.path, self.hidden = path, (path.volatility, path.noise)
        every = [each.dynamics for each in self.hidden]
        self.prior = np.array([np.diag([each.day_sd, each.swing_sd, each.burst_sd]) ** 2 for each in every])
        self.memory = np.array([(np.inf, each.swing_memory, path.cells.usual_width / 2) for each in every])
        self.overnight = np.array([(np.exp(-1 / each.day_memory), 0.0, 0.0) for each in every])
        variants = Variants(*_single((*np.exp(NUDGES), *path.shares[:, None])))
        self.settings = Settings(variants, *_single((self.prior, SHOCK * np.exp(2 * path.excess))))
        information = np.array([each.information for each in self.hidden])
        start = no_belief(NUDGES.shape[1]), np.zeros((2, 3)), self.prior, information, 0.0, 1.0
        self.state = State(*_single(start))
        self.last_level, self.waited = np.nan, 0.0  # the last order's level, and the seconds since

    @float64
    def advance(self, tape: Tape, seen: int = 0) -> tuple[np.ndarray, Spots]:
        """Take in a tape, of which `seen` trades, 0 or 1, were the end of the last one.

        It gives the rows that were read, and the spots: one from before them all, and one after each.
        """
        orders = Orders.of(tape, self.path.sampling)
        arrivals, count = self._arrivals(tape, orders, seen), len(orders) - seen
        spots = [[np.asarray(each)[None] for each in spot_of(self.state)]]
        fields, structure = jax.tree.flatten(arrivals)
        for block in zip(*(_in_blocks(field[seen:]) for field in fields), strict=True):
            self.state, after = track(self.state, jax.tree.unflatten(structure, block), self.settings)
            spots.append(after)
        if count:
            self.last_level, self.waited = orders.level[-1], 0.0
        self.waited += tape.seconds.sum() - orders.elapsed[-1]
        joined = (np.concatenate(each, dtype=float)[: count + 1] for each in zip(*spots, strict=True))
        return orders.rows[seen:], Spots(*joined)

    def variance(self, spots: Spots, waited: np.ndarray, since_open: np.ndarray) -> np.ndarray:
        """[2, spot]: the log value's variance a second, so long after each, and the variance of its log."""
        kept = np.exp(-waited[:, None] / self.memory[0])
        doubt = self.prior[0].sum() + np.einsum("ti,tij,tj->t", kept, spots.covariance - self.prior[0], kept)
        pace = 1 + self.path.shares[0] * (spots.pace * self._pace_kept(waited) - 1)
        log_variance = self._usual(since_open)[0] + np.sum(spots.mean * kept, axis=1)
        return np.stack([pace * np.exp(log_variance + doubt / 2), doubt])

    def at_new_trades(self, tape: Tape) -> np.ndarray:
        """`advance` by a tape that starts with the last trade seen, and give `variance` at the others."""
        waited, elapsed = self.waited, np.cumsum(tape.seconds)
        rows, spots = self.advance(tape, seen=1)
        latest = np.searchsorted(rows, np.arange(1, len(tape)), side="right")
        waits = elapsed[1:] - np.append(-waited, elapsed[rows])[latest]
        return self.variance(spots.at(latest), waits, seconds_since_open(tape, self.path.sessions.market)[1:])

    def _arrivals(self, tape: Tape, orders: Orders, seen: int) -> Arrival:
        gap, change = orders.gap.copy(), orders.change.copy()
        if seen and len(orders) > 1 and not orders.opens[1]:
            gap[1], change[1] = gap[1] + self.waited, orders.level[1] - self.last_level
        rate, noise = np.exp(self._usual(orders.since_open))
        rate, night = rate * orders.level**2 * ~orders.opens, self.path.night * orders.opens
        order = change, orders.buy, rate * gap, rate * self.path.mean_gap, noise, night, orders.unquoted
        new_day = np.diff(tape.day[orders.rows], prepend=-1) != 0
        kept = np.where(new_day[:, None, None], self.overnight, np.exp(-gap[:, None, None] / self.memory))
        return Arrival(Order(*_single(order)), *_single((kept, self._pace_kept(gap), np.ones(len(gap)))))

    def _usual(self, since_open: np.ndarray) -> np.ndarray:
        """[process, time]: the log variances of a usual day."""
        shapes = pattern_shapes(self.path.sessions.market, since_open)
        return np.stack([each.usual(shapes) for each in self.hidden])

    def _pace_kept(self, seconds: np.ndarray) -> np.ndarray:
        return np.exp(-seconds / (PACE_ORDERS * self.path.mean_gap))


def _single(tree: Any) -> Any:
    return jax.tree.map(lambda each: np.asarray(each, np.float32), tree)


def _in_blocks(rows: np.ndarray) -> np.ndarray:
    padding = np.zeros((-len(rows) % BLOCK, *rows.shape[1:]), rows.dtype)
    return np.concatenate([rows, padding]).reshape(-1, BLOCK, *rows.shape[1:])
