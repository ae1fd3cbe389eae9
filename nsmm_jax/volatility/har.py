"""Corsi's (2009) heterogeneous autoregression, HAR, in logs.

Tomorrow's log variance is regressed on today's, and on its means over the last week and the last month.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import OLS, RegressionResults

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.volatility.fitted import LONGEST_HORIZON, forecast_table
from nsmm_jax.volatility.returns import one_series

SPANS = {"day": 1, "week": 5, "month": 22}
ROWS_PER_DAY = 5  # a span needs this many rows of the regression for each of its days, or it is left out
FEWEST_DAYS = (1 + ROWS_PER_DAY) * SPANS["week"]
ERROR_LAGS = 5


@dataclass(frozen=True, repr=False, eq=False)
class HarFit(Result):
    logs: np.ndarray  # of the variances that it was fitted to
    spans: dict[str, int]
    regression: RegressionResults

    @property
    def params(self) -> dict[str, float]:
        return dict(zip(["constant", *self.spans], self.regression.params.tolist(), strict=True))

    def summary(self) -> pd.DataFrame:
        """The coefficients, with Newey and West's standard errors."""
        return pd.DataFrame({"estimate": self.params}).assign(se=self.regression.bse)

    def variances(self, variances: ArrayLike) -> np.ndarray:
        """Each day's expected variance given the days before; NaN until the longest span has passed."""
        regressors = _regressors(np.log(np.asarray(variances, float)), self.spans)
        return np.exp(regressors @ self.regression.params + self._innovation / 2)

    def forecast(self, horizon: int = 10) -> pd.DataFrame:
        """For each day ahead, the root of its expected variance, and of the sum of those up to it."""
        require_count("horizon", horizon, 1, LONGEST_HORIZON)
        constant, *slopes = self.regression.params
        longest = max(self.spans.values())
        weights = sum(
            slope / span * (np.arange(longest, 0, -1) <= span)
            for slope, span in zip(slopes, self.spans.values(), strict=True)
        )
        # A short series can give an explosive fit, so the path is held within the range that it has seen.
        logs, responses = list(self.logs[-longest:]), [*np.zeros(longest - 1), 1.0]
        for _ in range(horizon):
            logs.append(
                np.clip(constant + np.dot(weights, logs[-longest:]), self.logs.min(), self.logs.max())
            )
            responses.append(np.clip(np.dot(weights, responses[-longest:]), -1, 1))
        doubt = self._innovation * np.cumsum(np.square(responses[longest - 1 : -1]))
        return forecast_table(np.exp(logs[longest:] + np.minimum(doubt, np.ptp(self.logs) ** 2) / 2))

    @property
    def _innovation(self) -> float:
        return float(np.mean(self.regression.resid**2))

    def headline(self) -> str:
        return f"HAR in logs on {len(self.logs):,} daily variances, with R² {self.regression.rsquared:.2f}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary()}

    def facts(self) -> dict[str, Any]:
        return {"model": "HAR", "r_squared": float(self.regression.rsquared)}


def fit_har(variances: ArrayLike) -> HarFit:
    """From a positive variance for each trading day, oldest first, on any scale."""
    values = one_series(variances, "variances")[0]
    if not (values > 0).all():
        raise InputError("HAR needs a positive variance for every day. Drop the days that have none.")
    if len(values) < FEWEST_DAYS or values.min() == values.max():
        raise InputError(f"HAR needs at least {FEWEST_DAYS} days' variances, not all equal. Give more days.")
    spans = {name: span for name, span in SPANS.items() if len(values) - span >= ROWS_PER_DAY * span}
    logs, first = np.log(values), max(spans.values())
    model = OLS(logs[first:], _regressors(logs, spans)[first:])
    return HarFit(logs, spans, model.fit(cov_type="HAC", cov_kwds={"maxlags": ERROR_LAGS}))


def _regressors(logs: np.ndarray, spans: dict[str, int]) -> np.ndarray:
    means = [pd.Series(logs).rolling(span).mean().shift() for span in spans.values()]
    return np.column_stack([np.ones(len(logs)), *means])
