"""GARCH(p, q) by maximum likelihood, with normal or t errors and GJR asymmetry."""

from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import require_choice, require_count
from nsmm_jax.runtime.precision import float64
from nsmm_jax.volatility.fitted import FittedModel
from nsmm_jax.volatility.garch import newton, search
from nsmm_jax.volatility.garch.likelihood import Jet, Orders, by_day
from nsmm_jax.volatility.returns import Returns, checked

MOST_LAGS = 5

Errors = Literal["normal", "t"]
Mean = Literal["constant", "zero"]
Start = Literal["presample", "first"]


@dataclass(frozen=True)
class GarchModel:
    """The settings of `fit_garch`."""

    p: int = 1
    q: int = 1
    errors: Errors = "normal"
    asymmetric: bool = False
    mean: Mean = "constant"
    start: Start = "presample"

    def __post_init__(self) -> None:
        require_count("p", self.p, 1, MOST_LAGS)
        require_count("q", self.q, 0, MOST_LAGS)
        require_choice("errors", self.errors, ("normal", "t"))
        require_choice("mean", self.mean, ("constant", "zero"))
        require_choice("start", self.start, ("presample", "first"))

    @property
    def orders(self) -> Orders:
        return Orders(self.p, self.q, bool(self.asymmetric), self.errors == "t", self.start == "first")

    @property
    def name(self) -> str:
        return f"{'GJR-' * self.asymmetric}GARCH({self.p},{self.q}){'-t' * (self.errors == 't')}"

    def units(self, returns: Returns) -> tuple[float, float]:
        """The centre and scale that are taken out, so that the search is the same on any scale."""
        return (returns.mean, returns.sd) if self.mean == "constant" else (0.0, returns.root_mean_square)

    def standardised(self, returns: Returns, values: np.ndarray) -> np.ndarray:
        centre, scale = self.units(returns)
        return (values - centre) / scale

    def fit(self, many: list[Returns]) -> list["GarchFit"]:
        series = [self.standardised(returns, returns.values) for returns in many]
        found = search.maximise(self.orders, series, self.mean == "constant")
        return [GarchFit(self, *pair) for pair in zip(many, found, strict=True)]


@float64
def fit_garch(
    returns: ArrayLike,
    p: int = 1,
    q: int = 1,
    *,
    errors: Errors = "normal",
    asymmetric: bool = False,
    mean: Mean = "constant",
    start: Start = "presample",
) -> "GarchFit":
    """Fit `p` lags of squared residuals and `q` of the variance to returns on any scale, NaN where missing.

    `asymmetric` adds the GJR terms for falls. With `start="presample"` the variance and squared residual
    before the sample are the residuals' mean square; with `"first"` the first day's variance is.
    """
    return GarchModel(p, q, errors, asymmetric, mean, start).fit([checked(returns)])[0]


@dataclass(frozen=True, repr=False, eq=False)
class GarchFit(FittedModel):
    model: GarchModel
    returns: Returns
    maximum: search.Maximum

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def log_likelihood(self) -> float:
        return self.maximum.log_likelihood - self.returns.observed * float(np.log(self._scale))

    @property
    def parameter_count(self) -> int:
        return len(self._theta) - (self.model.mean == "zero")

    @property
    def params(self) -> dict[str, float]:
        """In the returns' own units."""
        names = ["mu", "omega", *(f"{kind}_{lag}" for kind, lag in self.model.orders.terms), "nu"]
        centre, scale = self.model.units(self.returns)
        mu, omega, *rest = self._theta
        values = [centre + scale * mu, scale**2 * omega, *rest]
        if self.model.errors == "t":
            values[-1] = 1 / values[-1]
        return dict(zip(names, map(float, values), strict=False))

    @property
    def persistence(self) -> float:
        """The share of a shock to the variance that is expected to remain a day later."""
        return 1 - float(self.maximum.point[-1])

    @float64
    def summary(self) -> pd.DataFrame:
        """Estimates with standard errors: from the Hessian, and robust to a wrong law for the errors.

        Parameters on a boundary are held there and get none.
        """
        _, daily = self._by_day(self.returns.values)
        orders, point = self.model.orders, self.maximum.point
        lower, upper = newton.bounds(orders, self.model.mean == "constant")
        inside = (point > lower + 1e-12) & (point < upper - 1e-12)
        basis = (newton.to_parameters(orders) @ np.asarray(newton.directions(orders, point)))[:, inside]
        basis = basis[:, basis.any(axis=0)]
        curvature = -basis.T @ daily.hessian.sum(axis=0)[..., 0] @ basis
        units = np.array([self._scale, self._scale**2, *[1.0] * (len(basis) - 2)])
        if orders.student:
            units[-1] = self.params["nu"] ** 2
        errors = np.full((2, len(basis)), np.nan)
        if np.linalg.eigvalsh(curvature).min() > 1e-8:
            covariance = basis @ np.linalg.solve(curvature, basis.T)
            errors = (
                np.sqrt([np.diag(covariance), ((daily.gradient[..., 0] @ covariance) ** 2).sum(axis=0)])
                * units
            )
            errors[:, ~basis.any(axis=1)] = np.nan
        table = pd.DataFrame({"estimate": self.params}).assign(
            std_error=errors[0], robust_std_error=errors[1]
        )
        return table.drop(index="mu") if self.model.mean == "zero" else table

    def variances(self, returns: np.ndarray) -> np.ndarray:
        return self._scale**2 * self._by_day(returns)[0][:, 0]

    def log_densities(self, returns: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(returns), np.nan, self._by_day(returns)[1].value[:, 0] - np.log(self._scale))

    def notes(self) -> list[str]:
        params, notes = self.params, []
        shocks = self.maximum.point[2 : 2 + self.model.p * (1 + self.model.asymmetric)]
        if not self.maximum.converged:
            notes.append("The search stopped before it converged: the likelihood is nearly flat.")
        if shocks.sum() < 1e-10:
            notes.append("Returns do not move the variance (alpha is zero), so beta is not identified.")
        if self.persistence > 1 - 1e-10:
            notes.append("The persistence is at its limit of 1: the variance has no long-run level.")
        if np.isclose(params.get("nu", 0), newton.NU_RANGE[1]):
            notes.append("nu is at its upper limit: the errors are as good as normal.")
        if lacking := list(self.summary().query("std_error.isna()", engine="python").index):
            notes.append(f"No standard error for {', '.join(lacking)}: at a boundary or not identified.")
        return notes

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "persistence": self.persistence}

    @property
    def _scale(self) -> float:
        return self.model.units(self.returns)[1]

    @property
    def _theta(self) -> np.ndarray:
        return newton.to_parameters(self.model.orders) @ self.maximum.point

    @float64
    def _by_day(self, values: np.ndarray) -> tuple[np.ndarray, Jet]:
        """The variances and log densities at the estimates, in standardised units."""
        padded = search.padded(self.model.standardised(self.returns, values)[None])
        daily = _compiled_by_day(self.model.orders, self._theta[:, None], padded)
        return jax.tree.map(lambda part: np.asarray(part)[: len(values)], daily)


_compiled_by_day = jax.jit(by_day, static_argnums=0)
