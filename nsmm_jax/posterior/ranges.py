"""Unbounded coordinates for numbers that have limits. Posteriors are close to normal in them."""

import numpy as np

FARTHEST = 34.0  # a coordinate beyond which float64 cannot tell a number from its limit


class Ranges:
    """Between two limits, the logit of the place; beyond one, the log of the distance; else the number."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        self.low, self.high = low, high
        self.both, self.free = np.isfinite(low) & np.isfinite(high), np.isinf(low) & np.isinf(high)
        self._limit = np.where(np.isfinite(low), low, np.where(self.free, 0.0, high))
        self._scale = np.where(self.both, high - low, np.where(np.isfinite(low), 1.0, -1.0))

    def values(self, points: np.ndarray) -> np.ndarray:
        odds = _odds(points)
        return np.where(self.free, points, self._limit + self._scale * odds / (1 + self.both * odds))

    def points(self, values: np.ndarray) -> np.ndarray:
        place = np.clip((values - self._limit) / self._scale, 1e-15, np.where(self.both, 1 - 1e-15, np.inf))
        return np.where(self.free, values, np.log(place / (1 - self.both * place)))

    def slope(self, points: np.ndarray) -> np.ndarray:
        """d value / d coordinate."""
        odds = _odds(points)
        return np.where(self.free, 1.0, self._scale * odds / np.square(1 + self.both * odds))

    def bend(self, points: np.ndarray) -> np.ndarray:
        """The derivative of log |slope|."""
        return np.where(self.both, -np.tanh(points / 2), 1.0 * ~self.free)


def _odds(points: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(points, -FARTHEST, FARTHEST))
