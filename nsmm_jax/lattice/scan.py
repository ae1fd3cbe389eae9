"""The filter over a block of trades. Its length is a run-time number, so one compilation serves all."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.convolution import PAD
from nsmm_jax.lattice.guide import Plan
from nsmm_jax.lattice.readings import Moments, Reading, reading
from nsmm_jax.lattice.step import (
    FLOOR,
    SCALE,
    Belief,
    Lanes,
    Layout,
    Scratch,
    Task,
    empty_scratch,
    filter_step,
    make_task,
    rescaling,
)
from nsmm_jax.lattice.window import Window
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import as_one_kernel, log, read, write

Kept = TypeVar("Kept")

STRETCH = 32  # trades whose kernels are worked out together, then scanned
ROWS = 256  # readings that one call returns

Carry = tuple[Belief, Scratch, Any]


class Block(NamedTuple):
    """The first `count` entries of arrays that fill whole stretches."""

    trades: Trades
    plan: Plan
    count: Any
    lanes: Lanes = Lanes()


@functools.cache
def no_belief(layout: Layout, nodes: int) -> Belief:
    """What to start from where a day opens."""
    mass = np.zeros((layout.model.regimes, layout.capacity + 2 * PAD, nodes))
    return Belief(mass, np.ones(nodes), Window(np.int64(0), np.int64(1)))  # type: ignore[arg-type]


def stretch_tasks(layout: Layout, params: Params, cell: Array, block: Block, stretch: Array) -> Task:
    start = stretch * STRETCH
    trades, plan = jax.tree.map(lambda array: read(array, start, STRETCH), (block.trades, block.plan))
    real = start + np.arange(STRETCH) < block.count
    return jax.vmap(functools.partial(make_task, layout, params, cell, block.lanes))(trades, plan, real)


def stretches(block: Block) -> Array:
    return (block.count + STRETCH - 1) // STRETCH


def stretch_readings(tasks: Task, moments: Moments) -> Array:
    """[field of Reading, trade, node], with zeros past the last trade."""
    real, opens = (tasks.window.chunks > 0)[:, None], tasks.trade["opens"][:, None]
    log_likelihood = jnp.maximum(tasks.log_scale - log(rescaling(moments.total)), -1e9)
    lost = (moments.total < FLOOR * SCALE) | jnp.isneginf(tasks.log_scale)
    given = opens & (tasks.tilt[:, None] == 0)  # a day's first trade, unless its cost is being counted
    return jnp.where(real, jnp.stack(reading(moments, jnp.where(given, 0.0, log_likelihood), lost)), 0.0)


def scan_block(
    layout: Layout,
    params: Params,
    cell: Array,
    block: Block,
    belief: Belief,
    keep_readings: Callable[[Kept, Array, Array], Kept],
    kept: Kept,
    keep_belief: Callable[[Kept, Belief, Task], Kept] = lambda kept, belief, task: kept,
) -> tuple[Belief, Kept]:
    """Filter a block. The caller chooses what is `kept` of each stretch's readings and each belief."""
    observe = layout.model.observer(params, cell)

    def step(carry: Carry, task: Task) -> tuple[Carry, Moments]:
        belief, scratch, moments = filter_step(layout, params, cell, observe, *carry[:2], task)
        return (belief, scratch, keep_belief(carry[2], belief, task)), moments

    def scan_stretch(stretch: Array, carry: Carry) -> Carry:
        tasks = stretch_tasks(layout, params, cell, block, stretch)
        (belief, scratch, kept), moments = lax.scan(step, carry, tasks)
        return belief, scratch, keep_readings(kept, stretch, stretch_readings(tasks, moments))

    start = (belief, empty_scratch(layout, len(belief.factor)), kept)
    belief, _, kept = lax.fori_loop(0, stretches(block), scan_stretch, start)
    return belief, kept


@as_one_kernel
def filter_block(
    layout: Layout, params: Params, cell: Array, block: Block, belief: Belief, by_trade: Array
) -> tuple[Belief, Array]:
    """The last belief, and [field of Reading, row, node] with a row for each trade or each stretch's sum."""

    def keep(rows: Array, stretch: Array, readings: Array) -> Array:
        # A sum fills all of a stretch's rows, and the next stretch overwrites the spare ones.
        readings = jnp.where(by_trade, readings, readings.sum(axis=1, keepdims=True))
        return write(rows, readings, jnp.where(by_trade, stretch * STRETCH, stretch), axis=1)

    rows = jnp.zeros((len(Reading._fields), ROWS + STRETCH, len(belief.factor)))
    return scan_block(layout, params, cell, block, belief, keep, rows)
