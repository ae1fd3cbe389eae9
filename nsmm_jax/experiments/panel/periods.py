"""The periods of a panel: a unit of the calendar, or named ranges of trading days."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import nanoseconds
from nsmm_jax.runtime.errors import InputError

UNITS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


class Periods:
    def __init__(self, period: str | Mapping[str, tuple[Any, Any]]) -> None:
        self.unit = UNITS.get(period) if isinstance(period, str) else None
        named = period if isinstance(period, Mapping) else {}
        self.ranges = {str(name): _days(name, ends) for name, ends in named.items()}
        if not self.unit and not self.ranges:
            raise InputError(
                f"period must be {', '.join(UNITS)}, or ranges by name such as "
                f"{{'before': ('1994-04-27', '1994-05-26')}}, not {period!r}."
            )

    def cut(self, trades: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each period that has some of these sorted trades, with them."""
        dates = trading_dates(trades)
        ranges = self.ranges
        if self.unit:
            periods = pd.DatetimeIndex(np.unique(dates)).to_period(self.unit).unique()
            ranges = {str(period): (period.start_time, period.end_time) for period in periods}
        for label, ends in ranges.items():
            first, last = np.array([end.date() for end in ends], dates.dtype)
            rows = slice(np.searchsorted(dates, first), np.searchsorted(dates, last, side="right"))
            if rows.start < rows.stop:
                yield label, trades.iloc[rows]

    def labels(self, found: Iterable[str]) -> list[str]:
        """The periods that deserve a row, given those `found` to have trades."""
        return list(self.ranges) or sorted(found)


def trading_dates(trades: pd.DataFrame) -> np.ndarray:
    """A session that opens in the evening belongs to the day on which it closes."""
    market = trades.attrs["market"]
    opened = market.clock(nanoseconds(trades["time"]))[0]
    return (opened + (market.overnight and market.opens_at > 0)).astype("datetime64[D]")


def _days(name: str, ends: tuple[Any, Any]) -> tuple[pd.Timestamp, pd.Timestamp]:
    """A month or a year as the last stands for its last day."""
    try:
        first, last = (pd.Period(str(end)) for end in ([] if isinstance(ends, str) else ends))
        if first.start_time <= last.end_time:
            return first.start_time, last.end_time
    except (AttributeError, TypeError, ValueError):
        pass
    raise InputError(
        f"The period {name!r} needs its first and last days in that order, such as "
        f"('1994-04-27', '1994-05-26'), not {ends!r}."
    )
