"""The law of the unseen value between two trades. Filter, simulator and MCMC all use this one."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri
from jax.scipy.stats import norm
from jax.typing import ArrayLike

LIKELY_SIGMA = 0.8  # a search that starts higher can end with the value chasing the noise


class Move(NamedTuple):
    """log X(next trade) − log X(this trade) is normal with this mean and variance.

    Each field broadcasts to [component, regime, trade]. With several components the law is their
    mixture, by `weight`. With several regimes, the one that the last trade left applies.
    """

    mean: Array
    variance: Array
    weight: Any = 1.0

    def expanded(self) -> "Move":
        """With all three axes in every field."""
        return Move(*jnp.broadcast_arrays(*self, jnp.ones((1, 1, 1)))[:3])

    def log_prob(self, log_return: ArrayLike) -> Array:
        """Each component's log density. Trades with one time stamp share a value, so they have none."""
        return norm.logpdf(log_return, self.mean, jnp.sqrt(self.variance))

    def in_regime(self, regime: Array) -> "Move":
        """[component, ..., trade]: the law in each `regime` [..., trade]."""
        laws = self.expanded()
        trade = np.arange(laws.mean.shape[-1])
        return Move(*(part[:, jnp.minimum(regime, part.shape[1] - 1), trade] for part in laws))

    def at(self, normal: Array, uniform: Array, regime: Array) -> Array:
        """[trade]: log returns from this law, made from `normal` numbers. `uniform` picks the component."""
        mean, variance, weight = self.in_regime(regime)
        chosen = jnp.sum(weight.cumsum(axis=0)[:-1] <= uniform, axis=0, keepdims=True)
        return jnp.take_along_axis(mean + jnp.sqrt(variance) * normal, chosen, axis=0)[0]

    def at_quantile(self, uniform: Any, regime: Array) -> Array:
        """[..., trade]: log returns from this law, made from `uniform` numbers, in each `regime`."""
        mean, variance, weight = self.in_regime(regime)
        within = (uniform - weight.cumsum(axis=0) + weight) / weight
        normal = ndtri(jnp.clip(within, 1e-15, 1 - 1e-15))
        return jnp.sum(
            jnp.where((within >= 0) & (within < 1), mean + jnp.sqrt(variance) * normal, 0.0), axis=0
        )

    def price_moments(self, level: ArrayLike) -> tuple[Array, Array]:
        """Mean and variance of the change in X itself, from X = `level`, to first order in the gap."""
        return (self.mean + self.variance / 2) * level, jnp.square(level) * self.variance


def geometric_brownian(mu: ArrayLike, sigma: ArrayLike, years: ArrayLike) -> Move:
    """dX/X = μ dt + σ dW over a gap of `years`."""
    variance = jnp.square(sigma) * years
    return Move(jnp.multiply(mu, years) - variance / 2, variance)


def rough_sigma(trades: dict[str, Any]) -> float:
    """A volatility from which to search. Noise cancels in the sum of many price changes."""
    price = trades["grid_price"]
    change = np.diff(price, prepend=price[0]) * ~trades["opens"]
    blocks = np.arange(0, len(price), max(len(price) // 200, min(len(price) // 4, 30), 1))
    moved = np.square(np.add.reduceat(change / price, blocks)).sum() + price[0] ** -2 / 4
    return float(min(np.sqrt(moved / max(trades["gap"].sum(), 1e-12)), LIKELY_SIGMA))
