"""The randomised probability integral transform: where each price falls in its one-step forecast.

u = P(Y < y | earlier prices) + V P(Y = y | earlier prices), with V uniform. If the model is right, the
u are independent and uniform. The forecast is a mean over evenly spread draws from the filter's belief.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.convolution import PAD
from nsmm_jax.lattice.course import BLOCK, tabulated
from nsmm_jax.lattice.scan import Block, no_belief, scan_block
from nsmm_jax.lattice.step import Belief, Layout, Task
from nsmm_jax.lattice.window import CHUNK
from nsmm_jax.models.base import Model, Params, Trades
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.runtime.native import row, with_row
from nsmm_jax.runtime.threads import map_in_threads

DRAWS = 55
STRIDE = 34  # with 55 draws, a Fibonacci lattice pairs the belief's quantiles with the step's
PRICES = 32  # candidates weighed at once
BATCH = 256  # trades


def transforms(fit: Fit, trades: Trades, seed: int) -> np.ndarray:
    """u for each of at most BLOCK `trades`; NaN where a day opens, since there is no forecast."""
    size, peak, cell = len(trades["price"]), fit.posterior.normal, fit.posterior.accuracy.cell
    course = Problem(fit.space, trades, peak).passes.course
    course.widen((0, size), 2.0)
    layout, block = course.layout(cell), course.block(0, size)
    params = tabulated(fit.model, fit.space.params(peak.point[None]))
    offsets, shifts, jitter = np.random.default_rng(seed).random((3, BLOCK))
    values, regimes = map(np.asarray, _draws(layout, params, cell, block, no_belief(layout, 1), offsets))
    spread = 10 * np.quantile(np.abs(np.diff(trades["price"])), 0.95) + np.median(course.plan.margin)
    groups = int(np.ceil(2 * spread / PRICES))

    def batch(start: int) -> np.ndarray:
        rows = np.minimum(start + np.arange(BATCH), size - 1)
        its = {name: column[rows] for name, column in trades.items()}
        before = values[rows - 1], regimes[rows - 1]
        return np.asarray(_ranks(fit.model, params, its, *before, shifts[rows], jitter[rows], groups))

    ranks = np.concatenate(map_in_threads(batch, range(0, size, BATCH), "Forecasting"))[:size]
    return np.where(trades["opens"], np.nan, np.clip(ranks, 0.0, 1.0))


@functools.partial(jax.jit, static_argnums=0)
def _draws(
    layout: Layout, params: Params, cell: Array, block: Block, belief: Belief, offsets: Array
) -> tuple[Array, Array]:
    """[trade, draw]: values and regimes at evenly spaced quantiles of the belief after each trade."""

    def keep(kept: tuple[Array, tuple], belief: Belief, _: Task) -> tuple[Array, tuple]:
        index, draws = kept
        held = np.arange(layout.capacity) < belief.window.chunks * CHUNK
        below = jnp.cumsum(jnp.where(held, belief.mass[:, PAD:-PAD, 0], 0.0))
        marks = (np.arange(DRAWS) + row(offsets, index)) / DRAWS * below[-1]
        place = jnp.searchsorted(below, marks)
        under = jnp.where(place > 0, below[place - 1], 0.0)
        within = (marks - under) / (below[place] - under)
        value = (belief.window.origin + place % layout.capacity + within) * cell - 0.5
        return index + 1, with_row(draws, (value, (place // layout.capacity).astype(int)), index)

    blank = jnp.zeros((), int), (jnp.zeros((BLOCK, DRAWS)), jnp.zeros((BLOCK, DRAWS), int))
    return scan_block(layout, params, cell, block, belief, lambda kept, *_: kept, blank, keep)[1][1]


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0, 0, 0, None))
def _ranks(
    model: Model,
    params: Params,
    trade: Trades,
    value: Array,
    regime: Array,
    shift: Array,
    jitter: Array,
    groups: Array,
) -> Array:
    """One trade's u, from draws of the state before it and `groups` of prices around them."""
    move = model.move(params, trade)
    value *= jnp.exp(
        move.mean + jnp.sqrt(move.variance) * ndtri((np.arange(DRAWS) * STRIDE / DRAWS + shift) % 1)
    )
    weights = (regime == np.arange(model.regimes)[:, None]) / DRAWS

    def probability(away: Array) -> Array:
        other = trade | {name: trade[name] + away for name in ("price", "grid_price")}
        law = model.observation(params, model.annotate(params, other), value, 0.0)
        return jnp.sum(law[..., 0] * weights[:, None])

    def add(group: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        away = jnp.rint(value.mean() - trade["price"]) + (group - groups / 2) * PRICES + np.arange(PRICES)
        law = jax.vmap(probability)(away)
        return sums[0] + law @ jnp.where(away == 0, jitter, away < 0), sums[1] + law.sum()

    below, covered = lax.fori_loop(0, groups, add, (0.0, 0.0))
    return below + (1 - covered) / 2
