"""The value given every trade of its day: the filter's law times P(later trades | value)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from nsmm_jax.lattice.convolution import PAD, convolve, copy_chunks, fill_band
from nsmm_jax.lattice.readings import Moments, Reading, add_moments, add_up, no_moments
from nsmm_jax.lattice.scan import STRETCH, Block, scan_block, stretch_readings, stretch_tasks, stretches
from nsmm_jax.lattice.step import (
    Belief,
    Layout,
    Scratch,
    Task,
    anchor_share,
    anywhere,
    empty_scratch,
    replaced,
    weigh,
)
from nsmm_jax.lattice.window import CHUNK, cell_values
from nsmm_jax.models.base import Observer, Params
from nsmm_jax.runtime.native import as_one_kernel, read, write

HISTORY = 2**17  # cells kept from the forward pass; a block's windows must fit in it
SMOOTHED_ROWS = 2048


class Message(NamedTuple):
    """P(this trade and later ones | previous regime, value at this trade), up to a factor."""

    belief: Belief
    task: Task  # this trade's, which says how the value moved to it


def no_message(layout: Layout, params: Params, cell: Array, block: Block, belief: Belief) -> Message:
    """What follows the last trade: like the opening of a new day, it says nothing."""
    task = jax.tree.map(lambda rows: rows[0], stretch_tasks(layout, params, cell, block, jnp.zeros((), int)))
    opening = task._replace(trade=task.trade | {"opens": jnp.ones((), bool)}, groups=jnp.zeros((), int))
    return Message(belief, opening)


def smooth_block(
    layout: Layout, params: Params, cell: Array, block: Block, belief: Belief, later: Message
) -> tuple[Message, Array, Array]:
    """The message for the block before, then filtered and smoothed [field of Reading, trade, node]."""
    filtered, history, used = _forwards(layout, params, cell, block, belief)
    message, smoothed = _backwards(layout, params, cell, block, later, history, used)
    return message, filtered, smoothed


def _no_rows(nodes: int) -> Array:
    return jnp.zeros((len(Reading._fields), SMOOTHED_ROWS, nodes))


@as_one_kernel
def _forwards(layout: Layout, params: Params, cell: Array, block: Block, belief: Belief) -> tuple:
    """The filter's readings, its windows' mass end to end, and the cells that those take up."""
    regimes, _, nodes = belief.mass.shape

    def keep_readings(kept: tuple, stretch: Array, readings: Array) -> tuple:
        return write(kept[0], readings, stretch * STRETCH, axis=1), *kept[1:]

    def keep_belief(kept: tuple, belief: Belief, task: Task) -> tuple:
        filtered, history, used = kept
        history = copy_chunks(history, used, belief.mass, PAD, task.window.chunks)
        return filtered, history, used + task.window.chunks * CHUNK

    kept = (_no_rows(nodes), jnp.zeros((regimes, HISTORY, nodes)), jnp.zeros((), int))
    return scan_block(layout, params, cell, block, belief, keep_readings, kept, keep_belief)[1]


@as_one_kernel
def _backwards(
    layout: Layout, params: Params, cell: Array, block: Block, later: Message, history: Array, used: Array
) -> tuple[Message, Array]:
    nodes, observe = history.shape[-1], layout.model.observer(params, cell)

    def step(
        carry: tuple[Message, Scratch, Array], task: Task
    ) -> tuple[tuple[Message, Scratch, Array], Moments]:
        later, scratch, used = carry
        used -= task.window.chunks * CHUNK
        later, scratch, moments = _smooth_step(
            layout, params, cell, observe, later, scratch, task, history, used
        )
        return (later, scratch, used), moments

    def scan_stretch(done: Array, carry: tuple) -> tuple:
        stretch = stretches(block) - 1 - done
        tasks = stretch_tasks(layout, params, cell, block, stretch)
        state, moments = lax.scan(step, carry[0], tasks, reverse=True)
        return state, write(carry[1], stretch_readings(tasks, moments), stretch * STRETCH, axis=1)

    start = (later, empty_scratch(layout, nodes), used)
    (message, _, _), smoothed = lax.fori_loop(0, stretches(block), scan_stretch, (start, _no_rows(nodes)))
    return message, smoothed


def _smooth_step(
    layout: Layout,
    params: Params,
    cell: Array,
    observe: Observer,
    later: Message,
    scratch: Scratch,
    task: Task,
    history: Array,
    start: Array,
) -> tuple[Message, Scratch, Moments]:
    """The filter's step transposed: the same taps, mirrored, and then the weights."""
    (mass, factor, source), target, moved = later.belief, task.window, later.task
    regimes, _, nodes = mass.shape
    mirrored = moved.kernel._replace(centre=-moved.kernel.centre, peak=moved.kernel.peak * factor)
    band = fill_band(scratch.taps, mirrored, moved.groups, moved.probe_reach, source, target)

    def update(chunk: Array, carry: tuple[Array, Array, Moments]) -> tuple[Array, Array, Moments]:
        fresh, total, moments = carry
        value = cell_values(target, chunk, cell)
        future = anywhere(layout, params, cell, moved)
        for anchor in range(layout.anchors):
            reached = convolve(mass, band, anchor, source, chunk, jnp.zeros((regimes, CHUNK, nodes)))
            future += reached * anchor_share(moved, anchor, value) if layout.anchors > 1 else reached
        weighed = weigh(future, observe(task.trade, value).swapaxes(0, 1), task, chunk)
        smoothed = read(history, start + chunk * CHUNK, CHUNK, axis=1) * future
        # From JAX 0.12 a loop is one kernel only if it leaves no large arrays to work on side by side.
        # Passing the product through the unused padding of `fresh`, in this order, sees to that.
        writes: list[tuple[Array, Any]] = [(smoothed, 0), (weighed, PAD + chunk * CHUNK)]
        for entries, at in writes if regimes == 1 else reversed(writes):
            fresh = write(fresh, entries, at, axis=1)
        moments = add_moments(moments, layout.model, params, task.trade, value, fresh[:, :CHUNK])
        return fresh, total + add_up(weighed), moments

    empty = (scratch.fresh, jnp.zeros(nodes), no_moments(nodes))
    fresh, total, moments = lax.fori_loop(0, target.chunks, update, empty)
    task = jax.tree.map(lambda new, kept: jnp.where(target.chunks > 0, new, kept), task, moved)
    message = Message(replaced(later.belief, fresh, total, target), task)
    return message, scratch._replace(fresh=fresh, taps=band.taps), moments
