"""Coordinates without skew, in which NUTS takes longer steps.

A weight near zero has a long tail on one side of its logit and a wall on the other. Each axis of the space
is therefore centre + scale × sinh(arcsinh z + skew), after Jones and Pewsey (2009), and chains move in z.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

MOST_SKEW = 0.7  # its tanh


class Warp(NamedTuple):
    centre: np.ndarray  # [axis]
    scale: np.ndarray
    skew: np.ndarray

    @classmethod
    def matching(cls, points: np.ndarray) -> Self:
        """It takes z = −2, 0 and 2 to the same quantiles of `points` [draw, axis]."""
        low, middle, high = np.quantile(points, ndtr(np.array([-2.0, 0.0, 2.0])), axis=0)
        width = np.maximum(high - low, 1e-9)
        lean = (high + low - 2 * middle) / width * 2 / (np.sqrt(5) - 1)
        skew = np.arctanh(np.clip(lean, -MOST_SKEW, MOST_SKEW))
        scale = width / (4 * np.cosh(skew))
        return cls(middle - scale * np.sinh(skew), scale, skew)

    def points(self, z: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * np.sinh(np.arcsinh(z) + self.skew)

    def inverse(self, points: np.ndarray) -> np.ndarray:
        return np.sinh(np.arcsinh((points - self.centre) / self.scale) - self.skew)

    def density(self, z: np.ndarray, log_density: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, ...]:
        """A log density [point] and its gradient [point, axis], carried from the space's axes to z."""
        root = np.sqrt(1 + z**2)
        slope = np.cosh(self.skew) + np.sinh(self.skew) * z / root
        bend = np.sinh(self.skew) / root**3
        return log_density + np.log(slope).sum(axis=-1), gradient * self.scale * slope + bend / slope
