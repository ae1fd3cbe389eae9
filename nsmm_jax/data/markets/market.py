"""Markets: when they trade, where their day ends and how long their year is."""

import functools
import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.runtime.errors import InputError

HOUR = 3_600
DAY = 24 * HOUR
NANOSECONDS = 1_000_000_000
TIME_UNITS = {"s": NANOSECONDS, "ms": 1_000_000, "us": 1_000, "ns": 1}


@dataclass(frozen=True)
class Market:
    """Regular hours on the exchange's clock. `market_named(market.name)` gives the market back."""

    name: str
    zone: str
    opens_at: int  # seconds after midnight
    closes_at: int  # past 24 hours when the session runs overnight
    days_per_year: int = 252
    calendar: str | None = None  # of exchange_calendars, for holidays and half days
    lunch: tuple[int, int] | None = None

    @property
    def session_seconds(self) -> float:
        lunch = self.lunch[1] - self.lunch[0] if self.lunch else 0
        return float(self.closes_at - self.opens_at - lunch)

    @property
    def year_seconds(self) -> float:
        return self.days_per_year * self.session_seconds

    @property
    def edges(self) -> tuple[int, int, int, int]:
        """The open, the start and end of lunch, and the close. With no lunch, the last three are one."""
        return self.opens_at, *(self.lunch or (self.closes_at, self.closes_at)), self.closes_at

    @property
    def overnight(self) -> bool:
        return self.closes_at >= DAY

    def clock(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For exchange times in ns: the date on which each one's session opened, in days since 1970,
        and the seconds since that date's midnight."""
        date = (times - self._rollover) // (DAY * NANOSECONDS)
        return date, (times - date * (DAY * NANOSECONDS)) / NANOSECONDS

    def day_start(self, times: np.ndarray) -> np.ndarray:
        """When the trading day of each time began."""
        return times - (times - self._rollover) % (DAY * NANOSECONDS)

    @property
    def _rollover(self) -> int:
        return self.opens_at * NANOSECONDS if self.overnight else 0

    def since_open(self, seconds: np.ndarray) -> np.ndarray:
        """Seconds since the open, less any lunch break."""
        elapsed = seconds - self.opens_at
        if self.lunch:
            elapsed -= np.clip(seconds, *self.lunch) - self.lunch[0]
        return elapsed


US_STOCKS = Market("us_stocks", "America/New_York", 9 * HOUR + 1_800, 16 * HOUR, calendar="XNYS")
FUTURES = Market("futures", "America/Chicago", 17 * HOUR, DAY + 16 * HOUR)
FX = Market("fx", "America/New_York", 17 * HOUR, DAY + 17 * HOUR, days_per_year=260)
CRYPTO = Market("crypto", "UTC", 0, DAY, days_per_year=365)
MARKETS = {market.name: market for market in (US_STOCKS, FUTURES, FX, CRYPTO)}

SPAN = r"(?:[01]?\d|2[0-3]):[0-5]\d-(?:[01]?\d|2[0-4]):[0-5]\d"
HOURS = re.compile(rf"({SPAN}(?:, ?{SPAN})?)(?: (\S+))?(?: ([1-9]\d{{0,2}}))?")
FIXED_OFFSET = re.compile(r"UTC[-+](0\d|1[0-4]):[0-5]\d")


def market_named(name: str | Market, date: pd.Timestamp | None = None) -> Market:
    """A built-in market, an exchange's code such as "XLON", or hours such as "09:00-17:30 Europe/Paris".

    An exchange has the regular hours that were in force on `date`, by default its latest.
    """
    if isinstance(name, Market):
        return name
    if str(name).lower() in MARKETS:
        return MARKETS[name.lower()]
    if hours := HOURS.fullmatch(str(name)):
        edges = [int(hour) * HOUR + int(minute) * 60 for hour, minute in re.findall(r"(\d+):(\d+)", hours[1])]
        return _with_edges(name, require_zone(hours[2] or "UTC"), edges, int(hours[3] or 252))
    return _exchange(str(name), date)


def _with_edges(name: str, zone: str, edges: list[int], days: int, calendar: str | None = None) -> Market:
    """`edges` are the open, any lunch's start and end, and the close, as times of day."""
    opens, *lunch, closes = edges[0], *(edge + DAY * (edge <= edges[0]) for edge in edges[1:])
    if lunch and not lunch[0] < lunch[1] < closes:
        raise InputError(f"The hours {name!r} are out of order. Write them as '09:30-11:30,13:00-15:00'.")
    return Market(name, zone, opens, closes, days, calendar, (lunch[0], lunch[1]) if lunch else None)


def _exchange(code: str, date: pd.Timestamp | None) -> Market:
    calendar = _calendar(code)
    if calendar.name == US_STOCKS.calendar:
        return US_STOCKS
    rules = calendar.open_times, calendar.break_start_times, calendar.break_end_times, calendar.close_times
    in_force = (
        [time for since, time in rule or () if since is None or date is None or since <= date][-1:]
        for rule in rules
    )
    edges = [time.hour * HOUR + time.minute * 60 for times in in_force for time in times if time is not None]
    if len(edges) not in (2, 4):  # a date before the calendar's records
        return _exchange(code, None)
    days = 365 if calendar.weekmask == "1111111" else 252
    return _with_edges(calendar.name, str(calendar.tz), edges, days, calendar.name)


@functools.cache
def _calendar(code: str) -> Any:
    import exchange_calendars

    if code.upper() not in exchange_calendars.get_calendar_names():
        raise InputError(
            f"Unknown market {code!r}. Give {', '.join(MARKETS)}, an exchange's code such as XLON, "
            "or hours and a zone such as '09:00-17:30 Europe/Paris'."
        )
    return exchange_calendars.get_calendar(code.upper(), start="2024-03-01", end="2024-03-31")


@functools.cache
def is_zone_name(zone: str) -> bool:
    if zone == "UTC" or FIXED_OFFSET.fullmatch(str(zone)):
        return True
    return "/" in str(zone) and zone in zoneinfo.available_timezones()


def require_zone(zone: str) -> str:
    """Refuse abbreviations: EST is a fixed offset, an hour off New York for most of the year."""
    if not is_zone_name(zone):
        raise InputError(
            f"{zone!r} is not a time zone's full name. Give one such as America/New_York or UTC, "
            "or UTC-05:00 for a clock that stays five hours behind UTC."
        )
    return zone


def nanoseconds(times: pd.Series) -> np.ndarray:
    """Whole nanoseconds since 1970: on the UTC clock if the times have a zone, else on their own."""
    per_unit = TIME_UNITS[times.dt.unit]
    counts = times.array.asi8
    if per_unit == 1:
        return counts
    if len(counts) and max(counts.max(), -counts.min()) > np.iinfo(np.int64).max // per_unit:
        raise InputError(f"Times run from {times.min()} to {times.max()}. Check the unit they were read in.")
    return counts * per_unit


def exchange_time(times: pd.Series, market: Market) -> pd.Series:
    """Times on the exchange's clock, without a zone."""
    return times if times.dt.tz is None else times.dt.tz_convert(market.zone).dt.tz_localize(None)
