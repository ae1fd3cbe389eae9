"""The daily models on a fit to trades, beside HAR, which also sees each day's variance."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.volatility.analysis import Analysis, analyse
from nsmm_jax.volatility.comparison import BASELINE, FEWEST_HELD_OUT
from nsmm_jax.volatility.har import HarFit, fit_har
from nsmm_jax.volatility.returns import FEWEST_TO_FIT

if TYPE_CHECKING:
    from nsmm_jax.fitting.result import Fit

HAR = "HAR"
FEWEST_DAYS = FEWEST_TO_FIT + FEWEST_HELD_OUT


@dataclass(frozen=True, repr=False, eq=False)
class TradesAnalysis(Result):
    """With too few days for the daily models, it has only `days`."""

    days: pd.DataFrame  # those of the fit, with each one's `return` and `variance`, from open to close
    daily: Analysis | None = None  # of the returns
    har: HarFit | None = None
    held_out: pd.DataFrame | None = None  # each model's forecast of each held-out day's variance
    remarks: tuple[str, ...] = ()

    def out_of_sample(self) -> pd.DataFrame:
        """A row for each model, best first, by its QLIKE loss against the days' variances."""
        if self.daily is None or self.held_out is None:
            raise InputError(f"No day was held out. That takes {FEWEST_DAYS} days, and a holdout above 0.")
        days = self.days.loc[self.held_out.index]
        ratio = self.held_out.rdiv(days["variance"], axis=0)
        losses = ratio - np.log(ratio) - 1
        surprises = days["return"] - self.days["return"].drop(days.index).mean()
        densities = norm.logpdf(surprises, scale=np.sqrt(self.held_out[HAR]))
        scores = self.daily.comparison.held_out.assign(**{HAR: densities})
        gains = losses.rsub(losses[BASELINE], axis=0)
        table = {
            "qlike": losses.mean(),
            "gain": gains.mean(),
            "gain_error": gains.sem(),
            "score": scores.mean(),
        }
        return pd.DataFrame(table).sort_values("qlike")

    def forecast(self) -> pd.DataFrame:
        """The volatility of each day ahead, by HAR and by the best daily model of each family."""
        if self.daily is None or self.har is None:
            raise InputError(f"A forecast takes {FEWEST_DAYS} days, and there are {len(self.days)}.")
        return self.daily.forecast().assign(**{HAR: self.har.forecast(self.daily.horizon)["volatility"]})

    def headline(self) -> str:
        start = f"Daily volatility from the trades of {len(self.days):,} day{'s' * (len(self.days) > 1)}"
        if self.held_out is None:
            return start
        gain, error = self.out_of_sample().loc[HAR, ["gain", "gain_error"]]
        verdict = "about as well as" if abs(gain) < 2 * error else "better than" if gain > 0 else "worse than"
        return f"{start}. HAR forecasts the last {len(self.held_out):,} {verdict} {BASELINE}."

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.daily is None or self.har is None:
            return {"days": self.days.drop(columns=["return", "variance"])}
        scored = {} if self.held_out is None else {"out_of_sample": self.out_of_sample()}
        forecast = {"volatility_forecast": self.forecast()}
        return scored | forecast | {"har": self.har.summary()} | self.daily.tables() | forecast

    def caption(self, name: str) -> str:
        return "HAR, in logs" if name == "har" else super().caption(name)

    def notes(self) -> list[str]:
        if self.daily is None:
            return [
                *self.remarks,
                f"sigma is annual. HAR, GARCH and the leverage model need {FEWEST_DAYS} days.",
            ]
        notes = [*self.remarks, "Returns and variances are of one day, from its first trade to its last."]
        if self.held_out is not None:
            notes.append(
                "qlike is the mean of v/f − log(v/f) − 1, for a day's variance v and its forecast f a day "
                f"ahead. Out of sample, gain is how much lower it is than that of {BASELINE}."
            )
        return [*notes, *self.daily.notes()]

    def facts(self) -> dict[str, Any]:
        best = {} if self.held_out is None else {"best_forecast": self.out_of_sample().index[0]}
        return {"day_count": len(self.days), **best, **(self.daily.facts() if self.daily else {})}


def analyse_trades(
    fit: "Fit", *, holdout: float = 0.2, horizon: int = 10, intervals: bool = False, seed: int = 0
) -> TradesAnalysis:
    """`analyse` on the returns of a fit's days, and HAR on their variances. At least 10 days are held out.

    A return runs from a day's first value to its last, like the variance, so splits and nights do not enter.
    """
    if not hasattr(fit, "days"):
        raise InputError(f"analyse_trades takes the result of fit, not a {type(fit).__name__}.")
    tape, days = fit.tape, fit.days()
    traded = np.bincount(tape.day, tape.seconds)
    moves = np.where(tape.opens, 0.0, np.diff(np.log(fit.values()["smoothed"].to_numpy()), prepend=0.0))
    variance = days["sigma_alone"] ** 2 * traded / tape.market.year_seconds
    days = days.assign(**{"return": np.bincount(tape.day, moves), "variance": variance})[traded > 0]
    if len(days) < FEWEST_DAYS:
        return TradesAnalysis(days)
    if 0 < holdout < 1:
        holdout = max(holdout, FEWEST_HELD_OUT / len(days))
    daily = analyse(days["return"], holdout=holdout, horizon=horizon, intervals=intervals, seed=seed)
    held_out = daily.comparison.held_out_variances
    if held := len(held_out):
        forecasts = fit_har(days["variance"].iloc[:-held]).variances(days["variance"])
        held_out = held_out.assign(**{HAR: forecasts[-held:]})
    return TradesAnalysis(days, daily, fit_har(days["variance"]), held_out if held else None)
