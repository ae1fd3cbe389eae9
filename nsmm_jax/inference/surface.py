"""The filter's results as smooth functions of a few parameters, from as few passes as will do.

This is a sparse grid with one extra axis. An index (k, l₁, l₂, ...) names what is gained by going
to lattice level k, which halves the cell and extrapolates to a cell of zero, and to 2^lᵢ + 1 nodes
on each parameter's axis. Gains shrink quickly and are smooth, so the fine lattices, which cost most,
are needed at few nodes. The size of the last gains measures the error that is left.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from nsmm_jax.inference.climb import Peak, differences, star
from nsmm_jax.inference.posterior import average
from nsmm_jax.inference.problem import Problem
from nsmm_jax.lattice.passes import Query, named
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.subsample import can_subsample, subsampled

Index = tuple[int, ...]

TOP_LEVEL = 5
PLACES = 2**TOP_LEVEL  # a node's position on an axis is a whole number up to this
# The share of the last gain along an axis that the next is taken to be, until more is known.
NEXT_LATTICE, NEXT_LEVEL = 0.25, 0.2
KNEE = 2.5  # in coordinates below a box's top; see `_straight`


def _places(level: int) -> range:
    return range(0, PLACES + 1, PLACES >> level) if level else range(PLACES // 2, PLACES // 2 + 1)


@functools.cache
def _spline(level: int) -> BSpline:
    """One basis function for each node. Splines, unlike polynomials, keep a wild corner's error there."""
    count = len(_places(level))
    return make_interp_spline(np.linspace(0, 1, count), np.eye(count), k=min(count - 1, 5))


def _basis(level: int, shares: np.ndarray) -> np.ndarray:
    return _spline(level)(shares) if level else np.ones((len(shares), 1))


@functools.cache
def _level_gain(level: int, top: int) -> np.ndarray:
    """[node of `top`, node of `level`]: the interpolant at `level` less the one before."""
    shares = np.array(_places(top)) / PLACES
    gain = _basis(level, shares)
    if level:
        gain[:, np.isin(_places(level), _places(level - 1))] -= _basis(level - 1, shares)
    return gain


def _lattice_weights(level: int) -> dict[int, float]:
    """The gain from Richardson's (4 fine − coarse) / 3 at `level`, over that at the level before."""
    weights = {0: [1.0], 1: [4 / 3, -4 / 3]}.get(level, [4 / 3, -5 / 3, 1 / 3])
    return {level - back: weight for back, weight in enumerate(weights)}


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


class Surface:
    """Interpolates over the box from `low` to `high`, in the coordinates of the problem's space."""

    def __init__(
        self, problem: Problem, low: np.ndarray, high: np.ndarray, cell: float, lattices: int
    ) -> None:
        """Start with a star of nodes on each of the first `lattices`, over the whole tape."""
        self.problem, self.low, self.high, self.cell = problem, low, high, cell
        self.dimensions = len(low)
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
        nodes = {index: list(itertools.product(*map(_places, index[1:]))) for index in indices}
        by_level: dict[int, list[Index]] = {}
        for index in indices:
            for level in _lattice_weights(index[0]):
                by_level.setdefault(level, []).extend(nodes[index])
        queries = self._new_rows(by_level)
        for index in indices:
            shape = [len(_places(level)) for level in index[1:]]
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
        return contract(at_nodes, map(_level_gain, index[1:], top))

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
        return [
            _basis(level, self._share(axis, coordinates))
            for axis, (level, coordinates) in enumerate(zip(self.levels[1:], axes, strict=True))
        ]

    def wanted(self, size: Callable[[Index], float], sd: float) -> dict[Index, float]:
        """The expected size of the gain from each index that could come next on the lattices so far.

        `sd` is the largest relative uncertainty of a parameter, with its distance from the box's centre.
        """
        steps = np.eye(self.dimensions + 1, dtype=int)
        ahead = {tuple((index + step).tolist()) for index in self.indices for step in steps} - set(
            self.indices
        )
        expected = {}
        for index in ahead:
            back = [step for step, level in zip(steps, index, strict=True) if level]
            parents = [tuple((index - step).tolist()) for step in back]
            if any(index[1:]) and all(parent in self.indices for parent in parents):
                # A signed parameter, such as μ, acts as a parabola that the others hardly bend.
                bends = np.any(np.array(index[1:])[self.problem.space.signed]) and sum(index) > 1
                expected[index] = _expected_size(index, back, size) * (min(1.0, 2.5 * sd) if bends else 1.0)
                if index[0] and max(index[1:]) == sum(index[1:]) == 2 and not bends:
                    # Over a wide box a lattice's gain is no parabola, even where the likelihood is one.
                    curved = min(np.square((self.high - self.low)[np.argmax(index[1:])] / 2), 0.5)
                    expected[index] = max(expected[index], curved * max(map(size, self.star(index[0]))))
        return expected

    def _straight(self, axis: int, coordinates: np.ndarray) -> np.ndarray:
        """The scale on which to interpolate: a logarithm that, far below the box's top, turns linear.

        That spends no nodes on the endless, flat approach of a parameter to zero.
        """
        space = self.problem.space
        if space.signed[axis]:
            return space.values(coordinates, axis)
        return np.log1p(np.exp(coordinates - self.high[axis] + KNEE))

    def _bent(self, axis: int, straight: np.ndarray) -> np.ndarray:
        """The inverse of `_straight`."""
        space = self.problem.space
        if space.signed[axis]:
            return space.points(straight, axis)
        return np.log(np.expm1(straight)) + self.high[axis] - KNEE

    def _edges(self, axis: int) -> np.ndarray:
        return self._straight(axis, np.array([self.low[axis], self.high[axis]]))

    def _share(self, axis: int, coordinates: np.ndarray) -> np.ndarray:
        low, high = self._edges(axis)
        return (self._straight(axis, coordinates) - low) / (high - low)

    def _points(self, nodes: list[Index]) -> np.ndarray:
        points = np.empty((len(nodes), self.dimensions))
        for axis, places in enumerate(np.transpose(nodes)):
            points[:, axis] = self._bent(axis, np.interp(places, [0, PLACES], self._edges(axis)))
        return points


def _expected_size(index: Index, back: list[np.ndarray], size: Callable[[Index], float]) -> float:
    """No more than any parent's gain, and about the product of what each axis contributes."""

    def behind(*steps: np.ndarray) -> float:
        earlier = tuple((index - total(steps)).tolist())
        return size(earlier) if any(earlier[1:]) else np.inf

    guesses = []
    for step in back:
        level = int(step @ index)
        shrinks = 1.0 if level < 2 else NEXT_LATTICE if step[0] else NEXT_LEVEL if level > 2 else 1.0
        guesses.append(behind(step) * shrinks)
    for one, other in itertools.combinations(back, 2):
        if 0 < behind(one, other) < np.inf:
            guesses.append(behind(one) * behind(other) / behind(one, other))
    return min(guesses)
