"""Which market a tape comes from, judged by when it trades."""

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import (
    CRYPTO,
    DAY,
    FUTURES,
    FX,
    HOUR,
    US_STOCKS,
    Market,
    exchange_time,
    market_named,
    nanoseconds,
)
from nsmm_jax.data.ticks import like_index_futures, thinned

EXTENDED_HOURS = (4 * HOUR - 60, 20 * HOUR + 1_800)
QUARTER_HOUR = 900
SATURDAY = 2  # days since 1970, modulo 7


def market_of(frame: pd.DataFrame, market: str | Market | None) -> tuple[Market, bool]:
    """The market given, else the one that a reader recorded, else a guess; and whether it is a guess."""
    named = frame.attrs.get("market") if market is None else market
    return (infer_market(frame), True) if named is None else (market_named(named), False)


def infer_market(frame: pd.DataFrame) -> Market:
    """US stocks, another daytime exchange, overnight futures, foreign exchange or crypto."""
    times = thinned(frame["time"]).dropna()
    if times.empty:
        return US_STOCKS
    if _fractional_sizes(frame):
        return CRYPTO
    date, seconds = US_STOCKS.clock(nanoseconds(exchange_time(times, US_STOCKS)))
    if _keeps_us_hours(seconds):
        brief = np.ptp(date) == 0 and np.ptp(seconds) < 4 * HOUR
        futures = (
            brief and "price" in frame and like_index_futures(thinned(frame["price"].to_numpy()), date[0])
        )
        return FUTURES if futures else US_STOCKS
    date, seconds = US_STOCKS.clock(nanoseconds(times.dt.tz_localize(None)))
    weekday = (date - SATURDAY) % 7
    weekend = ((weekday == 0) & (seconds > 8 * HOUR)) | ((weekday == 1) & (seconds < 14 * HOUR))
    if weekend.mean() > 0.005:
        return CRYPTO
    if len(np.unique(seconds // 1_800)) == 48:  # futures pause every day
        return FX if np.ptp(date) > 6 - weekday[date.argmin()] + 1 else CRYPTO
    first, last = np.quantile(seconds, [0.002, 0.998])
    if len(seconds) >= 200 and 4 * HOUR <= last - first <= 10 * HOUR and last < DAY - HOUR:
        return _daytime_market(first, last, times)
    return FUTURES


def _fractional_sizes(frame: pd.DataFrame) -> bool:
    if "size" not in frame or frame["size"].dtype.kind != "f":
        return False
    return bool((thinned(frame["size"]).to_numpy(float, na_value=0.0) % 1 > 0).mean() > 0.5)


def _keeps_us_hours(seconds: np.ndarray) -> bool:
    def share(start: float, end: float) -> float:
        return float(((seconds >= start) & (seconds <= end)).mean())

    opens, closes = US_STOCKS.opens_at, US_STOCKS.closes_at
    regular = share(opens, closes + 60)
    if regular >= 0.95:
        return True
    if share(*EXTENDED_HOURS) < 0.98:
        return False
    if len(seconds) < 200 or np.ptp(seconds) < 4 * HOUR:
        return True
    # Extended hours are thin. An exchange with other hours trades straight through 09:30 or 16:00.
    pace = regular * 1_800 / US_STOCKS.session_seconds
    return share(opens - 1_800, opens - 1) < 0.7 * pace and share(closes + 60, closes + 1_800) < 0.7 * pace


def _daytime_market(first: float, last: float, times: pd.Series) -> Market:
    opens, closes = (round(edge / QUARTER_HOUR) * QUARTER_HOUR for edge in (first, last))
    hours = "-".join(f"{edge // HOUR:02d}:{edge % HOUR // 60:02d}" for edge in (opens, closes))
    zone = str(times.dt.tz)
    return market_named(f"{hours} {zone}" if "/" in zone else hours)
