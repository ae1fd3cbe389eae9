"""Between a model and the recursions' tables, a batch of rows at a time.

The model's laws fill the tables. Afterwards the tables give the value's moments at each trade, and
their derivatives are passed back through the laws to give each trade's score.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice import laws
from nsmm_jax.lattice.laws import Cells, Lattice
from nsmm_jax.lattice.layout import Layout
from nsmm_jax.lattice.linearised import nudged
from nsmm_jax.lattice.recursion import BATCH, ROW, Tables
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import added, look_up, read, row, stored, with_row

MOMENTS = 5  # that `laws.moments` gives
LARGEST_SCORE = 1e9  # times its parameter; any larger comes of a probability that was lost


class Batches:
    """One page's rows. `before` is the origin and the rows of the window before its first trade."""

    def __init__(
        self,
        lattice: Lattice,
        params: Params,
        trades: Trades,
        layout: Layout,
        cell: Array,
        before: Array,
        level: Array,
    ) -> None:
        self.lattice, self.params, self.trades, self.layout, self.cell = lattice, params, trades, layout, cell
        self.size, (self.rows, self.tap_rows) = len(level), layout.used
        low = jnp.append(before[0], layout.origin) * cell - 0.5
        high = low + jnp.append(before[1], layout.schedule.rows) * ROW * cell
        self.low, self.high = low[1:], high[1:]
        self.anchors = (
            level[None] if lattice.anchors == 1 else laws.anchor_values(lattice.model, low[:-1], high[:-1])
        )

    def fill(self, tables: Tables, tilt: Array) -> tuple[Tables, Array]:
        """The tables with their weights and taps, and the log of the factor taken out of each trade's."""
        lattice, model = self.lattice, self.lattice.model

        def fill_weights(start: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            owner, place, trade, cells = self._cell_rows(start)
            weights, log_factor = laws.weights(lattice, self.params, trade, cells, self.cell)
            log_factors = _add(carry[1], [log_factor * (place == 0)], owner, self.rows - start)
            return _put(carry[0], weights, start), log_factors

        def tilt_weights(start: Array, weights: Array) -> Array:
            _, _, trade, cells = self._cell_rows(start)
            cost = jnp.broadcast_to(
                model.cost(self.params, trade, cells.values(self.cell)), (model.regimes, ROW, BATCH)
            )
            power = tilt * jnp.tile(cost, (lattice.anchors, 1, 1))
            return _put(weights, stored(_take(weights, start) * (1 + power + power * power / 2)), start)

        def fill_taps(start: Array, taps: Array) -> Array:
            return _put(taps, self._tap_rows(start)[2](self.params), start)

        weights, log_factor = _in_batches(
            self.rows, fill_weights, (tables.weights, jnp.zeros((self.size, 1)))
        )
        weights = _in_batches(self.rows * (tilt != 0), tilt_weights, weights)
        taps = _in_batches(self.tap_rows, fill_taps, tables.taps)
        return tables._replace(weights=weights, taps=taps), log_factor[:, 0]

    def moments(self, tables: Tables, totals: Array, filtered: Array, smoothed: Array) -> list[Array]:
        """[trade, moment] of the filtered law and of the smoothed, each zero unless it is asked for."""

        def one_law(turn: Array, sums: Array) -> Array:
            def add(start: Array, sums: Array) -> Array:
                owner, _, trade, cells = self._cell_rows(start)
                mass = added(_take(tables.predicted, start)[:, None] * _take(tables.weights, start))
                mass *= _pick(factors, owner)
                # A trade that does not count has had its own 1 taken out of `future`. The filtered law does
                # not use that table, and so reads only its first batch, which stays in the cache.
                mass *= jnp.where(turn > 0, _take(tables.future, start * turn) + 1 - trade["counts"], 1.0)
                found = laws.moments(self.lattice, self.params, trade, cells.values(self.cell), stored(mass))
                return _add(sums, found, owner + turn * self.size, self.rows - start)

            return _in_batches(self.rows * jnp.where(turn > 0, smoothed, filtered), add, sums)

        factors = 1 / totals
        sums = lax.fori_loop(np.int32(0), np.int32(2), one_law, jnp.zeros((2 * self.size, MOMENTS)))
        return jnp.split(sums, 2)

    def scores(self, tables: Tables, totals: Array, slopes: Params, wanted: Array) -> tuple[Array, Array]:
        """[trade, parameter], and [trade] the smoothed mass in the outermost cells and taps."""
        schedule, free, factors = self.layout.schedule, self.lattice.model.parameter_names, 1 / totals

        def columns(
            law: Callable[[Params], Any], slope: Any, mass: Array, first: Array, last: Array
        ) -> list[Array]:
            still = [jnp.zeros(BATCH)] * len(free)
            pull_back = jax.vjp(lambda nudge: law(nudged(self.params, slopes, free, nudge)), still)[1]
            return [*pull_back(slope)[0], jnp.abs(mass[0]) * first + jnp.abs(mass[-1]) * last]

        def through_weights(start: Array, sums: Array) -> Array:
            owner, place, trade, cells = self._cell_rows(start)
            factor, length = _pick((factors, schedule.rows), owner)
            future = stored(jnp.minimum(_take(tables.future, start) * factor, 1e290))
            slope = _take(tables.predicted, start)[:, None] * future
            found = columns(
                lambda params: laws.weights(self.lattice, params, trade, cells, self.cell),
                (slope, trade["counts"] * (place == 0)),
                added(added(slope * _take(tables.weights, start))),
                (place == 0) & (cells.low > 1),  # no window reaches below a price of zero
                place == length - 1,
            )
            return _add(sums, found, owner, self.rows - start)

        def through_taps(start: Array, sums: Array) -> Array:
            (owner, place, law), slope = self._tap_rows(start), _take(tables.tap_slopes, start)
            last = place == _pick(schedule.tap_rows, owner) - 1
            found = columns(law, slope, added(slope * _take(tables.taps, start)), place == 0, last)
            return _add(sums, found, owner, self.tap_rows - start)

        sums = _in_batches(self.rows * wanted, through_weights, jnp.zeros((self.size, len(free) + 1)))
        sums = _in_batches(self.tap_rows * wanted, through_taps, sums)
        scales = jnp.array([*(jnp.abs(self.params[name]) + 1e-90 for name in free), 1.0])
        sums = jnp.where(jnp.all(jnp.abs(sums) * scales < LARGEST_SCORE, axis=1, keepdims=True), sums, 0.0)
        return sums[:, :-1], sums[:, -1]

    def _cell_rows(self, start: Array) -> tuple[Array, Array, Trades, Cells]:
        """Each row's trade by number, its place among that trade's rows, the trade, and its cells."""
        owner = read(self.layout.owner, start, BATCH)
        trade, first, low, high = _pick(
            (self.trades, self.layout.schedule.first_row, self.low, self.high), owner
        )
        place = start + np.arange(BATCH, dtype=np.int32) - first
        return owner, place, trade, Cells(low + (place * ROW + 0.5) * self.cell, low, high)

    def _tap_rows(self, start: Array) -> tuple[Array, Array, Callable[[Params], Array]]:
        """Each row's trade by number, its place, and the batch's taps as a function of the parameters."""
        layout, owner = self.layout, read(self.layout.tap_owner, start, BATCH)
        trade, first, step, anchors = _pick(
            (self.trades, layout.schedule.first_tap_row, layout.first_step, self.anchors), owner
        )
        place = start + np.arange(BATCH, dtype=np.int32) - first
        return (
            owner,
            place,
            lambda at: laws.taps(self.lattice, at, trade, anchors, step - place * ROW, self.cell),
        )


def _in_batches(rows: Array, work: Callable[[Array, Any], Any], carry: Any) -> Any:
    return lax.fori_loop(
        0, (rows + BATCH - 1) // BATCH, lambda batch, carry: work(batch * BATCH, carry), carry
    )


def _pick(columns: Any, owner: Array) -> Any:
    return stored(jax.tree.map(lambda column: look_up(column, owner), columns))


def _take(table: Array, start: Array) -> Array:
    """[..., cell, row] for the batch."""
    return row(table, lax.div(start, np.int32(BATCH)))


def _put(table: Array, entries: Array, start: Array) -> Array:
    return with_row(table, entries, lax.div(start, np.int32(BATCH)))


def _add(sums: Array, columns: list[Array], owner: Array, real: Array) -> Array:
    """`sums` [trade, column] with the batch's first `real` rows added to their trades."""
    return sums.at[jnp.where(np.arange(BATCH) < real, owner, len(sums))].add(
        jnp.stack(stored(columns), 1), mode="drop"
    )
