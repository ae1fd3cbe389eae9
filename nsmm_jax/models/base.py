"""What a model must say for the filter, the simulator and MCMC to take it as it is.

Prices and values are in ticks and gaps in years. `Trades` holds one array per covariate, or one
number each for a single trade. In the filter every entry of `Params` has a last axis of parameter
nodes, so that one pass serves several parameter vectors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution

from nsmm_jax.data import Tape
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.value import Move
from nsmm_jax.runtime.errors import InputError

Params = dict[str, Any]
Trades = dict[str, Any]
Observer = Callable[[Trades, Array], Array]


@dataclass(frozen=True)
class Parameter:
    """A parameter's meaning, its possible values and its default prior."""

    unit: str
    low: float
    high: float
    prior: Distribution
    example: float  # what the simulator uses unless told otherwise
    too_high: str = ""  # why a fit is refused if its estimate is pressed against `high`


@dataclass(frozen=True)
class Model(ABC):
    """A law for the value and for the price given the value. Equal models share compiled code."""

    hierarchy: Hierarchy

    name: ClassVar[str]
    regimes: ClassVar[int] = 1  # discrete hidden states beside the value, such as the side of the market
    widest_cell: ClassVar[float] = 1.0  # in ticks, unless the value is uncertain over hundreds of them
    clustered: ClassVar[bool] = True  # whether `Params` holds a weight for each class of the hierarchy
    # With jumps and bad prints of its own, a model needs neither remote tails nor cells as fine as a step.
    heavy_tailed: ClassVar[bool] = False

    @classmethod
    def for_tick(cls, tick: float, hierarchy: Sequence[int] | None = None) -> Self:
        return cls(Hierarchy.for_tick(tick) if hierarchy is None else Hierarchy(tuple(hierarchy)))

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The parameters of the posterior. `Params` also holds clustering weights and constants."""

    @abstractmethod
    def start(self, trades: Trades) -> dict[str, float]:
        """Rough values of those parameters, from which to search."""

    @abstractmethod
    def move(self, params: Params, trade: Trades) -> Move:
        """The value's law over the gap that ends at `trade`."""

    @abstractmethod
    def noise_variance(self, params: Params, trade: Trades) -> Array:
        """Roughly the variance of price − value. It places the filter's window and nothing else."""

    @abstractmethod
    def observation(self, params: Params, trade: Trades, value: Array, cell: Array | float) -> Array:
        """[old regime, new regime, value, node]: P(new regime, price | old regime, value).

        `params` has been through `tabulate` and `trade` through `annotate`. Each `value` stands for
        a cell of width `cell`, which is 0 for a point.
        """

    @abstractmethod
    def sample(self, key: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
        """Values and prices for the gaps of `trades`, from the value `start`, for scalar `params`."""

    def covariates(self, tape: Tape, first: Trades | None = None) -> Trades:
        """All that the model reads of a tape. A row depends on no later trade.

        If the tape goes on from an earlier one, `first` holds its first trade's covariates.
        """
        price = tape.price / tape.tick
        return {
            "price": price,
            "grid_price": nearest_tick(price, tape.time_of_day),
            "gap": tape.seconds / tape.market.year_seconds,
            "opens": tape.opens,
            "time_of_day": tape.time_of_day,
        }

    def with_prices(self, trades: Trades, price: Array) -> Trades:
        """The covariates of `trades` had they printed at the sampled `price`, in pure JAX."""
        return trades | {"price": price, "grid_price": price}

    def constants(self, trades: Trades) -> Params:
        """Numbers that are worked out from the tape's times and then held fixed in `Params`."""
        return {}

    def tabulate(self, params: Params) -> Params:
        """`params` with whatever `observation` would otherwise work out at every trade."""
        return params

    def annotate(self, params: Params, trade: Trades) -> Trades:
        """`trade` with whatever `observation` and `cost` would otherwise work out at every cell."""
        return trade

    def observer(self, params: Params, cell: Array) -> Observer:
        """`observation` as a function of a trade and consecutive cells, which may be quicker to look up."""
        return lambda trade, value: self.observation(params, trade, value, cell)

    def jump_density(self, params: Params, trade: Trades) -> Array | float:
        """The chance per tick that, instead of its `move`, the value lands anywhere, in any regime."""
        return 0.0

    def nearer(self, params: Params, trade: Trades, low: Array, high: Array) -> tuple[Trades, Array]:
        """A trade, and the log of a factor, that together observe values in [low, high] as `trade` does.

        This keeps the probability of a remote print from underflowing.
        """
        return trade, jnp.zeros(1)

    def cost(self, params: Params, trade: Trades, value: Array) -> Array:
        """The effective spread; it broadcasts to [regime, value, node]."""
        return 2 * jnp.abs(trade["price"] - value)[:, None]

    @property
    def clustering_names(self) -> tuple[str, ...]:
        return self.hierarchy.names if self.clustered else ()

    def clustering(self, params: Params) -> Array:
        """[class, ...]: the clustering weights."""
        weights = [params[name] for name in self.clustering_names]
        return jnp.stack(weights) if weights else jnp.zeros((0, *jnp.shape(params["sigma"])))

    def clustering_params(self, weights: Sequence[float]) -> dict[str, float]:
        """The weights by name. Classes that they leave out get 0."""
        names = self.clustering_names
        if np.ndim(weights) != 1 or any(weights[len(names) :]):
            raise InputError(
                f"Here the {self.name} model takes {len(names)} clustering probabilities, not {weights}. "
                "Give that many, or another hierarchy."
            )
        return dict(zip(names, [*weights, *[0.0] * len(names)], strict=False))

    def check(self, values: dict[str, float]) -> None:
        """Refuse names that the model lacks and values that are impossible."""
        ranges = {name: (p.low, p.high) for name, p in self.parameters().items()}
        ranges |= dict.fromkeys(self.clustering_names, (0.0, 1.0))
        for name, value in values.items():
            if name not in ranges:
                raise InputError(f"The {self.name} model has no {name!r} here. Use {', '.join(ranges)}.")
            low, high = ranges[name]
            if not isinstance(value, int | float | np.number) or not low <= value <= high:
                raise InputError(
                    f"{name} must be a number from {low:g} to {high:g}, not {value!r}. "
                    "Give rates as fractions: 0.32, not 32."
                )
        if (total := sum(values.get(name, 0.0) for name in self.clustering_names)) > 1 + 1e-9:
            raise InputError(f"The clustering probabilities sum to {total:g}. Keep their sum to at most 1.")


def nearest_tick(price: np.ndarray, time_of_day: np.ndarray) -> np.ndarray:
    """Round to whole ticks. Half ticks go either way by the clock: half to even would fake clustering."""
    rounded = np.rint(price)
    half = np.flatnonzero(np.abs(price - rounded) > 0.5 - 1e-6)
    rounded[half] = np.floor(price[half]) + (time_of_day[half] * np.pi * 1e9 % 1 < 0.5)
    return rounded
