"""Draws of the hidden regimes and of the value, for any `Model`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from nsmm_jax.models.base import Params, Trades


def draw_regimes(key: Array, switches: Array, opens: Array) -> tuple[Array, Array]:
    """[trade]: the regime before each and after it. A day starts from any, with equal chances."""
    luck, fresh = jax.random.uniform(key, (2, len(opens)))
    count = switches.shape[1]
    following = jnp.sum(switches.cumsum(axis=2)[..., :-1] <= luck[:, None, None], axis=2)

    def step(regime: Array, row: tuple[Array, Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        before = jnp.where(row[0], row[1], regime)
        return row[2][before], (before, row[2][before])

    anew = (fresh * count).astype(int)
    return lax.scan(step, anew[0], (opens, anew, following))[1]


def draw_values(model: Any, key: Array, params: Params, trades: Trades, regime: Array, start: Array) -> Array:
    """From the value `start`; if it has an entry for each trade, each day starts from its own."""
    size = len(regime)
    normal, luck = jax.random.normal(key, (size,)), jax.random.uniform(jax.random.fold_in(key, 0), (size,))
    restarts = jnp.logical_and(trades["opens"], jnp.ndim(start) > 0)
    start = jnp.broadcast_to(start, (size,))
    if not model.reverts:
        total = jnp.cumsum(model.move(params, trades, start).at(normal, luck, regime))
        opening = lax.cummax(jnp.arange(size) * restarts)
        return start[opening] * jnp.exp(total - jnp.where(restarts[opening], total[opening], 0.0))

    def step(value: Array, row: tuple) -> tuple[Array, Array]:
        trade, restart, first, *draws = jax.tree.map(lambda entry: entry[None], row)
        value = jnp.where(restart, first, value * jnp.exp(model.move(params, trade, value).at(*draws)))
        return value, value[0]

    return lax.scan(step, start[:1], (trades, restarts, start, normal, luck, regime))[1]
