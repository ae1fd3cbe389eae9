"""From a DataFrame of trades to the arrays that a model needs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import checked_frame, in_time_order, refuse_negative_market
from nsmm_jax.data.markets import HOUR, NANOSECONDS, US_STOCKS, Market, exchange_time, nanoseconds
from nsmm_jax.data.markets.inference import describe_guess, is_worth_saying, market_of
from nsmm_jax.data.markets.schedules import Bands, on_ticks
from nsmm_jax.data.markets.sessions import in_session, session_edges
from nsmm_jax.data.markets.ticks import snap, thinned
from nsmm_jax.runtime.errors import InputError

# With a smaller share of its trades in regular hours, a tape is one of the closed market.
LEAST_IN_SESSION = 0.05
LEAST_IN_BAND = 0.1  # a smaller share of the trades does not call for a finer tick


@dataclass(frozen=True, eq=False)
class Tape:
    """One symbol's trades in time order. Each array has one entry per trade."""

    frame: pd.DataFrame  # the user's rows, labels and columns, with `time` on the exchange's clock
    price: np.ndarray  # float32 error and lost decimals undone; sub-tick prints as they were
    tick: float  # the unit in which models count prices
    seconds: np.ndarray  # trading seconds since the previous trade; 0 where `opens`
    opens: np.ndarray  # the filter restarts here: on each day, and around trades while the market is closed
    day: np.ndarray  # 0, 1, ... over the trading days that have trades
    time_of_day: np.ndarray  # 0 at the open, 1 at the close
    market: Market
    notes: tuple[str, ...]
    bands: Bands = ()  # where the exchange's tick follows the price

    def tick_at(self, price: np.ndarray) -> np.ndarray:
        """The exchange's tick at each price. `tape.tick_at(tape.price)` is the tick at each trade."""
        lowest, ticks = np.array(self.bands or [(0.0, self.tick)]).T
        return ticks[np.searchsorted(lowest, price, side="right") - 1]

    def on_finest_tick(self) -> "Tape":
        """Counted in its finest band's tick, for a model that can tell a coarse bounce from volatility."""
        if not self.bands:
            return self
        traded = self.frame["price"].to_numpy()
        tick = float(np.quantile(self.tick_at(thinned(traded)), LEAST_IN_BAND, method="lower"))
        if tick == self.tick:
            return self
        # Notes on prices between ticks, and on their rounding, end with the tick that they are about.
        notes = tuple(
            note for note in self.notes if not note.endswith((f"of {self.tick:g}.", f"to {self.tick:g}."))
        )
        return replace(self, price=snap(traded, tick)[0], tick=tick, notes=notes)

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

    Time in which the market is closed does not count, and each trade in it stands alone.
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
    idle, notes = _while_closed(market, guessed, instants)
    seconds[idle] = 0.0
    seconds[starts] = _across_the_close(market, date, clock, starts) if join_days else 0.0
    seconds[0] = 0.0
    opens = np.zeros(len(frame), bool)
    opens[starts] = opens[idle] = not join_days
    opens[0] = True
    day = np.repeat(np.arange(len(starts) + 1), np.diff(starts, prepend=0, append=len(frame)))

    price, ticks = on_ticks(frame["price"].to_numpy(), date, tick, market == US_STOCKS)
    on_columns = [note for note in frame.attrs.get("notes", []) if note not in trades.attrs.get("notes", [])]
    notes = [*on_columns, *ticks.notes, *notes]
    if guessed and "market" not in frame.attrs and is_worth_saying(market, instants):
        notes.append(describe_guess(market))
    time_of_day = np.clip(since_open / market.session_seconds, 0.0, 1.0)
    return Tape(frame, price, ticks.tick, seconds, opens, day, time_of_day, market, tuple(notes), ticks.bands)


def _while_closed(market: Market, guessed: bool, times: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The rows that are outside regular hours or follow one that is, and a note on them."""
    closed = ~in_session(market, times, "shown" if guessed else "traded")
    count = int(np.count_nonzero(closed))
    if not count:
        return np.arange(0), []
    outside = f"{count:,} of the trades are outside the regular hours of {market.name}"
    if len(times) - count < max(2, LEAST_IN_SESSION * len(times)):
        return np.arange(0), [f"{outside}, so all time between trades counts as trading time."]
    closed[1:] |= closed[:-1].copy()
    return np.flatnonzero(closed), [f"{outside}. Their time and their moves do not count towards sigma."]


def _require_valid_rows(frame: pd.DataFrame) -> None:
    price = frame["price"].to_numpy()
    refuse_negative_market(price)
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
    early = session_edges(market, date[starts - 1][maybe_half_day])[:, -1]
    closes[maybe_half_day] = np.fmin(early, market.closes_at)
    left = market.since_open(closes) - market.since_open(last)
    return np.maximum(left, 0.0) + np.maximum(market.since_open(clock[starts]), 0.0)
