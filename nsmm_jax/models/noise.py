"""Doubly geometric noise V, in ticks: P(0) = 1 − ρ and P(±k) = (1 − ρ) ρ^k / 2."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def decay(rho: ArrayLike, ticks: ArrayLike) -> Array:
    """ρ^ticks, with 0^0 = 1. Unlike `power`, it compiles to vector instructions."""
    return jnp.exp(log_decay(rho, ticks))


def log_decay(rho: ArrayLike, ticks: ArrayLike) -> Array:
    return jnp.where(ticks == 0, 0.0, ticks * jnp.log(rho))


def probability(rho: ArrayLike, noise: ArrayLike) -> Array:
    """P(V = noise)."""
    return (1 - rho) * decay(rho, jnp.abs(noise)) * jnp.where(noise == 0, 1.0, 0.5)


def variance(rho: ArrayLike) -> Array:
    return jnp.multiply(rho, 1 + rho) / jnp.square(1 - rho)


def sample(key: Array, rho: ArrayLike, shape: tuple[int, ...]) -> Array:
    size_key, sign_key = jax.random.split(key)
    # |V| ≥ k has probability ρ^k.
    size = jnp.floor(jax.random.exponential(size_key, shape) / -jnp.log(rho))
    return size * jax.random.rademacher(sign_key, shape)
