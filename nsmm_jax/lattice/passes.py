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
PROBE_TOLERANCE = 2e-3  # log-likelihood that the probe may lose in a stretch
WIDENING, MOST_SLACK = 1.6, 12.0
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


def batches(model: Model, params: Params) -> list[Params]:
    """Tabulated parameters, NODES at a time. The first fills the probe's place and any spare ones."""
    count = len(next(iter(params.values())))
    picks = [np.arange(first, first + NODES + 1) for first in range(0, count, NODES)]
    picks = [np.where(pick < min(count, pick[-1]), pick, pick[0]) for pick in picks]
    return [tabulated(model, {name: values[pick] for name, values in params.items()}) for pick in picks]


class Passes:
    """Sums of the filter's readings over bins of consecutive trades, which end at `ends`.

    Wherever the probe loses likelihood, the course is widened and that run is filtered again.
    """

    def __init__(self, course: Course, least_bins: int = 24) -> None:
        self.course = course
        self.by_trade = course.size < least_bins * STRETCH
        self.row_size = 1 if self.by_trade else STRETCH
        self.bin_rows = -(-course.size // (self.row_size * max(MOST_BINS, least_bins)))
        self.spans = [list(cut(run, ROWS if self.by_trade else BLOCK)) for run in course.runs]
        bins = [cut(span, self.row_size * self.bin_rows) for run in self.spans for span in run]
        self.ends = np.array([stop for span in bins for _, stop in span])
        self.window_loss = 0.0  # the most that a probe still lost over the whole course
        self._best: dict[float, float] = {}

    def __call__(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """[node, bin, field of Reading] for each query."""
        course = self.course
        params = [batches(course.model, query.params) for query in queries]
        cells = [query.cell for query, its in zip(queries, params, strict=True) for _ in its]
        results: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        pending = list(range(len(self.spans)))
        while pending:
            layouts = {cell: course.layout(cell) for cell in set(cells)}
            work = [Batch(layouts[cell], p, cell) for p, cell in zip(sum(params, []), cells, strict=True)]
            results |= self._filter(work, pending)
            sums = [
                np.concatenate([results[run, b][0] for run in range(len(self.spans))], 1)
                for b in range(len(work))
            ]
            relevant = self._relevant(sums, cells)
            losses = [np.max([results[run, b][1] for b in relevant], axis=0) for run in pending if relevant]
            pending = [run for run, loss in zip(pending, losses, strict=False) if self._widen(run, loss)]
        for b in relevant:
            self.window_loss = max(self.window_loss, abs(float(np.sum(sums[b][0, :, 0] - sums[b][0, :, -1]))))
        nodes = iter(part[..., :NODES].T for part in sums)
        return [
            np.concatenate([next(nodes) for _ in its])[: len(next(iter(query.params.values())))]
            for query, its in zip(queries, params, strict=True)
        ]

    def _filter(
        self, work: list[Batch], runs: list[int]
    ) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]:
        """Binned readings and the probe's loss in each row, by run and batch."""
        results = {}

        def filter_run(run: int, b: int) -> Iterator[None]:
            belief, sums, losses = no_belief(work[b].layout, NODES + 1), [], []
            for start, stop in self.spans[run]:
                belief, rows = run_block(*work[b], self.course.block(start, stop), belief, self.by_trade)
                rows = np.asarray(rows)[:, : -(-(stop - start) // self.row_size)]
                sums.append(np.add.reduceat(rows, np.arange(0, rows.shape[1], self.bin_rows), axis=1))
                losses.append(np.abs(rows[0, :, 0] - rows[0, :, -1]))
                yield
            results[run, b] = np.concatenate(sums, axis=1), np.concatenate(losses)

        # The longest first, so that the cores finish together.
        runs = sorted(runs, key=lambda run: self.course.runs[run][0] - self.course.runs[run][1])
        finest_first = sorted(range(len(work)), key=lambda b: work[b].cell)
        steps = len(work) * sum(len(self.spans[run]) for run in runs)
        run_in_threads([filter_run(run, b) for run in runs for b in finest_first], "Filtering", steps)
        return results

    def _relevant(self, sums: list[np.ndarray], cells: list[float]) -> list[int]:
        totals = [part[0].sum(axis=0) for part in sums]
        for total, cell in zip(totals, cells, strict=True):
            self._best[cell] = max(self._best.get(cell, -np.inf), total.max())
        return [b for b, cell in enumerate(cells) if totals[b][0] > self._best[cell] - IRRELEVANT]

    def _widen(self, run: int, loss: np.ndarray) -> bool:
        """Widen before and around each row where the probe lost too much. False if nothing changed."""
        course, (first, last) = self.course, self.course.runs[run]
        starts = (
            np.unique(np.flatnonzero(loss > PROBE_TOLERANCE) * self.row_size // STRETCH) * STRETCH + first
        )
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
