"""The micro-movement model of Spalding, Tsui and Zeng (2006).

The value X is a geometric Brownian motion. A trade's price is Y = b(R[X] + V): R rounds to the
nearest tick, V is doubly geometric noise and b is clustering.
"""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions import Uniform

from nsmm_jax.models import noise
from nsmm_jax.models.base import Model, Observer, Parameter, Params, Trades
from nsmm_jax.models.value import Move, geometric_brownian
from nsmm_jax.runtime.native import read

ROUNDING_VARIANCE = 1 / 12
LIKELY_SIGMA = 0.8  # a search that starts higher can end with the value chasing the noise
TABLE_TAIL = 24  # ticks of the noise's tail that are looked up, which is quicker than working them out
LISTED_CELLS = 384  # around the price, likewise
MOST_POINTS = 8  # over which a cell of several ticks is averaged
TOO_FINE = (
    "The tick is too fine for the NSMM, whose noise spans at most about a thousand ticks. Round the prices "
    "to a coarser tick, about the size of a typical price change."
)


@dataclass(frozen=True)
class NSMM(Model):
    """Parameters μ, σ and ρ, beside the hierarchy's clustering weights."""

    name = "nsmm"

    @staticmethod
    @functools.cache
    def parameters() -> dict[str, Parameter]:
        return {
            "mu": Parameter("a year", -1000.0, 1000.0, Uniform(-20.0, 20.0, validate_args=False), 0.0),
            "sigma": Parameter("a year", 0.0, 20.0, Uniform(0.001, 20.0, validate_args=False), 0.32),
            "rho": Parameter(
                "probability", 0.0, 0.999, Uniform(0.0, 0.999, validate_args=False), 0.2, TOO_FINE
            ),
        }

    def start(self, trades: Trades) -> dict[str, float]:
        price, within = trades["grid_price"], ~trades["opens"]
        change = np.diff(price, prepend=price[0]) * within
        # Noise cancels in the sum of many changes, and shows in the reversal of single ones.
        blocks = np.arange(0, len(price), max(len(price) // 200, min(len(price) // 4, 30), 1))
        moved = np.square(np.add.reduceat(change / price, blocks)).sum() + price[0] ** -2 / 4
        sigma = np.sqrt(moved / max(trades["gap"].sum(), 1e-12))
        product = change[1:] * change[:-1]
        size = max(-np.sum(np.sign(product) * np.abs(product) ** 0.5), 0) / len(price)
        return {
            "mu": 0.0,
            "sigma": float(min(sigma, LIKELY_SIGMA)),
            "rho": float(max(size / (1 + size), 0.05)),
        }

    def move(self, params: Params, trade: Trades) -> Move:
        return geometric_brownian(params["mu"], params["sigma"], trade["gap"])

    def noise_variance(self, params: Params, trade: Trades) -> Array:
        return params["noise_variance"]

    @property
    def _reach(self) -> int:
        """From this distance on, no clustering move explains a price and only the noise's tail does."""
        return int(self.hierarchy.offsets[-1]) + 1

    @property
    def _span(self) -> int:
        return self._reach + TABLE_TAIL

    def tabulate(self, params: Params) -> Params:
        """Add a table of P(Y = y | R[X] = k) by y's residue and k − y, made by composing V and b."""
        hierarchy, rho, weights = self.hierarchy, params["rho"], self.clustering(params)
        arrivals = hierarchy.arrivals(weights)
        span = self._span
        noises = noise.probability(rho, np.arange(-span - self._reach, span + self._reach + 1.0)[:, None])
        arrivals, noises = lax.optimization_barrier((arrivals, noises))
        # A move by `offset` ends at y if the noise was y − offset − k.
        table = sum(
            arrivals[:, i, None] * noises[self._reach + offset :][: 2 * span + 1]
            for i, offset in enumerate(hierarchy.offsets)
        )
        pulled = jnp.sum(hierarchy.mean_move(2)[:, None] * weights, axis=0)
        variance = ROUNDING_VARIANCE + noise.variance(rho) + pulled
        return params | {"table": jnp.reshape(table, (-1, len(rho))), "noise_variance": variance}

    def annotate(self, params: Params, trade: Trades) -> Trades:
        return trade | {"residue": jnp.asarray(trade["grid_price"]).astype(int) % self.hierarchy.period}

    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        if isinstance(cell, float) and cell <= 1:
            return self._at_ticks(params, trade, value)[None, None]
        count = jnp.clip(cell, 1, MOST_POINTS)

        def add_point(k: Array, total: Array) -> Array:
            return total + self._at_ticks(params, trade, value + ((k + 0.5) / count - 0.5) * cell) / count

        nothing = jnp.zeros((len(value), len(params["rho"])))
        return lax.fori_loop(0, count.astype(int), add_point, nothing)[None, None]

    def _at_ticks(self, params: Params, trade: Trades, value: Array) -> Array:
        distance = jnp.floor(value + 0.5) - trade["grid_price"]
        listed = self._listed(params, trade["residue"], distance)
        beyond = jnp.maximum(jnp.abs(distance) - self._span, 0)[:, None]
        return lax.cond(beyond.max() > 0, lambda: listed * noise.decay(params["rho"], beyond), lambda: listed)

    def _listed(self, params: Params, residue: ArrayLike, distance: Array) -> Array:
        """The table's rows for these values of k − y, or its nearest ones."""
        column = (jnp.clip(distance, -self._span, self._span) + self._span).astype(int)
        rows = lax.optimization_barrier(residue * (2 * self._span + 1) + column)
        return params["table"].at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def observer(self, params: Params, cell: Array) -> Observer:
        """Near the price, a run of cells is one slice of a table: many times as quick as cell by cell."""
        nodes, half = len(params["rho"]), LISTED_CELLS // 2
        distances = jnp.floor(np.arange(0.5 - half, half) * cell)
        listed = self._listed(params, np.arange(self.hierarchy.period)[:, None], distances).ravel()
        held = jnp.where(cell <= 1, jnp.minimum(half, self._span / cell), 0)

        def observe(trade: Trades, value: Array) -> Array:
            lowest, steps = value[0], np.arange(len(value))
            first = jnp.floor((lowest + 0.5 - trade["grid_price"]) / cell)
            start = trade["residue"] * LISTED_CELLS + half + first.astype(int)
            return lax.cond(
                (first >= -held) & (first + len(value) <= held),
                lambda: read(listed, start * nodes, len(value) * nodes),
                lambda: self.observation(params, trade, lowest + steps * cell, cell).ravel(),
            ).reshape(1, 1, -1, nodes)

        return observe

    def nearer(self, params: Params, trade: Trades, low: Array, high: Array) -> tuple[Trades, Array]:
        price = jnp.clip(trade["grid_price"], jnp.floor(low) - self._reach, jnp.ceil(high) + self._reach)
        factor = noise.log_decay(params["rho"], jnp.abs(price - trade["grid_price"]))
        return trade | {"grid_price": price}, factor

    def sample(self, key: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
        value_key, noise_key, clustering_key = jax.random.split(key, 3)
        value = start * jnp.exp(jnp.cumsum(self.move(params, trades).sample(value_key)))
        noisy = jnp.floor(value + 0.5) + noise.sample(noise_key, params["rho"], value.shape)
        return value, self.hierarchy.sample(clustering_key, self.clustering(params), noisy)
