"""Where each price falls in its forecast from the trades before it."""

import jax
import jax.numpy as jnp
from jax import Array

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.forward import NO_BELIEF, forward
from nsmm_jax.models.book.laws import SIDES, SWEEP_TAIL, order, step_beyond, transitions


@jax.jit
def ranks(params: Params, trades: Trades, uniform: Array) -> Array:
    """P(a lower price) + `uniform` × P(the same price). These are uniform if the law of trades is right."""
    after = forward(transitions(params, trades), NO_BELIEF).sum(1)
    before = jnp.roll(after / after.sum(1, keepdims=True), 1, axis=0).T
    lower, higher = (
        jnp.sum(before[:, None] * _below(params, trades, trades["change"] + edge), axis=(0, 1))
        for edge in (-0.25, 0.25)
    )
    return lower + uniform * (higher - lower)


def _below(params: Params, trades: Trades, x: Array) -> Array:
    """[old side, new side, trade]: P(new side, change < x | old side), for an x that no change equals."""
    old, new, before = SIDES[:, None, None], SIDES[None, :, None], trades["before"]
    law = order(params, trades, old, new)
    on_grid, between = (
        step_beyond((law.shift - (edge - before)) / law.scale, params["fat_tail"])
        for edge in (jnp.floor(before + x) + 0.5, jnp.rint(before + x))
    )
    moved = law.between * between + (1 - law.between) * on_grid
    exact = jnp.where(new == old, 0.0, trades["way_back"]) < x
    new_order = law.side * (law.sticks * exact + (1 - law.sticks) * moved)

    stride = params["stride"] * law.half_spread
    further = params["sweep"] * (stride / (stride + jnp.floor(jnp.abs(x)))) ** SWEEP_TAIL * (new * x > 0)
    old_order = (new == old) * jnp.where(x > 0, 1 - further, further)
    return law.goes_on * old_order + (1 - law.goes_on) * new_order
