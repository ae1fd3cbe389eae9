"""A tape beside replicates of it from the fit's draws, in bounded memory."""

import functools

import jax
import numpy as np

from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.threads import map_in_threads

MOST_VALUES = 4_000_000  # draws × trades
SIDE_BY_SIDE = 32  # draws
PIECES, PIECE = 40, 1000  # of a longer tape


def shown_trades(size: int) -> np.ndarray:
    return np.arange(size) if size <= PIECES * PIECE else even_stretches(size, PIECES, PIECE).ravel()


def replicates(fit: Fit, rows: np.ndarray, points: np.ndarray, seed: int) -> tuple[Trades, Trades]:
    """The tape's `rows` [trade], and the same at each of `points` [draw, trade].

    Prices wander, so replicates are best judged by their `change`, which is 0 where a day or a piece opens.
    """
    trades = {name: column[rows] for name, column in fit.covariates.items()}
    trades["opens"] |= np.diff(rows, prepend=-2) != 1
    given, keys = jax.device_put(trades), jax.random.split(jax.random.key(seed), len(points))
    batches = -(-len(points) // SIDE_BY_SIDE)
    order = np.resize(np.arange(len(points)), (batches, -(-len(points) // batches)))

    def batch(draws: np.ndarray) -> Trades:
        return jax.device_get(_sample(fit.model, keys[draws], fit.space.params(points[draws]), given))

    drawn = map_in_threads(batch, order, "Simulating")
    columns = {name: np.concatenate([each[name] for each in drawn])[: len(points)] for name in drawn[0]}
    if not isinstance(fit.model, Model):
        firsts = np.maximum.accumulate(np.arange(len(rows)) * trades["opens"])
        columns["price"] += (trades["price"] - columns["price"])[:, firsts]

    def shown(columns: Trades) -> Trades:
        price = columns["price"] * fit.tick
        change = np.diff(price, prepend=price[..., :1]) * ~trades["opens"]
        return columns | {"price": price, "change": change}

    return shown({name: trades[name] for name in columns}), shown(columns)


@functools.partial(jax.jit, static_argnums=0)
def _sample(model: BaseModel, keys: jax.Array, params: Params, trades: Trades) -> Trades:
    """[draw, trade]. A model with a value starts each day at its own first price."""
    start = trades["price"] if isinstance(model, Model) else trades["price"][0]
    drawn = jax.vmap(lambda key, own: model.sample_columns(key, own, trades, start))(keys, params)
    return {name: drawn[name] for name in model.observes if name in drawn}
