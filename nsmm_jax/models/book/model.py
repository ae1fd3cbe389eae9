"""The book model, as the rest of the package sees it."""

import dataclasses
from typing import ClassVar, Self

import jax
import numpy as np
from jax import Array

from nsmm_jax.data import Tape
from nsmm_jax.measures.quoted import stated_sides
from nsmm_jax.models.base import BaseModel, Parameter, Params, Trades
from nsmm_jax.models.book import sampler
from nsmm_jax.models.book.history import PAST, columns, history
from nsmm_jax.models.book.memory import Memory
from nsmm_jax.models.book.parameters import parameters

WORTH = 1000  # trades: the most that a tape's likelihood counts for
UNRELATED = 0.1  # the agreement of sides with price changes, below which they tell nothing


@dataclasses.dataclass(frozen=True)
class Book(BaseModel):
    """Orders meet sticky quotes (`laws`), and the midpoint lies where quoted tapes put it (`midpoint`)."""

    sides: int = 0  # 1 to observe the tape's sides, −1 if it has them the wrong way round, 0 to do without
    tempered: bool = True

    name: ClassVar[str] = "book"

    @property
    def observes(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("price", "side") if self.sides else ("price",)

    def for_tape(self, tape: Tape) -> Self:
        """The model that takes this tape's sides as price changes show them to be meant.

        Buys lift the price. Some feeds state the resting order's side, which does the opposite.
        """
        sides = stated_sides(tape)
        votes = sides * np.sign(np.diff(tape.price, prepend=tape.price[0])) * ~tape.opens
        count = max(int(np.count_nonzero(votes)), 1)
        agreement, error = votes.sum() / count, count**-0.5
        if not sides.any() or abs(agreement) + 2 * error < UNRELATED:
            return dataclasses.replace(self, sides=0)
        return dataclasses.replace(self, sides=-1 if agreement < -3 * error else 1)

    def parameters(self) -> dict[str, Parameter]:
        return dict(parameters(bool(self.sides)))

    def covariates(self, tape: Tape, first: Trades | None = None) -> Trades:
        trades = super().covariates(tape) | columns(tape, self.sides)
        return trades | history(trades, Memory())

    def start(self, trades: Trades) -> dict[str, float]:
        sizes = np.abs(trades["change"][trades["change"] != 0])
        guess = {"bounce": 0.6 * float(np.median(sizes)) if len(sizes) else 0.5}
        return guess | {"unstated": float(np.clip(np.mean(trades["side"] == 0) - 0.1, 0.007, 0.99))}

    def temper(self, trades: Trades) -> float:
        """No real market follows the law of trades exactly, so a long tape would give its parameters a
        false precision, and override the priors of those that prices say little of.
        """
        return min(WORTH / len(trades["price"]), 1.0) if self.tempered else 1.0

    def untempered(self) -> Self:
        return dataclasses.replace(self, tempered=False)

    def sample(self, key: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
        """The values are a `bounce` from the prices. `simulation.draw` gives the model's own midpoints."""
        path = sampler.sample(key, params, trades, start)
        return path["price"] - path["side"] * params["bounce"], path["price"]

    def with_prices(self, trades: Trades, price: Array) -> Trades:
        def past(trades: Trades) -> Trades:
            return history(jax.tree.map(np.asarray, trades), Memory())

        trades = super().with_prices(trades, price) | {"side": 0 * trades["side"]}
        shapes = {name: jax.ShapeDtypeStruct(price.shape, trades[name].dtype) for name in PAST}
        return trades | jax.pure_callback(past, shapes, trades, vmap_method="sequential")
