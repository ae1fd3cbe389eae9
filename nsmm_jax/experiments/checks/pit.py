"""The randomised probability integral transform: where each price falls in its one-step forecast.

u = P(Y < y | earlier prices) + V P(Y = y | earlier prices), with V uniform. If the model is right, the
u are independent and uniform. The forecast is a mean over evenly spread draws from the filter's belief.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.value_filter import ValueFilter
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.forecast import ranks as book_ranks
from nsmm_jax.models.book.forward import READS
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.threads import map_in_threads

DRAWS = 55
STRIDE = 34  # with 55 draws, a Fibonacci lattice pairs the belief's quantiles with the step's
PRICES = 32  # candidates in a group
BATCH = 256  # trades


def transforms(fit: Fit, trades: Trades, seed: int) -> np.ndarray:
    """u for each of the `trades`; NaN where a day opens, since there is no forecast."""
    if isinstance(fit, BookFit):
        uniform = np.random.default_rng(seed).random(len(trades["opens"]))
        found = np.clip(book_ranks(fit.centre, {name: trades[name] for name in READS}, uniform), 0.0, 1.0)
        return np.where(trades["opens"], np.nan, np.asarray(found))
    assert isinstance(fit.model, Model)
    size, cell, params = (
        len(trades["price"]),
        fit.posterior.accuracy.cell,
        fit.space.params(fit.posterior.normal.mean),
    )
    laws = ValueFilter(fit.model, trades, params).laws(params, cell, np.arange(size))
    offsets, shifts, jitter = np.random.default_rng(seed).random((3, size))
    values, regimes = _draws(laws, cell, offsets)
    spread = 10 * np.quantile(np.abs(np.diff(trades["price"])), 0.95) + np.median(np.ptp(values, axis=1)) + 4
    groups = int(np.ceil(2 * spread / PRICES))

    def batch(start: int) -> np.ndarray:
        rows = np.minimum(start + np.arange(BATCH), size - 1)
        its = {name: column[rows] for name, column in trades.items()}
        before = values[rows - 1], regimes[rows - 1]
        return np.asarray(_ranks(fit.model, params, its, *before, shifts[rows], jitter[rows], groups))

    ranks = np.concatenate(map_in_threads(batch, range(0, size, BATCH), "Forecasting"))[:size]
    return np.where(trades["opens"], np.nan, np.clip(ranks, 0.0, 1.0))


def _draws(laws: pd.DataFrame, cell: float, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[trade, draw]: values and regimes at evenly spaced quantiles of the law after each trade."""
    laws = laws.iloc[np.argsort(laws["trade"] * (laws["regime"].max() + 1) + laws["regime"], kind="stable")]
    probability = laws["probability"].to_numpy()
    below = probability.cumsum()
    marks = np.arange(len(offsets))[:, None] + (np.arange(DRAWS) + offsets[:, None]) / DRAWS
    place = np.minimum(np.searchsorted(below, marks), len(below) - 1)
    within = np.clip((below[place] - marks) / np.maximum(probability[place], 1e-300), 0, 1)
    return laws["value"].to_numpy()[place] + (0.5 - within) * cell, laws["regime"].to_numpy()[place]


@functools.partial(jax.jit, static_argnums=0)
def _ranks(
    model: Model,
    params: Params,
    trades: Trades,
    value: Array,
    regime: Array,
    shift: Array,
    jitter: Array,
    groups: Array,
) -> Array:
    """Each trade's u, from [trade, draw] of the state before it and `groups` of prices around them."""
    params, value, draws = model.tabulate(params), value.T, np.arange(DRAWS)[:, None]
    move = model.move(params, trades, value.mean(axis=0))
    value *= jnp.exp(move.at_quantile((draws * STRIDE / DRAWS + shift) % 1, regime.T))
    weights = (np.arange(model.regimes)[:, None, None, None] == regime.T) / DRAWS
    lowest = jnp.rint(value.mean(axis=0) - trades["price"]) - groups * (PRICES // 2)

    def add(step: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        away = lowest + step
        other = trades | {name: trades[name] + away for name in ("price", "grid_price")}
        law = jnp.sum(
            model.observation(params, model.annotate(params, other), value, 0.0) * weights, axis=(0, 1, 2)
        )
        return sums[0] + law * jnp.where(away == 0, jitter, away < 0), sums[1] + law

    below, covered = lax.fori_loop(0, groups * PRICES, add, (jnp.zeros_like(shift),) * 2)
    # With other columns observed, the forecast is of the price given them.
    return below / jnp.maximum(covered, 1e-300) if len(model.observes) > 1 else below + (1 - covered) / 2
