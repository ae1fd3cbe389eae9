"""A whole file's times: the order of day and month, the date where rows have none, and the zone."""

import numpy as np
import pandas as pd

from nsmm_jax.data.dates import date_in_name, readings
from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, US_STOCKS, market_named, nanoseconds
from nsmm_jax.data.options import FileOptions
from nsmm_jax.data.sources import Source
from nsmm_jax.data.stamps import NO_TIME, Basis, Stamps
from nsmm_jax.runtime.errors import InputError

# An ordinary full session in the age of pennies, for a file that gives its date nowhere.
ASSUMED_DATE = np.datetime64("2010-01-04")


def timeline(
    blocks: list[Stamps], source: Source, options: FileOptions
) -> tuple[pd.DatetimeIndex, list[str]]:
    """The times, with a zone if one is known, and notes on anything assumed."""
    bases = {block.basis for block in blocks}
    if len(bases) > 1:
        raise InputError(f"{source} mixes {' and '.join(basis.value for basis in bases)}. Split it.")
    basis, times, notes = bases.pop(), _in_one_order(blocks, source), []
    if basis is Basis.MIDNIGHT:
        date = _date(source, options)
        if date is None:
            if (np.diff(times) < -HOUR * NANOSECONDS).any():
                raise InputError(f"{source} has no dates, and its times start again. Add a date column.")
            date = int(ASSUMED_DATE.astype(int))
            notes.append(f"{source.name} has no date, so {ASSUMED_DATE} stands in for it.")
        times = times + date * DAY * NANOSECONDS
    index = pd.DatetimeIndex(times.view("datetime64[ns]"))
    if basis is Basis.UTC or (basis is Basis.EPOCH and not _counts_local_time(index, options)):
        return index.tz_localize("UTC"), notes
    if options.zone is None or (options.market and market_named(options.market).zone == options.zone):
        return index, notes
    try:
        return index.tz_localize(options.zone, ambiguous="infer"), notes
    except Exception as error:  # pandas 2 raises pytz's own errors here
        raise InputError(
            f"{source} has times that a clock change in {options.zone} skips or repeats: {error}"
        ) from error


def _in_one_order(blocks: list[Stamps], source: Source) -> np.ndarray:
    month_first = np.concatenate([block.times for block in blocks])
    example = next((block.example for block in blocks if block.example), None)
    if example is None:
        return month_first
    day_first = np.concatenate(
        [block.times if block.day_first is None else block.day_first for block in blocks]
    )
    possible = [times for times in (month_first, day_first) if times.min() != NO_TIME]
    if not possible:
        raise InputError(f"{source} has dates that put the day first and dates that put the month first.")
    if len(possible) == 2:
        raise InputError(
            f"{source} has ambiguous dates: {example!r} could have the day or the month first. "
            "Give day_first=True or False (--day-first or --no-day-first)."
        )
    return possible[0]


def _date(source: Source, options: FileOptions) -> int | None:
    if options.date is None:
        return date_in_name(source.name) or date_in_name(source.path.name)
    month_first, day_first = readings(str(options.date))
    if month_first is None or month_first != day_first:
        raise InputError(f"date must be written as 2019-05-08, not {options.date!r}.")
    return month_first


def _counts_local_time(index: pd.DatetimeIndex, options: FileOptions) -> bool:
    """R and SAS exports of TAQ count seconds on New York's clock as if it were UTC."""
    if options.zone != US_STOCKS.zone:
        return False

    def in_hours(times: pd.DatetimeIndex) -> int:
        seconds = US_STOCKS.clock(nanoseconds(times.to_series()))[1]
        return int(np.sum((seconds >= US_STOCKS.opens_at) & (seconds <= US_STOCKS.closes_at)))

    return in_hours(index) > in_hours(index.tz_localize("UTC").tz_convert(options.zone).tz_localize(None))
