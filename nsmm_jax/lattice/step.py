"""One trade of the filter: move the value's law over the gap, then weigh it by P(price | value)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.convolution import (
    GROUP,
    PAD,
    convolve,
    copy_chunks,
    empty_mass,
    empty_taps,
    end_with_zeros,
    fill_band,
)
from nsmm_jax.lattice.guide import Plan
from nsmm_jax.lattice.kernel import Kernel, discrete_normal
from nsmm_jax.lattice.readings import Moments, add_moments, no_moments
from nsmm_jax.lattice.window import CHUNK, PROBE_SHARE, Window, cell_values, cover, is_probe
from nsmm_jax.models.base import Model, Observer, Params, Trades
from nsmm_jax.runtime.native import read, write

# Predicted mass sums to SCALE, not 1, so tails reach down to FLOOR / SCALE = 1e-450.
SCALE = 1e150
FLOOR = 1e-300
ANCHOR_SPAN = 0.25


@dataclass(frozen=True)
class Layout:
    """All that compiled code depends on."""

    model: Model
    capacity: int  # the most cells in a window
    # With 1, the step's variance (σx)² is the same across a window. On a low-priced stock it is
    # not: mass is then shared between 2 kernels, anchored on either side, to get it right everywhere.
    anchors: int


class Lanes(NamedTuple):
    """What some of a batch's nodes do besides their plain work."""

    probes: Any = True  # the last node sees only the inner part of each window
    # The second and third weigh each trade by exp(±`tilt` × cost), to find the cost's cumulants.
    tilt: Any = 0.0


class Belief(NamedTuple):
    """`mass` × `factor` / SCALE = P(regime, value's cell | trades so far), at each node."""

    mass: Array  # [regime, PAD + cell, node]
    factor: Array  # [node]
    window: Window


class Scratch(NamedTuple):
    """Buffers that each step overwrites."""

    fresh: Array
    taps: Array
    shares: tuple[Array, ...]


class Task(NamedTuple):
    """One trade, ready for the filter. With an empty window it is no trade and changes nothing."""

    trade: Trades
    window: Window
    trim: Array  # the cells at each edge that the probe does not see
    kernel: Kernel  # [anchor, node]
    groups: Array  # of the kernel's taps; none where the day opens
    probe_reach: Array  # the longest step that the probe takes, in cells
    anchor_values: Array  # [anchor]
    log_scale: Array  # [node] a factor that the model took out of P(price | value)
    tilt: Array  # see `Lanes`


def empty_scratch(layout: Layout, nodes: int) -> Scratch:
    regimes, capacity, anchors = layout.model.regimes, layout.capacity, layout.anchors
    mass = empty_mass(regimes, capacity, nodes)
    return Scratch(mass, empty_taps(anchors, capacity, nodes), (mass,) * anchors if anchors > 1 else ())


def make_task(
    layout: Layout, params: Params, cell: Array, lanes: Lanes, trade: Trades, plan: Plan, real: Array
) -> Task:
    model = layout.model
    window, trim = cover(plan, trade["price"], cell, layout.capacity)
    low, width = window.origin * cell - 0.5, window.chunks * CHUNK * cell
    span = jnp.minimum(ANCHOR_SPAN * plan.level, width / 2)
    values = plan.level + span * np.array([0.0] if layout.anchors == 1 else [-1.0, 1.0])
    kernel = discrete_normal(*model.move(params, trade).price_moments(values[:, None] / cell))
    reach = jnp.minimum(plan.reach / cell + 2, 1e12)
    groups = jnp.where(real & ~trade["opens"], jnp.ceil(reach / (GROUP // 2)).astype(int), 0)
    trade, log_scale = model.nearer(params, model.annotate(params, trade), low, low + width)
    window = window._replace(chunks=jnp.where(real, window.chunks, 0))
    trim, probe_reach = (
        jnp.where(lanes.probes, trim, 0.0),
        jnp.where(lanes.probes, PROBE_SHARE * reach + 1, jnp.inf),
    )
    return Task(trade, window, trim, kernel, groups, probe_reach, values, log_scale, jnp.asarray(lanes.tilt))


def anchor_share(task: Task, anchor: int, value: Array) -> Array:
    """[value, 1]: the share of mass at `value` that moves by this anchor's kernel."""
    low, high = jnp.square(task.anchor_values)
    upper = jnp.clip((jnp.square(value) - low) / (high - low), 0.0, 1.0)[:, None]
    return upper if anchor else 1 - upper


def anywhere(layout: Layout, params: Params, cell: Array, task: Task) -> Array:
    """The mass that each cell and regime gets without a move: from a jump, or as the day opens."""
    jump = layout.model.jump_density(params, task.trade) * cell / layout.model.regimes
    return SCALE * jnp.where(task.trade["opens"], 1.0, jump) + FLOOR


def filter_step(
    layout: Layout,
    params: Params,
    cell: Array,
    observe: Observer,
    belief: Belief,
    scratch: Scratch,
    task: Task,
) -> tuple[Belief, Scratch, Moments]:
    source, target, nodes = belief.window, task.window, len(belief.factor)
    kernel = task.kernel._replace(peak=task.kernel.peak * belief.factor)
    band = fill_band(scratch.taps, kernel, task.groups, task.probe_reach, source, target)
    shares = _share_out(cell, belief, scratch.shares, task)
    shape = (layout.model.regimes, CHUNK, nodes)

    def update(chunk: Array, carry: tuple[Array, Moments]) -> tuple[Array, Moments]:
        fresh, moments = carry
        predicted = jnp.broadcast_to(anywhere(layout, params, cell, task), shape)
        for anchor, share in enumerate(shares or [belief.mass]):
            predicted = convolve(share, band, anchor, source, chunk, predicted)
        value = cell_values(target, chunk, cell)
        start = PAD + chunk * CHUNK
        fresh = write(fresh, weigh(predicted, observe(task.trade, value), task, chunk), start, axis=1)
        fresh = _tilted(layout.model, params, task, value, fresh, start)
        mass = read(fresh, start, CHUNK, axis=1)  # or the compiler would weigh it a second time
        return fresh, add_moments(moments, layout.model, params, task.trade, value, mass)

    fresh, moments = lax.fori_loop(0, target.chunks, update, (scratch.fresh, no_moments(nodes)))
    return replaced(belief, fresh, moments.total, target), Scratch(fresh, band.taps, shares), moments


def rescaling(total: Array) -> Array:
    """The factor that takes `total` to SCALE, or as far as float64 allows."""
    return SCALE / jnp.maximum(total, FLOOR * SCALE)


def replaced(old: Belief, fresh: Array, total: Array, window: Window) -> Belief:
    """The belief that `fresh` holds, in the place of `old`, unless the window is empty."""
    mass = copy_chunks(old.mass, PAD, fresh, PAD, window.chunks)
    factor, window = jax.tree.map(
        lambda new, kept: jnp.where(window.chunks > 0, new, kept),
        (rescaling(total), window),
        (old.factor, old.window),
    )
    return Belief(end_with_zeros(mass, window), factor, window)


def weigh(predicted: Array, weights: Array, task: Task, chunk: Array) -> Array:
    """Σ over the old regime of `predicted` × `weights`, with the probe's edges cut off."""
    regimes, _, nodes = predicted.shape
    # Flat arrays are the form in which the compiler turns so little arithmetic into vector code.
    flat, weights = lax.optimization_barrier(
        (predicted.reshape(regimes, -1), weights.reshape(regimes, regimes, -1))
    )
    mass = sum(flat[old] * weights[old] for old in range(regimes))
    index = np.where(np.tile(is_probe(nodes), CHUNK), np.arange(CHUNK).repeat(nodes), np.nan)
    middle = task.window.chunks * CHUNK / 2
    hidden = jnp.abs(index + (chunk * CHUNK + 0.5 - middle)) > middle - task.trim
    return lax.optimization_barrier(jnp.where(hidden, 0.0, mass)).reshape(predicted.shape)


def _tilted(model: Model, params: Params, task: Task, value: Array, fresh: Array, start: Array) -> Array:
    """`fresh` with any tilt applied to one chunk, in a loop of one turn or none: a branch would copy it."""
    signs = np.array([0, 1, -1, *[0] * fresh.shape[-1]])[: fresh.shape[-1]]

    def tilt(turn: Array, fresh: Array) -> Array:
        # Adding the turn, which is zero, keeps the compiler from doing this work ahead of the loop.
        power = task.tilt * signs * model.cost(params, task.trade, value + turn)
        return write(fresh, read(fresh, start, CHUNK, axis=1) * (1 + power + power**2 / 2), start, axis=1)

    return lax.fori_loop(0, (task.tilt != 0).astype(int), tilt, fresh)


def _share_out(cell: Array, belief: Belief, shares: tuple[Array, ...], task: Task) -> tuple[Array, ...]:
    """The mass that each anchor's kernel moves."""

    def split(chunk: Array, shares: tuple[Array, ...]) -> tuple[Array, ...]:
        start, value = PAD + chunk * CHUNK, cell_values(belief.window, chunk, cell)
        mass = read(belief.mass, start, CHUNK, axis=1)
        return tuple(
            write(share, mass * anchor_share(task, anchor, value), start, axis=1)
            for anchor, share in enumerate(shares)
        )

    shares = lax.fori_loop(0, belief.window.chunks, split, shares)
    return tuple(end_with_zeros(share, belief.window) for share in shares)
