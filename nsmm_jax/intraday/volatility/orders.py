"""The trades that the estimate of volatility reads: about one from each cluster.

Trades that come in a rush share a side and a quote, or are one order that sweeps the book. Their noise
is far from independent, and would pass for volatility.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nsmm_jax.data import Market, Tape
from nsmm_jax.intraday.sessions import seconds_since_open
from nsmm_jax.measures.quoted import quotes, stated_sides
from nsmm_jax.measures.sampling import changes

WINDOW = 8  # mean gaps, over which trades are counted
CHANCE = 3.0  # standard errors: any less clustering, or agreement of sides with prices, may be chance
LONGEST_PAUSE = 4.0  # mean gaps
TRUST = 0.98  # in a stated side


class Sampling(NamedTuple):
    """How a tape is read. Live trades are read as the fitted ones were."""

    market: Market  # whose open starts the clock
    pause: float  # seconds, in each of which one trade is read
    buys: float  # what the tape's side is for a buy; 0 to ignore sides
    off_midpoint: float | None  # a price's mean square distance from it, in ticks; None to ignore quotes

    @classmethod
    def of(cls, tape: Tape, market: Market) -> "Sampling":
        distance = (tape.price - quotes(tape)[0]) / tape.tick
        is_quoted = np.isnan(distance).mean() < 0.5
        return cls(
            market,
            cluster_seconds(tape),
            _sign_of_buys(tape),
            float(np.nanmean(distance**2)) if is_quoted else None,
        )


@dataclass(frozen=True, eq=False)
class Orders:
    """Each array is [order]."""

    rows: np.ndarray  # in the tape
    opens: np.ndarray
    elapsed: np.ndarray  # trading seconds since the tape's first trade
    since_open: np.ndarray
    level: np.ndarray  # the price, or the quotes' midpoint, in ticks
    buy: np.ndarray  # the chance of a buy before the level is seen
    unquoted: np.ndarray  # the extra noise of a price that stands in for a missing midpoint

    @classmethod
    def of(cls, tape: Tape, sampling: Sampling) -> "Orders":
        since_open, level, none = seconds_since_open(tape, sampling.market), tape.price, np.zeros(len(tape))
        is_first = np.diff(since_open // sampling.pause, prepend=np.nan) != 0 if sampling.pause else True
        rows = np.flatnonzero(tape.opens | is_first)
        if sampling.off_midpoint is None:
            side, unquoted = sampling.buys * stated_sides(tape), none
        else:
            missing = np.isnan(midpoint := quotes(tape)[0])
            level, side, unquoted = np.where(missing, level, midpoint), none, missing * sampling.off_midpoint
        fields = np.cumsum(tape.seconds), since_open, level / tape.tick, 0.5 + TRUST / 2 * side, unquoted
        return cls(rows, tape.opens[rows], *(each[rows] for each in fields))

    @functools.cached_property
    def gap(self) -> np.ndarray:
        return np.where(self.opens, 0.0, np.diff(self.elapsed, prepend=0.0))

    @functools.cached_property
    def change(self) -> np.ndarray:
        return np.where(self.opens, 0.0, np.diff(self.level, prepend=0.0))

    def __len__(self) -> int:
        return len(self.rows)


def _sign_of_buys(tape: Tape) -> float:
    """Some files give the resting order's side, and some a column that has nothing to do with the price."""
    agree = np.nan_to_num(np.sign(changes(tape, tape.price) * changes(tape, stated_sides(tape))))
    return float(np.sign(agree.sum())) if agree.sum() ** 2 > CHANCE**2 * np.abs(agree).sum() else 0.0


def cluster_seconds(tape: Tape) -> float:
    """Zero for Poisson arrivals, and more as they cluster.

    A count's variance over its mean is the size of a cluster. Differences of successive counts leave
    out the slow changes in pace.
    """
    mean_gap = tape.seconds.sum() / np.sum(~tape.opens)
    counts = np.bincount((np.cumsum(tape.seconds) / (WINDOW * mean_gap)).astype(int))[:-1]
    if len(counts) < 2:
        return 0.0
    size = np.mean(np.diff(counts) ** 2) / (2 * counts.mean())
    return float(mean_gap * np.clip(size - 1 - CHANCE * np.sqrt(3 / len(counts)), 0.0, LONGEST_PAUSE))
