"""The methods by which a fit tells what happened within the day."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta

import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.intraday.bands import mean_spreads, shared_doubt
from nsmm_jax.intraday.impact import Horizon, Parts
from nsmm_jax.intraday.sessions import interval_seconds
from nsmm_jax.intraday.volatility.tables import LIKELY, LiveVolatility, Volatility
from nsmm_jax.measures.sizes import Buckets
from nsmm_jax.runtime.errors import InputError

HORIZON = 20
HORIZONS = (1, 2, 5, 10, 20, 50)


class IntradayMethods(ABC):
    """They need only a fit's tape, its summary's `sigma` and `spread`, and its values."""

    tape: Tape

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def values(self) -> pd.DataFrame: ...

    def volatility(
        self, every: str | timedelta = "1min", *, causal: bool = False, level: float = 0.9
    ) -> pd.DataFrame:
        """Annual σ and its band in each interval of each trading day, indexed by the interval's start.

        `sigma` includes jumps, and its square averages to that of the summary's `sigma`. `continuous`
        leaves them out. With `causal`, a row rests on the trades up to its end, and has no jumps; the
        time-of-day pattern and the dynamics are still those of the whole tape.
        """
        return self._volatility.intervals(interval_seconds(every), causal, level)

    def jumps(self, probability: float = LIKELY) -> pd.DataFrame:
        """The jumps with at least this probability, each under the label of the trade that first showed it.

        `size` is the change in log value and `sd` its error. Bad prints and sweeps revert, and are none.
        """
        return self._volatility.jumps(probability)

    def days(self, level: float = 0.9) -> pd.DataFrame:
        """A row for each day: annual `sigma`, its `continuous` and `jump` parts, and the mean `spread`.

        Each has an interval. The parts add as variances: sigma² = continuous² + jump². `sigma_alone`
        borrows nothing from the days before and after, and so suits a test of forecasts.
        """
        spreads = mean_spreads(self.values()["spread"].to_numpy(), self.tape.day, self._spread_doubt, level)
        return self._volatility.days(level).assign(**spreads)

    def time_of_day(self, every: str | timedelta = "30min", level: float = 0.9) -> pd.DataFrame:
        """Annual `sigma` and the mean `spread`, with intervals, at each time of day that has trades."""
        table, row = self._volatility.time_of_day(interval_seconds(every), level)
        return table.assign(
            **mean_spreads(self.values()["spread"].to_numpy(), row, self._spread_doubt, level)
        )

    def impact(self, horizon: Horizon = HORIZON, buckets: Buckets = None, level: float = 0.9) -> pd.DataFrame:
        """The full spread's `permanent` and `transitory` parts, with intervals, for all trades and by size.

        The permanent part is twice the value's move in a trade's direction by the `horizon`: a number of
        trades, or a time such as "5min". It can exceed the spread, where others follow the trade.
        """
        return Parts(self.tape, self.values(), self._spread_doubt, buckets).table(horizon, level)

    def response(
        self, after: Sequence[int] = HORIZONS, buckets: Buckets = None, level: float = 0.9
    ) -> pd.DataFrame:
        """How far the value has moved in an order's direction, `after` so many more trades, by size."""
        if not isinstance(after, Sequence) or isinstance(after, str) or not after:
            raise InputError(f"after must list numbers of trades, such as (1, 5, 20), not {after!r}.")
        return Parts(self.tape, self.values(), self._spread_doubt, buckets).response(after, level)

    def live_volatility(self) -> LiveVolatility:
        """For a live filter. It adds no columns where no time passes between the fitted trades."""
        return self._volatility.live() if self.tape.seconds.any() else lambda tape: {}

    @property
    def mean_sigma(self) -> float:
        """The whole tape's annual volatility, as in the summary."""
        return float(self._summary.at["sigma", "mean"])

    @functools.cached_property
    def _summary(self) -> pd.DataFrame:
        return self.summary()

    @functools.cached_property
    def _volatility(self) -> Volatility:
        return Volatility(self.tape, self._summary)

    @functools.cached_property
    def _spread_doubt(self) -> float:
        return shared_doubt(self._summary, self.values()["spread"].to_numpy())
