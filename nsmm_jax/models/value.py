"""The law of the unseen value between two trades. Filter, simulator and MCMC all use this one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import norm
from jax.typing import ArrayLike


class Move(NamedTuple):
    """log X(next trade) − log X(this trade) is normal with this mean and variance."""

    mean: Array
    variance: Array

    def log_prob(self, log_return: ArrayLike) -> Array:
        """The log density. Trades with one time stamp share a value, so they have none."""
        return norm.logpdf(log_return, self.mean, jnp.sqrt(self.variance))

    def sample(self, key: Array) -> Array:
        return self.mean + jnp.sqrt(self.variance) * jax.random.normal(key, jnp.shape(self.variance))

    def price_moments(self, level: ArrayLike) -> tuple[Array, Array]:
        """Mean and variance of the change in X itself, from X = `level`, to first order in the gap."""
        return (self.mean + self.variance / 2) * level, jnp.square(level) * self.variance


def geometric_brownian(mu: ArrayLike, sigma: ArrayLike, years: ArrayLike) -> Move:
    """dX/X = μ dt + σ dW over a gap of `years`."""
    variance = jnp.square(sigma) * years
    return Move(jnp.multiply(mu, years) - variance / 2, variance)
