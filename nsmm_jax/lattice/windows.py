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

DEPTH, LIGHT_DEPTH = 4.0, 3.6  # margins, in standard deviations, with heavy tails and without
# Where prices keep lying far from the pilot, as when they flit between two levels, windows grow.
FADE, USUAL_SURPRISE, MOST_SURPRISE = 0.08, 3.0, 50.0
FLAT = 1e30  # the variance before a day's first trade


class Pilot(NamedTuple):
    """A rough normal law for the value, in ticks."""

    mean: Array
    variance: Array
    surprise: Array  # a fading mean of how far prices have lain from the mean, where about 2 is usual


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
    """Windows for the first `count` trades, and the `pilot`'s [trade, field of Pilot] after each.

    Without `hindsight`, no window depends on a later trade.
    """
    price, opens = trades["price"], trades["opens"]
    noise, step, largest = uncertainty(model, params, trades)
    inputs = jnp.stack([price, noise, 2.5 / jnp.sqrt(noise), jnp.where(opens, FLAT, step)], axis=1)
    after, behind = _pilots(None, inputs, pilot, count)
    before, variance, _ = jnp.concatenate([pilot[None], after[:-1]]).T
    unusual = jnp.maximum(jnp.maximum(after[:, 2], behind[:, 2] * hindsight) - USUAL_SURPRISE, 0.0)
    mean, predicted = after[:, 0], variance + inputs[:, 3]
    later, other = jnp.where(hindsight, behind[:, 0], mean), jnp.where(hindsight, behind[:, 0], price)
    pull = jnp.maximum(
        jnp.abs(mean - before), jnp.abs(other - before) * largest / (predicted - step + largest)
    )
    depth = DEPTH if model.heavy_tailed else LIGHT_DEPTH
    windows = Windows(
        low=jnp.minimum(mean, other),
        high=jnp.maximum(mean, other),
        # The prediction bounds the tails or, after a long gap, the trade's own noise does.
        margin=depth * jnp.sqrt(jnp.minimum(predicted, 9 * noise)) + 0.75 + unusual * jnp.sqrt(noise),
        reach=jnp.where(largest > 0, (DEPTH + unusual) * jnp.sqrt(largest) + pull, 0.0),
        level=(jnp.where(opens, later, before) + later) / 2,
    )
    return windows, after


@as_one_kernel
def _pilots(_: None, inputs: Array, first: Array, count: Array) -> tuple[Array, Array]:
    """[trade, field of Pilot] given each trade and those before it, and given it and those after."""

    def forwards(index: Array, carry: tuple[Pilot, Array]) -> tuple[Pilot, Array]:
        pilot, trade = carry[0], row(inputs, index)
        pilot = _observe(pilot._replace(variance=pilot.variance + trade[3]), trade)
        return pilot, with_row(carry[1], jnp.stack(pilot), index)

    def backwards(done: Array, carry: tuple[Pilot, Array]) -> tuple[Pilot, Array]:
        trade = row(inputs, count - 1 - done)
        pilot = _observe(carry[0], trade)
        kept = with_row(carry[1], jnp.stack(pilot), count - 1 - done)
        return pilot._replace(variance=pilot.variance + trade[3]), kept

    blank = jnp.ones((len(inputs), len(Pilot._fields)))
    last, after = lax.fori_loop(0, count, forwards, (Pilot(*first), blank))
    return after, lax.fori_loop(0, count, backwards, (last._replace(variance=jnp.full((), FLAT)), blank))[1]


def _observe(pilot: Pilot, trade: Array) -> Pilot:
    """A Kalman update for noise with exponential tails: a remote print pulls hard, but not harder."""
    (mean, variance, surprise), price, noise, most = pilot, trade[0], trade[1], pilot.variance * trade[2]
    gain = variance / (variance + noise)
    shift = gain * (price - mean)
    mean += jnp.clip(shift, -most, most)
    surprise += FADE * (jnp.minimum(jnp.abs(price - mean) * trade[2], MOST_SURPRISE) - surprise)
    return Pilot(mean, jnp.where(jnp.abs(shift) > most, variance, gain * noise), surprise)
