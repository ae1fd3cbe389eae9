"""Does a latent-volatility model describe the returns better than GARCH?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.volatility.fitted import FittedModel
from nsmm_jax.volatility.garch.fit import GarchModel
from nsmm_jax.volatility.leverage.fit import TITLES, fit_cases
from nsmm_jax.volatility.returns import FEWEST_TO_FIT, Returns, checked

GARCH_MODELS = [
    GarchModel(errors=errors, asymmetric=asymmetric, mean="zero")
    for errors in ("normal", "t")
    for asymmetric in (False, True)
]
BASELINE = GARCH_MODELS[0].name
FEWEST_HELD_OUT = 10
CLEAR_AIC_GAP = 2.0


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    fits: dict[str, FittedModel]  # on every return, by name
    held_out: pd.DataFrame  # each held-out day's log density under each model fitted to the days before them
    held_out_variances: pd.DataFrame  # and its variance

    def summary(self) -> pd.DataFrame:
        """A row for each model, lowest AIC first. `gain` is `score` less that of GARCH(1,1)."""
        columns = ["parameter_count", "log_likelihood", "aic", "bic"]
        rows = [[getattr(fit, column) for column in columns] for fit in self.fits.values()]
        table = pd.DataFrame(rows, list(self.fits), ["parameters", *columns[1:]])
        if len(self.held_out):
            gains = self.held_out.sub(self.held_out[BASELINE], axis=0)
            table = table.assign(score=self.held_out.mean(), gain=gains.mean(), gain_error=gains.sem())
        return table.sort_values("aic")

    def best(self, latent: bool) -> FittedModel:
        """The latent-volatility or GARCH model with the lowest AIC."""
        family = [fit for name, fit in self.fits.items() if (name in TITLES.values()) == latent]
        return min(family, key=lambda fit: fit.aic)

    def headline(self) -> str:
        winner, other = sorted([self.best(True), self.best(False)], key=lambda fit: fit.aic)
        gap = other.aic - winner.aic
        verdict = "Latent volatility describes these returns better than GARCH"
        if gap < CLEAR_AIC_GAP:
            verdict = "Latent volatility and GARCH describe these returns about equally well"
        elif winner is self.best(False):
            verdict = "GARCH describes these returns better than latent volatility"
        return f'{verdict}: "{winner.name}" leads "{other.name}" by {gap:.1f} in AIC.'

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"comparison": self.summary()}

    def notes(self) -> list[str]:
        notes = [
            f"Every model is fitted to the same {self.fits[BASELINE].returns.observed:,} demeaned returns."
        ]
        if len(self.held_out):
            notes.append(
                f"score is the mean log density of the last {len(self.held_out):,} returns, each a day "
                f"ahead, with the model fitted to those before them. gain is over {BASELINE}."
            )
        return notes

    def facts(self) -> dict[str, Any]:
        return {"best": self.summary().index[0], "verdict": self.headline()}


def compare(returns: ArrayLike, holdout: float = 0.2, seed: int = 0) -> Comparison:
    """Four GARCH and three latent-volatility models, on the same demeaned returns.

    The last `holdout` share of the returns is also scored out of sample; zero skips that.
    """
    series = checked(returns)
    seen = np.flatnonzero(~np.isnan(series.values))
    held = round(holdout * len(seen)) if 0 <= holdout < 1 else -1
    if holdout != 0 and not FEWEST_HELD_OUT <= held <= len(seen) - FEWEST_TO_FIT:
        raise InputError(
            f"holdout must be 0, or a share that leaves {FEWEST_TO_FIT} of the {len(seen):,} returns to "
            f"fit and {FEWEST_HELD_OUT} to score; {holdout} does not. Change it, or use a longer series."
        )
    fits = _fit_all(checked(series.series() - series.mean), seed)
    if not held:
        return Comparison(fits, pd.DataFrame(), pd.DataFrame())
    split = seen[-held]
    values = series.values - np.nanmean(series.values[:split])  # the future must not leak through the mean
    early = _fit_all(checked(values[:split]), seed)
    forecasts = map_in_threads(lambda fit: (fit.log_densities(values), fit.variances(values)), early.values())
    densities, variances = (
        pd.DataFrame(np.column_stack(each), series.days, list(early)).iloc[seen[-held:]]
        for each in zip(*forecasts, strict=True)
    )
    return Comparison(fits, densities, variances)


def _fit_all(returns: Returns, seed: int) -> dict[str, FittedModel]:
    latent = fit_cases(returns, "stochastic", seed).values()
    garch = map_in_threads(lambda model: model.fit([returns])[0], GARCH_MODELS, "GARCH")
    return {fit.name: fit for fit in [*garch, *latent]}
