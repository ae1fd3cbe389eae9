"""Doubly geometric noise V, in ticks: P(0) = 1 − ρ and P(±k) = (1 − ρ) ρ^k / 2."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def probabilities(rho: ArrayLike, farthest: int) -> Array:
    """P(V = k) for k from −`farthest` to `farthest`. Whole powers keep the derivative right at ρ = 0."""
    size = np.abs(np.arange(-farthest, farthest + 1))
    powers = jnp.ones(1)
    while len(powers) <= farthest:
        powers = jnp.append(powers, powers * rho ** len(powers))
    return (1 - rho) * powers[size] * np.where(size == 0, 1.0, 0.5)


def variance(rho: ArrayLike) -> Array:
    return jnp.multiply(rho, 1 + rho) / jnp.square(1 - rho)


def sample(key: Array, rho: ArrayLike, shape: tuple[int, ...]) -> Array:
    size_key, sign_key = jax.random.split(key)
    # |V| ≥ k has probability ρ^k.
    size = jnp.floor(jax.random.exponential(size_key, shape) / -jnp.log(rho))
    return size * jax.random.rademacher(sign_key, shape)
