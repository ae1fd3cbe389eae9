"""The leverage model fitted by maximum likelihood, with no tuning."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError, require_choice, require_level
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress
from nsmm_jax.volatility.fitted import FittedModel
from nsmm_jax.volatility.leverage.model import leverage_filter
from nsmm_jax.volatility.leverage.quadrature import Predictions, predict
from nsmm_jax.volatility.leverage.search import FREE, LIMITS, Peak, Surface, rule_for
from nsmm_jax.volatility.leverage.uncertainty import Profile, standard_errors
from nsmm_jax.volatility.particles.filtering import Filtered
from nsmm_jax.volatility.particles.noise import streams
from nsmm_jax.volatility.returns import Returns, checked

Leverage = Literal["stochastic", "fixed", "none"]

TITLES = {"none": "SV, no leverage", "fixed": "SV, fixed leverage", "stochastic": "SV, stochastic leverage"}
MOST_DAYS_TO_FIT = 100_000
MANY_TIED, MOST_TIED = 0.05, 0.2  # as shares of the returns


def fit_leverage(returns: ArrayLike, leverage: Leverage = "stochastic", *, seed: int = 0) -> "LeverageFit":
    """Fit Bretó's model, or its case of "fixed" or "none" leverage, to demeaned returns on any scale.

    The returns are taken as they are, NaN where missing. `seed` is for the particle filter, which checks
    the likelihood when leverage moves.
    """
    require_choice("leverage", leverage, FREE)
    return fit_cases(checked(returns), leverage, seed)[leverage]


@float64
def fit_cases(returns: Returns, leverage: str, seed: int) -> dict[str, "LeverageFit"]:
    """Every case up to `leverage`."""
    streams(seed, 1)  # a bad seed is refused before the search, not after
    if len(returns.values) > MOST_DAYS_TO_FIT:
        raise InputError(f"The leverage model is fitted to at most {MOST_DAYS_TO_FIT:,} days. Pass fewer.")
    if _tied_share(returns) > MOST_TIED:
        raise _stale(returns)
    peaks = Surface(returns.values / returns.root_mean_square).peaks(leverage)
    if any(peak.degenerate for peak in peaks.values()):
        raise _stale(returns)
    fits = {case: LeverageFit(case, returns, peak, seed) for case, peak in peaks.items()}
    if leverage == "stochastic" and fits["stochastic"].log_likelihood < fits["fixed"].log_likelihood:
        fits["stochastic"] = LeverageFit("stochastic", returns, peaks["fixed"], seed)
    return fits


def _tied_share(returns: Returns) -> float:
    return (
        np.unique(returns.values[~np.isnan(returns.values)], return_counts=True)[1].max() / returns.observed
    )


def _stale(returns: Returns) -> InputError:
    return InputError(
        f"The leverage model has no sound maximum: its volatility vanishes on some days "
        f"({_tied_share(returns):.0%} of the returns are one value). Drop days without trading."
    )


@dataclass(frozen=True, repr=False, eq=False)
class LeverageFit(FittedModel):
    leverage: str
    returns: Returns
    peak: Peak  # for the returns divided by their root mean square
    seed: int

    @property
    def name(self) -> str:
        return TITLES[self.leverage]

    @property
    def parameter_count(self) -> int:
        return len(FREE[self.leverage])

    @property
    def params(self) -> dict[str, float]:
        """All six, for the returns' own scale."""
        return {name: value + self._shift(name) for name, value in self.peak.params.items()}

    @property
    def log_likelihood(self) -> float:
        return self._likelihood[0]

    @property
    def monte_carlo_error(self) -> float:
        """Zero unless the particle filter disagreed with the quadrature, and its figure is the one given."""
        return self._likelihood[1]

    def filter(self, particles: int = 2000, replicates: int = 20) -> Filtered:
        """The particle filter at the estimates: volatility and leverage paths, and effective sample sizes."""
        return leverage_filter(self.returns.series(), self.params, particles, replicates, self.seed)

    def summary(self) -> pd.DataFrame:
        """`status` is "ok", "boundary" or "not identified"; only the first comes with a standard error."""
        return self._errors.assign(estimate=pd.Series(self.params))[["estimate", "std_error", "status"]]

    @float64
    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Profile-likelihood intervals. An end that is `open` is a limit of the search: the data set none."""
        require_level(level)
        rows = {}
        for name in progress(FREE[self.leverage], "Profiles"):
            ends = self._profile(name).interval(level)
            opened = [
                side
                for side, at in zip(("lower", "upper"), np.isclose(ends, LIMITS[name]), strict=True)
                if at
            ]
            rows[name] = [self.params[name], *np.add(ends, self._shift(name)), " and ".join(opened)]
        return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "lower", "upper", "open"])

    @float64
    def profile(self, name: str, values: ArrayLike) -> pd.Series:
        """The highest log-likelihood with the parameter `name` held at each of `values`."""
        require_choice("name", name, FREE[self.leverage])
        values, profile = np.atleast_1d(np.asarray(values, dtype=float)), self._profile(name)
        lowest, highest = np.add(LIMITS[name], self._shift(name))
        if not ((values >= lowest) & (values <= highest)).all():
            raise InputError(f"The values of {name} must be from {lowest:.4g} to {highest:.4g}.")
        outwards = sorted(values, key=lambda value: abs(value - self.params[name]))
        drops = {
            value: profile.drop(self._surface.coordinate(name, value - self._shift(name)))
            for value in progress(outwards, "Profile")
        }
        heights = [self.log_likelihood - drops[value] for value in values]
        return pd.Series(heights, pd.Index(values, name=name), name="log_likelihood")

    def variances(self, returns: np.ndarray) -> np.ndarray:
        return self._predict(returns).variance

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(returns), np.nan, self._predict(returns).log_density)

    def notes(self) -> list[str]:
        status, notes = self._errors["status"], []
        if self.leverage == "stochastic" and self.peak.params["sigma_nu"] == 0:
            notes.append("sigma_nu is at its boundary of zero: the leverage does not move over time.")
            status = status.drop("sigma_nu")
        for kind, words in (
            ("boundary", "At a boundary"),
            ("not identified", "Not identified by these data"),
        ):
            if names := list(status.index[status == kind]):
                notes.append(f"{words}: {', '.join(names)}.")
        if not self.peak.converged:
            notes.append("The search stopped before it converged: the likelihood is nearly flat.")
        if self.monte_carlo_error:
            notes.append(f"The log-likelihood is the particle filter's, ± {self.monte_carlo_error:.2f}.")
        if (tied := _tied_share(self.returns)) > MANY_TIED:
            notes.append(
                f"{tied:.0%} of the returns are one value, which inflates sigma_eta and the likelihood."
            )
        if abs(self.returns.mean) > 3 * self.returns.sd / self.returns.observed**0.5:
            notes.append("The returns' mean is clearly not zero, as this model assumes. Subtract it.")
        return notes

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "monte_carlo_error": self.monte_carlo_error}

    @functools.cached_property
    def _likelihood(self) -> tuple[float, float]:
        quadrature = self.peak.log_likelihood - self.returns.observed * float(
            np.log(self.returns.root_mean_square)
        )
        if self.peak.params["sigma_nu"] > 0:
            check = self.filter()
            if not check.thin and abs(check.log_likelihood - quadrature) > 3 * check.monte_carlo_error:
                return check.log_likelihood, check.monte_carlo_error
        return quadrature, 0.0

    @functools.cached_property
    @float64
    def _errors(self) -> pd.DataFrame:
        return standard_errors(self._surface, self.peak, FREE[self.leverage])

    @property
    def _surface(self) -> Surface:
        return Surface(self.returns.values / self.returns.root_mean_square)

    def _profile(self, name: str) -> Profile:
        return Profile(self._surface, self.peak, FREE[self.leverage], name)

    def _shift(self, name: str) -> float:
        return 2 * float(np.log(self.returns.root_mean_square)) if name in ("mu_h", "h_0") else 0.0

    @float64
    def _predict(self, values: np.ndarray) -> Predictions:
        return predict(values, self.params, rule_for(self.params, 2 * self.peak.h_nodes))
