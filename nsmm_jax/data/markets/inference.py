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
    is_zone_name,
    market_named,
    nanoseconds,
)
from nsmm_jax.data.markets.ticks import like_index_futures, thinned

EXTENDED_HOURS = (4 * HOUR - 60, 20 * HOUR + 1_800)
QUARTER_HOUR = 900
OTHER_HOURS = (
    *("08:00-16:30", "09:00-17:30"),  # London; continental Europe
    *("09:00-15:00", "09:00-15:30", "09:15-15:30"),  # Tokyo and Seoul; India
    *("08:30-15:00", "08:30-15:15"),  # the US day on Chicago's clock
    "13:30-20:00",  # and in UTC, in summer
)
SATURDAY = 2  # days since 1970, modulo 7


def market_of(frame: pd.DataFrame, market: str | Market | None) -> tuple[Market, bool]:
    """The market given, else the one that a reader recorded, else a guess; and whether it is a guess."""
    named = frame.attrs.get("market") if market is None else market
    return (infer_market(frame), True) if named is None else (market_named(named), False)


def describe_guess(market: Market) -> str:
    return (
        f"The trades suggest the market {market.name!r}, whose year is {market.days_per_year} days of "
        f"{market.session_seconds / HOUR:g} hours. Give the market if that is wrong."
    )


def infer_market(frame: pd.DataFrame) -> Market:
    """US stocks, another daytime exchange, overnight futures, foreign exchange or crypto."""
    times = thinned(frame["time"]).dropna()
    if times.empty:
        return US_STOCKS
    if _fractional_sizes(frame):
        return CRYPTO
    if times.dt.tz is not None and not is_zone_name(str(times.dt.tz)):
        times = times.dt.tz_convert("UTC")
    date, seconds = US_STOCKS.clock(nanoseconds(exchange_time(times, US_STOCKS)))
    regular = _share(seconds, US_STOCKS.opens_at, US_STOCKS.closes_at + 60)
    if regular < 0.98 and (daytime := _other_daytime_market(times)):
        return daytime
    at_night = 1 - _share(seconds, *EXTENDED_HOURS)
    few_strays = regular >= 0.75 and at_night * len(seconds) < 2.5
    if regular >= 0.95 or few_strays or (at_night <= 0.02 and not _trades_at_weekends(date, seconds)):
        # An hour or two of a daytime tape cannot show that its market also trades at night.
        brief = np.ptp(date) == 0 and np.ptp(seconds) < 4 * HOUR and "price" in frame
        futures = brief and like_index_futures(thinned(frame["price"].to_numpy()), date[0])
        return FUTURES if futures else US_STOCKS
    date, seconds = US_STOCKS.clock(nanoseconds(times.dt.tz_localize(None)))
    if _trades_at_weekends(date, seconds):
        return CRYPTO
    if len(np.unique(seconds // 1_800)) == 48:  # futures pause every day
        spans_a_saturday = (date.min() - SATURDAY) // 7 < (date.max() - SATURDAY - 1) // 7
        return FX if spans_a_saturday else CRYPTO
    first, last = np.quantile(seconds, [0.002, 0.998])
    if len(seconds) >= 200 and 4 * HOUR <= last - first <= 10 * HOUR and last < DAY - HOUR:
        return _with_zone(_hours(first, last), times)
    return FUTURES


def _fractional_sizes(frame: pd.DataFrame) -> bool:
    if "size" not in frame or frame["size"].dtype.kind != "f":
        return False
    return bool((thinned(frame["size"]).to_numpy(float, na_value=0.0) % 1 > 0).mean() > 0.5)


def _share(seconds: np.ndarray, start: float, end: float) -> float:
    return float(((seconds >= start) & (seconds <= end)).mean())


def _trades_at_weekends(date: np.ndarray, seconds: np.ndarray) -> bool:
    weekday = (date - SATURDAY) % 7
    shut = ((weekday == 0) & (seconds > 8 * HOUR)) | ((weekday == 1) & (seconds < 14 * HOUR))
    return bool(shut.mean() > 0.005)


def _other_daytime_market(times: pd.Series) -> Market | None:
    """A tape that fills another large exchange's hours, which would pass for US extended hours."""
    seconds = US_STOCKS.clock(nanoseconds(times.dt.tz_localize(None)))[1]
    if len(seconds) < 200:
        return None
    first, last = np.quantile(seconds, [0.002, 0.998])
    hours = _hours(first, last)
    # Before a US open, trading is thin; at these exchanges the first quarter of an hour is busy.
    busy = _share(seconds, first, first + QUARTER_HOUR) > 0.5 * QUARTER_HOUR / max(last - first, 1)
    return _with_zone(hours, times) if hours in OTHER_HOURS and busy else None


def _hours(first: float, last: float) -> str:
    edges = (round(edge / QUARTER_HOUR) * QUARTER_HOUR for edge in (first, last))
    return "-".join(f"{edge // HOUR:02d}:{edge % HOUR // 60:02d}" for edge in edges)


def _with_zone(hours: str, times: pd.Series) -> Market:
    return market_named(hours if times.dt.tz is None else f"{hours} {times.dt.tz}")
