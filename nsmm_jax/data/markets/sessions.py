"""Which trades are in regular hours: by each date's open and close, and by what the tape itself shows."""

import functools
from typing import Literal

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, US_STOCKS, Market
from nsmm_jax.data.markets.ticks import thinned
from nsmm_jax.runtime.errors import InputError

# How far to trust a market's hours:
#   listed  as its calendar has them;
#   traded  but not on a holiday or half day that the tape trades through, as a simulated one does;
#   shown   and only the open or close that the tape shows, for a market that is a guess.
Trust = Literal["listed", "traded", "shown"]

US_EXTENDED_HOURS = (4 * HOUR - 60, 20 * HOUR + 1_800)
# As month * 100 + day: around Independence Day, Thanksgiving and Christmas.
US_HALF_DAY_SEASONS = ((702, 705), (1123, 1129), (1223, 1231))
THIN = 0.25  # of a session's rate of trading


def session_edges(market: Market, dates: np.ndarray) -> np.ndarray:
    """[date, edge]: as `Market.edges`, on each date (as `Market.clock` counts both). NaN if it was shut."""
    if market.calendar is None or market.overnight or not len(dates):
        return np.full((len(dates), 4), market.edges, float)
    # The margin keeps a session in range when every date asked for is a holiday.
    first, last = int(dates.min()) - 14, int(dates.max()) + 1
    return _schedule(market.calendar, first, last)[dates - first]


@functools.lru_cache(maxsize=256)
def _schedule(code: str, first: int, last: int) -> np.ndarray:
    import exchange_calendars

    dates = pd.DatetimeIndex(np.arange(first, last + 1).astype("datetime64[D]")).as_unit("ns")
    try:
        calendar = exchange_calendars.get_calendar(code, start=dates[0], end=dates[-1])
    except ValueError as error:
        raise InputError(f"{error} Give the market as hours, such as '09:00-15:00 Asia/Tokyo'.") from error

    def seconds(times: pd.Series) -> np.ndarray:
        local = times.dt.tz_convert(calendar.tz).dt.tz_localize(None).reindex(dates)
        return (local - dates).dt.total_seconds().to_numpy()

    closes = seconds(calendar.closes)
    lunch = [np.fmin(seconds(edge), closes) for edge in (calendar.break_starts, calendar.break_ends)]
    return np.column_stack([seconds(calendar.opens), *lunch, closes])


def in_session(market: Market, times: np.ndarray, trust: Trust) -> np.ndarray:
    """Which exchange times, in ns and in order, are in regular hours."""
    if market.overnight or (trust == "shown" and market != US_STOCKS):
        return np.ones(len(times), bool)
    first, last = market.clock(times[[0, -1]])[0]
    dates = np.arange(first, last + 1)
    edges = session_edges(market, dates) if trust == "listed" else _traded_edges(market, times, dates)
    rows = _rows_at(times, dates, edges)
    if trust == "shown" and _counts(rows).sum() < len(times):
        shows_open, shows_close = shown_us_edges(market.clock(thinned(times))[1])
        if not shows_open:
            edges[:, 0] = 0
        if not shows_close:
            edges[:, 1:] = DAY - 1
        rows = _rows_at(times, dates, edges)
    spans = np.diff(np.maximum.accumulate(rows.ravel()), prepend=0, append=len(times))
    return np.repeat(np.arange(len(spans)) % 2 == 1, spans)


def regular_rows(market: Market, times: np.ndarray, trust: Trust, notes: list[str]) -> np.ndarray:
    """As `in_session`; but if no row is, all pass, with a note."""
    regular = in_session(market, times, trust)
    if regular.any():
        return regular
    notes.append(f"No row is in the regular hours of {market.name}, so none was removed for its time.")
    return ~regular


def shown_us_edges(seconds: np.ndarray) -> tuple[bool, bool]:
    """Whether trading at these times of day sets in at New York's open, and dies away at its close."""
    start, end = US_EXTENDED_HOURS
    if start <= seconds.min() <= start + 1_200 and end - 3_000 <= seconds.max() <= end:
        return True, True  # it fills the extended hours, which are New York's alone
    return _is_edge(seconds - US_STOCKS.opens_at), _is_edge(US_STOCKS.closes_at + 60 - seconds)


def _is_edge(inward: np.ndarray) -> bool:
    """`inward` is each trade's distance from the edge in seconds, negative on the closed side."""
    outer, near_outer, near_inner, inner = (
        np.count_nonzero((inward >= low) & (inward < high))
        for low, high in ((-HOUR, 0), (-900, 0), (0, 900), (0, HOUR))
    )
    could_be_chance = inner - outer <= 2.75 * np.sqrt(inner + outer)
    if could_be_chance or outer > inner / 2.5 or near_outer > max(near_inner / 2.5, 1):
        return False
    return bool(inward[inward >= 0].min() <= max(600, 4 * HOUR / inner))


def _traded_edges(market: Market, times: np.ndarray, dates: np.ndarray) -> np.ndarray:
    usual = np.full((len(dates), 4), market.edges, float)
    # The calendar takes longer to import than a fit takes to run.
    if market.calendar is None or (market == US_STOCKS and not _may_have_closed_early(times, dates)):
        return usual
    try:
        listed = session_edges(market, dates)
    except InputError:  # past the calendar's records
        return usual
    in_usual, in_listed = (_counts(_rows_at(times, dates, edges)) for edges in (usual, listed))
    shut_share = np.maximum(1 - np.nan_to_num(_counts(listed)) / market.session_seconds, 0)
    usual_day = np.median(in_usual[in_usual > 0]) if in_usual.any() else 0
    trades_through = (shut_share > 0) & (in_usual - in_listed > THIN * shut_share * usual_day)
    return np.where(trades_through[:, None], usual, listed)


def _may_have_closed_early(times: np.ndarray, dates: np.ndarray) -> bool:
    """Whether a day in a season of US half days has trades after 13:00, but only a trickle after 14:00."""
    days = dates.astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    month_day = (months.astype(int) % 12 + 1) * 100 + (days - months).astype(int) + 1
    dates = dates[np.any([(month_day >= low) & (month_day <= high) for low, high in US_HALF_DAY_SEASONS], 0)]
    hours = np.full((len(dates), 4), [9.5, 13, 14, 16]) * HOUR
    morning, lunchtime, afternoon = np.diff(_rows_at(times, dates, hours)).T
    return bool(((lunchtime + afternoon > 0) & (afternoon / 2 < THIN * morning / 3.5)).any())


def _rows_at(times: np.ndarray, dates: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[date, edge]: the first row of each half of a session, and the row after its last."""
    instants = (dates[:, None] * DAY + np.nan_to_num(edges).astype(np.int64)) * NANOSECONDS
    instants[:, 1::2] += ~np.isnan(edges[:, 1::2])  # a trade at the very close is in the session
    return np.maximum.accumulate(np.searchsorted(times, instants), axis=1)


def _counts(edges: np.ndarray) -> np.ndarray:
    """What lies in the two halves of each date's session: rows or seconds, as the edges are."""
    return (edges[:, 1::2] - edges[:, ::2]).sum(axis=1)
