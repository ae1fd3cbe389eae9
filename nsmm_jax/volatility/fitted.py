"""What every fitted volatility model offers, so that they can be compared and drawn alike."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import require_count
from nsmm_jax.volatility.returns import Returns

LONGEST_HORIZON = 10_000


class FittedModel(Result):
    returns: Returns

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def log_likelihood(self) -> float:
        """Of every observed return, the first included."""

    @property
    @abstractmethod
    def parameter_count(self) -> int: ...

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """A row for each parameter."""

    @abstractmethod
    def variances(self, returns: np.ndarray) -> np.ndarray:
        """Each return's variance given those before."""

    @abstractmethod
    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        """Each return's log density given those before, NaN where it is missing. Scores new days."""

    def volatility(self) -> pd.Series:
        """Each day's standard deviation, given the days before."""
        return pd.Series(np.sqrt(self.variances(self.returns.values)), self.returns.days, name="volatility")

    def forecast(self, horizon: int = 10) -> pd.DataFrame:
        """For each day ahead, the standard deviation of its return and of the sum of the returns up to it."""
        require_count("horizon", horizon, 1, LONGEST_HORIZON)
        missing_days = np.full(horizon, np.nan)
        return forecast_table(self.variances(np.append(self.returns.values, missing_days))[-horizon:])

    @property
    def aic(self) -> float:
        return 2 * (self.parameter_count - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.parameter_count * float(np.log(self.returns.observed)) - 2 * self.log_likelihood

    def headline(self) -> str:
        return (
            f"{self.name} on {self.returns.observed:,} returns: "
            f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary()}

    def facts(self) -> dict[str, Any]:
        return {"model": self.name, "log_likelihood": self.log_likelihood, "aic": self.aic, "bic": self.bic}


def forecast_table(ahead: np.ndarray) -> pd.DataFrame:
    """From the expected variance of each day ahead."""
    return pd.DataFrame(
        {"volatility": np.sqrt(ahead), "cumulative_volatility": np.sqrt(ahead.cumsum())},
        index=pd.RangeIndex(1, len(ahead) + 1, name="days_ahead"),
    )
