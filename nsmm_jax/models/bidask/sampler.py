"""Prices from the bid-ask model, given the values. Each depends on those before, so this is a scan."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.bidask.history import History, blank_history, recall, remember
from nsmm_jax.models.bidask.laws import BAD_PRINT_SCALE

DRAWS = ("bad", "continues", "flips", "walks", "round", "first", "second")


def sample_prices(
    key: Array,
    params: Params,
    trades: Trades,
    value: Array,
    odds: Callable[[Params, Trades], Trades],
    round_step: int,
) -> Array:
    """Prices in ticks. `odds` gives the chances that govern one trade, from its history."""

    def next_trade(carry: tuple[History, Array], row: tuple) -> tuple[tuple[History, Array], Array]:
        (past, side), (trade, value, draw) = carry, row
        midpoint, opens = trade["midpoint"], trade["opens"]
        past = recall(past, jnp.rint(value), opens)
        chance = odds(params, trade | past._asdict())
        bad, continues = draw["bad"] < params["bad_prints"], draw["continues"] < chance["continues"]
        side *= jnp.where((draw["flips"] < chance["flips"]) & ~(bad | continues | midpoint), -1.0, 1.0)

        markup = -chance["markup"] * jnp.log(draw["first"] * draw["second"])
        grid = jnp.where(draw["round"] < params["round_share"], round_step, 1)
        quote = side * grid * jnp.ceil((side * value + markup) / grid)
        steps = 1 + jnp.floor(-jnp.log(draw["first"]) / params["walk_decay"])
        walked = past.last + side * steps * (draw["walks"] < chance["walks"])
        centred = 2 * draw["first"] - 1
        remote = past.last * (1 + BAD_PRINT_SCALE * centred * jnp.sqrt(2 / (1 - centred**2)))

        unrounded = jnp.where(bad, remote, value + chance["midpoint_reach"] * centred)
        on_grid = jnp.where(bad, jnp.rint(remote), jnp.where(continues, walked, quote))
        price = jnp.maximum(jnp.where(midpoint, jnp.floor(unrounded) + 0.5, on_grid), 1.0)
        return (remember(past, jnp.ceil(price), midpoint, opens), side), price

    uniforms = jax.random.uniform(key, (len(DRAWS), len(value)), minval=1e-12)
    rows = {"midpoint": jnp.zeros(len(value), bool)} | trades, value, dict(zip(DRAWS, uniforms, strict=True))
    start = blank_history(jnp.rint(value[0])), jnp.ones(())
    return lax.scan(next_trade, start, rows)[1]
