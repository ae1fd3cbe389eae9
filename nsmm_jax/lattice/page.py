"""The filter, the smoother and the exact scores for one page of trades, as a pure function.

Every loop has a run-time length, so one compilation serves all tapes, and a page costs only what its
trades need.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.batches import Batches
from nsmm_jax.lattice.laws import Lattice
from nsmm_jax.lattice.layout import FLOOR, ROWS, Layout, lay_out
from nsmm_jax.lattice.linearised import tabulate_with_slopes
from nsmm_jax.lattice.recursion import BATCH, LEAST_TOTAL, ROW, Tables, backward, empty_window, forward
from nsmm_jax.lattice.windows import FLAT, place_windows
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import log, row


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
    lost: Array  # whether that is only the least that any trade is given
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
    params, slopes = tabulate_with_slopes(lattice.model, params, lattice.model.parameter_names)
    layout, level, pilots = _lay_out(lattice, *lax.stop_gradient((params, trades, request, state.place)))
    batches, schedule = (
        Batches(lattice, params, trades, layout, request.cell, state.place, level),
        layout.schedule,
    )
    tables, log_factor = batches.fill(tables, request.tilt)
    predicted, totals, mass = forward(None, schedule, tables, state.mass, layout.size)
    backwards = (layout.size == request.size) & (request.score | request.smooth)
    tables = tables._replace(predicted=predicted)
    tables, earlier = backward(None, schedule, tables, totals, state.mass, later, layout.size * backwards)

    filtered, smoothed = batches.moments(tables, totals, request.read, request.smooth & backwards)
    scores, edge = batches.scores(tables, totals, slopes, request.score & backwards)
    windows = jnp.stack([layout.origin, schedule.rows])
    last = State(mass, jnp.append(*row((windows.T, pilots), layout.size - 1)))
    log_likelihood = jnp.where(totals > LEAST_TOTAL, log(totals) + log_factor, np.log(LEAST_TOTAL))
    lost = totals < 1e4 * FLOOR
    return Page(
        layout.size, last, earlier, log_likelihood, lost, filtered, smoothed, scores, edge, windows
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
