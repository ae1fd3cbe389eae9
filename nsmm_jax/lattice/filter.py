"""What any filter gives: the log-likelihood and its exact score for each stretch of a tape.

The posterior, the result of a fit and live use know a filter through this interface alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nsmm_jax.models.base import BaseModel, Params, Trades

Span = tuple[int, int]


class Reading(NamedTuple):
    """What is read off the hidden state's law at a trade, or the sum of that over trades. In ticks."""

    log_likelihood: Any  # log P(trade | earlier trades); 0 where the day opens
    lost: Any  # 1 if that is too small for float64 to tell how small
    offset: Any  # E[value] − price
    variance: Any  # of the value
    spread: Any  # E[cost]
    spread_variance: Any
    spread_plugin: Any  # 2 |price − E[value]|
    buy: Any  # the probability that the trade is a buy


def named(readings: np.ndarray) -> Reading:
    """The last axis as the fields of a Reading."""
    return Reading(*np.moveaxis(readings, -1, 0))


class Sums(NamedTuple):
    readings: np.ndarray  # [node, stretch, field of Reading]
    scores: np.ndarray  # [node, stretch, parameter], in the order of the model's `parameter_names`


class Filter(ABC):
    """A model's filter on one tape. A node is one value of the parameters.

    A filter that puts a continuous state on a lattice is exact only as its `cell` shrinks, with an error
    that falls as the cell's square. Any other ignores the `cell`.
    """

    model: BaseModel
    ends: np.ndarray  # [stretch] the trades up to the end of each
    memory: int  # trades after which a fresh start is forgotten
    window_loss: float = 0.0  # about the most log-likelihood that a pass has lost over its windows' edges

    @abstractmethod
    def log_likelihood(self, params: Params, cell: float) -> np.ndarray:
        """[node, stretch], for `params` [node]."""

    @abstractmethod
    def sums(self, params: Params, cell: float) -> Sums:
        """Readings and scores, for `params` [node]."""

    @abstractmethod
    def excerpt(self, spans: Sequence[Span]) -> Self:
        """A filter whose stretches are these `spans`, each led in by trades that do not count."""

    @abstractmethod
    def trace(self, params: Params, cell: float) -> tuple[np.ndarray, np.ndarray]:
        """[trade, field of Reading] given the trades up to each, and given its whole day, at one node."""

    @abstractmethod
    def advance(self, params: Params, cell: float, trades: Trades, state: Any) -> tuple[Any, np.ndarray]:
        """The state after further `trades`, and their filtered readings. It is None where a day opens."""

    def cells(self, params: Params) -> tuple[float, float]:
        """The coarsest cell worth trying at this node, and the finest affordable. Zeros if exact."""
        return 0.0, 0.0

    def rough(self) -> Self:
        """A filter to search with. It may be less exact, and need read nothing but the log-likelihood."""
        return self

    def cost_variance(self, params: Params, cell: float) -> np.ndarray:
        """[stretch]: the mean square error of the summed `spread`, at one node."""
        nodes = {name: np.atleast_1d(value) for name, value in params.items()}
        return named(self.sums(nodes, cell).readings[0]).spread_variance
