"""The filter over a whole course, for many parameter nodes, on all cores."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.course import Course, Span, tabulated
from nsmm_jax.lattice.pieces import NODES, OVERLAP, Job, Sheet, even_seams
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import STRETCH
from nsmm_jax.lattice.step import Lanes, Layout
from nsmm_jax.models.base import Model, Params

# Log-likelihood that the probe may lose in a stretch. The full window loses some 100 times less.
PROBE_TOLERANCE = 0.03
HEAVY_TAILED_TOLERANCE = 1.0
WIDENING, MOST_SLACK = 2.0, 16.0
# A node this far below the best in log-likelihood has no weight, so its window does not matter.
IRRELEVANT = 25.0
MOST_BINS = 256


class Query(NamedTuple):
    params: Params  # [node], for any number of nodes
    cell: float
    tilt: float = 0.0  # see `Lanes`

    @property
    def size(self) -> int:
        return len(self.params["sigma"])


class Batch(NamedTuple):
    layout: Layout
    params: Params
    cell: float


def batches(model: Model, params: Params, size: int = NODES) -> list[Params]:
    """Tabulated parameters, `size` at a time. The first fills any spare places, such as the probe's."""
    count = len(params["sigma"])
    firsts, places = np.arange(0, count, size)[:, None], np.arange(NODES + 1)
    picks = firsts + places * (places < np.minimum(count - firsts, size))
    rows = zip(*(values[picks] for values in params.values()), strict=True)
    return [tabulated(model, dict(zip(params, row, strict=True))) for row in rows]


def _jobs(model: Model, queries: Sequence[Query], probes: bool) -> Iterator[Job]:
    """A batch also does without its probe if that saves a pass of the filter in a small query."""
    for number, query in enumerate(queries):
        (params, cell, tilt), count = query, query.size
        size = NODES + (not probes or count in (NODES + 1, 2 * NODES + 1, 2 * NODES + 2))
        for first, batch in zip(range(0, count, size), batches(model, params, size), strict=True):
            nodes = min(size, count - first)
            yield Job(number, batch, float(cell), nodes, Lanes(probes and nodes <= NODES, float(tilt)))


class Passes:
    """Sums of the filter's readings over bins of consecutive trades, which end at `ends`.

    Wherever the probe loses likelihood, the course is widened and that piece is filtered again.
    """

    def __init__(self, course: Course, least_bins: int = 24, most_bins: int = MOST_BINS) -> None:
        self.course = course
        self.row_size = 1 if course.size < least_bins * STRETCH else STRETCH
        bin_size = self.row_size * -(-course.size // (self.row_size * max(most_bins, least_bins)))
        self.ends = np.append(np.arange(bin_size, course.size, bin_size), course.size)
        self.seams = even_seams(course.size if self.row_size > 1 else 0)
        self._first_seams = len(self.seams)
        self.window_loss = 0.0  # the most that a probe still lost over the whole course
        self.best: dict[float, float] = {}  # the highest log-likelihood seen on each lattice
        self.yardstick = -np.inf  # one known from elsewhere

    @property
    def _starts(self) -> np.ndarray:
        return np.append(0, self.ends[:-1])

    @property
    def forgets(self) -> bool:
        """Whether the filter, started OVERLAP trades early, has nearly always caught up."""
        return len(self.seams) > 0.75 * self._first_seams

    def at_bins(self, queries: Sequence[Query], chosen: np.ndarray) -> list[np.ndarray]:
        """The same sums for the `chosen` [bin] alone, if the filter `forgets`."""
        starts = self._starts[chosen]
        edges = np.unique([np.maximum(starts - OVERLAP, 0), starts, self.ends[chosen]])
        upcoming = np.searchsorted(self.ends[chosen], edges[:-1], side="right")
        kept = edges[:-1] >= starts[upcoming] - OVERLAP
        spans = np.column_stack([edges[:-1], edges[1:]])[kept]
        stretches = edges[np.flatnonzero(np.diff(kept, prepend=False, append=False))].reshape(-1, 2)
        excerpt = Passes(self.course.excerpt(stretches.tolist()))
        excerpt.ends = np.diff(spans).cumsum()
        firsts = np.searchsorted(spans[:, 0], starts)
        own = spans[:, 0] >= starts[upcoming[kept]]
        return [
            np.add.reduceat(sums * own[:, None], firsts, axis=1) for sums in excerpt(queries, probes=False)
        ]

    def __call__(self, queries: Sequence[Query], probes: bool = True) -> list[np.ndarray]:
        """[node, bin, field of Reading] for each query."""
        return self._summed(queries, probes, self._starts)

    def totals(self, query: Query, probes: bool = True) -> np.ndarray:
        """[node, field of Reading] over the whole course."""
        return self._summed([query], probes, np.array([0]))[0][:, 0]

    def _summed(self, queries: Sequence[Query], probes: bool, starts: np.ndarray) -> list[np.ndarray]:
        jobs = list(_jobs(self.course.model, queries, probes))
        sheet, pending = Sheet(self.course, jobs, self.row_size), [(0, self.course.size)]
        seams = self.seams
        while pending:
            sheet.fill(_pieces_over(pending, np.concatenate([[0], seams, [self.course.size]])))
            probed = self._probed(jobs, sheet.rows[:, 0].sum(axis=1))
            lost = sheet.rows[probed, 0, :, 0] - sheet.rows[probed, 0, :, -1]
            torn, widened = sheet.torn(seams, probed), self._widen(np.abs(lost).max(axis=0, initial=0))
            pending, seams = widened + [(at, at) for at in seams[torn]], seams[~torn]
            self.seams = np.intersect1d(self.seams, seams)
            if widened and self.forgets:
                seams = np.union1d(seams, sheet.cut_around(widened, seams))
        self.window_loss = float(np.abs(lost.sum(axis=1)).max(initial=self.window_loss))
        sums = np.add.reduceat(sheet.rows, starts // self.row_size, axis=2)
        return [
            np.concatenate(
                [its.T[: job.nodes] for job, its in zip(jobs, sums, strict=True) if job.query == number]
            )
            for number in range(len(queries))
        ]

    def _probed(self, jobs: list[Job], totals: np.ndarray) -> list[int]:
        """The jobs whose probe stands at a node that matters."""
        for job, total in zip(jobs, totals, strict=True):
            self.best[job.cell] = max(self.best.get(job.cell, self.yardstick), float(total.max()))
        return [
            j
            for j, job in enumerate(jobs)
            if job.lanes.probes and totals[j, 0] > self.best[job.cell] - IRRELEVANT
        ]

    def _widen(self, loss: np.ndarray) -> list[Span]:
        """Widen before and around each row where the probe lost too much, and say where."""
        course = self.course
        most = HEAVY_TAILED_TOLERANCE if course.model.heavy_tailed else PROBE_TOLERANCE
        starts = np.unique(np.flatnonzero(loss > most) * self.row_size // STRETCH) * STRETCH
        wanted = [(start, WIDENING * course.slack[start : start + STRETCH].min()) for start in starts]
        spans = {
            # Mass that is cut off now shows as a loss later.
            (max(0, start - int(STRETCH * slack)), start + STRETCH): slack
            for start, slack in wanted
            if slack <= MOST_SLACK
        }
        for span, slack in spans.items():
            course.widen(span, slack)
        return list(spans)


def _pieces_over(spans: Sequence[Span], edges: np.ndarray) -> list[Span]:
    """The pieces between `edges` that read any of the `spans`, if only in their lead-in."""
    starts, stops = np.transpose(spans)
    begun = np.searchsorted(np.sort(starts), edges[1:])
    ended = np.searchsorted(np.sort(stops), edges[:-1] - OVERLAP, side="right")
    return [piece for piece, hit in zip(pairwise(edges.tolist()), begun > ended, strict=True) if hit]


def named(sums: np.ndarray) -> Reading:
    """The last axis of `sums` as the fields of a Reading."""
    return Reading(*np.moveaxis(sums, -1, 0))
