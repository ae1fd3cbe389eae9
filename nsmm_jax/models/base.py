"""What a model must say for the filters, the simulator and MCMC to take it as it is.

Prices and values are in ticks and gaps in years. `Trades` holds one array for each covariate. A law is
worked out for many trades at once: covariates and parameters broadcast along a last axis of trades.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution

from nsmm_jax.data import Tape
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.runtime.errors import InputError

Params = dict[str, Any]
Trades = dict[str, Any]

NO_CLASSES = Hierarchy(())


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
class BaseModel(ABC):
    """What every model says, whatever its hidden state. Equal models share compiled code."""

    hierarchy: Hierarchy = NO_CLASSES

    name: ClassVar[str]
    observes: ClassVar[tuple[str, ...]] = ("price",)  # the columns whose probability the likelihood is
    clustered: ClassVar[bool] = False  # whether `Params` holds a weight for each class of the hierarchy

    @classmethod
    def for_tick(cls, tick: float, hierarchy: Sequence[int] | None = None) -> Self:
        return cls(hierarchy=Hierarchy.for_tick(tick) if hierarchy is None else Hierarchy(tuple(hierarchy)))

    def for_tape(self, tape: Tape) -> Self:
        """The model as it suits the columns that this tape has."""
        return self

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """The parameters of the posterior. `Params` also holds clustering weights and constants."""

    @abstractmethod
    def start(self, trades: Trades) -> dict[str, float]:
        """Rough values of those parameters, from which to search."""

    @abstractmethod
    def sample(self, key: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
        """Values and prices for the gaps of `trades`, from the value `start`, for scalar `params`."""

    def sample_columns(self, key: Array, params: Params, trades: Trades, start: Array) -> Trades:
        """The same as `value` and `price`, with every other column that the model observes."""
        return dict(zip(("value", "price"), self.sample(key, params, trades, start), strict=True))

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

    def temper(self, trades: Trades) -> float:
        """The power to which a fit raises the likelihood."""
        return 1.0

    def whole_sigma(self, params: Params, tape: Tape) -> np.ndarray | None:
        """[node]: the volatility that `params` [node] imply, unless it is plainly the parameter `sigma`."""
        return None

    def untempered(self) -> Self:
        """The same model with a power of 1, for evidences and for checks against MCMC."""
        return self

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return *self.parameters(), *self.clustering_names

    @property
    def constant_names(self) -> tuple[str, ...]:
        return tuple(self.constants(blank_trades()))

    @property
    def clustering_names(self) -> tuple[str, ...]:
        return self.hierarchy.names if self.clustered else ()

    def clustering(self, params: Params) -> Array:
        """[class, ...]: the clustering weights."""
        return jnp.array([params[name] for name in self.clustering_names], float)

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


def blank_trades(*columns: str) -> Trades:
    """Covariates of the right types, with these further columns, for when their values do not matter."""
    names = "price", "grid_price", "gap", "time_of_day", *columns
    return {name: np.ones(3) for name in names} | {"opens": np.zeros(3, bool)}


def nearest_tick(price: np.ndarray, time_of_day: np.ndarray) -> np.ndarray:
    """Round to whole ticks. Half ticks go either way by the clock: half to even would fake clustering."""
    rounded = np.rint(price)
    half = np.flatnonzero(np.abs(price - rounded) > 0.5 - 1e-6)
    rounded[half] = np.floor(price[half]) + (time_of_day[half] * np.pi * 1e9 % 1 < 0.5)
    return rounded
