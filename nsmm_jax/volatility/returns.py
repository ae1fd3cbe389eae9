"""The series that every daily model takes: one return a day, NaN where it is missing."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError

FEWEST_TO_FIT = 30
MOST_DAYS = 1_000_000
# Shorter runs of real returns can share a sign or trend by chance.
FEWEST_TO_RECOGNISE_PRICES = 25
PRICE_AUTOCORRELATION = 0.9
LONG_GAP = 10  # times the usual spacing, which is longer than any market's holidays


class Returns(NamedTuple):
    values: np.ndarray  # (days,), NaN on missing days
    labels: pd.Index | None
    observed: int
    mean: float
    sd: float

    @property
    def days(self) -> pd.Index:
        return pd.RangeIndex(len(self.values), name="day") if self.labels is None else self.labels

    @property
    def root_mean_square(self) -> float:
        return float(np.hypot(self.mean, self.sd))

    def series(self) -> pd.Series:
        return pd.Series(self.values, self.days, name="return")


def log_returns(prices: ArrayLike) -> pd.Series:
    """Changes in log price. One that spans a missing price or a long gap in the dates is NaN."""
    values, labels = one_series(prices, "prices")
    if (values <= 0).any():
        raise InputError("Prices must be positive. Set bad prices to NaN, or pass returns as returns.")
    returns = pd.Series(np.log(values), labels, name="return").diff().iloc[1:]
    if isinstance(labels, pd.DatetimeIndex) and len(returns):
        gaps = labels[1:] - labels[:-1]
        returns = returns.mask(gaps > LONG_GAP * gaps.median())
    return returns


def checked(returns: ArrayLike, fewest: int = FEWEST_TO_FIT) -> Returns:
    """Refuse a series that is too short, constant, or made of prices."""
    values, labels = one_series(returns, "returns")
    seen = values[~np.isnan(values)]
    if len(seen) < fewest:
        raise InputError(f"The series is too short: it has {len(seen)} returns and needs at least {fewest}.")
    mean = float(seen.mean())
    centred = seen - mean
    squares = float(centred @ centred)
    sd = (squares / len(seen)) ** 0.5
    if len(seen) >= FEWEST_TO_RECOGNISE_PRICES:
        if sd <= 1e-10 * abs(mean):
            raise InputError("The series is constant, so it has no volatility to model. Check the column.")
        if seen.min() > 0 or seen.max() < 0 or centred[1:] @ centred[:-1] > PRICE_AUTOCORRELATION * squares:
            raise InputError(
                "These look like prices, not returns: they keep one sign or each stays near the last. "
                "Pass `volatility.log_returns(prices)`."
            )
    return Returns(values, labels, len(seen), mean, sd)


def one_series(data: ArrayLike, name: str) -> tuple[np.ndarray, pd.Index | None]:
    labels = data.index if isinstance(data, pd.Series | pd.DataFrame) else None
    try:
        values = np.array(data, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers, with NaN for missing days: {error}.") from error
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(
            f"The {name} must be one series, not an array of shape {values.shape}. Pick a column."
        )
    if len(values) > MOST_DAYS:
        raise InputError(f"The limit is {MOST_DAYS:,} {name}, and these are {len(values):,}. Split them.")
    if np.isinf(values).any():
        raise InputError(f"The {name} include an infinite value. Set it to NaN to treat the day as missing.")
    dated = isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex)
    if labels is not None and dated and not (labels.is_monotonic_increasing and labels.is_unique):
        raise InputError(f"The {name} need one row for each date, oldest first. Sort them and drop repeats.")
    return values, labels
