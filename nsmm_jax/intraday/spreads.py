"""The mean spread by day and by time of day."""

from datetime import timedelta

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.intraday.bands import lognormal_band, ratios
from nsmm_jax.intraday.sessions import INSTANT, interval_seconds, seconds_since_open, wall_seconds


def mean_spreads(spread: np.ndarray, group: np.ndarray, doubt: float, level: float) -> dict[str, np.ndarray]:
    """In groups 0, 1, ... of trades. `doubt` is the whole tape's spread's relative sd, shared by all."""
    mean, se = ratios(spread, np.ones(len(spread)), group)
    relative = np.hypot(se / np.where(mean > 0, mean, 1.0), doubt)
    return {"spread": mean, **lognormal_band("spread_", mean, relative, level)}


def spreads_by_time(
    tape: Tape, spread: np.ndarray, doubt: float, every: str | timedelta, level: float
) -> pd.DataFrame:
    """A row for each interval of the session that has trades, over all days."""
    seconds, since_open = interval_seconds(every), seconds_since_open(tape)
    number, group = np.unique(
        np.minimum(since_open, tape.market.session_seconds - INSTANT) // seconds, return_inverse=True
    )
    starts = pd.to_datetime(np.rint(1e6 * wall_seconds(tape.market, number * seconds)), unit="us")
    shape = "%H:%M" if seconds % 60 == 0 else "%H:%M:%S" if seconds % 1 == 0 else "%H:%M:%S.%f"
    table = {"trades": np.bincount(group), **mean_spreads(spread, group, doubt, level)}
    return pd.DataFrame(table, pd.Index(starts.strftime(shape), name="time"))
