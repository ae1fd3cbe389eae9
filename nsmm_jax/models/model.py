"""A model whose hidden state is the value, and perhaps a regime. The lattice filter takes any of them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.value import Move


@dataclass(frozen=True)
class Model(BaseModel):
    """A law for the value's move, and one for what a trade shows given the value."""

    regimes: ClassVar[int] = 1  # discrete hidden states beside the value, such as the side of the market
    widest_cell: ClassVar[float] = 1.0  # in ticks; over a wider one, `observation` is averaged at points
    reverts: ClassVar[bool] = False  # whether `move` depends on the value, as mean reversion does
    # With jumps and bad prints of its own, a model needs neither remote tails nor cells as fine as a step.
    heavy_tailed: ClassVar[bool] = False

    @abstractmethod
    def move(self, params: Params, trade: Trades, value: Array) -> Move:
        """The law of the log return from `value`, over the gap that ends at `trade`."""

    @abstractmethod
    def noise_variance(self, params: Params, trade: Trades) -> Array:
        """Roughly the variance of price − value. It places the filter's window and nothing else."""

    @abstractmethod
    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        """[old regime, new regime, value, trade]: P(new regime, what is observed | old regime, value).

        `params` has been through `tabulate`, `trade` through `annotate`, and `value` is [value, trade]. Each
        value stands for a cell of width `cell`, which is 0 for a point.
        """

    def tabulate(self, params: Params) -> Params:
        """Scalar `params`, with whatever the laws would otherwise work out at every trade.

        Scores pass through the numbers that it adds, but not through its arrays.
        """
        return params

    def annotate(self, params: Params, trade: Trades) -> Trades:
        """What `observation` is given of a trade: whatever it would otherwise work out at every value."""
        return trade

    def jump_density(self, trade: Trades) -> Array | float:
        """The chance per tick that, instead of its `move`, the value lands anywhere, in any regime."""
        return 0.0

    def nearer(self, params: Params, trade: Trades, low: Array, high: Array) -> tuple[Trades, Array]:
        """A trade, and the log of a factor, that together observe values in [low, high] as `trade` does.

        This keeps the probability of a remote print from underflowing.
        """
        return trade, jnp.zeros_like(low)

    def cost(self, params: Params, trade: Trades, value: Array) -> Array:
        """The effective spread; it broadcasts to [regime, value, trade]."""
        return 2 * jnp.abs(trade["price"] - value)

    def buys(self, trade: Trades, value: Array) -> Array:
        """1 where the trade is a buy; it broadcasts likewise."""
        return 1.0 * (trade["price"] > value)
