"""The lattice filter on a tape: pieces of it side by side on the cores, for any number of nodes.

The filter forgets how it started. So a long tape is cut into pieces, each led in by the trades before it.
"""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd

from nsmm_jax.lattice.filter import Filter, Reading, Span, Sums, named
from nsmm_jax.lattice.laws import Lattice, anchors_needed
from nsmm_jax.lattice.page import Request, State
from nsmm_jax.lattice.recursion import ROW
from nsmm_jax.lattice.runs import Runs, even_count
from nsmm_jax.lattice.scales import scales
from nsmm_jax.lattice.sweep import PAGE, STRETCHES, Form, Result, as_columns, sweep
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.threads import run_in_threads

FIELDS = len(Reading._fields)
FEWEST_STRETCHES, STRETCH = 96, 48  # on a short tape, and the fewest trades in each on a long one
LONG_STRETCH = 384  # trades, unless the filter's memory is longer still
LEAD_IN = 64  # the fewest trades before a piece
# The smoothed mass that a run may have at its windows' edges. Past that, the worst windows are widened.
LOSS, HEAVY_TAILED_LOSS, ROUGH_LOSS = 0.03, 0.3, 0.6
ROUGH_SLACK = 0.75
NEARBY, MOST_SLACK = 8, 8.0  # trades around such a one whose windows double, and the limit to that
LIVE_SLACK = 5.0  # a live window cannot open ahead of a jump, so it holds the tails that one would need
TILT = 1e-3  # over the typical cost: small enough for differences to give derivatives


class ValueFilter(Filter):
    """For any `Model`. Rough `params` say how soon the filter forgets."""

    model: Model
    _is_rough = False

    def __init__(self, model: Model, trades: Trades, params: Params) -> None:
        self.model, self.trades, self.size = model, trades, len(trades["price"])
        self.anchors, self.memory = (
            anchors_needed(model, trades["price"]),
            scales(model, trades, params).memory,
        )
        usual = max(
            STRETCH, min(3 * self.memory, LONG_STRETCH), self.memory, min(self.size // 1024, 2 * STRETCH)
        )
        length = max(min(self.size // FEWEST_STRETCHES, usual), min(self.size, PAGE) // (STRETCHES - 1) + 1)
        self.slack = np.ones(self.size)  # by which each trade's window has been widened
        self.ends = np.append(np.arange(length, self.size, length), self.size)

    @functools.cached_property
    def _runs(self) -> Runs:
        lead_in = max(LEAD_IN, 3 * self.memory)
        count = even_count(self.size, max(PAGE - lead_in, 8 * lead_in)) if self.size > PAGE else 1
        edges = np.arange(count + 1) * self.size // count
        return Runs(self.trades, np.column_stack([edges[:-1], edges[1:]]), lead_in, self.ends)

    @functools.cached_property
    def _days(self) -> Runs:
        edges = np.append(np.flatnonzero(self.trades["opens"]), self.size)
        return Runs(self.trades, np.column_stack([edges[:-1], edges[1:]]), 0, self.ends)

    def excerpt(self, spans: Sequence[Span]) -> Self:
        part, edges = copy.copy(self), np.array(spans)
        part.ends, part._runs = (
            np.diff(edges)[:, 0].cumsum(),
            Runs(self.trades, edges, min(self.memory, LONG_STRETCH // 3), edges[:, 1]),
        )
        return part

    def cells(self, params: Params) -> tuple[float, float]:
        return scales(self.model, self.trades, params)[:2]

    def rough(self) -> Self:
        """With narrower windows of its own, since poor parameters may widen them for no good reason."""
        part = copy.copy(self)
        part.slack, part._runs, part._is_rough = np.full(self.size, ROUGH_SLACK), self._runs, True
        return part

    def log_likelihood(self, params: Params, cell: float) -> np.ndarray:
        return self._summed(params, Request(cell))[..., 0]

    def sums(self, params: Params, cell: float) -> Sums:
        request = Request(cell, read=not self._is_rough, score=True)
        return Sums(*np.split(self._summed(params, request), [FIELDS], axis=-1))

    def cost_variance(self, params: Params, cell: float) -> np.ndarray:
        """Where the value moves slowly, many trades' costs share one error.

        Weighing each trade by exp(tilt × cost) counts that. The log-likelihood's curvature in the tilt is
        the variance of the true sum given every trade, and its slope is the cost as hindsight revises it.
        """
        nodes, tilt = {name: np.atleast_1d(value) for name, value in params.items()}, TILT / max(cell, 0.25)
        down, level, up = (
            named(
                self._summed(nodes, Request(cell, read=not sign, tilt=sign * tilt or 1e-300))[0, :, :FIELDS]
            )
            for sign in (-1, 0, 1)
        )
        bend = (up.log_likelihood + down.log_likelihood - 2 * level.log_likelihood) / tilt**2
        return bend + np.square((up.log_likelihood - down.log_likelihood) / (2 * tilt) - level.spread)

    def trace(self, params: Params, cell: float) -> tuple[np.ndarray, np.ndarray]:
        runs, readings = self._days, np.empty((2, FIELDS, self.size))
        form, node = self._form(params, cell, runs.names), np.array(list(params.values()), float)

        def smooth(span: Span) -> Iterator[None]:
            for start, page in self._pages(
                form, node, runs, span, Request(cell, read=True, score=True, smooth=True), []
            ):
                readings[..., start : start + page.size] = np.asarray(page.readings)[..., : page.size]
                yield

        run_in_threads(map(smooth, runs.spans), "Smoothing")
        return readings[0].T, readings[1].T

    def advance(
        self, params: Params, cell: float, trades: Trades, state: State | None
    ) -> tuple[State, np.ndarray]:
        size = len(trades["price"])
        extra = {"kept": np.ones(size, bool), "stretch": np.zeros(size), "counts": 1.0 * ~trades["opens"]}
        names, columns = as_columns(trades | extra | {"slack": np.full(size, LIVE_SLACK)})
        form, node = self._form(params, cell, names), np.array(list(params.values()), float)
        pages = [
            page
            for _, page, _ in sweep(
                form, node, columns, size, Request(cell, read=True, hindsight=False), state
            )
        ]
        return pages[-1].state, np.concatenate(
            [np.asarray(page.readings)[0, :, : page.size].T for page in pages]
        )

    def laws(self, params: Params, cell: float, at: np.ndarray) -> pd.DataFrame:
        """P(regime, value's cell | trades so far) at the trades `at`: a row for each regime and cell."""
        runs, parts = self._days, []
        form, node = self._form(params, cell, runs.names), np.array(list(params.values()), float)
        for first, last in (span for span in runs.spans if np.any((span[0] <= at) & (at < span[1]))):
            for start, page, tables in sweep(
                form, node, runs.columns[:, first:], last - first, Request(cell)
            ):
                origin, rows = np.asarray(page.windows, int)[:, : page.size]
                trade = np.repeat(np.arange(page.size), rows)
                chosen = np.flatnonzero(np.isin(first + start + trade, at))
                batch, row = np.divmod(chosen, tables.predicted.shape[-1])
                predicted, weights = (
                    np.asarray(table)[batch, ..., row] for table in (tables.predicted, tables.weights)
                )
                mass = np.einsum("roc,ronc->rnc", predicted, weights)
                mass = mass.reshape(len(mass), self.anchors, self.model.regimes, ROW).sum(axis=1)
                cells = (origin - ROW * (rows.cumsum() - rows))[trade[chosen]] + ROW * chosen
                row, regime, column = np.indices(mass.shape).reshape(3, -1)
                parts.append((first + start + trade[chosen][row], regime, mass.ravel(), cells[row] + column))
        trade, regime, mass, cells = map(np.concatenate, zip(*parts, strict=True))
        probability, value = mass / np.bincount(trade, mass)[trade], (cells + 0.5) * cell - 0.5
        return pd.DataFrame({"trade": trade, "regime": regime, "probability": probability, "value": value})

    def _form(self, params: Params, cell: float, columns: tuple) -> Form:
        return Form(Lattice(self.model, self.anchors, cell > self.model.widest_cell), tuple(params), columns)

    def _summed(self, params: Params, request: Request) -> np.ndarray:
        """[node, stretch, field of Reading and then parameter]."""
        runs, nodes = self._runs, np.column_stack(list(params.values()))
        form, pieces = self._form(params, request.cell, runs.names), {}
        widened: list[tuple[np.ndarray, np.ndarray]] = []
        runs.columns[-1, : len(runs.rows)] = self.slack[runs.rows]

        def run(node: int, span: Span) -> Iterator[None]:
            for start, page in self._pages(form, nodes[node], runs, span, request, widened):
                first, last = runs.stretch[[start, start + page.size - 1]]
                pieces[node, start] = first, np.asarray(page.sums)[: last - first + 1].copy()
                yield

        jobs = [run(node, span) for node in range(len(nodes)) for span in runs.spans]
        run_in_threads(jobs, "Filtering", len(jobs))
        for rows, slack in widened:
            self.slack[rows] = np.maximum(self.slack[rows], slack)
        sums = np.zeros((len(nodes), len(self.ends), FIELDS + len(self.model.parameter_names)))
        for node, start in sorted(pieces):
            first, piece = pieces[node, start]
            sums[node, first : first + len(piece)] += piece
        return sums

    def _pages(
        self, form: Form, node: np.ndarray, runs: Runs, span: Span, request: Request, widened: list
    ) -> list[tuple[int, Result]]:
        """A run's pages, filtered again with wider windows for as long as the value presses on an edge."""
        size, columns = span[1] - span[0], runs.columns[:, span[0] : span[1] + PAGE]
        while True:
            pages = sorted(
                (span[0] + start, page) for start, page, _ in sweep(form, node, columns, size, request)
            )
            if not request.score:
                return pages
            edge, slack = (
                np.concatenate([np.asarray(page.edge)[: page.size] for _, page in pages]),
                columns[-1],
            )
            allowed = ROUGH_LOSS if self._is_rough else HEAVY_TAILED_LOSS if self.model.heavy_tailed else LOSS
            pressed = (edge > allowed / 100) & (slack[:size] < MOST_SLACK) & (edge.sum() > allowed)
            if not pressed.any():
                self.window_loss = max(self.window_loss, float(edge.sum()))
                widened.append((runs.rows[slice(*span)], slack[:size]))
                return pages
            near = np.convolve(pressed, np.ones(2 * NEARBY + 1))[NEARBY : NEARBY + size] > 0
            columns = columns.copy()
            columns[-1, :size][near] = np.minimum(2 * slack[:size][near], MOST_SLACK)
