"""What the bid-ask model remembers of earlier prices.

`remember` states the recursion, one trade at a time, for the simulator. `histories` works it out for
a whole tape at once.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

FADE = 1 - 1 / 30  # a memory of about 30 price changes


class History(NamedTuple):
    """The day so far, as one trade finds it. Midpoint prints are not price changes."""

    last: Any  # the latest price on the grid, in ticks
    moved: Any  # the previous trade changed it
    activity: Any  # a fading mean of log|price change|
    activity_weight: Any  # the changes in that mean


def blank_history(price: Any) -> History:
    return History(price, np.False_, np.float64(0.0), np.float64(1.0))


def recall(past: History, price: Array, opens: Array) -> History:
    """`past`, unless a day opens near `price`."""
    return jax.tree.map(lambda blank, kept: jnp.where(opens, blank, kept), blank_history(price), past)


def remember(past: History, price: Array, midpoint: Array, opens: Array) -> History:
    last = jnp.where(midpoint & ~opens, past.last, price)
    moved = (last != past.last) & ~opens
    weight = jnp.where(moved, FADE * past.activity_weight + 1, past.activity_weight)
    size = jnp.where(moved, jnp.log(jnp.maximum(jnp.abs(last - past.last), 1)), past.activity)
    return History(last, moved, past.activity + (size - past.activity) / weight, weight)


def traced_histories(price: Array, midpoint: Array, opens: Array) -> History:
    """The history before each trade, for prices in whole ticks, in pure JAX."""

    def step(past: History, row: tuple[Array, Array, Array]) -> tuple[History, History]:
        past = recall(past, row[0], row[2])
        return remember(past, *row), past

    return lax.scan(step, blank_history(price[0]), (price, midpoint, opens))[1]


def histories(first: History, price: np.ndarray, midpoint: np.ndarray, opens: np.ndarray) -> History:
    """The same in NumPy, from the history before the first trade."""
    from scipy.signal import lfilter  # slow to import

    rows = np.arange(1, len(price) + 1)
    setter = np.maximum.accumulate(np.where(midpoint & ~opens, 0, rows))
    after = np.append(first.last, price)[setter]
    last = np.where(opens, price, np.append(first.last, after[:-1]))
    moved = after != last
    sizes = np.append(first.activity * first.activity_weight, np.log(np.abs(after - last)[moved]))
    sums = lfilter([1.0], [1.0, -FADE], [sizes, np.append(first.activity_weight, np.ones(moved.sum()))])
    # Those sums run on through the nights. Swap what is left of each morning's for a blank history.
    seen, opening = np.cumsum(moved) - moved, np.maximum.accumulate(rows * opens) - 1
    left = (opening >= 0) * FADE ** (seen - seen[np.maximum(opening, 0)])
    total, weight = sums[:, seen] + left * ([[0.0], [1.0]] - sums[:, seen[opening]])
    return History(last, np.append(first.moved, moved[:-1]) & ~opens, np.maximum(total, 0) / weight, weight)
