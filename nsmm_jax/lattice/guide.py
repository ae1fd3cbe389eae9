"""Where to look for the value at each trade.

A robust Kalman filter runs forwards and another backwards. The lattice's window covers both with a
margin, so it is narrow in calm trading and opens ahead of a jump.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.models.base import Model, Params, Trades
from nsmm_jax.runtime.native import as_one_kernel, row, with_row

DEPTH = 5.0  # margins, in standard deviations
FLAT = 1e30  # the variance before a day's first trade
# One guide has typical parameters; the other has the widest that the window must serve.
GUIDES = 2


class Guide(NamedTuple):
    """A rough normal law for the value, in ticks, for each of the GUIDES."""

    mean: Array
    variance: Array


class Plan(NamedTuple):
    """The ground that the filter must cover at a trade, in ticks."""

    low: Array
    high: Array
    margin: Array  # beyond `low` and `high`
    reach: Array  # the longest step to consider
    level: Array  # the value over the gap, roughly


def unseen() -> Guide:
    return Guide(np.ones(GUIDES), np.full(GUIDES, FLAT))  # type: ignore[arg-type]


@as_one_kernel
def look_back(
    model: Model, params: Params, trades: Trades, count: Array, later: Guide
) -> tuple[Guide, Array]:
    """[trade, guide]: the value given this and later trades, for the first `count` trades."""

    def step(done: Array, carry: tuple[Guide, Array]) -> tuple[Guide, Array]:
        (later, means), index = carry, count - 1 - done
        trade = row(trades, index)
        mean, variance = _observe(later, trade["price"], model.noise_variance(params, trade))
        variance += model.move(params, trade).price_moments(mean)[1]
        return Guide(mean, jnp.where(trade["opens"], FLAT, variance)), with_row(means, mean, index)

    return lax.fori_loop(0, count, step, (later, jnp.zeros((len(trades["price"]), GUIDES))))


@as_one_kernel
def look_ahead(
    model: Model, params: Params, trades: Trades, count: Array, earlier: Guide, hindsight: Array | None
) -> tuple[Guide, Plan]:
    """Plans for the first `count` trades. Without `hindsight`, none depends on a later trade."""

    def step(index: Array, carry: tuple[Guide, Array]) -> tuple[Guide, Array]:
        before, plans = carry
        trade = row(trades, index)
        price, opens = trade["price"], trade["opens"]
        noise, moved = (
            model.noise_variance(params, trade),
            model.move(params, trade).price_moments(before.mean)[1],
        )
        predicted = jnp.where(opens, FLAT, before.variance + moved)
        after = _observe(Guide(before.mean, predicted), price, noise)
        later = after.mean if hindsight is None else row(hindsight, index)
        other = price if hindsight is None else later
        pull = jnp.maximum(
            jnp.abs(after.mean - before.mean), jnp.abs(other - before.mean) * moved / predicted
        )
        plan = Plan(
            low=jnp.minimum(after.mean, other).min(),
            high=jnp.maximum(after.mean, other).max(),
            # The prediction bounds the tails or, after a long gap, the trade's own noise does.
            margin=DEPTH * jnp.sqrt(jnp.minimum(predicted, 9 * noise).max()) + 0.75,
            reach=jnp.where(moved > 0, DEPTH * jnp.sqrt(moved) + pull, 0.0).max(),
            level=(jnp.where(opens, later, before.mean)[0] + later[0]) / 2,
        )
        # One array: XLA will not make one kernel of a loop that writes to several side by side.
        return after, with_row(plans, jnp.stack(plan), index)

    last, plans = lax.fori_loop(
        0, count, step, (earlier, jnp.ones((len(trades["price"]), len(Plan._fields))))
    )
    return last, Plan(*plans.T)


def _observe(predicted: Guide, price: Array, noise: Array) -> Guide:
    """A Kalman update for noise with exponential tails: a remote print pulls hard, but not harder."""
    gain = predicted.variance / (predicted.variance + noise)
    shift, most = gain * (price - predicted.mean), predicted.variance * 2.5 / jnp.sqrt(noise)
    variance = jnp.where(jnp.abs(shift) > most, predicted.variance, gain * noise)
    return Guide(predicted.mean + jnp.clip(shift, -most, most), variance)
