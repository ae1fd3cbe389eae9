"""A long tape's likelihood for the climb: one coarse pass over all of it, amended from samples."""

from collections.abc import Callable

import numpy as np

from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.passes import Passes, Query, named
from nsmm_jax.lattice.subsample import subsampled
from nsmm_jax.posterior.climb import differences, quadratic_through

ROOM_SDS, LEAST_ROOM = 1.5, 0.02  # how far a sample may misplace the peak: in sds, or else in coordinates


class Survey:
    """The filter at `nodes`, a star with its corners, which also serves other such stars nearby."""

    def __init__(
        self, passes: Passes, query: Callable[[np.ndarray, float], Query], nodes: np.ndarray, cell: float
    ) -> None:
        self.passes, self.query, self.nodes, self.cell = passes, query, nodes, cell
        (coarse,) = passes([query(nodes, cell)])
        self.fine = self._amended(nodes, coarse)
        self.missed = limit(coarse, self.fine) - self.fine

    def log_likelihood(self, points: np.ndarray) -> np.ndarray:
        """[point, bin]."""
        if np.array_equal(points, self.nodes):
            return named(self.fine + self.missed).log_likelihood
        fine, missed = (quadratic_through(self.nodes, sums, points) for sums in (self.fine, self.missed))
        return named(self._amended(points, fine) + missed).log_likelihood

    def _amended(self, points: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The sums at half the cell, from a `guess` at them."""
        arms = np.linalg.norm(points[1 : points.shape[1] + 1] - points[0], axis=1, keepdims=True)

        def weigh(errors: np.ndarray) -> float:
            # An arm is one sd long, so the slope along it is the peak's shift in arms.
            shifts = differences(errors[: 2 * len(arms) + 1])[0] * arms
            return float(np.linalg.norm(shifts / np.maximum(ROOM_SDS * arms, LEAST_ROOM)))

        signs = named(guess - guess[0]).log_likelihood
        return subsampled(self.passes, [self.query(points, self.cell / 2)], guess, signs, weigh, 1.0)[0]
