"""The micro-movement model of Spalding, Tsui and Zeng (2006).

The value X is a geometric Brownian motion. A trade's price is Y = b(R[X] + V): R rounds to the
nearest tick, V is doubly geometric noise and b is clustering.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, Uniform

from nsmm_jax.models import noise
from nsmm_jax.models.base import NO_CLASSES, Parameter, Params, Trades
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.model import Model
from nsmm_jax.models.stated.laws import ROUNDING_VARIANCE
from nsmm_jax.models.stated.rounded import TINY, Rounded
from nsmm_jax.runtime.native import exp_of_negative, look_up, stored

LEAST_RHO = 1e-150  # in the noise's tail, so that its logarithm is finite
TOO_WILD = (
    "These prices would need a volatility of over 2,000% a year. Check that they are one symbol's, and "
    "that their times are right."
)
TOO_FINE = (
    "The tick is too fine for the NSMM, whose noise spans at most about a thousand ticks. Round the prices "
    "to a coarser tick, about the size of a typical price change."
)


@dataclass(frozen=True)
class NSMM(Model):
    """Parameters μ, σ and ρ, beside the hierarchy's clustering weights.

    `priors` and `price` are the whole model. The methods after them make it several times faster.
    """

    hierarchy: Hierarchy = NO_CLASSES

    name = "nsmm"
    clustered = True

    priors = {
        "mu": Parameter("a year", -1000.0, 1000.0, Uniform(-20.0, 20.0, validate_args=False), 0.0),
        "sigma": Parameter("a year", 0.0, 20.0, Uniform(0.001, 20.0, validate_args=False), 0.32, TOO_WILD),
        "rho": Parameter("probability", 0.0, 0.999, Uniform(0.0, 0.999, validate_args=False), 0.2, TOO_FINE),
    }

    def price(self, params: Params, trade: Trades, value: Array) -> "Printed":
        return Printed(jnp.floor(value + 0.5), params["rho"], self.clustering(params), self.hierarchy)

    def start(self, trades: Trades) -> dict[str, float]:
        """Noise shows in the reversal of single price changes, and in any change within one time stamp."""
        price = trades["grid_price"]
        change = np.diff(price, prepend=price[0]) * ~trades["opens"]
        product = change[1:] * change[:-1]
        size = max(-np.sum(np.sign(product) * np.abs(product) ** 0.5), 0) / len(price)
        size = max(size, np.mean(np.abs(change) * (trades["gap"] == 0)) / 2)
        return super().start(trades) | {"rho": float(max(size / (1 + size), 0.05))}

    def noise_variance(self, params: Params, trade: Trades) -> Array:
        return params["noise_variance"]

    @property
    def _reach(self) -> int:
        """From this distance on, no clustering move explains a price and only the noise's tail does."""
        return int(self.hierarchy.offsets[-1]) + 1

    def tabulate(self, params: Params) -> Params:
        """Add a table of the chance that noise takes k to a price from which a pull would end at y."""
        hierarchy, rho, reach = self.hierarchy, params["rho"], self._reach
        noise_needed = 2 * reach + hierarchy.offsets[:, None] + np.arange(-reach, reach + 1)
        table, slope = jax.jvp(
            lambda at: (hierarchy.sources @ noise.probabilities(at, 2 * reach)[noise_needed]).ravel(),
            (rho,),
            (jnp.ones(()),),
        )
        pulled = hierarchy.mean_move(2) @ self.clustering(params)
        return params | {
            "pulled": table,
            "pulled_slope": slope,
            "tabulated_rho": rho[None],
            "log_rho": jnp.log(rho + LEAST_RHO),
            "noise_variance": ROUNDING_VARIANCE + noise.variance(rho) + pulled,
        }

    def annotate(self, params: Params, trade: Trades) -> Trades:
        price, period = trade["grid_price"], self.hierarchy.period
        residue = price - jnp.floor((price + 0.5) / period) * period
        stays, attracts = self.hierarchy.chances([params[name] for name in self.clustering_names], residue)
        return {
            "grid_price": price,
            "centre": residue * (2 * self._reach + 1) + self._reach,
            "stays": stays * (1 - params["rho"]),
            "attracts": attracts,
            # Zero, but it carries the table's derivative in ρ.
            "attracts_more": attracts * (params["rho"] - params["tabulated_rho"]),
            "log_rho": params["log_rho"],
        }

    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        """The noise reaches the price, which stays; or it reaches another, which is pulled there."""
        distance = jnp.floor(value + 0.5) - trade["grid_price"]
        listed = jnp.clip(distance, -self._reach, self._reach)
        entry = stored((trade["centre"] + listed).astype(jnp.int32))
        pulled, slope = stored([look_up(params[name], entry) for name in ("pulled", "pulled_slope")])
        direct, tail = stored(
            [exp_of_negative(trade["log_rho"] * jnp.abs(ticks)) for ticks in (distance, distance - listed)]
        )
        stayed = trade["stays"] * jnp.where(distance == 0, 1.0, direct / 2)
        return (stayed + (trade["attracts"] * pulled + trade["attracts_more"] * slope) * tail)[None, None]

    def nearer(self, params: Params, trade: Trades, low: Array, high: Array) -> tuple[Trades, Array]:
        """Whole periods nearer, so that the price stays in its class."""
        price, period = trade["grid_price"], self.hierarchy.period
        beyond = price - jnp.clip(price, jnp.floor(low) - self._reach, jnp.ceil(high) + self._reach)
        shift = jnp.trunc(beyond / period) * period
        return trade | {"grid_price": price - shift}, params["log_rho"] * jnp.abs(shift)

    def sample_trades(
        self, key: Array, params: Params, trades: Trades, value: Array, regime: Array
    ) -> Trades:
        return {"price": self.price(params, trades, value).sample(key)}


class Printed(Distribution):
    """A `rounded` value, after noise and clustering."""

    support = Rounded.support
    pytree_data_fields, pytree_aux_fields = ("rounded", "rho", "weights"), ("hierarchy",)

    def __init__(self, rounded: Array, rho: Array, weights: Array, hierarchy: Hierarchy) -> None:
        self.rounded, self.rho, self.weights, self.hierarchy = rounded, rho, weights, hierarchy
        super().__init__(jnp.shape(rounded), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        _, noise_key, clustering_key = jax.random.split(key, 3)
        noisy = self.rounded + noise.sample(noise_key, self.rho, self.shape(sample_shape))
        return self.hierarchy.sample(clustering_key, self.weights, noisy)

    def log_prob(self, value: Array, intermediates: list | None = None) -> Array:
        hierarchy, price = self.hierarchy, jnp.asarray(value, int)
        size = jnp.abs((price - self.rounded)[..., None] - hierarchy.offsets)
        noisy = (1 - self.rho) * jnp.where(size == 0, 1.0, (self.rho + LEAST_RHO) ** size / 2)
        return jnp.log(jnp.sum(noisy * hierarchy.arrivals(self.weights)[price % hierarchy.period], -1) + TINY)
