"""The log-likelihood as a pure function, to `jit`, `vmap` and differentiate.

The filter's loops have run-time lengths, which reverse-mode differentiation cannot follow. So its
gradient is taken forwards, one parameter in each node's place, and handed to JAX as a rule.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from nsmm_jax.lattice.convolution import empty_mass
from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.guide import GUIDES, look_ahead, look_back, unseen
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import STRETCH, Block, scan_block
from nsmm_jax.lattice.step import Belief, Layout
from nsmm_jax.lattice.window import Window
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import as_one_kernel

# No probe can ask for a second try here, so windows are wide from the start.
SLACK = 1.6
LANES = 8


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def log_likelihood(layout: Layout, cell: float, params: Params, trades: Trades) -> Array:
    """log P(prices | params), given each day's first trade, for scalar float64 `params`."""

    @sequential_vmap
    def value(params: Params, trades: Trades) -> Array:
        tables, block = layout.model.tabulate(_repeated(params, 1)), _planned(layout, params, trades)
        return _extrapolated(lambda cell: _value(layout, tables, cell, block), cell)[0]

    return value(params, trades)


@log_likelihood.defjvp
def _first_order(layout: Layout, cell: float, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    value, gradient = _value_and_gradient(layout, cell, *primals)
    return value, sum((gradient[name] * tangent for name, tangent in tangents[0].items()), jnp.zeros(()))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _value_and_gradient(layout: Layout, cell: float, params: Params, trades: Trades) -> tuple[Array, Params]:
    return sequential_vmap(functools.partial(_forwards, layout, cell))(params, trades)


@_value_and_gradient.defjvp
def _second_order(layout: Layout, cell: float, primals: tuple, tangents: tuple) -> tuple:
    @sequential_vmap
    def along(params: Params, trades: Trades, direction: Params) -> tuple:
        return jax.jvp(lambda at: _forwards(layout, cell, at, trades), (params,), (direction,))

    return _value_and_gradient(layout, cell, *primals), along(*primals, tangents[0])[1]


def _forwards(layout: Layout, cell: float, params: Params, trades: Trades) -> tuple[Array, Params]:
    # The last node is the probe, whose result is not the likelihood.
    nodes = -(-(len(params) + 1) // LANES) * LANES
    directions = dict(zip(params, np.eye(len(params), nodes), strict=True))
    tables = jax.jvp(layout.model.tabulate, (_repeated(params, nodes),), (directions,))
    block = _planned(layout, params, trades)
    values, gradient = _extrapolated(lambda cell: _value_and_slope(layout, tables, cell, block), cell)
    return values[0], dict(zip(params, gradient, strict=False))


def _repeated(params: Params, nodes: int) -> Params:
    return {name: jnp.full(nodes, value) for name, value in params.items()}


def _planned(layout: Layout, params: Params, trades: Trades) -> Block:
    model, count = layout.model, len(trades["price"])
    trades = {name: jnp.pad(values, (0, -count % STRETCH), mode="edge") for name, values in trades.items()}
    guides, trades = lax.stop_gradient((model.tabulate(_repeated(params, GUIDES)), trades))
    hindsight = look_back(model, guides, trades, count, unseen())[1]
    plan = look_ahead(model, guides, trades, count, unseen(), hindsight)[1]
    return Block(trades, plan._replace(margin=plan.margin * SLACK, reach=plan.reach * SLACK), count)


def _extrapolated(at_cell: Callable[[Array], Array], cell: float) -> Array:
    """Richardson's extrapolation from cells of `cell` and twice that."""
    fine, coarse = lax.map(at_cell, jnp.array([cell, 2 * cell]))
    return limit(coarse, fine)


def _total(layout: Layout, tables: Params, cell: Array, block: Block) -> Array:
    def add(total: Array, _: Array, readings: Array) -> Array:
        return total + Reading(*readings).log_likelihood.sum(axis=0)

    nodes = len(tables["sigma"])
    mass = empty_mass(layout.model.regimes, layout.capacity, nodes)
    belief = Belief(mass, jnp.ones(nodes), Window(jnp.zeros((), int), jnp.ones((), int)))
    return scan_block(layout, tables, cell, block, belief, add, jnp.zeros(nodes))[1]


_value = as_one_kernel(_total)


@as_one_kernel
def _value_and_slope(layout: Layout, tables: tuple[Params, Params], cell: Array, block: Block) -> Array:
    return jnp.stack(jax.jvp(lambda at: _total(layout, at, cell, block), tables[:1], tables[1:]))
