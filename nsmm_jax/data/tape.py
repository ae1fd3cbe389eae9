"""From a DataFrame of trades to the arrays that a model needs."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import checked_frame, in_time_order
from nsmm_jax.data.markets import HOUR, NANOSECONDS, US_STOCKS, Market, exchange_time, nanoseconds
from nsmm_jax.data.markets.inference import describe_guess, market_of
from nsmm_jax.data.markets.sessions import session_hours
from nsmm_jax.data.markets.ticks import describe_change, infer_tick, snap, tick_change
from nsmm_jax.runtime.errors import InputError

FINEST_TICK = 1e-12  # of the price: any finer is lost in rounding


@dataclass(frozen=True, eq=False)
class Tape:
    """One symbol's trades in time order. Each array has one entry per trade."""

    frame: pd.DataFrame  # the user's rows, labels and columns, with `time` on the exchange's clock
    price: np.ndarray  # float32 error and lost decimals undone; sub-tick prints as they were
    tick: float
    seconds: np.ndarray  # trading seconds since the previous trade; 0 where `opens`
    opens: np.ndarray  # the filter restarts here
    day: np.ndarray  # 0, 1, ... over the trading days that have trades
    time_of_day: np.ndarray  # 0 at the open, 1 at the close
    market: Market
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.price)


def prepare(
    trades: pd.DataFrame,
    *,
    tick: float | None = None,
    market: str | Market | None = None,
    join_days: bool = False,
) -> Tape:
    """Check and sort `trades`, dropping none, and find their tick, market and trading days.

    With `tick` and `market` given, a row's results depend only on it and the row before.
    `join_days` lays the sessions end to end, so that only the first trade opens.
    """
    frame = checked_frame(trades, "trades", ["price"])
    _require_valid_rows(frame)
    frame = in_time_order(frame)
    instants = nanoseconds(frame["time"])
    gaps = np.diff(instants, prepend=instants[0])
    market, guessed = market_of(frame, market)
    if frame["time"].dt.tz is not None:
        frame["time"] = exchange_time(frame["time"], market)
        instants = nanoseconds(frame["time"])

    date, clock = market.clock(instants)
    since_open = market.since_open(clock)
    seconds = np.diff(since_open, prepend=0.0) if market.lunch else gaps / NANOSECONDS
    starts = np.flatnonzero(date[1:] != date[:-1]) + 1
    seconds[starts] = _across_the_close(market, date, clock, starts) if join_days else 0.0
    seconds[0] = 0.0
    opens = np.zeros(len(frame), bool)
    opens[0], opens[starts] = True, not join_days
    day = np.repeat(np.arange(len(starts) + 1), np.diff(starts, prepend=0, append=len(frame)))

    price, tick, notes = _on_ticks(frame["price"].to_numpy(), date, tick)
    if guessed and market != US_STOCKS:
        notes.append(describe_guess(market))
    time_of_day = np.clip(since_open / market.session_seconds, 0.0, 1.0)
    return Tape(frame, price, tick, seconds, opens, day, time_of_day, market, tuple(notes))


def _require_valid_rows(frame: pd.DataFrame) -> None:
    price = frame["price"].to_numpy()
    faults = {
        "a missing time": frame["time"].array.isna(),
        "a missing or infinite price": ~np.isfinite(price),
        "a price that is not positive": price <= 0,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(
                f"{rows.sum():,} of the trades have {fault}, the first at index "
                f"{frame.index[rows.argmax()]}. Remove them with clean_trades."
            )
    if len(frame) < 2:
        raise InputError("There is only one trade, which shows no price change. Give at least two.")


def _across_the_close(market: Market, date: np.ndarray, clock: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Trading seconds from each day's last trade to the next day's first."""
    last = clock[starts - 1]
    closes = np.full(len(starts), float(market.closes_at))
    maybe_half_day = last < market.closes_at - HOUR
    early = session_hours(market, date[starts - 1][maybe_half_day])[1]
    closes[maybe_half_day] = np.fmin(early, market.closes_at)
    left = market.since_open(closes) - market.since_open(last)
    return np.maximum(left, 0.0) + np.maximum(market.since_open(clock[starts]), 0.0)


def _on_ticks(price: np.ndarray, date: np.ndarray, tick: float | None) -> tuple[np.ndarray, float, list[str]]:
    notes = []
    if tick is not None:
        if not isinstance(tick, Real) or not FINEST_TICK * price[0] < tick <= price.max():
            raise InputError(f"The tick must be a price step below the prices, such as 0.01, not {tick!r}.")
    elif change := tick_change(price, date):
        row, before, after = change
        tick = min(before, after)
        advice = f"{describe_change(date[row], before, after)} Fit the two periods apart"
        if not round(max(before, after) / tick, 6).is_integer():
            raise InputError(f"{advice}.")
        notes.append(f"{advice}: together, the coarser tick looks like clustering.")
    else:
        tick = infer_tick(price, date[-1])
    tick = float(tick)
    price, on_grid = snap(price, tick)
    off = 1 - np.count_nonzero(on_grid) / len(price)
    if off > 0.7 and np.count_nonzero(np.diff(price)) >= 200:
        raise InputError(
            f"{off:.0%} of the prices are off the grid of tick {tick:g}. Leave the tick out to have it "
            "inferred, and use prices as traded, not adjusted for splits."
        )
    if off >= 0.001:
        notes.append(f"{off:.1%} of the prices lie between ticks of {tick:g}.")
    return price, tick, notes
