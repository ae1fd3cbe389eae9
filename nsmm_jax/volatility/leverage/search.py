"""The maximum of the leverage model's likelihood, by quasi-Newton steps on the quadrature."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.volatility.leverage.model import NAMES
from nsmm_jax.volatility.leverage.quadrature import Rule, predict

FREE = {"none": ("mu_h", "phi", "sigma_eta", "h_0"), "fixed": NAMES[1:], "stochastic": NAMES}
# For returns with a mean square of one. G_0 = ±3 is a leverage of ±0.995.
LIMITS = {
    "sigma_nu": (0.0, 0.25),
    "mu_h": (-12.0, 8.0),
    "phi": (0.0, 0.9999),
    "sigma_eta": (0.01, 8.0),
    "g_0": (-3.0, 3.0),
    "h_0": (-12.0, 8.0),
}
GRID_SIZES = (32, 64, 128)
GRID_TOLERANCE = 0.1  # in log-likelihood; the maximum moves by far less
DIFFERENCE_STEP = 1e-6
MOST_STEPS = 60


class Peak(NamedTuple):
    params: dict[str, float]
    log_likelihood: float
    h_nodes: int = GRID_SIZES[0]
    converged: bool = True

    @property
    def degenerate(self) -> bool:
        """Returns of exactly zero let the likelihood rise without end as sigma_eta grows."""
        return self.params["sigma_eta"] > 0.99 * LIMITS["sigma_eta"][1]


def rule_for(params: dict[str, float], h_nodes: int) -> Rule:
    return Rule(h_nodes, 5 if params["sigma_nu"] > 0 else 1)


class Surface(NamedTuple):
    """The log-likelihood of returns with a mean square of one, in coordinates that make it smooth."""

    returns: np.ndarray

    def coordinate(self, name: str, value: float) -> float:
        if name == "sigma_nu":  # the likelihood is smooth in the variance that G gathers over the sample
            return float(np.log1p(10 * len(self.returns) * value**2))
        return float({"phi": np.arctanh, "sigma_eta": np.log}.get(name, np.positive)(value))

    def value(self, name: str, coordinate: float) -> float:
        if name == "sigma_nu":
            return float(np.sqrt(np.expm1(coordinate) / (10 * len(self.returns))))
        return float({"phi": np.tanh, "sigma_eta": np.exp}.get(name, np.positive)(coordinate))

    def limits(self, name: str) -> list[float]:
        return [self.coordinate(name, limit) for limit in LIMITS[name]]

    def daily(self, params: dict[str, float], h_nodes: int) -> np.ndarray:
        return predict(self.returns, params, rule_for(params, h_nodes)).log_density

    def climb(
        self, start: dict[str, float], free: Sequence[str], h_nodes: int, tolerance: float = 1e-4
    ) -> Peak:
        """SLSQP, in coordinates whitened by the days' scores so that its first step is already Newton's."""
        lower, upper = np.array([self.limits(name) for name in free]).T
        origin = np.clip([self.coordinate(name, start[name]) for name in free], lower, upper)
        seen: dict[bytes, np.ndarray] = {}

        def params_at(point: np.ndarray) -> dict[str, float]:
            return {**start, **dict(zip(free, map(self.value, free, point), strict=True))}

        def daily_at(point: np.ndarray) -> np.ndarray:
            if point.tobytes() not in seen:
                seen[point.tobytes()] = self.daily(params_at(point), h_nodes)
            return seen[point.tobytes()]

        def scores(point: np.ndarray) -> np.ndarray:
            nudged = map_in_threads(daily_at, point + DIFFERENCE_STEP * np.eye(len(free)))
            return (np.array(nudged) - daily_at(point)) / DIFFERENCE_STEP

        first = scores(origin)
        basis = linalg.inv(linalg.cholesky(first @ first.T + 0.25 * np.eye(len(free))))

        def point_at(whitened: np.ndarray) -> np.ndarray:
            point = origin + basis @ whitened
            return np.where(point < lower + 1e-9, lower, np.minimum(point, upper))

        found = optimize.minimize(
            lambda whitened: -daily_at(point_at(whitened)).sum(),
            np.zeros(len(free)),
            jac=lambda whitened: -scores(point_at(whitened)).sum(axis=1) @ basis,
            method="SLSQP",
            constraints=optimize.LinearConstraint(basis, lower - origin, upper - origin),
            options={"ftol": tolerance, "maxiter": MOST_STEPS},
        )
        best = max([origin, point_at(found.x)], key=lambda point: daily_at(point).sum())
        return Peak(params_at(best), float(daily_at(best).sum()), h_nodes, found.nit < MOST_STEPS)

    def refined(self, peak: Peak, free: Sequence[str]) -> Peak:
        """Climb again on finer grids for as long as they change the likelihood."""
        for finer in GRID_SIZES[GRID_SIZES.index(peak.h_nodes) + 1 :]:
            height = float(self.daily(peak.params, finer).sum())
            if abs(height - peak.log_likelihood) < GRID_TOLERANCE or finer == GRID_SIZES[-1]:
                return peak._replace(log_likelihood=height)
            peak = self.climb(peak.params, free, finer)
        return peak

    def peaks(self, leverage: str) -> dict[str, Peak]:
        """The maximum of each case up to `leverage`. Each starts from the last, so none is lower."""
        opening = float(np.log(np.nanmean(self.returns[~np.isnan(self.returns)][:20] ** 2) + 1e-3))
        usual = {"sigma_nu": 0.0, "mu_h": -0.4, "phi": 0.96, "sigma_eta": 0.8, "g_0": 0.0, "h_0": opening}
        short = {**usual, "phi": 0.4, "sigma_eta": 0.5, "mu_h": -0.1, "h_0": 0.0}
        found = {"none": self._best([usual, short], FREE["none"], GRID_SIZES[0])}
        if leverage != "none":
            last = found["none"]
            starts = [last.params, {**usual, "g_0": -0.7}]
            if last.log_likelihood < self._constant_variance() + 10:  # a weak signal has several maxima
                starts += [{**usual, "g_0": 1.5, "sigma_eta": 0.3}, {**usual, "g_0": -1.5, "sigma_eta": 0.3}]
            found["fixed"] = self._best(starts, FREE["fixed"], GRID_SIZES[0])
        if leverage == "stochastic":
            found["stochastic"] = self._stochastic(found["fixed"])
        return found

    def _constant_variance(self) -> float:
        return -np.count_nonzero(~np.isnan(self.returns)) * float(np.log(2 * np.pi) + 1) / 2

    def _best(self, starts: list[dict[str, float]], free: Sequence[str], h_nodes: int) -> Peak:
        climbed = [self.climb(start, free, h_nodes) for start in starts]
        return self.refined(max(climbed, key=lambda peak: (not peak.degenerate, peak.log_likelihood)), free)

    def _stochastic(self, fixed: Peak) -> Peak:
        """Letting G walk frees g_0 from the sample's average, so survey the two before climbing."""
        survey = [
            {
                **fixed.params,
                "sigma_nu": min(walk / len(self.returns) ** 0.5, LIMITS["sigma_nu"][1]),
                "g_0": g_0,
            }
            for walk in (0.3, 0.8, 2.0)
            for g_0 in np.clip(
                fixed.params["g_0"] + walk * np.array([-1.0, 0.0, 1.0]), *LIMITS["g_0"]
            ).tolist()
        ]
        heights = map_in_threads(lambda params: self.daily(params, GRID_SIZES[0]).sum(), survey)
        found = self._best([survey[int(np.argmax(heights))]], FREE["stochastic"], GRID_SIZES[0])
        return found if found.log_likelihood > fixed.log_likelihood + 0.01 else fixed
