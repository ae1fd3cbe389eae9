"""The exact filter of the hidden side, in pure JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.history import PAST
from nsmm_jax.models.book.laws import transitions

NO_BELIEF = np.full(3, 1 / 3)
READS = (*PAST, "opens", "side")


def forward(weights: Array, belief: Array | np.ndarray) -> Array:
    """[trade, old side, new side]: P(both sides, this trade | those before), given `laws.transitions`."""

    def step(belief: Array, weight: Array) -> tuple[Array, Array]:
        new = belief[0] * weight[0] + belief[1] * weight[1] + belief[2] * weight[2]
        return new / (new[0] + new[1] + new[2]), belief

    weights = jnp.moveaxis(weights, -1, 0)
    return lax.scan(step, jnp.asarray(belief), weights)[1][:, :, None] * weights


def log_likelihood(params: Params, trades: Trades) -> Array:
    """log P(prices, and any stated sides | params), untempered."""
    return jnp.log(forward(transitions(params, trades), NO_BELIEF).sum((1, 2))).sum()


def counted(weights: Array, trades: Trades) -> Array:
    """A trade that is not `counted` leaves the belief as it was."""
    return jnp.where(trades["counted"], weights, jnp.eye(3)[:, :, None])


def scored(params: Params, trades: Trades, belief: Array) -> tuple[Array, Params]:
    """`forward`, and each trade's share of the score of the trades that are `counted`, for `params` [trade].

    By Fisher's identity the score is the mean, over the sides given all the trades, of the score that
    they would give if they were seen. The backward pass supplies that mean.
    """
    weights, pull_back = jax.vjp(lambda each: transitions(each, trades), params)
    weights = counted(weights, trades)
    joint = forward(weights, belief)
    chance = joint.sum((1, 2))
    before = jnp.concatenate([belief[None], (joint.sum(1) / chance[:, None])[:-1]])

    def step(later: Array, weight: Array) -> tuple[Array, Array]:
        return weight[:, 0] * later[0] + weight[:, 1] * later[1] + weight[:, 2] * later[2], later

    later = lax.scan(step, jnp.ones(3), jnp.moveaxis(weights / chance, -1, 0), reverse=True)[1]
    return joint, pull_back(before.T[:, None] * later.T * (trades["counted"] / chance))[0]
