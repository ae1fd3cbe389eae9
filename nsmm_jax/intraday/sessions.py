"""A tape's trading days laid end to end on one clock, in seconds, and the intervals that divide them."""

from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from nsmm_jax.data import Market, Tape
from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, nanoseconds
from nsmm_jax.data.markets.sessions import session_edges
from nsmm_jax.runtime.errors import InputError

MOST_INTERVALS = 5_000_000
INSTANT = 1e-6  # seconds: keeps a trade at the very close inside its day


@dataclass(frozen=True, eq=False)
class Sessions:
    """A day runs from the open to the close, less any lunch. A trade outside it is moved to its edge."""

    market: Market  # with its hours widened, if the tape counts time outside them
    dates: np.ndarray  # [day], in days since 1970
    edges: np.ndarray  # [day + 1], the clock where each day begins and the last one ends
    clock: np.ndarray  # [trade]

    @classmethod
    def of(cls, tape: Tape) -> "Sessions":
        (date, wall), market = tape.market.clock(nanoseconds(tape.frame["time"])), tape.market
        first = np.flatnonzero(np.diff(tape.day, prepend=-1))
        timed = (tape.seconds > 0) & (np.diff(tape.day, prepend=-1) == 0)  # ends a wait within its day
        opens_at = np.min(wall[np.roll(timed, -1)] // 60 * 60, initial=market.opens_at)
        closes_at = np.max(-(-wall[timed] // 60) * 60, initial=market.closes_at)
        market = replace(market, opens_at=int(opens_at), closes_at=int(closes_at))

        since_open, length = seconds_since_open(tape, market), market.session_seconds
        latest = np.maximum.reduceat(since_open * timed, first)
        lengths, maybe_half_day = np.full(len(first), length), latest < length - HOUR
        early = market.since_open(session_edges(tape.market, date[first][maybe_half_day])[:, -1])
        lengths[maybe_half_day] = np.where(early + INSTANT >= latest[maybe_half_day], early, length)
        edges = np.append(0.0, np.cumsum(lengths))
        clock = edges[tape.day] + np.minimum(since_open, lengths[tape.day] - INSTANT)
        return cls(market, date[first], edges, clock)

    def day(self, clock: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, clock, side="right") - 1

    def divided(self, seconds: float) -> np.ndarray:
        """The edges of intervals of this length, counted from each open. A day's last may be shorter."""
        if self.edges[-1] / seconds > MOST_INTERVALS:
            raise InputError(
                f"Intervals of {seconds:g} seconds would make over {MOST_INTERVALS:,} rows. Take longer ones."
            )
        counts = np.ceil(np.diff(self.edges) / seconds - 1e-9).astype(int)
        day = np.repeat(np.arange(len(counts)), counts)
        number = np.arange(len(day)) - (np.cumsum(counts) - counts)[day]
        return np.append(self.edges[day] + number * seconds, self.edges[-1])

    def since_open(self, clock: np.ndarray) -> np.ndarray:
        return clock - self.edges[self.day(clock)]

    def times(self, clock: np.ndarray) -> pd.DatetimeIndex:
        """The exchange's date and time."""
        wall = wall_seconds(self.market, self.since_open(clock))
        instants = self.dates[self.day(clock)] * DAY * NANOSECONDS + 1000 * np.rint(wall * 1e6).astype(
            np.int64
        )
        return pd.DatetimeIndex(instants.astype("datetime64[ns]"), name="time")


def wall_seconds(market: Market, since_open: np.ndarray) -> np.ndarray:
    """Seconds after the midnight before the open."""
    wall, lunch = since_open + market.opens_at, market.lunch
    return wall + (lunch[1] - lunch[0]) * (wall >= lunch[0]) if lunch else wall


def time_labels(market: Market, since_open: np.ndarray, step: float) -> pd.Index:
    """Such as "09:30", with seconds if intervals of `step` need them."""
    times = pd.to_datetime(np.rint(1e6 * wall_seconds(market, since_open)), unit="us")
    return times.strftime("%H:%M" if step % 60 == 0 else "%H:%M:%S" + ".%f" * (step % 1 > 0))


def seconds_since_open(tape: Tape, market: Market) -> np.ndarray:
    """Of each trade, within the hours of `market`, which may be wider than the tape's own."""
    wall = tape.market.clock(nanoseconds(tape.frame["time"]))[1]
    return np.clip(market.since_open(wall), 0.0, market.session_seconds)


def interval_seconds(every: str | timedelta, name: str = "every") -> float:
    """The length of an interval given as "30s", "5min", "1h" or a timedelta."""
    try:
        seconds = pd.Timedelta(every).total_seconds() if isinstance(every, str | timedelta) else np.nan
    except ValueError:
        seconds = np.nan
    if not seconds >= 0.1:
        raise InputError(
            f"{name} must be a time of at least 0.1 seconds, such as '30s', '5min' or '1h', not {every!r}."
        )
    return seconds
