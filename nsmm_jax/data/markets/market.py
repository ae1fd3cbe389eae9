"""Markets: when they trade, where their day ends and how long their year is."""

import functools
import re
import zoneinfo
from dataclasses import dataclass, replace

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

HOURS = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)-([01]?\d|2[0-4]):([0-5]\d)(?: (\S+))?(?: ([1-9]\d{0,2}))?")


def market_named(name: str | Market) -> Market:
    """A built-in market, an exchange's code such as "XLON", or hours such as "09:00-17:30 Europe/Paris"."""
    if isinstance(name, Market):
        return name
    if str(name).lower() in MARKETS:
        return MARKETS[name.lower()]
    if hours := HOURS.fullmatch(str(name)):
        opens, closes = (int(hours[at]) * HOUR + int(hours[at + 1]) * 60 for at in (1, 3))
        closes += DAY if closes <= opens else 0
        return Market(name, require_zone(hours[5] or "UTC"), opens, closes, int(hours[6] or 252))
    return _exchange(str(name))


def _exchange(code: str) -> Market:
    import exchange_calendars

    if code.upper() not in exchange_calendars.get_calendar_names():
        raise InputError(
            f"Unknown market {code!r}. Give {', '.join(MARKETS)}, an exchange's code such as XLON, "
            "or hours and a zone such as '09:00-17:30 Europe/Paris'."
        )
    calendar = exchange_calendars.get_calendar(code.upper(), start="2024-01-01", end="2024-12-31")
    if calendar.name == US_STOCKS.calendar:
        return US_STOCKS

    def usual(times: pd.Series) -> int:
        local = times.dt.tz_convert(calendar.tz)
        return int((local.dt.hour * HOUR + local.dt.minute * 60).mode().iloc[0])

    opens, closes = usual(calendar.opens), usual(calendar.closes)
    closes += DAY if closes <= opens else 0
    days = 365 if len(calendar.sessions) > 360 else 252
    market = Market(calendar.name, str(calendar.tz), opens, closes, days, calendar.name)
    if calendar.sessions_has_break(calendar.first_session, calendar.last_session):
        return replace(market, lunch=(usual(calendar.break_starts), usual(calendar.break_ends)))
    return market


@functools.cache
def is_zone_name(zone: str) -> bool:
    return zone == "UTC" or ("/" in str(zone) and zone in zoneinfo.available_timezones())


def require_zone(zone: str) -> str:
    """Refuse abbreviations: EST is a fixed offset, an hour off New York for most of the year."""
    if not is_zone_name(zone):
        raise InputError(
            f"{zone!r} is not a time zone's full name. Give one such as America/New_York or UTC, "
            "or Etc/GMT+5 for a clock that stays five hours behind UTC."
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
