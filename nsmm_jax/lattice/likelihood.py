"""The log-likelihood as a pure function, to `jit`, `vmap` and differentiate.

The filter's loops have run-time lengths, which JAX cannot differentiate in reverse. The backward
recursion gives the gradient instead, at a cost that does not grow with the parameters, as a rule for JAX.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.laws import Lattice
from nsmm_jax.lattice.layout import ROWS
from nsmm_jax.lattice.page import Request, State, blank_tables, count_kernels, filter_page, no_state
from nsmm_jax.lattice.recursion import ROW, Tables
from nsmm_jax.lattice.sweep import LOOK_AHEAD, PAGE
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import read, row, with_row

SLACK = 1.5  # there is no second try here, so windows are wider from the start
USUAL_WIDEST = 1024  # cells; pages are provided for a tape whose windows are this wide throughout


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def log_likelihood(lattice: Lattice, cell: float, params: Params, trades: Trades) -> Array:
    """log P(trades | params), given each day's first, from `cell` and twice that, for scalar `params`."""
    return sequential_vmap(functools.partial(_limit, lattice, cell, False))(params, trades)[0]


@log_likelihood.defjvp
def _first_order(lattice: Lattice, cell: float, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    value, *scores = _with_scores(lattice, cell, *primals)
    names = lattice.model.parameter_names
    return value, sum(
        (score * tangents[0][name] for name, score in zip(names, scores, strict=True)), jnp.zeros(())
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _with_scores(lattice: Lattice, cell: float, params: Params, trades: Trades) -> Array:
    return sequential_vmap(functools.partial(_limit, lattice, cell, True))(params, trades)


@_with_scores.defjvp
def _second_order(lattice: Lattice, cell: float, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    @sequential_vmap
    def along(params: Params, trades: Trades, direction: Params) -> Array:
        return jax.jvp(lambda at: _limit(lattice, cell, True, at, trades), (params,), (direction,))[1]

    return _with_scores(lattice, cell, *primals), along(*primals, tangents[0])


def _limit(lattice: Lattice, cell: float, score: bool, params: Params, trades: Trades) -> Array:
    """The log-likelihood, then its scores."""
    size = len(trades["price"])
    trades = trades | {"counts": 1.0 * ~trades["opens"], "slack": jnp.full(size, SLACK)}
    trades = {name: jnp.pad(column, (0, min(size, PAGE)), mode="edge") for name, column in trades.items()}
    tables = blank_tables(lattice, count_kernels(lattice, params, trades))
    sweep = functools.partial(_sweep, lattice, score, size, params, trades)
    return limit(*lax.scan(sweep, tables, jnp.array([2 * cell, cell]))[1])


class _Progress(NamedTuple):
    page: Array  # by number
    turned: Array  # whether the last page is done, and the sweep is on its way back
    starts: Array  # [page] the first trade of each
    states: State  # [page]
    later: Array
    totals: Array
    tables: Tables


def _sweep(
    lattice: Lattice, score: bool, size: int, params: Params, trades: Trades, tables: Tables, cell: Array
) -> tuple[Tables, Array]:
    """`sweep.sweep` as one loop, so that a page is compiled only once."""
    length, most = min(size, PAGE), size * USUAL_WIDEST // (ROWS * ROW) + 4

    def turn(at: _Progress) -> _Progress:
        start, left = at.starts[at.page], size - at.starts[at.page]
        count = jnp.where(
            at.turned, at.starts[at.page + 1] - start, jnp.where(left > length, length - LOOK_AHEAD, left)
        )
        final, follows = at.turned | (left <= length), trades["counts"][start + count] * (count < left)
        request = Request(cell, jnp.minimum(left, length), count, follows, score=final & score)
        rows = {name: read(column, start, length) for name, column in trades.items()}
        page, tables = filter_page(
            lattice, params, rows, request, row(at.states, at.page), at.later, at.tables
        )
        value = jnp.sum(jnp.where(np.arange(length) < page.size, page.log_likelihood * rows["counts"], 0.0))
        turned = final & (page.size == count)
        return _Progress(
            page=jnp.where(turned, (at.page if score else 0) - 1, at.page + 1),
            turned=turned,
            starts=with_row(at.starts, start + page.size, at.page + 1),
            states=with_row(at.states, page.state, at.page + 1),
            later=jnp.where(turned & score, page.earlier, 0.0),
            totals=at.totals + jnp.append(value * ~at.turned, page.scores.sum(axis=0) * score),
            tables=tables,
        )

    blank, totals = no_state(lattice), jnp.zeros(1 + len(lattice.model.parameter_names))
    states = jax.tree.map(lambda part: jnp.broadcast_to(part, (most + 1, *part.shape)), blank)
    start = _Progress(
        jnp.int32(0), jnp.array(False), jnp.zeros(most + 1, np.int32), states, blank.mass, totals, tables
    )
    end = lax.while_loop(lambda at: (at.page >= 0) & (at.page < most), turn, start)
    # Only absurd parameters need more pages than there are.
    return end.tables, jnp.where(end.turned, end.totals, totals.at[0].set(-1e300))
