"""The book model's exact filter, as the posterior's code knows any filter."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nsmm_jax.lattice.filter import Filter, Reading, Span, Sums
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.forward import NO_BELIEF, READS
from nsmm_jax.models.book.passes import filter_sides
from nsmm_jax.models.book.reader import Estimates, Reader, smoothed

STRETCHES, LONGEST = 64, 32  # the stretches to aim for, and the most trades in one
BLOCK = 65_536  # trades whose scores are held at once


class SideFilter(Filter):
    """Its sums hold the log-likelihood alone. The other readings need the midpoint's law, and cost more."""

    memory = 1

    def __init__(self, model: BaseModel, trades: Trades, ends: np.ndarray | None = None) -> None:
        count = len(trades["opens"])
        length = int(np.clip(count // STRETCHES, 1, LONGEST))
        self.model, self.trades = model, trades
        self.ends = np.append(np.arange(length, count, length), count) if ends is None else ends

    def log_likelihood(self, params: Params, cell: float) -> np.ndarray:
        return self._tables(params, scores=False)[..., 0]

    def sums(self, params: Params, cell: float) -> Sums:
        tables = self._tables(params, scores=True)
        readings = np.zeros((*tables.shape[:2], len(Reading._fields)))
        readings[..., 0] = tables[..., 0]
        return Sums(readings, tables[..., 1:])

    def excerpt(self, spans: Sequence[Span]) -> Self:
        """Each span's first trade starts the filter afresh."""
        rows = np.concatenate([np.arange(*span) for span in spans])
        trades = {name: self.trades[name][rows] for name in READS}
        trades["opens"] |= np.diff(rows, prepend=-2) != 1
        return type(self)(self.model, trades, np.cumsum([stop - start for start, stop in spans]))

    def trace(self, params: Params, cell: float) -> tuple[np.ndarray, np.ndarray]:
        estimates = Reader(params).read(self.trades)
        midpoint, variance = smoothed(estimates, self.trades)
        hindsight = estimates._replace(midpoint=midpoint, variance=variance)
        return _readings(estimates, self.trades), _readings(hindsight, self.trades)

    def advance(self, params: Params, cell: float, trades: Trades, state: Any) -> tuple[Any, np.ndarray]:
        reader = state or Reader(params)
        return reader, _readings(reader.read(trades), trades)

    def _tables(self, params: Params, scores: bool) -> np.ndarray:
        """[node, stretch, the log-likelihood and then any scores]."""
        nodes, together = len(params["bounce"]), max(BLOCK // int(self.ends[-1]), 1)
        groups = (
            {name: x[first : first + together] for name, x in params.items()}
            for first in range(0, nodes, together)
        )
        return np.concatenate([self._end_to_end(group, scores) for group in groups])

    def _end_to_end(self, params: Params, scores: bool) -> np.ndarray:
        """The nodes' copies of the tape are filtered as one."""
        nodes, starts = len(params["bounce"]), np.append(0, self.ends[:-1])
        tables, belief = np.zeros((nodes, len(starts), 1 + scores * len(params))), NO_BELIEF
        for first in range(0, self.ends[-1], BLOCK):
            count = min(BLOCK, self.ends[-1] - first)
            trades = {name: np.tile(self.trades[name][first : first + count], nodes) for name in READS}
            done = filter_sides({name: x.repeat(count) for name, x in params.items()}, trades, belief, scores)
            each = np.column_stack([done.log_likelihood, done.scores]).reshape(nodes, count, -1)
            met = (starts < first + count) & (self.ends > first)
            tables[:, met] += np.add.reduceat(each, np.maximum(starts[met] - first, 0), axis=1)
            belief = done.sides[-1].sum(0)
        return tables


def _readings(estimates: Estimates, trades: Trades) -> np.ndarray:
    offset, none = estimates.midpoint - trades["price"], np.zeros(len(trades["price"]))
    cost = (estimates.spread, none, 2 * np.abs(offset))
    return np.column_stack(
        Reading(estimates.log_likelihood, none, offset, estimates.variance, *cost, estimates.buy)
    )
