"""Interpolation along one axis, on nested sets of evenly spaced nodes: 1, 3, 5, 9, ... at each level."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from nsmm_jax.posterior.space import Space

TOP_LEVEL = 5
PLACES = 2**TOP_LEVEL  # a node's position on an axis is a whole number up to this
KNEE = 2.5  # in coordinates, below the top of an axis


class Axis(NamedTuple):
    """One parameter's range of coordinates, and the scale on which nodes are evenly spaced along it.

    That is the value itself for a signed parameter. For others it is a logarithm that turns linear
    below the KNEE, so that no nodes are spent on the endless, flat approach to zero.
    """

    space: Space
    number: int
    low: float
    high: float

    def shares(self, coordinates: np.ndarray) -> np.ndarray:
        """From 0 at `low` to 1 at `high`."""
        low, high = self._scaled(np.array([self.low, self.high]))
        return (self._scaled(coordinates) - low) / (high - low)

    def coordinates(self, at: np.ndarray) -> np.ndarray:
        scaled = np.interp(at, [0, PLACES], self._scaled(np.array([self.low, self.high])))
        if self.space.signed[self.number]:
            return self.space.points(scaled, self.number)
        return np.log(np.expm1(scaled)) + self.high - KNEE

    def _scaled(self, coordinates: np.ndarray) -> np.ndarray:
        if self.space.signed[self.number]:
            return self.space.values(coordinates, self.number)
        return np.log1p(np.exp(coordinates - self.high + KNEE))


def places(level: int) -> range:
    return range(0, PLACES + 1, PLACES >> level) if level else range(PLACES // 2, PLACES // 2 + 1)


@functools.cache
def _spline(level: int) -> BSpline:
    """One basis function for each node. Splines, unlike polynomials, keep a wild corner's error there."""
    count = len(places(level))
    return make_interp_spline(np.linspace(0, 1, count), np.eye(count), k=min(count - 1, 5))


def basis(level: int, shares: np.ndarray) -> np.ndarray:
    return _spline(level)(shares) if level else np.ones((len(shares), 1))


@functools.cache
def level_gain(level: int, top: int) -> np.ndarray:
    """[node of `top`, node of `level`]: the interpolant at `level` less the one before."""
    shares = np.array(places(top)) / PLACES
    gain = basis(level, shares)
    if level:
        gain[:, np.isin(places(level), places(level - 1))] -= basis(level - 1, shares)
    return gain


def total(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.add, arrays)


def contract(table: np.ndarray, matrices: Iterable[np.ndarray]) -> np.ndarray:
    """Apply one matrix to each leading axis of `table`."""
    for axis, matrix in enumerate(matrices):
        shape = table.shape
        table = (matrix @ table.reshape(math.prod(shape[:axis]), shape[axis], -1)).reshape(
            *shape[:axis], len(matrix), *shape[axis + 1 :]
        )
    return table
