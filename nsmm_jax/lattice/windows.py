"""Where to look for the value at each trade.

A robust Kalman filter, the pilot, runs forwards and another backwards. The lattice's window covers both
with a margin, so it is narrow in calm trading and opens ahead of a jump.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.native import as_one_kernel, row, with_row

DEPTH = 5.0  # margins, in standard deviations
FLAT = 1e30  # the variance before a day's first trade


class Windows(NamedTuple):
    """[trade]: the ground that the filter must cover, in ticks."""

    low: Array
    high: Array
    margin: Array  # beyond `low` and `high`
    reach: Array  # the longest step to consider
    level: Array  # the value over the gap, roughly


def uncertainty(model: Model, params: Params, trades: Trades) -> tuple[Array, Array, Array]:
    """[trade]: the variances of the noise and of the value's step, and the largest in any of its laws."""
    price = trades["price"]
    move = model.move(params, trades, price).expanded()
    mean, variance = move.price_moments(price)
    squares = variance + jnp.square(mean)
    step = jnp.sum(move.weight * squares, axis=0).mean(axis=0)
    return jnp.broadcast_to(model.noise_variance(params, trades), price.shape), step, squares.max(axis=(0, 1))


def place_windows(
    model: Model, params: Params, trades: Trades, count: Array, pilot: Array, hindsight: Array
) -> tuple[Windows, Array]:
    """Windows for the first `count` trades, and the `pilot`'s [trade, (mean, variance)] after each.

    Without `hindsight`, no window depends on a later trade.
    """
    price, opens = trades["price"], trades["opens"]
    noise, step, largest = uncertainty(model, params, trades)
    inputs = jnp.stack([price, noise, 2.5 / jnp.sqrt(noise), jnp.where(opens, FLAT, step)], axis=1)
    after, behind = _pilots(None, inputs, pilot, count)
    before, variance = jnp.concatenate([pilot[None], after[:-1]]).T
    mean, predicted = after[:, 0], variance + inputs[:, 3]
    later, other = jnp.where(hindsight, behind[:, 0], mean), jnp.where(hindsight, behind[:, 0], price)
    pull = jnp.maximum(
        jnp.abs(mean - before), jnp.abs(other - before) * largest / (predicted - step + largest)
    )
    windows = Windows(
        low=jnp.minimum(mean, other),
        high=jnp.maximum(mean, other),
        # The prediction bounds the tails or, after a long gap, the trade's own noise does.
        margin=DEPTH * jnp.sqrt(jnp.minimum(predicted, 9 * noise)) + 0.75,
        reach=jnp.where(largest > 0, DEPTH * jnp.sqrt(largest) + pull, 0.0),
        level=(jnp.where(opens, later, before) + later) / 2,
    )
    return windows, after


@as_one_kernel
def _pilots(_: None, inputs: Array, first: Array, count: Array) -> tuple[Array, Array]:
    """[trade, (mean, variance)] given each trade and those before it, and given it and those after."""

    def forwards(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        trade = row(inputs, index)
        mean, variance = _observe(carry[0], carry[1] + trade[3], trade)
        return mean, variance, with_row(carry[2], jnp.stack([mean, variance]), index)

    def backwards(done: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        trade = row(inputs, count - 1 - done)
        mean, variance = _observe(carry[0], carry[1], trade)
        return mean, variance + trade[3], with_row(carry[2], jnp.stack([mean, variance]), count - 1 - done)

    blank = jnp.ones((len(inputs), 2))
    mean, _, after = lax.fori_loop(0, count, forwards, (first[0], first[1], blank))
    return after, lax.fori_loop(0, count, backwards, (mean, jnp.full((), FLAT), blank))[2]


def _observe(mean: Array, variance: Array, trade: Array) -> tuple[Array, Array]:
    """A Kalman update for noise with exponential tails: a remote print pulls hard, but not harder."""
    price, noise, most = trade[0], trade[1], variance * trade[2]
    gain = variance / (variance + noise)
    shift = gain * (price - mean)
    return mean + jnp.clip(shift, -most, most), jnp.where(jnp.abs(shift) > most, variance, gain * noise)
