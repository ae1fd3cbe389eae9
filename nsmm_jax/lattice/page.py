"""The filter, the smoother and the exact scores for one page of trades, as a pure function.

The model's laws are worked out for batches of rows, the recursions run on the tables that result, and
their derivatives are passed back through the laws. Every loop has a run-time length, so one
compilation serves all tapes, and a page costs only what its trades need.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice import laws
from nsmm_jax.lattice.laws import Cells, Lattice
from nsmm_jax.lattice.layout import FLOOR, ROWS, Layout, lay_out
from nsmm_jax.lattice.linearised import nudged, tabulate_with_slopes
from nsmm_jax.lattice.recursion import BATCH, LEAST_TOTAL, ROW, Tables, backward, empty_window, forward
from nsmm_jax.lattice.windows import FLAT, place_windows
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import added, log, look_up, read, row, stored, with_row


class Request(NamedTuple):
    """What to do with a page. Besides covariates, its trades have `counts`, 1 or 0, and `slack`."""

    cell: Any  # in ticks
    known: Any = 0  # the trades that are real
    size: Any = 0  # the most of them to filter
    counts_next: Any = 0.0  # whether the trade after those counts
    read: Any = False  # whether to find the filtered moments
    score: Any = False  # the scores and `edge`, if all `size` trades fit on the page
    smooth: Any = False  # the smoothed moments, likewise
    hindsight: Any = True  # whether windows may depend on later trades
    tilt: Any = 0.0  # each trade's probability is multiplied by about exp(tilt × cost)


class State(NamedTuple):
    """What a page needs of the trade before it."""

    mass: Array  # [regime, cell] on a padded window
    place: Array  # the window's origin and rows, then the fields of its Pilot


class Page(NamedTuple):
    """Arrays are [trade, ...], and hold for the first `size` trades."""

    size: Array
    state: State
    earlier: Array  # see `backward`
    log_likelihood: Array  # given the earlier trades, whether or not it counts
    filtered: Array  # [trade, moment], as in `laws.moments`
    smoothed: Array
    scores: Array  # [trade, parameter]; they sum to the derivative of the counted log-likelihood
    edge: Array  # the smoothed probability of the window's outermost cells and of the longest steps
    windows: Array  # [origin or rows, trade]


def no_state(lattice: Lattice) -> State:
    """What to start from where a day opens."""
    return State(empty_window(lattice.regimes), jnp.array([0.0, 1.0, 1.0, FLAT, 0.0]))


def blank_tables(lattice: Lattice, kernels: int) -> Tables:
    """Room for a page's numbers, with this many rows of taps for each gap. What they hold does not matter."""
    regimes = lattice.regimes
    shapes = (kernels,), (regimes, regimes), (regimes,), (regimes,), (kernels,)
    return Tables(*(jnp.zeros((ROWS // BATCH, *shape, ROW, BATCH)) for shape in shapes))


def count_kernels(lattice: Lattice, params: Params, trades: Trades) -> int:
    """1, unless the value's move depends on the regime or the anchor."""
    model = lattice.model
    move = jax.eval_shape(
        lambda p, t: model.move(model.tabulate(p), t, t["price"]).expanded(), params, trades
    )
    return lattice.regimes if lattice.anchors > 1 else move.mean.shape[1]


def filter_page(
    lattice: Lattice,
    params: Params,
    trades: Trades,
    request: Request,
    state: State,
    later: Array,
    tables: Tables,
) -> tuple[Page, Tables]:
    """Go on from `state`. `later` is what the next page gave as `earlier`, or zeros."""
    model, cell, size = lattice.model, request.cell, len(trades["price"])
    free = model.parameter_names
    params, slopes = tabulate_with_slopes(model, params, free)
    layout, level, pilots = _lay_out(lattice, *lax.stop_gradient((params, trades, request, state.place)))
    schedule, count, (rows, tap_rows) = layout.schedule, layout.size, layout.used
    low = jnp.append(state.place[0], layout.origin) * cell - 0.5
    high = low + jnp.append(state.place[1], schedule.rows) * ROW * cell
    anchors = level[None] if lattice.anchors == 1 else laws.anchor_values(low[:-1], high[:-1])

    def cell_rows(start: Array) -> tuple[Array, Array, Trades, Cells]:
        """Each row's trade by number, its place among that trade's rows, the trade, and its cells."""
        owner = read(layout.owner, start, BATCH)
        trade, first, bottom, top = _pick((trades, schedule.first_row, low[1:], high[1:]), owner)
        place = start + np.arange(BATCH, dtype=np.int32) - first
        return owner, place, trade, Cells(bottom + (place * ROW + 0.5) * cell, bottom, top)

    def kernel_rows(start: Array) -> tuple[Array, Array, Callable[[Params], Array]]:
        owner = read(layout.tap_owner, start, BATCH)
        trade, first, step, values = _pick(
            (trades, schedule.first_tap_row, layout.first_step, anchors), owner
        )
        place = start + np.arange(BATCH, dtype=np.int32) - first
        return owner, place, lambda at: laws.taps(lattice, at, trade, values, step - place * ROW, cell)

    def fill_weights(start: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        owner, place, trade, cells = cell_rows(start)
        weights, log_factor = laws.weights(lattice, params, trade, cells, cell)
        cost = jnp.broadcast_to(model.cost(params, trade, cells.values(cell)), (model.regimes, ROW, BATCH))
        power = request.tilt * jnp.tile(cost, (lattice.anchors, 1, 1))
        weights = _put(carry[0], weights * (1 + power + power * power / 2), start)
        return weights, _add(carry[1], [log_factor * (place == 0)], owner, rows - start)

    def fill_taps(start: Array, taps: Array) -> Array:
        return _put(taps, kernel_rows(start)[2](params), start)

    weights, log_factor = _in_batches(rows, fill_weights, (tables.weights, jnp.zeros((size, 1))))
    tables = tables._replace(weights=weights, taps=_in_batches(tap_rows, fill_taps, tables.taps))
    predicted, totals, mass = forward(None, schedule, tables, state.mass, count)
    backwards = (count == request.size) & (request.score | request.smooth)
    tables, earlier = backward(
        None, schedule, tables._replace(predicted=predicted), totals, state.mass, later, count * backwards
    )
    factors = 1 / totals

    def add_moments(turn: Array, sums: Array) -> Array:
        """The filtered moments, and on the second turn the smoothed."""

        def add(start: Array, sums: Array) -> Array:
            owner, _, trade, cells = cell_rows(start)
            mass = added(_take(tables.predicted, start)[:, None] * _take(tables.weights, start))
            mass *= _pick(factors, owner)
            # A trade that does not count has had its own 1 taken out of `future`.
            mass *= jnp.where(turn > 0, _take(tables.future, start) + 1 - trade["counts"], 1.0)
            found = laws.moments(lattice, params, trade, cells.values(cell), stored(mass))
            return _add(sums, found, owner + turn * size, rows - start)

        return _in_batches(rows * jnp.where(turn > 0, request.smooth & backwards, request.read), add, sums)

    def add_scores(
        law: Callable[[Params], Any], slope: Any, ends: tuple[Array, Array], mass: Array
    ) -> list[Array]:
        pull_back = jax.vjp(
            lambda nudge: law(nudged(params, slopes, free, nudge)), [jnp.zeros(BATCH)] * len(free)
        )[1]
        return [*pull_back(slope)[0], jnp.abs(mass[0]) * ends[0] + jnp.abs(mass[-1]) * ends[1]]

    def score_weights(start: Array, sums: Array) -> Array:
        owner, place, trade, cells = cell_rows(start)
        factor, length = _pick((factors, schedule.rows), owner)
        slope = jnp.minimum(
            _take(tables.predicted, start)[:, None] * _take(tables.future, start) * factor, 1e300
        )
        slope = stored(slope)
        found = add_scores(
            lambda at: laws.weights(lattice, at, trade, cells, cell),
            (slope, trade["counts"] * (place == 0)),
            ((place == 0) & (cells.low > 1), place == length - 1),
            added(added(slope * _take(tables.weights, start))),
        )
        return _add(sums, found, owner, rows - start)

    def score_taps(start: Array, sums: Array) -> Array:
        (owner, place, law), slope = kernel_rows(start), _take(tables.tap_slopes, start)
        ends = place == 0, place == _pick(schedule.tap_rows, owner) - 1
        found = add_scores(law, slope, ends, added(slope * _take(tables.taps, start)))
        return _add(sums, found, owner, tap_rows - start)

    filtered, smoothed = jnp.split(lax.fori_loop(0, 2, add_moments, jnp.zeros((2 * size, 5))), 2)
    scoring = backwards & request.score
    sums = _in_batches(rows * scoring, score_weights, jnp.zeros((size, len(free) + 1)))
    sums = _in_batches(tap_rows * scoring, score_taps, sums)
    sums = jnp.where(jnp.abs(sums) < 1e100, sums, 0.0)  # a trade that is lost has no score
    windows = jnp.stack([layout.origin, schedule.rows])
    last = State(mass, jnp.append(*row((windows.T, pilots), count - 1)))
    log_likelihood = jnp.where(totals > LEAST_TOTAL, log(totals) + log_factor[:, 0], np.log(LEAST_TOTAL))
    return Page(
        count, last, earlier, log_likelihood, filtered, smoothed, sums[:, :-1], sums[:, -1], windows
    ), tables


def _lay_out(
    lattice: Lattice, params: Params, trades: Trades, request: Request, place: Array
) -> tuple[Layout, Array, Array]:
    """The page's layout, the value's rough level over each gap, and the pilot after each trade."""
    model, slack, counts = lattice.model, trades["slack"], trades["counts"]
    windows, pilots = place_windows(model, params, trades, request.known, place[2:], request.hindsight)
    windows = windows._replace(margin=windows.margin * slack, reach=windows.reach * slack)
    layout = lay_out(windows, trades["price"], trades["opens"], request.cell, tuple(place[:2]), request.size)
    jumps = model.jump_density(trades) * request.cell / lattice.regimes
    following = jnp.where(
        np.arange(1, len(counts) + 1) == request.size, request.counts_next, jnp.roll(counts, -1)
    )
    schedule = layout.schedule._replace(
        anywhere=jnp.where(trades["opens"], 1.0, jumps + FLOOR), seed=counts - following
    )
    return layout._replace(schedule=schedule), windows.level, pilots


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
