"""A tape as days, as bars and on a regular clock."""

from typing import NamedTuple

import numpy as np

from nsmm_jax.data import Tape


class Day(NamedTuple):
    seconds: np.ndarray  # trading seconds since the day's first trade
    log_price: np.ndarray


class Bars(NamedTuple):
    """One entry per interval with trades, and a NaN between days, so that no pair spans a night."""

    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray


def days(tape: Tape, price: np.ndarray | None = None) -> list[Day]:
    """The days of `tape`, with its own prices or others. Rows with no price are left out."""
    price = tape.price if price is None else price
    starts = np.flatnonzero(tape.opens)[1:]
    split = zip(np.split(tape.seconds, starts), np.split(np.log(price), starts), strict=True)
    kept = [(np.cumsum(gaps)[~np.isnan(logs)], logs[~np.isnan(logs)]) for gaps, logs in split]
    return [Day(seconds - seconds[0], logs) for seconds, logs in kept if len(logs)]


def changes(tape: Tape, price: np.ndarray) -> np.ndarray:
    """The change in `price` at each trade; NaN where the day opens."""
    return np.where(tape.opens, np.nan, np.diff(price, prepend=price[0]))


def bars(tape: Tape, seconds: float) -> Bars:
    interval = np.floor(tape.time_of_day * tape.market.session_seconds / seconds + 1e-9)
    starts = np.flatnonzero(tape.opens | (np.diff(interval, prepend=-1) != 0))
    price, nights = tape.price, np.flatnonzero(tape.opens[starts])[1:]
    high, low = np.maximum.reduceat(price, starts), np.minimum.reduceat(price, starts)
    columns = price[starts], high, low, price[np.append(starts[1:], len(price)) - 1]
    return Bars(*(np.insert(column, nights, np.nan) for column in columns))


def at_times(day: Day, seconds: np.ndarray) -> np.ndarray:
    """The latest log price at each time."""
    return day.log_price[np.searchsorted(day.seconds, seconds, side="right") - 1]


def annual(variance: float, seconds: float, tape: Tape) -> float:
    """The annual volatility that gives this variance of log price over this many trading seconds."""
    return float(np.sqrt(max(variance, 0.0) / seconds * tape.market.year_seconds)) if seconds > 0 else np.nan
