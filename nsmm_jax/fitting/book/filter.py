"""The book model's exact filter, as the posterior's code knows any filter."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from nsmm_jax.lattice.filter import Filter, Reading, Span, Sums
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.forward import READS
from nsmm_jax.models.book.passes import filter_sides, log_likelihoods
from nsmm_jax.models.book.reader import Estimates, Reader, smoothed

STRETCHES, SHORTEST, LONGEST = 64, 4, 32  # aim for that many stretches, of between these numbers of trades
BLOCK = 65_536  # trades whose scores are held at once


class SideFilter(Filter):
    """Its sums hold the log-likelihood alone. The other readings need the midpoint's law, and cost more."""

    memory = 1

    def __init__(self, model: BaseModel, trades: Trades, ends: np.ndarray | None = None) -> None:
        count = len(trades["opens"])
        length = int(np.clip(count // STRETCHES, SHORTEST, LONGEST))
        self.model, self.trades = model, trades
        self.ends = np.append(np.arange(length, count, length), count) if ends is None else ends

    def log_likelihood(self, params: Params, cell: float) -> np.ndarray:
        return np.add.reduceat(log_likelihoods(params, self.trades), np.append(0, self.ends[:-1]), axis=1)

    def sums(self, params: Params, cell: float) -> Sums:
        nodes = (dict(zip(params, node, strict=True)) for node in zip(*params.values(), strict=True))
        tables = np.array([self._table(node) for node in nodes])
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

    def _table(self, params: Params) -> np.ndarray:
        """[stretch, the log-likelihood and then the scores]."""
        totals = np.concatenate(list(self._running_totals(params)))
        return np.diff(totals, axis=0, prepend=0.0)

    def _running_totals(self, params: Params) -> Iterator[np.ndarray]:
        belief, total = np.full(3, 1 / 3), 0.0
        for start in range(0, self.ends[-1], BLOCK):
            done = filter_sides(
                params, {name: self.trades[name][start : start + BLOCK] for name in READS}, belief
            )
            running = total + np.column_stack([done.log_likelihood, done.scores]).cumsum(axis=0)
            belief, total = done.sides[-1].sum(0), running[-1]
            yield running[self.ends[(self.ends > start) & (self.ends <= start + BLOCK)] - start - 1]


def _readings(estimates: Estimates, trades: Trades) -> np.ndarray:
    offset, none = estimates.midpoint - trades["price"], np.zeros(len(trades["price"]))
    cost = (estimates.spread, none, 2 * np.abs(offset))
    return np.column_stack(
        Reading(estimates.log_likelihood, none, offset, estimates.variance, *cost, estimates.buy)
    )
