"""How well the data pin down the leverage model's parameters: standard errors and profile likelihoods."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import optimize, stats

from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.volatility.leverage.search import Peak, Surface

CURVATURE_STEP = 1e-3
# Standard errors, in the surface's coordinates, at which an interval spans every value seen in markets.
UNINFORMATIVE = {"sigma_nu": 3.0, "mu_h": 1.5, "phi": 1.0, "sigma_eta": 1.0, "g_0": 1.0, "h_0": 2.5}


def standard_errors(surface: Surface, peak: Peak, free: Sequence[str]) -> pd.DataFrame:
    """Each parameter's `std_error` from the curvature, and its `status`. Only "ok" ones get an error."""
    centre = {name: surface.coordinate(name, peak.params[name]) for name in free}
    inside = [name for name in free if np.abs(np.subtract(surface.limits(name), centre[name])).min() > 1e-2]
    table = pd.DataFrame({"std_error": np.nan, "status": "boundary"}, index=list(free))

    def height(offsets: np.ndarray) -> float:
        moved = {
            name: surface.value(name, centre[name] + offset)
            for name, offset in zip(inside, offsets, strict=True)
        }
        return surface.daily({**peak.params, **moved}, peak.h_nodes).sum()

    errors = _errors(height, len(inside)) if inside else np.empty(0)
    for name, error in zip(inside, errors, strict=True):
        slope = (surface.value(name, centre[name] + 1e-6) - peak.params[name]) / 1e-6
        table.loc[name] = (error * slope, "ok") if error < UNINFORMATIVE[name] else (np.nan, "not identified")
    if "sigma_eta" not in inside:  # with no shocks to H, nothing shows how they fade or what drives them
        table.loc[table.index.isin(["sigma_nu", "phi", "g_0"])] = (np.nan, "not identified")
    return table


def _errors(height: Callable[[np.ndarray], float], size: int) -> np.ndarray:
    """Second differences along each axis and each pair of axes give the Hessian."""
    axes = CURVATURE_STEP * np.eye(size)
    pairs = list(itertools.combinations_with_replacement(range(size), 2))
    heights = map_in_threads(
        lambda pair: sum(height(sign * axes[list(pair)].sum(axis=0)) for sign in (1, -1)), pairs
    )
    bends = np.zeros((size, size))
    bends[np.triu_indices(size)] = (2 * height(np.zeros(size)) - np.array(heights)) / CURVATURE_STEP**2
    own = np.diag(bends) / 4
    values, vectors = np.linalg.eigh((bends - own - own[:, None]) / 2, UPLO="U")
    return np.sqrt(vectors**2 @ (1 / np.maximum(values, 1e-3)))


class Profile:
    """The highest log-likelihood with one parameter held, as a drop from the maximum."""

    def __init__(self, surface: Surface, peak: Peak, free: Sequence[str], name: str) -> None:
        self.surface, self.name, self.h_nodes = surface, name, peak.h_nodes
        self.others = [other for other in free if other != name]
        self.centre = surface.coordinate(name, peak.params[name])
        self.top = float(surface.daily(peak.params, peak.h_nodes).sum())
        self.solved = {self.centre: peak._replace(log_likelihood=self.top)}

    def drop(self, coordinate: float) -> float:
        if coordinate not in self.solved:
            inner = [known for known in self.solved if (known - coordinate) * (known - self.centre) <= 0]
            nearest = self.solved[min(inner, key=lambda known: abs(known - coordinate))]
            start = {**nearest.params, self.name: self.surface.value(self.name, coordinate)}
            self.solved[coordinate] = self.surface.climb(start, self.others, self.h_nodes, tolerance=2e-3)
        return self.top - self.solved[coordinate].log_likelihood

    def interval(self, level: float) -> list[float]:
        """Where the drop reaches half the χ² quantile on each side, or else the parameter's limit."""
        reach = stats.norm.ppf((1 + level) / 2)

        def excess(coordinate: float) -> float:  # nearly linear, so the root is found in a step or two
            return np.sqrt(2 * max(self.drop(coordinate), 0)) - reach

        def end(limit: float) -> float:
            inner, distance = self.centre, UNINFORMATIVE[self.name] / 4
            while inner != limit:
                outer = self.centre + float(np.clip(limit - self.centre, -distance, distance))
                outer = limit if np.isclose(outer, limit) else outer
                if excess(outer) > 0:
                    return optimize.brentq(excess, inner, outer, xtol=distance / 100)
                inner, distance = outer, distance * min(1.2 * reach / max(excess(outer) + reach, 1e-9), 3)
            return limit

        return [self.surface.value(self.name, end(limit)) for limit in self.surface.limits(self.name)]
