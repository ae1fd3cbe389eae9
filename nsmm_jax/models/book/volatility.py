"""The volatility of a path of estimated midpoints.

The variance of the path's change over a time h is σ² h, plus a constant from errors that soon fade: bounce
that the filter left in, the tick, quotes that lag. So σ² is the slope of that variance between h / 4 and h,
a two-scale estimator (Zhang, Mykland and Aït-Sahalia, 2005). Orders move the midpoint in runs and for
minutes on end, which no law from one trade to the next holds; that is why σ is not such a parameter.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from nsmm_jax.models.base import Trades

RETURNS_A_DAY, TRADES_A_RETURN = 300, 15  # h is no shorter than either allows
CLEARANCE = 8  # nor is the variance of a return under this many times that of the value's error
OFFSETS = 12  # starts of the clock within h
STRAY = 0.002  # of the price: the least distance from its neighbours at which a value can be a bad print's
LARGEST_STEP = 0.01  # of the log value in an instant, when no later trade can yet show a print to be bad


class Variation(NamedTuple):
    """[interval]: the squared change of the log midpoint, over equal intervals of trading time."""

    years: np.ndarray  # at each interval's end
    slope: np.ndarray  # the two-scale estimate
    plain: np.ndarray  # from returns over h alone, errors and all

    @property
    def horizon(self) -> float:
        """h, in years."""
        return float(OFFSETS * self.years[0])

    def sigma(self) -> np.ndarray:
        """Annualised, up to the end of each interval. Chance can turn a short tape's slope negative."""
        return np.sqrt(np.maximum(self.slope.cumsum(), self.plain.cumsum() / 4).clip(0) / self.years)

    def relative_error(self) -> float:
        """Of the last `sigma`. Neighbouring blocks share their time of day, and so differ by chance."""
        blocks = np.add.reduceat(self.slope, np.arange(0, len(self.slope), 2 * OFFSETS))
        total = self.sigma()[-1] ** 2 * self.years[-1]
        seen = np.sqrt(np.sum(np.diff(blocks) ** 2) / 2) / (2 * total) if total else 0.0
        return float(max(seen, 0.75 * np.sqrt(OFFSETS / len(self.slope))))  # the latter if σ is steady


def without_strays(value: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """Values in ticks. One that lies far from the median of its neighbours is put there; a jump stays."""
    path = np.cumsum(np.diff(value, prepend=value[0]) * ~opens)
    away = path - median_filter(path, 9, mode="mirror")
    usual = np.minimum(np.abs(away), np.quantile(np.abs(away), 0.99)).mean()
    limit = np.maximum(STRAY * np.minimum(value, value - away), 12 * usual + 3)
    return value - away * ((np.abs(away) > limit) & (away < value))


def witnesses(value: np.ndarray, trades: Trades) -> np.ndarray:
    """[2, trade]: the value and, where that is a quoted midpoint, the price; elsewhere the value again.

    Stale or lopsided quotes err for minutes, but not as prices do, so the product of the two changes is
    free of both errors.
    """
    return np.array([value, np.where(np.isfinite(trades["bid"] + trades["ask"]), trades["price"], value)])


def variation(value: np.ndarray, trades: Trades, error: float = 0.0) -> Variation:
    """`error` is the usual variance of the value's error. Where that is large it fades slowly, so h grows."""
    paths = np.log([without_strays(each, trades["opens"]) for each in witnesses(value, trades)])
    days = max(int(np.count_nonzero(trades["opens"][:-1] & ~trades["opens"][1:])), 1)
    fewest = len(value) ** 0.5
    returns = min(RETURNS_A_DAY * days, max(len(value) / TRADES_A_RETURN, fewest))
    found = _variation(paths, trades, returns)
    clear = found.sigma()[-1] ** 2 * found.years[-1] * np.mean(value) ** 2 / max(CLEARANCE * error, 1e-12)
    return _variation(paths, trades, max(clear, fewest)) if max(clear, fewest) < returns else found


def _variation(paths: np.ndarray, trades: Trades, returns: float) -> Variation:
    """The sessions are laid end to end, each without its first moments, in which the value is being found."""
    opens, clock = trades["opens"], np.cumsum(trades["gap"])
    settled = clock - np.maximum.accumulate(clock * opens) > clock[-1] / (returns * OFFSETS)
    paths = np.cumsum(np.diff(paths, prepend=paths[:, :1]) * settled, axis=1)
    clock = np.cumsum(trades["gap"] * settled)
    years = np.linspace(0, clock[-1], int(returns * OFFSETS) + 1)
    paths = paths[:, np.pad(np.searchsorted(clock, years, "right") - 1, OFFSETS, "edge")]

    def squares(lag: int) -> np.ndarray:
        """Of the returns that end in each interval. The last takes those that overhang the tape."""
        each = np.prod(paths[:, OFFSETS + 1 :] - paths[:, OFFSETS + 1 - lag : -lag], axis=0)
        return np.add.reduceat(each, np.arange(len(years) - 1))

    long, short = squares(OFFSETS), squares(OFFSETS // 4)
    return Variation(years[1:], (long - short) / (OFFSETS - OFFSETS // 4), long / OFFSETS)


class RunningVariation:
    """The same two scales as trades arrive: each gap adds the slope as it stood at the gap's start."""

    def __init__(self, horizon: float) -> None:
        self._horizon, self._last = horizon, np.full((2, 1), np.nan)
        self._clock, self._path = np.zeros(1), np.zeros((2, 1))  # of the trades within the last horizon

    def add(self, value: np.ndarray, trades: Trades) -> np.ndarray:
        """[trade]: the variance of the log value over its gap."""
        logs = np.log(witnesses(value, trades))
        steps = np.where(trades["opens"], 0.0, np.diff(logs, prepend=self._last))
        limit = np.maximum(LARGEST_STEP, 20 * np.sqrt(trades["gap"]) + 3 / value)
        clock = np.append(self._clock, self._clock[-1] + np.cumsum(trades["gap"]))
        path = np.hstack([self._path, self._path[:, -1:] + np.clip(steps, -limit, limit).cumsum(axis=1)])
        starts = slice(len(self._clock) - 1, -1)
        long, short = (
            path[:, starts] - path[:, np.maximum(np.searchsorted(clock, clock[starts] - lag, "right") - 1, 0)]
            for lag in (self._horizon, self._horizon / 4)
        )
        kept = max(np.searchsorted(clock, clock[-1] - self._horizon, "right") - 1, 0)
        self._clock, self._path, self._last = clock[kept:], path[:, kept:], logs[:, -1:]
        return (long.prod(axis=0) - short.prod(axis=0)) * trades["gap"] / (0.75 * self._horizon)
