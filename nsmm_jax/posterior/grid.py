"""Quadrature on an even grid of points, which closes in on a surface's posterior."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.posterior import average, weighted_normal
from nsmm_jax.posterior.splines import contract
from nsmm_jax.posterior.surface import Surface

POINTS = 25  # on each axis
NEGLIGIBLE = 11.0  # a marginal density this far below its peak, in logs, is left out
SPILL = 7.0  # one that is higher than this at the surface's edge needs a wider surface


class Grid(NamedTuple):
    axes: list[np.ndarray]  # evenly spaced coordinates
    weights: np.ndarray  # [point, ...] the posterior, summing to 1
    log_evidence: float

    @property
    def box(self) -> np.ndarray:
        """[axis, (low, high)]."""
        return np.array([(axis[0], axis[-1]) for axis in self.axes]).reshape(-1, 2)

    def marginal(self, axis: int) -> np.ndarray:
        return self.weights.sum(axis=tuple(other for other in range(self.weights.ndim) if other != axis))

    def depths(self, axis: int) -> np.ndarray:
        """How far the log marginal density lies below its peak."""
        marginal = self.marginal(axis)
        return np.log(marginal.max()) - np.log(np.maximum(marginal, 1e-300))

    def points(self) -> np.ndarray:
        """[point, axis], in the order of the flattened weights."""
        return np.array(np.meshgrid(*self.axes, indexing="ij")).reshape(len(self.axes), self.weights.size).T

    def thinned(self) -> "Grid":
        """Every other point of each axis, which is plenty for the size of an error."""
        weights = self.weights[(slice(None, None, 2),) * self.weights.ndim]
        return Grid([axis[::2] for axis in self.axes], weights / weights.sum(), self.log_evidence)

    def normal(self) -> Peak:
        return weighted_normal(self.points(), self.weights.ravel())

    def moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and standard deviation of `values` [point, ..., any]."""
        weights, values = (
            self.weights.ravel(),
            values.reshape(self.weights.size, *values.shape[self.weights.ndim :]),
        )
        mean = average(values, weights)
        return mean, np.sqrt(average(np.square(values - mean), weights))

    def smooth_marginal(self, axis: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates and the density in them, between the grid's points too."""
        coordinates = np.linspace(self.axes[axis][0], self.axes[axis][-1], count)
        depths = CubicSpline(self.axes[axis], np.minimum(self.depths(axis), 60))(coordinates)
        density = np.exp(-depths)
        return coordinates, density / np.trapezoid(density, coordinates)


def integrate(surface: Surface, log_likelihood: np.ndarray, box: np.ndarray, points: int = POINTS) -> Grid:
    """The posterior for this table of the surface, on a grid that starts as `box` and closes in on it."""
    limits = surface.box
    for _ in range(20):
        box = np.clip(box, limits[:, :1], limits[:, 1:])
        grid = _grid(surface, log_likelihood, box, points)
        better = np.array([_zoom(grid, axis, limits[axis]) for axis in range(len(box))]).reshape(box.shape)
        if np.array_equal(better, box):
            break
        box = better
    return grid


def spills(surface: Surface, grid: Grid) -> np.ndarray:
    """[axis, (low, high)]: whether the posterior runs over that edge of the surface."""
    at_edge = grid.box == surface.box
    depths = np.array([grid.depths(axis)[[0, -1]] for axis in range(len(grid.axes))])
    return at_edge & (depths.reshape(at_edge.shape) < SPILL)


def _grid(surface: Surface, log_likelihood: np.ndarray, box: np.ndarray, points: int) -> Grid:
    space, axes = surface.problem.space, [np.linspace(low, high, points) for low, high in box]
    priors = [space.log_prior_along(coordinates, axis) for axis, coordinates in enumerate(axes)]
    height = contract(log_likelihood, surface.bases(axes)) + functools.reduce(
        np.add.outer, priors, np.zeros(())
    )
    weights = np.exp(np.maximum(height - height.max(), -600))
    volume = np.prod(np.diff(box) / (points - 1))
    return Grid(axes, weights / weights.sum(), float(height.max() + np.log(weights.sum() * volume)))


def _zoom(grid: Grid, axis: int, limits: np.ndarray) -> np.ndarray:
    """A range for this axis that holds the posterior with little to spare."""
    coordinates, (low, high) = grid.axes[axis], grid.box[axis]
    first, last = np.flatnonzero(grid.depths(axis) < NEGLIGIBLE)[[0, -1]]
    cut_low, cut_high = first == 0 and low > limits[0], last == len(coordinates) - 1 and high < limits[1]
    if cut_low or cut_high:
        return np.array([low, high]) + (high - low) / 2 * np.array([-1 * cut_low, cut_high])
    if last - first >= 0.55 * (len(coordinates) - 2) + 1:
        return np.array([low, high])
    spacing = coordinates[1] - coordinates[0]
    return np.clip([coordinates[first] - 2 * spacing, coordinates[last] + 2 * spacing], low, high)
