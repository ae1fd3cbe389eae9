"""The filter's step for hundreds of pieces at once under `vmap`, as a GPU wants it.

A CPU loops over just the cells and taps that a trade needs. Here every piece pays for a window of one
width, and what lies outside its own window or kernel is masked, so the readings are the same.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.convolution import longest_step
from nsmm_jax.lattice.guide import Plan
from nsmm_jax.lattice.kernel import Kernel
from nsmm_jax.lattice.readings import Moments, add_moments, no_moments
from nsmm_jax.lattice.scan import STRETCH, stretch_readings
from nsmm_jax.lattice.step import Lanes, Layout, Task, anchor_share, anywhere, make_task, rescaling
from nsmm_jax.lattice.window import CHUNK, is_probe
from nsmm_jax.models.base import Params, Trades

WAYS = 2  # the quickest on an H100

State = tuple[Array, Array, Array]  # mass [regime, cell, node], its factor, and the window's origin


@functools.partial(jax.jit, static_argnums=0)
def filter_pieces(
    layout: Layout, params: Params, cell: Array, probes: Array, trades: Trades, plan: Plan
) -> Array:
    """[piece, field of Reading, stretch, node] for [piece, trade] arrays. Each piece must open a day."""
    nodes, real = len(params["sigma"]), jnp.ones(plan.level.shape[1], bool)

    def filter_piece(trades: Trades, plan: Plan) -> Array:
        tasks = jax.vmap(functools.partial(make_task, layout, params, cell, Lanes(probes)))(
            trades, plan, real
        )
        start = jnp.zeros((layout.model.regimes, layout.capacity, nodes)), jnp.ones(nodes), jnp.zeros((), int)
        moments = lax.scan(functools.partial(_step, layout, params, cell), start, tasks)[1]
        readings = stretch_readings(tasks, moments)
        return readings.reshape(len(readings), -1, STRETCH, nodes).sum(axis=2)

    return jax.vmap(filter_piece)(trades, plan)


def _step(layout: Layout, params: Params, cell: Array, state: State, task: Task) -> tuple[State, Moments]:
    (mass, factor, origin), window, width = state, task.window, layout.capacity
    cells, nodes = np.arange(width), len(factor)
    steps = (window.origin - origin + np.arange(1.0 - width, width))[:, None]
    taps = Kernel(*(part[:, None] for part in task.kernel))(steps) * factor
    taps = jnp.where(jnp.abs(steps) < longest_step(task.groups, task.probe_reach, nodes), taps, 0.0)
    taps = lax.optimization_barrier(taps)
    predicted = anywhere(layout, params, cell, task)
    for anchor in range(layout.anchors):
        share = mass
        if layout.anchors > 1:
            share = mass * anchor_share(task, anchor, (origin + cells + 0.5) * cell - 0.5)
        predicted += _convolve(share, taps[anchor])

    value = (window.origin + cells + 0.5) * cell - 0.5
    mass = jnp.sum(predicted[:, None] * layout.model.observation(params, task.trade, value, cell), axis=0)
    middle = window.chunks * CHUNK / 2
    seen = jnp.abs(cells + 0.5 - middle)[:, None] <= middle - is_probe(nodes) * task.trim
    mass = lax.optimization_barrier(jnp.where(seen, mass, 0.0))
    moments = add_moments(no_moments(nodes), layout.model, params, task.trade, value, mass, _add_up)
    return (mass, rescaling(moments.total), window.origin), moments


def _convolve(mass: Array, taps: Array) -> Array:
    """Written as interleaved sums, so that a thread loads each number once for several cells."""
    width = mass.shape[1]
    sources = [mass[:, i, None] for i in range(width)]
    shifted = [
        lax.slice_in_dim(taps, first, first + width - WAYS + 1, WAYS) for first in range(width + WAYS - 1)
    ]
    ways = [
        sum(source * shifted[way + width - 1 - i] for i, source in enumerate(sources)) for way in range(WAYS)
    ]
    return jnp.stack(lax.optimization_barrier(ways), axis=2).reshape(mass.shape)


def _add_up(mass: Array, factor: Array) -> Array:
    return jnp.sum(mass * factor, axis=(0, 1))
