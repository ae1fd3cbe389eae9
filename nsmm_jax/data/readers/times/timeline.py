"""A whole file's times: the order of day and month, the date where rows have none, and the zone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, US_STOCKS, market_named
from nsmm_jax.data.markets.ticks import thinned
from nsmm_jax.data.parallel import Column
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.times.dates import date_in_name, readings
from nsmm_jax.data.readers.times.stamps import NO_TIME, Basis, Stamps
from nsmm_jax.data.readers.times.zones import localised, offset_runs, zone_with
from nsmm_jax.runtime.errors import InputError

# An ordinary full session in the age of pennies, for a file that gives its date nowhere.
STAND_IN_DATE = "2010-01-04"


class Timeline:
    """Gathers the blocks' stamps, then settles what only the whole file can show."""

    def __init__(self, source: str, options: FileOptions, names: Sequence[str] = ()) -> None:
        """`source` is for messages. `names` are those of the file, any of which may hold its date."""
        self.source, self.options, self.names = source, options, names
        self.offsets: list[np.ndarray] = []
        self.month_first = Column()
        self.day_first: Column | None = None
        self.basis: Basis | None = None
        self.example, self.rows = "", 0
        self.is_undated = False

    def extend(self, block: Stamps) -> None:
        if self.basis not in (None, block.basis):
            raise InputError(f"{self.source} mixes {self.basis.value} and {block.basis.value}. Split it.")
        self.basis = block.basis
        if block.example and self.day_first is None:
            self.example, self.day_first = block.example, Column()
            self.day_first.extend(self.month_first.array().copy())
        self.month_first.extend(block.times)
        if block.offsets is not None:
            self.offsets.append(offset_runs(block.offsets) + np.array([[self.rows], [0]]))
        self.rows += len(block.times)
        if self.day_first is not None:
            self.day_first.extend(block.times if block.day_first is None else block.day_first)

    def finish(self) -> pd.arrays.DatetimeArray:
        """The times: with a zone, unless they are on the exchange's clock or on an unknown one."""
        times = self._in_one_order()
        if self.basis is Basis.MIDNIGHT:
            times += self._date(times) * DAY * NANOSECONDS
        is_utc = self.basis is Basis.UTC or (self.basis is Basis.EPOCH and not self._counts_local_time(times))
        zone, market = "UTC" if is_utc else self.options.zone, self.options.market
        if zone is None or (market and market_named(market).zone == zone):
            return pd.DatetimeIndex(times.view("datetime64[ns]"), copy=False).array
        if zone == "UTC":
            instants = pd.DatetimeIndex(times, dtype="datetime64[ns, UTC]", copy=False)
            if self.offsets:
                rows, offsets = np.concatenate(self.offsets, axis=1)
                instants = instants.tz_convert(zone_with(instants[rows], offsets))
            return instants.array
        return localised(pd.DatetimeIndex(times.view("datetime64[ns]")), zone, self.source)

    def _in_one_order(self) -> np.ndarray:
        if self.day_first is None:
            return self.month_first.array()
        orders = (self.month_first.array(), self.day_first.array())
        possible = [times for times in orders if times.min() != NO_TIME]
        if not possible:
            raise InputError(f"{self.source} has dates with the day first and dates with the month first.")
        if len(possible) == 2:
            raise InputError(
                f"{self.source} has ambiguous dates: {self.example!r} could have the day or the month first. "
                "Give day_first=True or False (--day-first or --no-day-first)."
            )
        return possible[0]

    def _date(self, times: np.ndarray) -> int:
        given = self.options.date
        if given is None:
            if date := next(filter(None, map(date_in_name, self.names)), None):
                return date
            if (np.diff(times) < -HOUR * NANOSECONDS).any():
                raise InputError(f"{self.source} has no dates, and its times start again. Add a date column.")
            given, self.is_undated = STAND_IN_DATE, True
        month_first, day_first = readings(str(given))
        if month_first is None or month_first != day_first:
            raise InputError(f"date must be written as 2019-05-08, not {given!r}.")
        return month_first

    def _counts_local_time(self, times: np.ndarray) -> bool:
        """R and SAS exports of TAQ count seconds on New York's clock as if it were UTC."""
        if self.options.zone != US_STOCKS.zone:
            return False
        as_local = pd.to_datetime(thinned(times))
        as_utc = as_local.tz_localize("UTC").tz_convert(US_STOCKS.zone)
        local, utc = (len(index.indexer_between_time("09:30", "16:00")) for index in (as_local, as_utc))
        return local > utc
