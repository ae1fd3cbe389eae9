"""A hidden log variance, one value for each cell, and its posterior.

    log variance = level + pattern(time of day) + day's effect + swing + burst

The pattern is a sum of fixed shapes. The days' effects are an AR(1), the swing is an Ornstein-Uhlenbeck
process within each day, and the bursts are independent from cell to cell. All are normal. The data enter
as a normal reading of each cell, so the terms integrate out in turn, from the last to the first, at a cost
that is linear in the number of cells.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy  # which loads scipy.optimize on first use
from scipy import sparse

from nsmm_jax.intraday.volatility.cells import Cells
from nsmm_jax.measures.tridiagonal import Tridiagonal, accumulated

LEVEL_SD = 3.0
TOLERANCE = 0.2  # of the log posterior, in the search for the dynamics


class Dynamics(NamedTuple):
    """Sds are of the log variance, which is twice the log of σ."""

    pattern_sd: float
    day_sd: float
    day_memory: float  # days for a day's effect to fall by a factor e
    swing_sd: float
    swing_memory: float  # likewise, in seconds
    burst_sd: float


# The medians of their lognormal priors, and the sds of their logs.
TYPICAL = Dynamics(
    pattern_sd=0.7, day_sd=0.5, day_memory=3.0, swing_sd=0.6, swing_memory=1800.0, burst_sd=0.2
)
DOUBT = Dynamics(pattern_sd=0.7, day_sd=0.7, day_memory=1.0, swing_sd=0.7, swing_memory=1.2, burst_sd=1.0)

# Directions in which to search for them: each alone, or only for the size of the bursts and of all else.
EACH = np.eye(len(TYPICAL))
WITHIN_DAYS = EACH[[0, 3, 4, 5]]
SIZES = np.array([Dynamics(1, 1, 0, 1, 0, 0), Dynamics(0, 0, 0, 0, 0, 1)])


class Readings(NamedTuple):
    """[cell]: the data's log-likelihood is about −weight (log variance − value)² / 2."""

    value: np.ndarray
    weight: np.ndarray


class Chain:
    """A stationary normal Markov chain, seen with these weights. `correlation[i]` links i and i + 1."""

    def __init__(self, sd: float, correlation: np.ndarray, weight: np.ndarray) -> None:
        fresh = sd**2 * (1 - correlation**2)
        prior = 1 / np.append(sd**2, fresh[:-1]) + correlation**2 / fresh
        self.precision = Tridiagonal(prior + weight, -correlation / fresh)
        self.log_volume = self.precision.log_determinant() + float(np.log(fresh).sum())


class WithinDays:
    """The bursts and swings, integrated out. Each takes from every column what it would explain of it.

    The columns are the level, the pattern's shapes and the readings. This is most of a posterior's work.
    """

    def __init__(
        self,
        cells: Cells,
        shapes: np.ndarray,
        readings: Readings,
        swing_sd: float,
        memory: float,
        burst_sd: float,
    ) -> None:
        starts = np.flatnonzero(np.diff(cells.day, prepend=-1))
        self.calm = 1 / (1 + burst_sd**2 * readings.weight)  # the share of a reading that is no burst
        weight = readings.weight * self.calm
        columns = np.vstack([np.ones(len(cells)), shapes.T, readings.value]).T
        links = np.append(np.exp(-np.diff(cells.middles) / memory), 0.0)
        links[starts - 1] = 0.0
        self.swings = Chain(swing_sd, links, weight)
        self.left = columns - self.swings.precision.solve(weight[:, None] * columns)
        weighted = weight[:, None] * self.left
        self.by_day, self.products = np.add.reduceat(weighted, starts), columns.T @ weighted
        self.log_volume = self.swings.log_volume - np.log(self.calm).sum()


class Posterior:
    """Of the log variance, given readings of it. `shapes` is [cell, shape], for the pattern."""

    def __init__(
        self,
        cells: Cells,
        shapes: np.ndarray,
        dynamics: Dynamics,
        readings: Readings,
        within: WithinDays | None = None,
    ) -> None:
        self.cells, self.shapes, self.dynamics, self.readings = cells, shapes, dynamics, readings
        self.scales = np.append(LEVEL_SD, np.full(shapes.shape[1], dynamics.pattern_sd))
        within = within or WithinDays(cells, shapes, readings, *dynamics[3:])
        self.calm, self.swings, self.after_swings, by_day = (
            within.calm,
            within.swings,
            within.left,
            within.by_day,
        )
        links = np.append(np.full(len(by_day) - 1, np.exp(-1 / dynamics.day_memory)), 0.0)
        self.days = Chain(dynamics.day_sd, links, by_day[:, 0])
        self.day_effects = self.days.precision.solve(by_day)
        products = within.products - by_day.T @ self.day_effects

        precision = products[:-1, :-1] + np.diag(self.scales**-2)
        self.coefficient_covariance = np.linalg.inv(precision)
        self.coefficients = self.coefficient_covariance @ products[:-1, -1]
        misfit = products[-1, -1] - products[-1, :-1] @ self.coefficients
        volume = np.linalg.slogdet(precision)[1] + 2 * np.log(self.scales).sum()
        self.log_evidence = -(misfit + volume + within.log_volume + self.days.log_volume) / 2

    def _unexplained(self) -> np.ndarray:
        """[cell, column]: what the bursts, swings and days' effects leave of each column."""
        after_days = self.after_swings - self.after_swings[:, :1] * self.day_effects[self.cells.day]
        return self.calm[:, None] * after_days

    def mean(self) -> np.ndarray:
        return self.readings.value - self._unexplained() @ np.append(-self.coefficients, 1.0)

    def covariance_with(self, weights: np.ndarray) -> np.ndarray:
        """Of each cell with this weighted sum of all of them. It is the mean under suitable readings."""
        readings = self.readings._replace(value=weights / self.readings.weight)
        return Posterior(self.cells, self.shapes, self.dynamics, readings).mean()

    def variance(self, weights: sparse.csr_array | None = None) -> np.ndarray:
        """Of each cell, or of weighted sums [sum, cell], each over a run of cells within one day."""
        weights = sparse.eye_array(len(self.cells), format="csr") if weights is None else weights
        starts, cell = weights.indptr[:-1], weights.indices
        swing, beside = self.swings.precision.inverse_bands()
        loading = weights.data * self.calm[cell]
        # The swing's posterior is Markov too, so covariances with the earlier cells of a run accumulate.
        carried = (beside / swing)[cell - 1]
        carried[starts] = 0.0
        so_far = accumulated(carried, loading * swing[cell])
        own = loading * (2 * so_far - loading * swing[cell] + weights.data * self.dynamics.burst_sd**2)
        day_variance = self.days.precision.inverse_bands()[0][self.cells.day[cell[starts]]]
        on_day, on_shapes = (
            weights @ (self.calm * self.after_swings[:, 0]),
            weights @ self._unexplained()[:, :-1],
        )
        shared = on_day**2 * day_variance + np.sum(
            on_shapes @ self.coefficient_covariance * on_shapes, axis=1
        )
        return np.add.reduceat(own, starts) + shared


def likeliest_dynamics(
    cells: Cells, shapes: np.ndarray, readings: Readings, directions: np.ndarray
) -> Dynamics:
    """The mode of their posterior along these [direction, field], counted in the prior's sds."""

    def dynamics(point: np.ndarray) -> Dynamics:
        return Dynamics(*np.exp(np.log(TYPICAL) + point @ directions * np.array(DOUBT)))

    # A gradient's steps in the pattern and the days leave this part as it was.
    within = functools.lru_cache(2)(functools.partial(WithinDays, cells, shapes, readings))

    @functools.cache
    def loss(*point: float) -> float:
        tried = dynamics(np.array(point))
        posterior = Posterior(cells, shapes, tried, readings, within(*tried[3:]))
        return np.dot(point, point) / 2 - posterior.log_evidence

    start = np.zeros(len(directions))
    options = {"eps": 1e-4, "ftol": TOLERANCE / max(abs(loss(*start)), 1.0), "maxiter": 12}
    bounds = [(-4, 4)] * len(start)
    return dynamics(
        scipy.optimize.minimize(
            lambda x: loss(*x), start, method="L-BFGS-B", bounds=bounds, options=options
        ).x
    )
