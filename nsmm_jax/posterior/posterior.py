"""The parameters' posterior, as plain arrays."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.filter import Reading
from nsmm_jax.posterior.importance import WeightedSample
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.ranges import Ranges
from nsmm_jax.posterior.space import Space

DRAWS = 4000
MARGINAL_POINTS = 257
BANDWIDTH = 0.2  # of a marginal's kernel, in standard deviations
MOST_BINS = 1024


class Accuracy(NamedTuple):
    """How the posterior was worked out, and the numerical error that is left."""

    cell: float  # the finest lattice's spacing, in ticks; 0 if the filter needs none
    nodes: int  # parameter vectors filtered for the final answer
    lattice_error: float  # in posterior standard deviations
    parameter_error: float  # likewise, from interpolating or sampling between the nodes
    window_loss: float  # about the most log-likelihood lost over the windows' edges
    lost_trades: int  # whose probability was too small for float64
    pareto_k: float | None = None  # of the importance weights: above 0.7 they are unreliable

    @property
    def error(self) -> float:
        return math.hypot(self.lattice_error, self.parameter_error)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays run over the free parameters in order. Readings are summed over all the trades."""

    mean: np.ndarray  # [parameter]
    sd: np.ndarray  # [parameter]
    marginals: np.ndarray  # [parameter, (value, density), point]
    draws: np.ndarray  # [draw, parameter], equally weighted
    normal: Normal  # in the space's coordinates
    log_evidence: float  # log ∫ likelihood × prior
    reading_mean: np.ndarray  # [field of Reading]
    reading_sd: np.ndarray  # [field of Reading]
    reading_slopes: np.ndarray  # [parameter, field of Reading] in the coordinates
    ends: np.ndarray  # [bin] the trades up to the end of each bin
    binned: np.ndarray  # [bin, field of Reading] at `normal.mean`
    scores: np.ndarray  # [bin, parameter] in the coordinates, near there
    accuracy: Accuracy

    def __post_init__(self) -> None:
        # Sums depend on the memory order in their last bit, and a loaded fit must give the same ones.
        for name in ("draws", "binned", "scores", "reading_slopes"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name)))

    def quantiles(self, probabilities: tuple[float, ...]) -> np.ndarray:
        """[parameter, probability]."""
        table = np.empty((len(self.marginals), len(probabilities)))
        for row, (values, density) in zip(table, self.marginals, strict=True):
            below = np.append(0, np.cumsum(np.diff(values) * (density[1:] + density[:-1]) / 2))
            row[:] = np.interp(probabilities, below / below[-1], values)
        return table


def summarised(
    space: Space,
    sample: WeightedSample,
    readings: np.ndarray,
    cost_variance: float,
    ends: np.ndarray,
    binned: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    accuracy: Accuracy,
) -> Posterior:
    """From a `sample` with the `readings` at each of its points, and the tape's sums by stretch."""
    values, weights = space.values(sample.points), sample.weights
    mean, reading_mean = weights @ values, weights @ readings
    firsts = np.arange(0, len(ends), -(-len(ends) // MOST_BINS))
    return Posterior(
        mean=mean,
        sd=np.sqrt(weights @ np.square(values - mean)),
        marginals=_marginals(space.ranges, values, weights),
        draws=sample._replace(points=values).resampled(DRAWS),
        normal=sample.normal,
        log_evidence=float(sample.log_evidence),
        reading_mean=np.array(Reading(*reading_mean)._replace(spread_variance=cost_variance)),
        reading_sd=np.sqrt(weights @ np.square(readings - reading_mean)),
        reading_slopes=slopes,
        ends=np.append(ends[firsts[1:] - 1], ends[-1]),
        binned=np.add.reduceat(binned, firsts),
        scores=np.add.reduceat(scores, firsts),
        accuracy=accuracy,
    )


def _marginals(ranges: Ranges, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Kernel estimates of the densities, with the points drawn in so that they keep their variance."""
    points = ranges.points(values)
    mean = weights @ points
    sd = np.sqrt(weights @ np.square(points - mean)) + 1e-12
    grid, spacing = np.linspace(-6, 6, MARGINAL_POINTS, retstep=True)
    places = np.rint(((points - mean) / sd * np.sqrt(1 - BANDWIDTH**2) - grid[0]) / spacing).astype(int)
    kernel = np.exp(-np.square(grid[np.abs(grid) < 5 * BANDWIDTH] / BANDWIDTH) / 2)
    counts = (np.bincount(column, weights, len(grid)) for column in np.clip(places, 0, len(grid) - 1).T)
    densities = np.reshape([np.convolve(each, kernel, "same") for each in counts], (-1, len(grid)))
    coordinates = mean + sd * grid[:, None]
    densities /= kernel.sum() * spacing * (sd * np.abs(ranges.slope(coordinates))).T
    return np.stack([ranges.values(coordinates).T, densities], axis=1)
