"""The filter over a whole course, for many parameter nodes, on all cores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from nsmm_jax.lattice.course import BLOCK, Course, Span, cut, tabulated
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import ROWS, STRETCH, filter_block, no_belief
from nsmm_jax.lattice.step import Layout
from nsmm_jax.models.base import Model, Params
from nsmm_jax.runtime.native import WIDE_VECTORS
from nsmm_jax.runtime.threads import run_in_threads

NODES = 7  # with the probe, 8 float64s fill the widest vector register
# Log-likelihood that the probe may lose in a stretch. The full window loses some 100 times less.
PROBE_TOLERANCE = 0.03
HEAVY_TAILED_TOLERANCE = 1.0
WIDENING, MOST_SLACK = 2.0, 16.0
# A node this far below the best in log-likelihood has no weight, so its window does not matter.
IRRELEVANT = 25.0
MOST_BINS = 256

run_block = jax.jit(filter_block, static_argnums=0, compiler_options=WIDE_VECTORS)


class Query(NamedTuple):
    params: Params  # [node], for any number of nodes
    cell: float


class Batch(NamedTuple):
    layout: Layout
    params: Params
    cell: float


def batches(model: Model, params: Params, size: int = NODES) -> list[Params]:
    """Tabulated parameters, `size` at a time. The first fills any spare places, such as the probe's."""
    count = len(next(iter(params.values())))
    picks = [np.arange(first, first + NODES + 1) for first in range(0, count, size)]
    picks = [np.where(pick < min(count, pick[0] + size), pick, pick[0]) for pick in picks]
    return [tabulated(model, {name: values[pick] for name, values in params.items()}) for pick in picks]


class Job(NamedTuple):
    """One batch of a query."""

    query: int
    params: Params
    cell: float
    nodes: int

    @property
    def probes(self) -> bool:
        return self.nodes <= NODES


def _jobs(model: Model, queries: Sequence[Query]) -> Iterator[Job]:
    """A batch does without its probe if that saves a pass of the filter in a small query."""
    for number, (params, cell) in enumerate(queries):
        count = len(next(iter(params.values())))
        size = NODES + (count in (NODES + 1, 2 * NODES + 1, 2 * NODES + 2))
        for first, batch in zip(range(0, count, size), batches(model, params, size), strict=True):
            yield Job(number, batch, cell, min(size, count - first))


class Passes:
    """Sums of the filter's readings over bins of consecutive trades, which end at `ends`.

    Wherever the probe loses likelihood, the course is widened and that run is filtered again.
    """

    def __init__(self, course: Course, least_bins: int = 24, most_bins: int = MOST_BINS) -> None:
        self.course = course
        self.by_trade = course.size < least_bins * STRETCH
        self.row_size = 1 if self.by_trade else STRETCH
        self.bin_rows = -(-course.size // (self.row_size * max(most_bins, least_bins)))
        self.spans = [list(cut(run, ROWS if self.by_trade else BLOCK)) for run in course.runs]
        bins = [cut(span, self.row_size * self.bin_rows) for run in self.spans for span in run]
        self.ends = np.array([stop for span in bins for _, stop in span])
        self.window_loss = 0.0  # the most that a probe still lost over the whole course
        self.best: dict[float, float] = {}  # the highest log-likelihood seen on each lattice
        self.yardstick = -np.inf  # one known from elsewhere

    def __call__(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """[node, bin, field of Reading] for each query."""
        jobs, runs = list(_jobs(self.course.model, queries)), range(len(self.spans))
        results: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        pending = list(runs)
        while pending:
            results |= self._filter(jobs, pending)
            sums = [np.concatenate([results[run, j][0] for run in runs], 1).T for j in range(len(jobs))]
            probed = self._probed(jobs, sums)
            losses = {run: np.max([results[run, j][1] for j in probed], axis=0) for run in pending if probed}
            pending = [run for run, loss in losses.items() if self._widen(run, loss)]
        for j in probed:
            log_likelihood = named(sums[j]).log_likelihood.sum(axis=1)
            self.window_loss = max(self.window_loss, abs(float(log_likelihood[0] - log_likelihood[-1])))
        return [
            np.concatenate(
                [its[: job.nodes] for job, its in zip(jobs, sums, strict=True) if job.query == number]
            )
            for number in range(len(queries))
        ]

    def _filter(
        self, jobs: list[Job], runs: list[int]
    ) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]:
        """Binned readings and the probe's loss in each row, by run and job."""
        layouts, results = {cell: self.course.layout(cell) for cell in {job.cell for job in jobs}}, {}

        def filter_run(run: int, j: int) -> Iterator[None]:
            job, layout = jobs[j], layouts[jobs[j].cell]
            belief, sums, losses = no_belief(layout, NODES + 1), [], []
            for start, stop in self.spans[run]:
                block = self.course.block(start, stop)._replace(probes=job.probes)
                belief, rows = run_block(layout, job.params, job.cell, block, belief, self.by_trade)
                rows = np.asarray(rows)[:, : -(-(stop - start) // self.row_size)]
                sums.append(np.add.reduceat(rows, np.arange(0, rows.shape[1], self.bin_rows), axis=1))
                losses.append(np.abs(rows[0, :, 0] - rows[0, :, -1]))
                yield
            results[run, j] = np.concatenate(sums, axis=1), np.concatenate(losses)

        # The longest first, so that the cores finish together.
        runs = sorted(runs, key=lambda run: self.course.runs[run][0] - self.course.runs[run][1])
        finest_first = sorted(range(len(jobs)), key=lambda j: jobs[j].cell)
        steps = len(jobs) * sum(len(self.spans[run]) for run in runs)
        run_in_threads([filter_run(run, j) for run in runs for j in finest_first], "Filtering", steps)
        return results

    def _probed(self, jobs: list[Job], sums: list[np.ndarray]) -> list[int]:
        """The jobs whose probe stands at a node that matters."""
        totals = [named(its).log_likelihood.sum(axis=1) for its in sums]
        for job, total in zip(jobs, totals, strict=True):
            self.best[job.cell] = max(self.best.get(job.cell, self.yardstick), float(total.max()))
        return [
            j for j, job in enumerate(jobs) if job.probes and totals[j][0] > self.best[job.cell] - IRRELEVANT
        ]

    def _widen(self, run: int, loss: np.ndarray) -> bool:
        """Widen before and around each row where the probe lost too much. False if nothing changed."""
        course, (first, last) = self.course, self.course.runs[run]
        most = HEAVY_TAILED_TOLERANCE if course.model.heavy_tailed else PROBE_TOLERANCE
        starts = np.unique(np.flatnonzero(loss > most) * self.row_size // STRETCH) * STRETCH + first
        wanted = [(start, WIDENING * course.slack[start : start + STRETCH].min()) for start in starts]
        spans: list[tuple[Span, float]] = [
            # Mass that is cut off now shows as a loss later.
            ((max(first, start - int(STRETCH * slack)), min(last, start + STRETCH)), slack)
            for start, slack in wanted
            if slack <= MOST_SLACK
        ]
        for span, slack in spans:
            course.widen(span, slack)
        return bool(spans)


def named(sums: np.ndarray) -> Reading:
    """The last axis of `sums` as the fields of a Reading."""
    return Reading(*np.moveaxis(sums, -1, 0))
