"""Zones for times: one that is named, or one that has the offsets they state, so they keep their clock."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nsmm_jax.runtime.errors import InputError

# One for each way in which the clocks of the larger exchanges change. New York's comes before its likes.
CHANGING_ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Mexico_City"),
    *("America/Sao_Paulo", "America/Santiago", "Europe/London", "Europe/Paris", "Europe/Helsinki"),
    *("Europe/Moscow", "Europe/Istanbul", "Asia/Jerusalem", "Africa/Cairo", "Australia/Sydney"),
    "Pacific/Auckland",
)
MOST_RUNS = 100


def localised(times: pd.DatetimeIndex, zone: str, where: str) -> pd.arrays.DatetimeArray:
    try:
        return times.tz_localize(zone, ambiguous="infer").array
    except Exception as error:  # pandas 2 raises pytz's own errors here
        raise InputError(
            f"{where} has times that a clock change in {zone} skips or repeats ({error}). Check the zone."
        ) from error


def offset_runs(offsets: np.ndarray) -> np.ndarray:
    """The rows at which runs of one offset start and end, above their offsets."""
    turns = np.flatnonzero(offsets[1:] != offsets[:-1])[:MOST_RUNS]
    rows = np.concatenate([[0, len(offsets) - 1], turns, turns + 1])
    return np.array([rows, offsets[rows]], np.int64)


def zone_with(instants: pd.DatetimeIndex, offsets: np.ndarray) -> str:
    """A zone that is so many seconds ahead of UTC at these instants; UTC if none is."""
    if np.ptp(offsets) == 0:
        hours, minutes = divmod(abs(int(offsets[0])) // 60, 60)
        sign = "-" if offsets[0] < 0 else "+"
        return f"UTC{sign}{hours:02d}:{minutes:02d}" if 0 < hours <= 14 else "UTC"
    return next(
        (zone for zone in CHANGING_ZONES if (_offsets(instants.tz_convert(zone)) == offsets).all()), "UTC"
    )


def common_zone(times: Sequence[pd.Series]) -> str:
    """For several columns of times, each with a zone."""
    ends = [pd.DatetimeIndex(column.iloc[[0, -1]]) for column in times if len(column)]
    first, *others = (end.tz_convert("UTC") for end in ends)
    return zone_with(first.append(others), np.concatenate([_offsets(end) for end in ends]))


def _offsets(times: pd.DatetimeIndex) -> np.ndarray:
    return (times.tz_localize(None) - times.tz_convert(None)).total_seconds().to_numpy()
