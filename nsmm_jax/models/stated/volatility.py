"""The whole volatility that a model's own law for the value implies on a tape."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.precision import float64

GROUPS = 1024  # of trades with like gaps
NODES = 250  # in one call
SQUARINGS = 40  # of the matrix of switches, to reach its long run


@float64
def whole_sigma(model: Any, params: Params, trades: Trades) -> np.ndarray:
    """[node]: the root of the expected squared returns a year, jumps included, for `params` [node].

    Regimes count by their shares of the long run. A group of trades counts as one with their mean gap.
    """
    rows = np.flatnonzero(~trades["opens"])
    rows = rows[np.argsort(trades["gap"][rows], kind="stable")]
    edges = np.linspace(0, len(rows), GROUPS + 1).astype(int)
    counts, gaps = np.diff(edges), np.diff(np.append(0, trades["gap"][rows].cumsum())[edges])
    typical = {name: column[rows[(edges[:-1] + edges[1:]) // 2]] for name, column in trades.items()}
    typical["gap"] = gaps / np.maximum(counts, 1)
    size = len(next(iter(params.values())))
    parts = [
        _variation(model, {name: each[nodes] for name, each in params.items()}, typical, counts)
        for nodes in np.resize(np.arange(size), (-(-size // NODES), NODES))
    ]
    return np.sqrt(np.concatenate(parts)[:size] / max(gaps.sum(), 1e-300))


@functools.partial(jax.jit, static_argnums=0)
def _variation(model: Any, params: Params, trades: Trades, counts: Array) -> Array:
    def at(params: Params) -> Array:
        params = model.tabulate(params)
        mean, variance, weight = model.move(params, trades, trades["price"]).expanded()
        switches = jnp.tensordot(counts / counts.sum(), model.switches(params, trades), 1)
        shares = lax.fori_loop(0, SQUARINGS, lambda _, each: _squared(each), switches).mean(axis=0)
        return jnp.sum(shares * (jnp.sum(weight * (variance + mean**2), axis=0) @ counts))

    return lax.map(at, params, batch_size=25)


def _squared(switches: Array) -> Array:
    twice = switches @ switches
    return twice / twice.sum(axis=1, keepdims=True)
