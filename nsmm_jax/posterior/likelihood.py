"""A filter's log-likelihood in the space's coordinates, on a whole tape or on a weighted sample of it.

A sample estimates how the whole tape's sums change from an anchor, a point at which they are known.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from nsmm_jax.lattice.filter import Filter, Reading
from nsmm_jax.posterior.space import Space
from nsmm_jax.posterior.stretches import calibrated, choose, leverage, sampling_error

FIELDS = len(Reading._fields)
VALUE, READINGS, SCORES = 0, slice(FIELDS), slice(FIELDS, None)  # columns of a table of sums
STRAIGHT = 2.0  # the relative change in a parameter over which a missing score is taken to hold
OUTLYING = 3.0  # times a score's median size
LARGEST_SHARE = 0.55  # of a tape: a larger sample, with its lead-ins, is not worth its error


class Likelihood:
    """The `filter`'s likelihood to a `power`. Each of its stretches stands for `weights` of the tape's."""

    def __init__(self, space: Space, filter: Filter, power: float) -> None:
        self.space, self.filter, self.power = space, filter, power
        self.sizes, self.weights = np.diff(filter.ends, prepend=0), np.ones(len(filter.ends))
        self._free = [filter.model.parameter_names.index(name) for name in space.names]
        self._calibrated_on = np.zeros((len(filter.ends), 0))
        self._known: dict[tuple[bytes, float], np.ndarray] = {}

    def tables(self, points: np.ndarray, cell: float) -> np.ndarray:
        """[point, stretch, field of Reading and then axis]: the readings and the scores."""
        readings, scores = self.filter.sums(self.space.params(points), cell)
        jacobians = np.array([self.space.jacobian(point) for point in points])
        tables = np.concatenate([readings, self.power * scores[..., self._free] @ jacobians], axis=-1)
        tables[..., VALUE] *= self.power
        return tables

    def table(self, point: np.ndarray, cell: float) -> np.ndarray:
        """For one point, remembered."""
        if (key := (point.tobytes(), cell)) not in self._known:
            self._known[key] = self.tables(point[None], cell)[0]
        return self._known[key]

    def objective(self, point: np.ndarray, cell: float = 0.0) -> tuple[float, np.ndarray, np.ndarray]:
        """Of the stretches as they stand, as `find_mode` takes it."""
        table = self.table(point, cell)
        return table[:, VALUE].sum(), table[:, SCORES].sum(axis=0), self.information(table)

    def values(self, points: np.ndarray, cell: float) -> np.ndarray:
        """[point]: the log-likelihood alone, which is quicker."""
        return self.power * self.filter.log_likelihood(self.space.params(points), cell) @ self.weights

    def information(self, table: np.ndarray) -> np.ndarray:
        """The scatter of the stretches' scores, which is minus the Hessian if the model is right.

        An outlier bends the likelihood only in proportion to its score, so it is shrunk to count as that.
        """
        mean = self.weights @ table[:, SCORES] / (self.weights @ self.sizes)
        scores = (table[:, SCORES] - np.outer(self.sizes, mean)) / self.power
        usual = np.maximum(OUTLYING * np.median(np.abs(scores), axis=0), 1.0)
        shrunk = self.weights / np.max(np.abs(scores) / usual, axis=1, initial=1.0)
        return self.power * scores.T * shrunk @ scores

    def error(self, values: np.ndarray) -> np.ndarray:
        """[..., column]: the sampling error of the weighted sum of `values` [..., stretch, column]."""
        return sampling_error(self.weights, self._calibrated_on, values)

    def shared_out(self, totals: np.ndarray) -> np.ndarray:
        """[stretch, column]: each stretch's share of `totals`, by its trades."""
        return np.outer(self.sizes / self.sizes.sum(), totals)

    def sample(self, trades: float, known: np.ndarray | None = None) -> Self:
        """About this many of a whole tape's trades, chosen and weighed by what is `known` [stretch, any]."""
        ends, sizes = self.filter.ends, self.sizes
        count = max(int(trades // sizes[0]), 2 * len(self.space) + 6)
        if count * sizes[0] > LARGEST_SHARE * ends[-1] or sizes[0] < self.filter.memory:
            return self
        known = np.zeros((len(sizes), 0)) if known is None else known
        chosen, weights = choose(sizes / ends[-1] + leverage(known), count)
        spans = [(int(ends[k] - sizes[k]), int(ends[k])) for k in chosen]
        sample = type(self)(self.space, self.filter.excerpt(spans), self.power)
        sample.weights = calibrated(chosen, weights, sizes, known)
        sample._calibrated_on = known[chosen]
        return sample


class Anchored(NamedTuple):
    """The whole tape's sums, for a cell of zero, as a `sample` on one lattice estimates them."""

    sample: Likelihood
    cell: float
    point: np.ndarray  # the anchor
    known: np.ndarray  # [column] the whole tape's sums there

    @property
    def _missing(self) -> np.ndarray:
        return self.known - self.sample.weights @ self.sample.table(self.point, self.cell)

    def totals(self, points: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """[..., column], from the sample's `tables` at `points`."""
        totals = self.sample.weights @ tables + self._missing
        totals[..., VALUE] += self._tilt(points)[0]
        totals[..., SCORES] += self._tilt(points)[1] - self._missing[SCORES]
        return totals

    def at(self, point: np.ndarray) -> np.ndarray:
        """[column]: the `totals` at one point."""
        return self.totals(point, self.sample.table(point, self.cell))

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.sample.values(points, self.cell) + self._missing[VALUE] + self._tilt(points)[0]

    def _tilt(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the missing score adds away from the anchor, and its gradient.

        It is straight in a parameter that has two limits, and in any other's coordinate. Far off it fades.
        """
        bounded = self.sample.space.bounded
        place, anchor = (np.where(bounded, expit(each), each) for each in (points, self.point))
        slope, first = (np.where(bounded, each * (1 - each), 1.0) for each in (place, anchor))
        reach = np.where(bounded, STRAIGHT, 1e9)
        away, missing = (place - anchor) / first / reach, self._missing[SCORES]
        return reach * np.arcsinh(away) @ missing, slope / first / np.hypot(1, away) * missing
