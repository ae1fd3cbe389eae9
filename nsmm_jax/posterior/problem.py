"""A tape's likelihood as a function of the free parameters, and the search for its peak."""

from collections.abc import Sequence

import numpy as np

from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.lattice.course import Course
from nsmm_jax.lattice.guide import DEPTH
from nsmm_jax.lattice.passes import MOST_BINS, Passes, Query, named
from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.climb import Peak, climb
from nsmm_jax.posterior.space import Space
from nsmm_jax.posterior.survey import Survey

SAMPLE_PIECES = 32
FIRST_SAMPLE = 2048  # trades for each pair of parameters
SAMPLE_STEP = 0.25  # in coordinates: a step this short is off by less than a sample is
REPLAN_DISTANCE = 0.25
SURVEY_REACH = 0.35  # in coordinates; a climb that goes further takes a new survey
LONG_BIN = 4096  # trades; longer bins would make even the smallest sample of a tape a large one
FINEST_START = 1 / 8


class Problem:
    """Evaluates points of `space` on `trades`, with windows planned around `peak`."""

    def __init__(self, space: Space, trades: Trades, peak: Peak, widest: np.ndarray | None = None) -> None:
        self.space, self.trades = space, trades
        self.size = len(trades["price"])
        self.plan(peak, widest)

    def plan(self, peak: Peak, widest: np.ndarray | None = None) -> None:
        """Plan windows that serve points up to `widest`, by default a little beyond the peak."""
        self.planned_at = peak.point
        self.widest = peak.point + np.minimum(2 * peak.sd, 0.7) if widest is None else widest
        self.guides = self.space.params(np.stack([peak.point, self.widest]))
        course = Course.planned(self.space.model, self.trades, self.guides)
        pairs = len(self.space) ** 2  # of parameters, whose interplay is read from the bins' scores
        most = max(MOST_BINS, 6 * pairs, min(self.size // LONG_BIN, 4 * MOST_BINS))
        self.passes = Passes(course, int(np.clip(2 * pairs, 24, 100)), most)

    def follow(self, peak: Peak) -> None:
        """Plan again if `peak` has left the plan behind."""
        if self._distance(peak.point, self.planned_at) > REPLAN_DISTANCE:
            self.plan(peak)

    def _distance(self, point: np.ndarray, other: np.ndarray) -> float:
        """A drift does not count: it neither moves the window nor bends the likelihood."""
        return np.abs(point - other)[~self.space.signed].max(initial=0.0)

    def coarse_cell(self, halvings: int = 0) -> float:
        """A power of two near the value's typical step: coarser lattices are too far off to extrapolate."""
        model, plan = self.space.model, self.passes.course.plan
        rows = slice(None, None, -(-self.size // 4096))
        step = np.sqrt(np.mean(np.square(plan.reach[rows]))) / DEPTH
        margin = np.median(plan.margin[rows])
        cell = margin / 10 if model.heavy_tailed else max(1.1 * step, FINEST_START, margin / 32)
        widest = max(model.widest_cell, 2 ** np.floor(np.log2(margin / 32)))
        return float(min(2 ** (np.round(np.log2(cell)) - halvings), widest))

    def query(self, points: np.ndarray, cell: float) -> Query:
        return Query(self.space.params(points), cell)

    def evaluate(self, requests: Sequence[tuple[np.ndarray, float]]) -> list[np.ndarray]:
        """[point, bin, field of Reading] for each request's points and cell."""
        return self.passes([self.query(*request) for request in requests])

    def climb(self, peak: Peak, sds: float, coordinates: float = 0.0) -> Peak:
        """Climb from `peak` until the next step is under `sds` or `coordinates`."""
        space, long = self.space, can_subsample(self.passes)
        survey: Survey | None = None

        def log_likelihood(points: np.ndarray) -> np.ndarray:
            nonlocal survey
            if self._distance(points[0], self.planned_at) > 2 * REPLAN_DISTANCE:
                self.plan(Peak(points[0], peak.covariance))
            cell = self.coarse_cell()
            if not (long and can_subsample(self.passes)):
                return named(self.evaluate([(points, cell / 2)])[0]).log_likelihood
            if not survey or survey.cell != cell or self._distance(points[0], survey.nodes[0]) > SURVEY_REACH:
                survey = Survey(self.passes, self.query, points, cell)
            return survey.log_likelihood(points)

        # A long tape's one step spans many sd, so it pays to give the probe's lane to a corner.
        return climb(log_likelihood, space.log_prior, peak, sds, coordinates, space.signed, cornered=long)


def find_peak(space: Space, trades: Trades, sds: float, coordinates: float = 0.0) -> tuple[Problem, Peak]:
    """The problem for these trades, and its peak to within `sds` or `coordinates`."""
    peak = _rough_peak(space, trades)
    problem = Problem(space, trades, peak)
    peak = problem.climb(peak, sds, coordinates)
    problem.follow(peak)
    return problem, peak


def _rough_peak(space: Space, trades: Trades) -> Peak:
    """A start for the climb on the whole tape: the peak for samples of it, each 16 times the last."""
    size, sample = len(trades["price"]), FIRST_SAMPLE * max(len(space) // 2, 2)
    start = space.start(trades)
    peak = Peak(start, np.eye(len(space)) * 0.2**2)
    while 2 * sample < size and len(space):
        peak = Problem(space, spread_sample(trades, sample), peak).climb(peak, 1.0, SAMPLE_STEP)
        peak = Peak(
            np.where(space.signed, start, peak.point), peak.covariance * sample / min(size, 16 * sample)
        )
        sample *= 16 if 64 * sample < size else size
    return peak


def spread_sample(trades: Trades, size: int, pieces: int = SAMPLE_PIECES) -> Trades:
    """Evenly spaced pieces of the tape, each opening like a day."""
    rows = even_stretches(len(trades["price"]), pieces, size // pieces)
    sample = {name: values[rows.ravel()] for name, values in trades.items()}
    sample["opens"][:: rows.shape[1]] = True
    return sample
