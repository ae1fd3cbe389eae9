"""Where the midpoint lies, given the trades so far. Prices cannot tell, so the law is learnt from quotes.

A print is above the midpoint, at it or below it. On either side its mean distance is

    a blend of half a tick and a multiple of the recent bounce + shares of the walks towards that side.

The three probabilities, the blend, the multiple and the shares come from one layer of 13 sigmoids of
the `clues`. The layer is read once for each side, so the law is the same upside down.
`validation/book/learn.py` makes its numbers.
"""

import functools
import json
from importlib.resources import files
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from nsmm_jax.models.book.clues import Clues

Numbers = dict[str, Any]


class Inputs(NamedTuple):
    """`Clues` as matrices, [clue, trade]."""

    even: Any
    odd: Any
    walks: Any
    half_tick: Any
    bounce: Any


class Offset(NamedTuple):
    """The law of price − midpoint, in the clues' unit."""

    sides: Any  # [above, at, below] probabilities
    mean: Any
    distance: Any  # the mean of its absolute value
    variance: Any


@functools.cache
def learnt() -> Numbers:
    text = files(__package__).joinpath("learnt.json").read_text(encoding="utf-8")
    return {name: np.array(numbers, np.float32) for name, numbers in json.loads(text).items()}


def inputs(clues: Clues) -> Inputs:
    groups = (clues.habits | clues.even, clues.odd, clues.walks)
    columns = (*(list(group.values()) for group in groups), 0.5 / clues.unit, clues.bounce)
    return Inputs(*(np.array(each, np.float32) for each in columns))


def offset(numbers: Numbers, given: Inputs, xp: ModuleType = np) -> Offset:
    """`xp` is NumPy, or JAX's NumPy for learning."""
    even = numbers["even"] @ given.even + numbers["even_at_zero"][:, None]
    odd = numbers["odd"] @ given.odd
    odds, distances, squares = [], [], []
    for side in (1, -1):
        layer = even[1:] + side * odd[1:]
        out = numbers["out"] @ (layer / xp.sqrt(1 + layer**2)) + numbers["out_at_zero"][:, None]
        shares = (1 + xp.tanh(out[3:] / 2)) / 2
        distance = shares[0] * given.half_tick + (1 - shares[0]) * xp.exp(out[0] + even[0]) * given.bounce
        distance += (shares[1:] * xp.maximum(side * given.walks, 0)).sum(0)
        odds.append(xp.exp(out[1] + side * odd[0]))
        distances.append(distance)
        squares.append(distance**2 * (1 + xp.exp(out[2])))
    # No market is so regular that the midpoint is certain, least of all after a long walk.
    doubt = (given.bounce / 12) ** 2 + (given.walks[-1] / 6) ** 2
    total = 1 + odds[0] + odds[1]
    above, below = odds[0] / total, odds[1] / total
    mean = above * distances[0] - below * distances[1]
    return Offset(
        sides=xp.stack([above, 1 / total, below]),
        mean=mean,
        distance=above * distances[0] + below * distances[1],
        variance=xp.maximum(above * squares[0] + below * squares[1] - mean**2, 0) + doubt,
    )
