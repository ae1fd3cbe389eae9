"""Price clustering: the pull of a price to the closest member of a rounder class."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError

NAMES = ("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta")
LONGEST_PERIOD = 256
# By the tick's leading digits. A pull to whole dollars would move a penny trade by up to 50 cents.
DECIMAL_STEPS = {1.0: (10, 5), 2.0: (5,), 2.5: (4, 2), 5.0: (2,)}


@dataclass(frozen=True)
class Hierarchy:
    """Classes of round prices, roundest first, by their spacing in ticks.

    On sixteenths (16, 8, 4, 2) gives integers, halves, odd quarters and odd eighths, and the odd
    sixteenths form a last class. A price moves to the closest member of each rounder class k with
    probability `weights[k]`, and otherwise stays. A tie splits evenly.
    """

    steps: tuple[int, ...]

    def __post_init__(self) -> None:
        chain = (*self.steps, 1)
        whole = all(isinstance(step, Integral) and 1 < step <= LONGEST_PERIOD for step in self.steps)
        if not whole or any(coarse <= fine or coarse % fine for coarse, fine in pairwise(chain)):
            raise InputError(
                f"A hierarchy lists spacings of 2 to {LONGEST_PERIOD} ticks, each a multiple of the next, "
                f"such as (16, 8, 4, 2) or (10, 5), not {self.steps}."
            )

    @classmethod
    def for_tick(cls, tick: float) -> "Hierarchy":
        """Halvings of one currency unit for binary fractions; dimes and nickels for pennies."""
        halvings = round(-math.log2(tick))
        if 1 <= halvings <= len(NAMES) and math.isclose(tick, 2.0**-halvings):
            return cls(tuple(2**k for k in range(halvings, 0, -1)))
        return cls(DECIMAL_STEPS.get(float(f"{tick:.6e}".split("e")[0]), ()))

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[: len(self.steps)]

    @property
    def period(self) -> int:
        return self.steps[0] if self.steps else 1

    @property
    def offsets(self) -> np.ndarray:
        """Every move that a price can make, in ticks."""
        return np.arange(-(self.period // 2), self.period // 2 + 1)

    @functools.cached_property
    def classes(self) -> np.ndarray:
        """The class of each residue of the price in ticks."""
        residue = np.arange(self.period)
        return sum((residue % step != 0 for step in self.steps), np.zeros(self.period, int))

    @functools.cached_property
    def pulls(self) -> np.ndarray:
        """[class, residue, offset]: the law of the move, given a pull to that class."""
        lands_in = self.classes[(np.arange(self.period)[:, None] + self.offsets) % self.period]
        target = np.arange(len(self.steps))[:, None, None]
        allowed = np.where(self.classes[:, None] > target, lands_in == target, self.offsets == 0)
        distance = np.where(allowed, np.abs(self.offsets), np.inf)
        closest = distance == distance.min(axis=-1, keepdims=True)
        return closest / closest.sum(axis=-1, keepdims=True)

    @functools.cached_property
    def sources(self) -> np.ndarray:
        """[residue, offset]: the chance of that move to this residue, given a pull to its class."""
        came_from = (np.arange(self.period)[:, None] - self.offsets) % self.period
        return self.pulls[:, came_from, np.arange(len(self.offsets))].sum(axis=0) * (self.offsets != 0)

    def chances(self, weights: Sequence[ArrayLike], residue: Array) -> tuple[Array, Array]:
        """That a price at `residue` stays there, and that a less round one is pulled to its class."""
        stays, attracts = jnp.ones_like(residue), jnp.zeros_like(residue)
        for step, weight in reversed(list(zip(self.steps, weights, strict=True))):
            member = jnp.floor((residue + 0.5) / step) * step == residue
            stays, attracts = stays - ~member * weight, jnp.where(member, weight, attracts)
        return jnp.where(stays < 0, 0.0, stays), attracts

    def moves(self, weights: ArrayLike) -> Array:
        """[residue, offset, ...]: P(move by offset | residue), for `weights` [class, ...]."""
        return self._mix(self.pulls, jnp.asarray(weights))

    def arrivals(self, weights: ArrayLike) -> Array:
        """The same probabilities, listed by the residue at which each move ends."""
        came_from = (np.arange(self.period)[:, None] - self.offsets) % self.period
        return self._mix(self.pulls[:, came_from, np.arange(len(self.offsets))], jnp.asarray(weights))

    def _mix(self, pulls: np.ndarray, weights: Array) -> Array:
        stay = np.broadcast_to(self.offsets == 0, pulls.shape[1:])
        each = (..., *[None] * (weights.ndim - 1))
        mixed = stay[each] + jnp.zeros(weights.shape[1:])
        for pull, weight in zip(pulls, weights, strict=True):
            mixed += (pull - stay)[each] * weight
        return jnp.where(mixed < 0, 0.0, mixed)

    def mean_move(self, power: int = 1) -> np.ndarray:
        """E|move|^power for a pull to each class, from a uniform residue."""
        return (self.pulls @ np.abs(self.offsets) ** power).mean(axis=-1)

    def sample(self, key: Array, weights: ArrayLike, ticks: Array) -> Array:
        """Prices in whole ticks, after clustering."""
        below = jnp.cumsum(self.moves(weights), axis=1)[ticks.astype(int) % self.period]
        chosen = jnp.sum(below < below[..., -1:] * (1 - jax.random.uniform(key, (*ticks.shape, 1))), axis=-1)
        return ticks + self.offsets[0] + chosen
