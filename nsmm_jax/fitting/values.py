"""The value and the spread at each trade, averaged over the parameters' posterior."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.lattice.filter import Reading, named
from nsmm_jax.lattice.value_filter import ValueFilter
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.normal import balanced_normals
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.threads import run_in_threads

# The longer a tape, the less its posterior's width matters to a value, and the fewer nodes stand for it.
MOST_NODES, TRADES_IN_ALL = 32, 12_000
SHORT_TAPE, MOST_HALVINGS = 2000, 3
LAWS_AT_ONCE = 50_000  # trades, each with a row for every cell


class Paths:
    """The filter and smoother on a fitted tape, at up to `most_nodes` of the posterior."""

    def __init__(
        self, tape: Tape, trades: Trades, space: Space, posterior: Posterior, most_nodes: int = MOST_NODES
    ) -> None:
        self.tape, self.cell, normal = tape, posterior.accuracy.cell, posterior.normal
        pairs = min(TRADES_IN_ALL // len(tape), most_nodes) // 2 * bool(len(space))
        points = (
            normal.mean + balanced_normals(2 * pairs, len(space)) @ normal.root if pairs else [normal.mean]
        )
        self.nodes = [space.params(point) for point in points]
        self.filter = filter_for(space.model, trades, space.params(normal.mean))

    def values(self) -> pd.DataFrame:
        """A burst of trades can pin the value to a few cells. On a short tape, cells are then halved."""
        cell, finest = self.cell, self.filter.cells(self.nodes[0])[1]
        for _ in range(MOST_HALVINGS * (len(self.tape) <= SHORT_TAPE)):
            least_sd = np.sqrt(named(self.filter.trace(self.nodes[0], cell)[1]).variance.min())
            cell /= 1 + (least_sd < 2.5 * cell and cell > finest)
        return self.table(cell)

    def table(self, cell: float) -> pd.DataFrame:
        traces = {}

        def trace(node: int) -> Iterator[None]:
            traces[node] = [mixable(named(each)) for each in self.filter.trace(self.nodes[node], cell)]
            yield

        run_in_threads(map(trace, range(len(self.nodes))))
        table, hindsight = (
            value_table(self.tape, slice(None), moments)
            for moments in np.mean([traces[k] for k in sorted(traces)], 0)
        )
        renamed = {"smoothed": "filtered", "smoothed_sd": "filtered_sd", "spread_smoothed": "spread"}
        return table.assign(**{name: hindsight[column].to_numpy() for name, column in renamed.items()})

    def distributions(self, trades: np.ndarray) -> pd.DataFrame:
        if not isinstance(self.filter, ValueFilter):
            raise InputError(
                f"The {self.filter.model.name} model has no lattice. Use the mean and sd in values()."
            )
        laws = pd.concat([self.filter.laws(node, self.cell, trades) for node in self.nodes])
        law = laws.groupby(["trade", "value"], as_index=False)["probability"].sum()
        law["probability"] /= len(self.nodes)
        return law.assign(
            value=law["value"] * self.tape.tick, density=law["probability"] / (self.cell * self.tape.tick)
        )

    def regimes(self) -> pd.DataFrame:
        if not isinstance(self.filter, ValueFilter) or self.filter.model.regimes == 1:
            raise InputError(f"The {self.filter.model.name} model has no regimes. Its values() has `buy`.")
        chances = np.zeros((len(self.tape), self.filter.model.regimes))
        for node, start in itertools.product(self.nodes, range(0, len(self.tape), LAWS_AT_ONCE)):
            laws = self.filter.laws(node, self.cell, np.arange(start, start + LAWS_AT_ONCE))
            np.add.at(chances, (laws["trade"], laws["regime"]), laws["probability"] / len(self.nodes))
        return pd.DataFrame(chances, self.tape.frame.index).rename_axis(columns="regime")


def mixable(reading: Reading) -> np.ndarray:
    """The moments that average over parameters: E[X − Y], E[(X − Y)²], the spread and the chance of a buy."""
    return np.stack([reading.offset, reading.variance + reading.offset**2, reading.spread, reading.buy])


def value_table(tape: Tape, rows: slice, moments: np.ndarray) -> pd.DataFrame:
    """A row for each trade, in the tape's currency, from averaged `mixable` moments."""
    offset, square, spread, buy = moments
    kept = [name for name in ("time", "price", "size") if name in tape.frame]
    return tape.frame.iloc[rows][kept].assign(
        filtered=tape.price[rows] + offset * tape.tick,
        filtered_sd=np.sqrt(np.maximum(square - offset**2, 0)) * tape.tick,
        spread=spread * tape.tick,
        spread_plugin=2 * np.abs(offset) * tape.tick,
        buy=np.clip(buy, 0, 1),
    )
