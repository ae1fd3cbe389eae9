"""What the user brings, as a checked series of log prices."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import with_usual_columns
from nsmm_jax.decomposition.windows import LEAST_TICKS
from nsmm_jax.runtime.errors import InputError

MOST_TICKS = 20_000_000


class Ticks(NamedTuple):
    index: pd.Index
    time: pd.Series | None
    log_price: np.ndarray
    after_gap: np.ndarray  # whether the market was closed before each tick
    crossed: int  # the quotes whose bid is above their ask

    def joined(self) -> np.ndarray:
        """The log price from zero, without its changes across gaps."""
        return np.cumsum(np.where(self.after_gap, 0.0, np.diff(self.log_price, prepend=self.log_price[0])))

    def frame(self, **columns: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(columns, index=self.index)


def prepare(quotes: Any, max_gap: str | pd.Timedelta | None) -> Ticks:
    frame = quotes if isinstance(quotes, pd.DataFrame) else as_frame(quotes)
    index, has_price = frame.index, "price" in frame
    frame = with_usual_columns(frame, "ticks")
    has_quotes = "bid" in frame and "ask" in frame
    if not LEAST_TICKS <= len(frame) <= MOST_TICKS:
        raise InputError(
            f"A decomposition takes {LEAST_TICKS} to {MOST_TICKS:,} ticks, not {len(frame):,}: "
            f"give a {'longer' if len(frame) < LEAST_TICKS else 'shorter'} period."
        )
    if "symbol" in frame and frame["symbol"].nunique() > 1:
        raise InputError("The ticks are of several symbols: decompose one symbol at a time.")
    if has_price or ("price" in frame and not has_quotes):
        price, crossed = positive(frame, "price"), 0
    elif has_quotes:
        bid, ask = positive(frame, "bid"), positive(frame, "ask")
        price, crossed = bid / 2 + ask / 2, int(np.count_nonzero(bid > ask))
    else:
        raise InputError(
            f"Name the columns `bid` and `ask`, or `price`; the frame has {list(frame.columns)}."
        )
    time = times(frame, index)
    after_gap = np.zeros(len(frame), bool) if time is None or max_gap is None else gaps(time, max_gap)
    return Ticks(index, time, np.log(price), after_gap, crossed)


def as_frame(prices: Any) -> pd.DataFrame:
    if np.ndim(prices) != 1:
        raise InputError(
            "Give a DataFrame of quotes or trades, or a 1-D array of prices; `read_quotes` reads a file."
        )
    return pd.DataFrame({"price": prices})


def positive(frame: pd.DataFrame, name: str) -> np.ndarray:
    values = pd.to_numeric(frame[name], errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~(np.isfinite(values) & (values > 0)))
    if len(bad):
        raise InputError(
            f"`{name}` is not a positive number in {len(bad):,} of the rows, first at position {bad[0]} "
            f"({frame[name].iloc[bad[0]]}): drop those rows, as `read_quotes` does. "
            "Give prices, not their logarithms."
        )
    return values


def times(frame: pd.DataFrame, index: pd.Index) -> pd.Series | None:
    if "time" not in frame:
        return None
    time = frame["time"].set_axis(index)
    if not time.is_monotonic_increasing:
        raise InputError(
            "The times are missing or out of order: drop missing ones, and sort with kind='stable'."
        )
    return time


def gaps(time: pd.Series, max_gap: str | pd.Timedelta) -> np.ndarray:
    try:
        longest = pd.Timedelta(max_gap)
    except ValueError as error:
        raise InputError(f"max_gap must be a duration such as '1h', not {max_gap!r}.") from error
    after_gap = (time.diff() > longest).to_numpy()
    if after_gap.mean() > 0.5:
        raise InputError(f"Most ticks are more than max_gap={max_gap!r} apart: raise it, such as to '7D'.")
    return after_gap
