"""Fisher scoring for a hidden log variance: from each order's score to the next estimate of its path."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from nsmm_jax.intraday.volatility.cells import Cells
from nsmm_jax.intraday.volatility.process import TYPICAL, Posterior, Readings, likeliest_dynamics

NEIGHBOURS = 300  # orders, whose mean curvature stands for the information in each
LEAST_INFORMATION = 0.01
LONGEST_STEP = 3.0
FIRST_VARIANCE = 0.1


class LogVariance:
    """The hidden process is the departure from `start`, a rough log variance for the whole tape."""

    posterior: Posterior
    information: float  # in an order, on average

    def __init__(self, cells: Cells, shapes: np.ndarray, start: float, directions: np.ndarray) -> None:
        self.cells, self.shapes, self.start = cells, shapes, start
        self.directions, self.dynamics = directions, TYPICAL
        self.mean, self.variance = np.full(len(cells), start), np.full(len(cells), FIRST_VARIANCE)

    def update(self, cell: np.ndarray, score: np.ndarray, curvature: np.ndarray, learn: bool) -> None:
        """Step by each order's first two derivatives. With `learn`, estimate the dynamics afresh."""
        information = np.maximum(uniform_filter1d(curvature, NEIGHBOURS), LEAST_INFORMATION)
        self.information = float(information.mean())
        score, usual, own = (
            np.bincount(cell, each, len(self.cells)) for each in (score, information, curvature)
        )
        # A cell's own curvature is right at the mode, but may be negative on the way there.
        weight = np.max([(usual + own) / 2, usual / 5, np.abs(score) / LONGEST_STEP], axis=0) + 1e-9
        readings = Readings(self.mean - self.start + score / weight, weight)
        if learn:
            self.dynamics = likeliest_dynamics(self.cells, self.shapes, readings, self.directions)
        self.posterior = Posterior(self.cells, self.shapes, self.dynamics, readings)
        self.mean, self.variance = self.start + self.posterior.mean(), self.posterior.variance()

    def expected(self) -> np.ndarray:
        """[cell]: the posterior mean of the variance itself."""
        return np.exp(self.mean + self.variance / 2)

    def expected_alone(self) -> np.ndarray:
        """Likewise, but with no day's level drawn towards those of the days before and after it."""
        dynamics = self.dynamics._replace(day_memory=1e-3)
        posterior = Posterior(self.cells, self.shapes, dynamics, self.posterior.readings)
        return np.exp(self.start + posterior.mean() + posterior.variance() / 2)

    def usual(self, shapes: np.ndarray) -> np.ndarray:
        """The level and the pattern alone, at times with these shapes."""
        return self.start + self.posterior.coefficients[0] + shapes @ self.posterior.coefficients[1:]
