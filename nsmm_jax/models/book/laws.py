"""The law of a trade's side and price, given the last trade's side and the prices so far.

The hidden side q is +1 for a buy, −1 for a sale and 0 for a print at the midpoint. With probability `burst`
the last order goes on: at its price, or by a `sweep` deeper into the book. Otherwise a new order comes, and
with probability `still` it finds the quotes as they were, so that it repeats the last price or returns
exactly to the one before. If they have moved, the price changes by

    bounce × (q − (1 − impact) × the last q) + a step with fat tails,

rounded to the grid. The step is the news over the gap, and the `scatter` of the spread.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.nn import sigmoid

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.parameters import tilted

SIDES = np.array([1.0, 0.0, -1.0])
# Slopes of log odds that hardly differ between markets.
BURST_BY_GAP, STILL_BY_GAP, INSIDE_AGAIN = -0.55, -0.25, 0.8
STILL_SILENT = 0.98  # the chance that a tape which has stopped stating sides states none next
LOGISTIC_SCALE = np.sqrt(3) / np.pi  # of a unit sd
FAT_SCALE = 3.0  # of the Student step with 4 degrees of freedom, over that of the logistic one
SWEEP_TAIL = 3  # a sweep goes beyond x ticks with probability (1 + x / stride)^-3


class Order(NamedTuple):
    """The law of one trade, for an old and a new side. Lengths are in ticks."""

    goes_on: Array  # P(the last order goes on)
    side: Array  # P(new side | a new order)
    sticks: Array  # P(the price repeats or returns | a new order on that side)
    half_spread: Array
    shift: Array  # the mean change if the quotes have moved
    scale: Array  # of the step around it
    between: Array  # P(that price lies between ticks)


def order(params: Params, trade: Trades, old: Array | np.ndarray, new: Array | np.ndarray) -> Order:
    gap, activity = trade["log_gap"], trade["activity"]
    half = params["bounce"] * jnp.exp(
        params["bounce_activity"] * activity + params["bounce_size"] * trade["log_size"]
    )
    news = params["news"] * trade["before"] * jnp.sqrt(trade["usual_gap"]) * LOGISTIC_SCALE
    news *= jnp.exp(params["news_gap"] * gap + params["news_activity"] * activity)
    scatter = jnp.square(params["scatter"] * half) * jnp.where(new == old, 0.1, 1.0)
    inside = jnp.where(old == 0, tilted(params["inside"], INSIDE_AGAIN), params["inside"])
    can_return = (new - old) * trade["way_back"] > 0
    still = tilted(params["still"], STILL_BY_GAP * gap)
    return Order(
        goes_on=tilted(params["burst"], BURST_BY_GAP * gap),
        side=jnp.where(new == 0, inside, (1 - inside) * (0.5 + old * new * (params["same_side"] - 0.5))),
        sticks=still * jnp.where(new == old, 1.0, params["revisit"] * can_return),
        half_spread=half,
        shift=half * (new - (1 - params["impact"]) * old),
        scale=jnp.sqrt(news**2 + scatter + 0.003),
        between=jnp.where(new == 0, params["off_grid_inside"], params["off_grid"]),
    )


def transitions(params: Params, trades: Trades) -> Array:
    """[old side, new side, trade]: P(new side, price, and any stated side | old side, the past).

    A day's first price is taken as given.
    """
    old, new, change = SIDES[:, None, None], SIDES[None, :, None], trades["change"]
    # Without the barrier, XLA works the order's law out again for the score of each parameter.
    law = lax.optimization_barrier(order(params, trades, old, new))
    miss = jnp.abs(change - law.shift)
    beyond = [step_beyond((miss + edge) / law.scale, params["fat_tail"]) for edge in (-0.5, 0.5)]
    moved = (beyond[0] - beyond[1]) * jnp.where(trades["between"], law.between, 1 - law.between)
    exact = change == jnp.where(new == old, 0.0, trades["way_back"])
    new_order = law.side * (law.sticks * exact + (1 - law.sticks) * moved)

    stride, depth = params["stride"] * law.half_spread, jnp.maximum(jnp.abs(change), 1)
    deeper = (stride / (stride + depth - 1)) ** SWEEP_TAIL - (stride / (stride + depth)) ** SWEEP_TAIL
    swept = params["sweep"] * deeper * ((new * change > 0) & (change == jnp.rint(change)))
    old_order = (new == old) * jnp.where(change == 0, 1 - params["sweep"] * (new != 0), swept)

    either = law.goes_on * old_order + (1 - law.goes_on) * new_order + 1e-100
    first = jnp.where(new == 0, params["inside"], (1 - params["inside"]) / 2)
    return jnp.where(trades["opens"], first, either) * _stated(params, trades, new)


def step_beyond(x: Array, fat: Array) -> Array:
    """P(step > x) for a unit scale, in forms that keep their precision far into the upper tail."""
    size = jnp.abs(x) / FAT_SCALE
    root = jnp.sqrt(4 + size**2)
    rest = 4 / (root * (root + size))
    student = rest**2 * (3 - rest) / 4
    return (1 - fat) * sigmoid(-x) + fat * jnp.where(x >= 0, student, 1 - student)


def _stated(params: Params, trades: Trades, side: np.ndarray) -> Array | float:
    """P(the side that the tape states | the true one). A print at the midpoint has none to state."""
    if "unstated" not in params:
        return 1.0
    blank = jnp.where(trades["silent"], STILL_SILENT, params["unstated"])
    stated, wrong = trades["side"], params["misstated"]
    at_quote = jnp.where(stated == 0, blank, (1 - blank) * jnp.where(stated == side, 1 - wrong, wrong))
    return jnp.where(side == 0, jnp.where(stated == 0, 1 - wrong, wrong / 2), at_quote)
