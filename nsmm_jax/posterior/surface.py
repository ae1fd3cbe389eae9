"""The filter's results as smooth functions of a few parameters, from as few passes as will do.

This is a sparse grid with one extra axis. An index (k, l₁, l₂, ...) names what is gained by going
to lattice level k, which halves the cell and extrapolates to a cell of zero, and to 2^lᵢ + 1 nodes
on each parameter's axis. Gains shrink quickly and are smooth, so the fine lattices, which cost most,
are needed at few nodes. The size of the last gains measures the error that is left.
"""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np

from nsmm_jax.lattice.passes import Query, named
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.subsample import can_subsample, subsampled
from nsmm_jax.posterior.climb import Peak, differences, star
from nsmm_jax.posterior.posterior import average
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.splines import Axis, basis, contract, level_gain, places, total

Index = tuple[int, ...]


def _lattice_weights(level: int) -> dict[int, float]:
    """The gain from Richardson's (4 fine − coarse) / 3 at `level`, over that at the level before."""
    weights = {0: [1.0], 1: [4 / 3, -4 / 3]}.get(level, [4 / 3, -5 / 3, 1 / 3])
    return {level - back: weight for back, weight in enumerate(weights)}


class Surface:
    """Interpolates over `box`, in the coordinates of the problem's space."""

    def __init__(self, problem: Problem, box: np.ndarray, cell: float, lattices: int) -> None:
        """Start with a star of nodes on each of the first `lattices`, over the whole tape."""
        self.problem, self.box, self.cell, self.dimensions = problem, box, cell, len(box)
        self.axes = [Axis(problem.space, number, *ends) for number, ends in enumerate(box)]
        self.rows: dict[Index, int] = {}  # by lattice level and places
        self.sums = np.empty((0, len(problem.passes.ends), len(Reading._fields)))  # summed up to each bin
        self.indices: dict[Index, dict[int, np.ndarray]] = {}  # the rows at each lattice level
        self.sampling_error = 0.0  # in posterior standard deviations
        self._add_exactly([index for lattice in range(lattices) for index in self.star(lattice)])

    def star(self, lattice: int) -> list[Index]:
        """One pass of the filter: the centre and both ends of each axis."""
        return [(lattice, *row) for row in np.eye(self.dimensions + 1, self.dimensions, -1, int).tolist()]

    @property
    def levels(self) -> np.ndarray:
        return np.max(list(self.indices), axis=0)

    @property
    def finest_cell(self) -> float:
        return self.cell / 2 ** int(self.levels[0])

    def log_likelihood(self, upto: int | np.ndarray) -> np.ndarray:
        """[row, ...]: the column for the trades `upto` a bin, or each of several."""
        return named(self.sums[:, upto]).log_likelihood

    def add(self, indices: list[Index], size: Callable[[np.ndarray], np.ndarray], tolerance: float) -> None:
        """Run the filter at the nodes that `indices` need, on as much of the tape as `tolerance` calls for.

        `size` gives the posterior sd of the interpolant of each column of a [row, column] array.
        """
        passes, known = self.problem.passes, len(self.rows)
        if not can_subsample(passes):
            return self._add_exactly(indices)
        gains = self.gains(np.diff(named(self.sums).log_likelihood, axis=1, prepend=0)).values()
        corners = np.ix_(*[[0, -1]] * self.dimensions)
        signs = np.concatenate([gain[corners].reshape(-1, len(passes.ends)) for gain in gains])
        queries = self._enter(indices)
        self._guess(indices, known)

        def weigh(errors: np.ndarray) -> float:
            return float(np.linalg.norm(size(np.pad(errors, ((known, 0), (0, 0))))))

        guess = np.diff(self.sums[known:], axis=1, prepend=0)
        found, error = subsampled(passes, queries, guess, signs, weigh, tolerance)
        self.sampling_error = math.hypot(self.sampling_error, error)
        return self._fill(found)

    def _add_exactly(self, indices: list[Index]) -> None:
        self._fill(np.concatenate(self.problem.passes(self._enter(indices))))

    def _enter(self, indices: list[Index]) -> list[Query]:
        """Give `indices` their rows, and say what the filter must work out for those that are new."""
        nodes = {index: list(itertools.product(*map(places, index[1:]))) for index in indices}
        by_level: dict[int, list[Index]] = {}
        for index in indices:
            for level in _lattice_weights(index[0]):
                by_level.setdefault(level, []).extend(nodes[index])
        queries = self._new_rows(by_level)
        for index in indices:
            shape = [len(places(level)) for level in index[1:]]
            self.indices[index] = {
                level: np.array([self.rows[level, *node] for node in nodes[index]]).reshape(shape)
                for level in _lattice_weights(index[0])
            }
        return queries

    def _new_rows(self, by_level: dict[int, list[Index]]) -> list[Query]:
        """Empty rows for these nodes on each lattice, unless they have one."""
        queries = []
        for level, nodes in by_level.items():
            if new := [node for node in dict.fromkeys(nodes) if (level, *node) not in self.rows]:
                self.rows |= {(level, *node): row for row, node in enumerate(new, len(self.rows))}
                queries.append(self.problem.query(self._points(new), self.cell / 2**level))
        self.sums = np.pad(self.sums, ((0, len(self.rows) - len(self.sums)), (0, 0), (0, 0)))
        return queries

    def _fill(self, binned: np.ndarray) -> None:
        """The latest rows."""
        self.sums[-len(binned) :] = np.cumsum(binned, axis=1)

    def _guess(self, indices: list[Index], known: int) -> None:
        """Set the rows from `known` on so that `indices` gain nothing."""
        for index in indices:
            gain, own = self._gain(index, self.sums, index[1:]), self.indices[index][index[0]]
            self.sums[own[own >= known]] -= gain[own >= known] / _lattice_weights(index[0])[index[0]]

    def _gain(self, index: Index, column: np.ndarray, top: Iterable[int]) -> np.ndarray:
        rows, weights = self.indices[index], _lattice_weights(index[0])
        at_nodes = total(weight * column[rows[level]] for level, weight in weights.items())
        return contract(at_nodes, map(level_gain, index[1:], top))

    def gains(self, column: np.ndarray) -> dict[Index, np.ndarray]:
        """Each index's gain in `column` [row, ...], at the nodes of the highest levels."""
        top = self.levels[1:]
        return {index: self._gain(index, column, top) for index in self.indices}

    def central_gain(self, column: np.ndarray, lattice: int) -> float:
        """The gain in `column` from a lattice level, at the box's centre."""
        rows = self.indices[lattice, *[0] * self.dimensions]
        return sum(weight * column[rows[level]].item() for level, weight in _lattice_weights(lattice).items())

    def table(self, column: np.ndarray) -> np.ndarray:
        return total(self.gains(column).values())

    def binned_near(self, normal: Peak) -> tuple[np.ndarray, np.ndarray]:
        """[bin, field] at the centre of `normal`, and its slopes [axis, bin, field] in the coordinates."""
        influence = self.table(np.eye(len(self.rows)))
        nodes = star(normal.point, np.diag(normal.sd / 2))
        weights = [contract(influence, self.bases(point[:, None])).ravel() for point in nodes]
        binned = np.diff([average(self.sums, each) for each in weights], axis=1, prepend=0)
        return binned[0], differences(binned)[0] / normal.sd[:, None, None] * 2

    def bases(self, axes: Iterable[np.ndarray]) -> list[np.ndarray]:
        """The matrices that `contract` a table to the grid with these coordinates along each axis."""
        each = zip(self.levels[1:], self.axes, axes, strict=True)
        return [basis(level, axis.shares(coordinates)) for level, axis, coordinates in each]

    def _points(self, nodes: list[Index]) -> np.ndarray:
        columns = [axis.coordinates(at) for axis, at in zip(self.axes, np.transpose(nodes), strict=True)]
        return np.reshape(columns, (self.dimensions, len(nodes))).T
