"""Each date's real open and close, with holidays and half days, from `exchange_calendars`."""

import functools

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import DAY, NANOSECONDS, Market
from nsmm_jax.runtime.errors import InputError


def session_hours(market: Market, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Open and close on each date (as `Market.clock` counts both); NaN where the exchange was shut."""
    if market.calendar is None or market.overnight or not len(dates):
        return np.full(len(dates), float(market.opens_at)), np.full(len(dates), float(market.closes_at))
    # The margin keeps a session in range when every date asked for is a holiday.
    first, last = int(dates.min()) - 14, int(dates.max()) + 1
    opens, closes = _schedule(market.calendar, first, last)
    return opens[dates - first], closes[dates - first]


@functools.lru_cache(maxsize=256)
def _schedule(code: str, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    import exchange_calendars

    dates = pd.DatetimeIndex(np.arange(first, last + 1).astype("datetime64[D]")).as_unit("ns")
    try:
        calendar = exchange_calendars.get_calendar(code, start=dates[0], end=dates[-1])
    except ValueError as error:
        raise InputError(f"{error} Give the market as hours, such as '09:00-15:00 Asia/Tokyo'.") from error

    def seconds(times: pd.Series) -> np.ndarray:
        local = times.dt.tz_convert(calendar.tz).dt.tz_localize(None).reindex(dates)
        return (local - dates).dt.total_seconds().to_numpy()

    return seconds(calendar.opens), seconds(calendar.closes)


def in_session(market: Market, times: np.ndarray, notes: list[str]) -> np.ndarray:
    """Which exchange times, in ns and in order, are in regular hours. If none is, all pass, with a note."""
    if market.overnight:
        return np.ones(len(times), bool)
    first, last = market.clock(times[[0, -1]])[0]
    dates = np.arange(first, last + 1)
    opens, closes = session_hours(market, dates)
    edges = np.column_stack([opens, *(np.clip(edge, opens, closes) for edge in market.lunch or ()), closes])
    is_open = ~np.isnan(opens)
    instants = (dates[is_open, None] * DAY + edges[is_open].astype(np.int64)) * NANOSECONDS
    instants[:, 1::2] += 1  # a trade at the very close is in the session
    spans = np.diff(np.searchsorted(times, np.sort(instants.ravel())), prepend=0, append=len(times))
    regular = np.repeat(np.arange(len(spans)) % 2 == 1, spans)
    if regular.any():
        return regular
    notes.append(f"No row is in the regular hours of {market.name}, so none was removed for its time.")
    return ~regular
