"""A model's laws as the numbers that the recursions take, for a batch of rows: arrays [..., cell, row]."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.lattice.kernel import discrete_normal, drifting_normal
from nsmm_jax.lattice.recursion import ROW
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.native import added, stored

ALONG = np.arange(float(ROW))[:, None]
LOW_PRICE = 128  # in ticks; below it, σx changes by over 1% within a tick or two of the value
ANCHOR_SPAN = 0.25  # of the value
# Of a window. The value is seldom further from its centre, and a pull at its ends would split a step in two.
REVERTING_SPAN = 0.22
POINTS = 8  # over which a cell that is wider than the model's widest is averaged


@dataclass(frozen=True)
class Lattice:
    """All that compiled code depends on."""

    model: Model
    # With 1, the value's step has one law across a window. On a low-priced stock σx varies too much for
    # that: mass is then shared between 2 kernels, anchored on either side, as if they were regimes.
    anchors: int = 1
    averaged: bool = False  # whether cells are wider than the model's widest

    @property
    def regimes(self) -> int:
        return self.anchors * self.model.regimes


def anchors_needed(model: Model, price: np.ndarray) -> int:
    return 2 if model.reverts or price.min() < LOW_PRICE else 1


class Cells(NamedTuple):
    """[row]: where rows of cells lie, in ticks."""

    first: Array  # the row's lowest value
    low: Array  # the ends of its window
    high: Array

    def values(self, cell: Array) -> Array:
        return self.first + ALONG * cell


def anchor_values(model: Model, low: Array, high: Array) -> Array:
    """[anchor, ...] for a window with these ends."""
    centre = (low + high) / 2
    span = jnp.minimum(ANCHOR_SPAN * centre, (high - low) * (REVERTING_SPAN if model.reverts else 0.5))
    return jnp.stack([centre - span, centre + span])


def weights(
    lattice: Lattice, params: Params, trade: Trades, cells: Cells, cell: Array
) -> tuple[Array, Array]:
    """[old regime, new regime, cell, row], and the log of a factor [row] that the model took out of them."""
    model, value = lattice.model, stored(cells).values(cell)
    trade, log_factor = model.nearer(params, trade, cells.low, cells.high)
    trade = stored(model.annotate(params, trade))
    count = POINTS if lattice.averaged else 1
    points = value + ((np.arange(count) + 0.5) / count - 0.5)[:, None, None] * cell
    table = model.observation(params, trade, points.reshape(count * ROW, -1), cell / count)
    table = jnp.broadcast_to(table, (model.regimes, model.regimes, count * ROW, value.shape[1]))
    table = added(jnp.split(table, count, axis=2)) / count
    if lattice.anchors > 1:
        low, high = jnp.square(anchor_values(model, cells.low, cells.high))
        upper = jnp.clip((jnp.square(value) - low) / (high - low), 0.0, 1.0)
        table = jnp.concatenate([jnp.concatenate([table * (1 - upper), table * upper], axis=1)] * 2)
    return table, log_factor


def taps(lattice: Lattice, params: Params, trade: Trades, anchors: Array, first: Array, cell: Array) -> Array:
    """[regime or 1, tap, row]: the chance of moving by `first` cells, one less, and so on."""
    model, kernels = lattice.model, []
    moves = [model.move(params, trade, value).expanded() for value in anchors]
    steps = [stored(move.price_moments(value / cell)) for move, value in zip(moves, anchors, strict=True)]
    for move, (mean, variance) in zip(moves, steps, strict=True):
        if model.states("log_return"):
            # Sharing mass between anchors that drift apart spreads it, by this much at the window's centre.
            variance -= jnp.square(steps[-1][0] - steps[0][0]) / 4
            chances = drifting_normal(mean[:, :, None], variance[:, :, None], first - ALONG)
        else:
            chances = stored(discrete_normal(mean[:, :, None], variance[:, :, None]))(first - ALONG)
        mixed = added(move.weight[:, :, None] * chances)
        kernels.append(
            jnp.broadcast_to(mixed, (lattice.model.regimes, ROW, len(first))) if len(anchors) > 1 else mixed
        )
    return jnp.concatenate(kernels)


def moments(lattice: Lattice, params: Params, trade: Trades, value: Array, mass: Array) -> list[Array]:
    """[row]: sums of `mass` times 1, value − price, its square, the cost, and 1 for a buy."""
    model, offset = lattice.model, value - trade["price"]
    mass = added(jnp.split(mass, lattice.anchors))
    factors = 1.0, offset, offset * offset, model.cost(params, trade, value), model.buys(trade, value)
    return [jnp.sum(added(mass * factor), axis=0) for factor in factors]
