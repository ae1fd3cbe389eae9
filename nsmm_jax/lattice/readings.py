"""What is read off the value's law at a trade."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from nsmm_jax.models.base import Model, Params, Trades


class Moments(NamedTuple):
    """[node]: sums over the window of the mass times 1, value − price, its square, and the cost."""

    total: Array
    offset: Array
    square: Array
    cost: Array


class Reading(NamedTuple):
    """[..., node], in ticks, as JAX or NumPy arrays."""

    log_likelihood: Any  # log P(price | earlier trades); 0 where the day opens
    lost: Any  # 1 if that is below 1e-300, where float64 can no longer tell how far below
    offset: Any  # E[value] − price
    variance: Any
    spread: Any  # E[cost]
    spread_variance: Any
    spread_plugin: Any  # 2 |price − E[value]|


def no_moments(nodes: int) -> Moments:
    return Moments(*[jnp.zeros(nodes)] * len(Moments._fields))


def add_up(mass: Array, factor: ArrayLike = 1.0) -> Array:
    """Σ mass × factor over regimes and values, written out: `sum` would not use vector instructions."""
    factor = jnp.broadcast_to(factor, (*mass.shape[:2], jnp.atleast_1d(factor).shape[-1]))
    terms = [
        lax.slice(mass, (regime, i, 0), (regime + 1, i + 1, mass.shape[2]))
        * lax.slice(factor, (regime, i, 0), (regime + 1, i + 1, factor.shape[2]))
        for regime, i in np.ndindex(mass.shape[:2])
    ]
    return functools.reduce(jnp.add, (sum(terms[start + 4 :: 4], terms[start]) for start in range(4)))[0, 0]


def add_moments(
    moments: Moments,
    model: Model,
    params: Params,
    trade: Trades,
    value: Array,
    mass: Array,
    add: Callable[..., Array] = add_up,
) -> Moments:
    """`moments` with one chunk's `mass` [regime, value, node] added."""
    offset = (value - trade["price"])[:, None]
    cost = model.cost(params, trade, value)
    factors: tuple[ArrayLike, ...] = (1.0, offset, offset * offset, cost)
    return Moments(*(before + add(mass, factor) for before, factor in zip(moments, factors, strict=True)))


def reading(moments: Moments, log_likelihood: Array, lost: Array) -> Reading:
    per_mass = 1 / jnp.maximum(moments.total, 1e-300)
    offset, square, spread = (part * per_mass for part in moments[1:])
    spread_variance = jnp.maximum(4 * square - spread**2, 0.0)
    variance = jnp.maximum(square - offset**2, 0.0)
    return Reading(log_likelihood, lost * 1.0, offset, variance, spread, spread_variance, 2 * jnp.abs(offset))
