"""The whole analysis of one daily series."""

from dataclasses import dataclass, replace
from typing import Any, cast

import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import require_count
from nsmm_jax.volatility.comparison import Comparison, compare
from nsmm_jax.volatility.description import FirstLook, first_look
from nsmm_jax.volatility.fitted import LONGEST_HORIZON, FittedModel
from nsmm_jax.volatility.leverage.fit import TITLES, LeverageFit


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Result):
    first_look: FirstLook
    comparison: Comparison
    horizon: int
    intervals: pd.DataFrame | None = None
    remarks: tuple[str, ...] = ()

    @property
    def garch(self) -> FittedModel:
        """The GARCH model with the lowest AIC."""
        return self.comparison.best(latent=False)

    @property
    def leverage(self) -> LeverageFit:
        """The full stochastic-leverage model."""
        return cast(LeverageFit, self.comparison.fits[TITLES["stochastic"]])

    def forecast(self) -> pd.DataFrame:
        """The volatility of each day ahead, by the best model of each family."""
        fits = [self.garch, self.comparison.best(latent=True)]
        return pd.DataFrame({fit.name: fit.forecast(self.horizon)["volatility"] for fit in fits})

    def headline(self) -> str:
        return self.comparison.headline()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            **self.first_look.tables(),
            **self.comparison.tables(),
            "best_garch": self.garch.summary().rename_axis(columns=self.garch.name),
            "stochastic_leverage": self.leverage.summary(),
            **({} if self.intervals is None else {"profile_intervals": self.intervals}),
            "volatility_forecast": self.forecast(),
        }

    def notes(self) -> list[str]:
        by_model = [f"{fit.name}: {note}" for fit in (self.garch, self.leverage) for note in fit.notes()]
        return [*self.remarks, *self.comparison.notes(), *by_model]

    def facts(self) -> dict[str, Any]:
        return {**self.comparison.facts(), "best_garch_model": self.garch.name}


def analyse(
    returns: ArrayLike | None = None,
    *,
    prices: ArrayLike | None = None,
    holdout: float = 0.2,
    horizon: int = 10,
    intervals: bool = False,
    seed: int = 0,
) -> Analysis:
    """The first look, the comparison of models and their forecasts, from either `returns` or `prices`.

    `intervals` adds 95% profile-likelihood intervals for the leverage model.
    """
    require_count("horizon", horizon, 1, LONGEST_HORIZON)
    look = first_look(returns, prices=prices)
    analysis = Analysis(look, compare(look.returns, holdout, seed), horizon)
    return replace(analysis, intervals=analysis.leverage.intervals()) if intervals else analysis
