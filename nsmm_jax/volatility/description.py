"""A first look at a daily series: summary statistics, autocorrelations, trend and season."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.volatility.returns import checked, log_returns, one_series

LAGS = 25


@dataclass(frozen=True, repr=False, eq=False)
class FirstLook(Result):
    returns: pd.Series
    prices: pd.Series | None
    period: int

    @property
    def demeaned(self) -> pd.Series:
        return self.returns - self.returns.mean()

    def summary(self) -> pd.DataFrame:
        """A row for the prices, if there are any, and one for the returns."""
        series = {"price": self.prices, "return": self.returns}
        return pd.DataFrame(
            [_statistics(values).rename(name) for name, values in series.items() if values is not None]
        )

    def autocorrelations(self, lags: int = LAGS) -> pd.DataFrame:
        """Of the returns and their squares, with Ljung–Box p-values and the 95% band for pure noise."""
        from statsmodels.tsa.stattools import acf, q_stat

        count = int(self.returns.count())
        require_count("lags", lags, 1, count - 1)
        columns = {}
        for name, values in (("returns", self.demeaned), ("squares", self.demeaned**2)):
            columns[name] = acf(values, nlags=lags, missing="conservative")[1:]
            columns[f"{name}_p_value"] = q_stat(columns[name], count)[1]
        return pd.DataFrame(columns, pd.RangeIndex(1, lags + 1, name="lag")).assign(band=1.96 / count**0.5)

    def decomposition(self) -> pd.DataFrame:
        """The price, or else the running sum of returns, as a moving-average trend, a season and a remainder.

        The season repeats every `period` rows. Missing days are interpolated, and have no remainder.
        """
        from statsmodels.tsa.seasonal import seasonal_decompose

        level = self.returns.cumsum() if self.prices is None else self.prices
        filled = level.interpolate(limit_direction="both").to_numpy()
        parts = seasonal_decompose(filled, period=self.period, extrapolate_trend=self.period - 1)
        table = level.to_frame("observed").assign(trend=parts.trend, seasonal=parts.seasonal)
        return table.assign(remainder=table["observed"] - table["trend"] - table["seasonal"])

    def headline(self) -> str:
        return f"{self.returns.count():,} returns, and {self.returns.isna().sum():,} missing"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "statistics": self.summary().T,
            "autocorrelations": self.autocorrelations().loc[[1, 2, 5, 10, LAGS]],
        }


def first_look(
    returns: ArrayLike | None = None, *, prices: ArrayLike | None = None, period: int = 5
) -> FirstLook:
    """Describe either `returns` or `prices`. `period` is the season's length in days: a trading week."""
    if (returns is None) == (prices is None):
        raise InputError("Give either returns or prices=, one of the two.")
    series = checked(returns if prices is None else log_returns(prices))  # type: ignore[arg-type]
    require_count("period", period, 2, len(series.values) // 2)
    return FirstLook(
        series.series(), None if prices is None else pd.Series(*one_series(prices, "prices")), period
    )


def _statistics(values: pd.Series) -> pd.Series:
    standardised = (values - values.mean()) / values.std()
    quartiles = ["min", "lower_quartile", "median", "upper_quartile", "max"]
    return pd.Series(
        {
            "count": values.count(),
            "missing": values.isna().sum(),
            **dict(zip(quartiles, values.quantile(np.linspace(0, 1, 5)), strict=True)),
            "mean": values.mean(),
            "mean_error": values.sem(),
            "variance": values.var(),
            "sd": values.std(),
            "skewness": (standardised**3).mean(),
            "excess_kurtosis": (standardised**4).mean() - 3,
        }
    )
