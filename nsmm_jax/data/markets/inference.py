"""Which market a tape comes from, judged by when it trades."""

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import (
    CRYPTO,
    DAY,
    FUTURES,
    FX,
    HOUR,
    NANOSECONDS,
    US_STOCKS,
    Market,
    exchange_time,
    is_zone_name,
    market_named,
    nanoseconds,
)
from nsmm_jax.data.markets.sessions import US_EXTENDED_HOURS, shown_us_edges
from nsmm_jax.data.markets.ticks import like_index_futures, thinned

QUARTER_HOUR = 900
SATURDAY = 2  # days since 1970, modulo 7
FEWEST_FOR_HOURS = 30
STRAYS = 0.02  # a share of the trades that says nothing about the hours


def market_of(frame: pd.DataFrame, market: str | Market | None) -> tuple[Market, bool]:
    """The market given, else the one that a reader recorded, else a guess; and whether it is a guess."""
    named = frame.attrs.get("market") if market is None else market
    if named is None:
        return infer_market(frame), True
    middle = frame["time"].array[len(frame) // 2] if len(frame) else pd.NaT
    date = None if pd.isna(middle) else middle.tz_localize(None)
    return market_named(named, date), market is None and frame.attrs.get("market_is_guess", False)


def describe_guess(market: Market) -> str:
    return (
        f"The trades suggest the market {market.name!r}, whose year is {market.days_per_year} days of "
        f"{market.session_seconds / HOUR:g} hours. Give the market if that is wrong."
    )


def is_worth_saying(guess: Market, times: np.ndarray) -> bool:
    """Any guess but US stocks; and that one too, if hours of trades never show its open or its close."""
    if guess != US_STOCKS:
        return True
    seconds = guess.clock(thinned(times))[1]
    return bool(np.ptp(seconds) >= 4 * HOUR) and len(seconds) >= 200 and not any(shown_us_edges(seconds))


def infer_market(frame: pd.DataFrame) -> Market:
    """US stocks, another daytime exchange, overnight futures, foreign exchange or crypto."""
    times = thinned(frame["time"]).dropna()
    if times.empty:
        return US_STOCKS
    if _fractional_sizes(frame):
        return CRYPTO
    if times.dt.tz is not None and not is_zone_name(str(times.dt.tz)):
        times = times.dt.tz_convert("UTC")
    zone = None if times.dt.tz is None else str(times.dt.tz)
    in_new_york = nanoseconds(exchange_time(times, US_STOCKS))
    as_stated = in_new_york if zone is None else nanoseconds(times.dt.tz_localize(None))
    abroad = zone != "UTC" and bool((as_stated != in_new_york).any())
    date, seconds = US_STOCKS.clock(as_stated)
    hours = _daytime_hours(as_stated)
    if _keeps_us_hours(*US_STOCKS.clock(in_new_york), hours, abroad):
        # An hour or two of a daytime tape cannot show that its market also trades at night.
        brief = np.ptp(as_stated) < 4 * HOUR * NANOSECONDS and "price" in frame
        futures = brief and like_index_futures(thinned(frame["price"].to_numpy()), date[0])
        return FUTURES if futures else US_STOCKS
    if hours is None and abroad and _share(seconds, 7 * HOUR, 19 * HOUR) == 1:
        # Too little of a foreign day to show its length, so it gets New York's.
        opens = int(min(seconds.min(), 11 * HOUR)) // QUARTER_HOUR * QUARTER_HOUR
        hours = [opens, opens + int(US_STOCKS.session_seconds)]
    if hours is not None:
        clocks = [f"{edge % DAY // HOUR:02d}:{edge % HOUR // 60:02d}" for edge in hours]
        spans = ",".join(f"{start}-{end}" for start, end in zip(clocks[::2], clocks[1::2], strict=True))
        return market_named(spans if zone is None else f"{spans} {zone}")
    if _trades_at_weekends(date, seconds):
        return CRYPTO
    if len(np.unique(seconds // 1_800)) == 48:  # futures pause every day
        spans_a_saturday = (date.min() - SATURDAY) // 7 < (date.max() - SATURDAY - 1) // 7
        return FX if spans_a_saturday else CRYPTO
    return FUTURES


def _keeps_us_hours(date: np.ndarray, seconds: np.ndarray, hours: list[int] | None, abroad: bool) -> bool:
    """`date` and `seconds` are on New York's clock. `hours` are those that the tape fills, if it does."""
    if hours is not None and len(hours) > 2:
        return False
    early, late = (
        float((seconds < US_STOCKS.opens_at).mean()),
        1 - _share(seconds, 0, US_STOCKS.closes_at + 60),
    )
    at_night, at_weekends = 1 - _share(seconds, *US_EXTENDED_HOURS), _trades_at_weekends(date, seconds)
    few_strays = early + late <= 0.05 or (early + late <= 0.25 and at_night * len(seconds) < 2.5)
    if not few_strays and (at_night > STRAYS or at_weekends):
        return False
    shows_open, shows_close = shown_us_edges(seconds)
    if shows_open and shows_close:
        return True
    # A researcher may trim New York's first and last hour. Days that all end sooner are another market's.
    if hours and not shows_open and hours[-1] < US_STOCKS.closes_at - HOUR and len(np.unique(date)) > 2:
        return False
    unexplained = early * (not shows_open) + late * (not shows_close)
    fits = unexplained <= max(STRAYS, 2 / len(seconds)) and not at_weekends
    return not abroad and (hours is None or fits)


def _daytime_hours(times: np.ndarray) -> list[int] | None:
    """The open, any lunch's start and end, and the close of the session that these times fill."""
    if len(times) < FEWEST_FOR_HOURS:
        return None
    seconds = np.sort(times % (DAY * NANOSECONDS)) / NANOSECONDS
    several_days = np.ptp(times) > DAY * NANOSECONDS
    pauses = np.diff(seconds, prepend=seconds[-1] - DAY)
    if several_days and (night := int(pauses.argmax())):  # on a distant clock a session may span midnight
        seconds = np.append(seconds[night:], seconds[:night] + DAY)
    trimmed = len(seconds) // 500
    opens, closes = (round(seconds[at] / QUARTER_HOUR) * QUARTER_HOUR for at in (trimmed, -1 - trimmed))
    is_daytime = US_EXTENDED_HOURS[0] <= opens and closes <= US_EXTENDED_HOURS[1] + several_days * 2 * HOUR
    longest = 18 * HOUR if is_daytime else 10 * HOUR * (several_days or closes < DAY - HOUR)
    if not 4 * HOUR <= closes - opens <= longest:
        return None
    return [opens, *_lunch(seconds, opens, closes), closes]


def _lunch(seconds: np.ndarray, opens: int, closes: int) -> list[int]:
    """A pause of half an hour or more that starts and ends on the quarter hour, as a halt seldom does."""
    starts = np.arange(opens, closes, QUARTER_HOUR)
    counts = np.searchsorted(seconds, starts + QUARTER_HOUR - 60) - np.searchsorted(seconds, starts + 60)
    usual = np.median(counts)
    turns = np.flatnonzero(np.diff(counts <= 0.05 * usual, prepend=False, append=False))
    for first, end in sorted(turns.reshape(-1, 2).tolist(), key=lambda run: run[0] - run[1]):
        pause = np.array([first, end]) * QUARTER_HOUR + opens
        reach = max(120.0, 6 * QUARTER_HOUR / max(usual, 1))
        if (
            2 <= end - first <= 12
            and usual * (end - first) >= 12  # or chance could have left it empty
            and min(counts[:first].sum(), counts[end:].sum()) >= 0.15 * counts.sum()
            and _share(seconds, pause[0] - reach, pause[0] + 60) > 0
            and _share(seconds, pause[1] - 60, pause[1] + reach) > 0
        ):
            return pause.tolist()
    return []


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
