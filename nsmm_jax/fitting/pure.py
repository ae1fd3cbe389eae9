"""The model as pure JAX functions, for `jit`, `vmap` and `grad`. Use them with 64-bit floats on."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from nsmm_jax.data import prepare
from nsmm_jax.lattice import likelihood
from nsmm_jax.lattice.laws import Lattice, anchors_needed
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.forward import log_likelihood as book_log_likelihood
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import require_float64

USUAL_CELLS, MOST_CELLS = 8, 1024  # in a tick, and in a window
WIDTH_IN_CHANGES = 16  # a window spans at most about this many large price changes


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["trades"],
    meta_fields=["model", "tick", "anchors", "width"],
)
@dataclasses.dataclass(frozen=True)
class Arrays:
    """A tape as a JAX pytree: `trades` holds each covariate, with prices in ticks and gaps in years."""

    trades: Trades
    model: BaseModel
    tick: float
    anchors: int
    width: float  # the ticks that a window may need, as a power of two

    @property
    def price(self) -> Array:
        """In the tape's currency."""
        return self.trades["price"] * self.tick


def arrays(
    trades: pd.DataFrame,
    model: str | BaseModel = "nsmm",
    *,
    hierarchy: Sequence[int] | None = None,
    **tape_options: Any,
) -> Arrays:
    """`trades` for the pure functions. `tick`, `market` and `join_days` are as for `fit`."""
    tape = prepare(trades, **tape_options)
    chosen = model_for(model, tape.tick, hierarchy)
    chosen = chosen.for_tape(tape)
    covariates = chosen.covariates(tape)
    changes = np.abs(np.diff(covariates["price"], prepend=0.0)) * ~tape.opens
    width = 2 ** np.ceil(
        np.log2(max(WIDTH_IN_CHANGES * np.quantile(changes, 0.99), MOST_CELLS / USUAL_CELLS))
    )
    anchors = anchors_needed(chosen, covariates["price"]) if isinstance(chosen, Model) else 0
    return Arrays(covariates, chosen, tape.tick, anchors, float(width))


def log_likelihood(params: Mapping[str, Any], tape: Arrays, cells_per_tick: float | None = None) -> Array:
    """log P(prices | params), given each day's first trade. It is differentiable in `params`.

    `params` holds scalars by name, like `Fit.params`; μ and clustering weights are 0 unless given. The
    result is extrapolated from `cells_per_tick` and half as many: by default 8, or fewer if prices move
    by many ticks. Impossible parameters give −∞.
    """
    require_float64("log_likelihood")
    if not isinstance(tape.model, Model):
        return book_log_likelihood(complete(params, tape), tape.trades)
    if cells_per_tick is None:
        cells_per_tick = MOST_CELLS / tape.width
    if cells_per_tick <= 0 or not math.log2(cells_per_tick).is_integer():
        raise InputError(f"cells_per_tick must be a power of two, such as 8, not {cells_per_tick!r}.")
    lattice = Lattice(tape.model, tape.anchors, 2 / cells_per_tick > tape.model.widest_cell)
    return _log_likelihood(lattice, 1 / cells_per_tick, complete(params, tape), tape.trades)


def sample(key: Array, params: Mapping[str, Any], tape: Arrays) -> tuple[Arrays, Array]:
    """New prices at the times of `tape`, starting from its first price, and the true values."""
    require_float64("sample")
    drawn = tape.model.sample_columns(key, complete(params, tape), tape.trades, tape.trades["price"][0])
    others = {name: drawn[name] for name in tape.model.observes if name in drawn}
    trades = tape.model.with_prices(tape.trades | others, drawn["price"])
    return dataclasses.replace(tape, trades=trades), drawn["value"] * tape.tick


def complete(params: Mapping[str, Any], tape: Arrays) -> Params:
    model = tape.model
    optional = [
        name for name in ("mu", *model.clustering_names) if name != "mu" or name in model.parameters()
    ]
    defaults = dict.fromkeys(optional, 0.0) | model.constants(tape.trades)
    if wrong := ({*params} - {*defaults}) ^ ({*model.parameters()} - {*defaults}):
        raise InputError(
            f"Missing or unknown: {', '.join(sorted(wrong))}. The {model.name} model takes "
            f"{', '.join([*model.parameters(), *model.clustering_names])}."
        )
    if any(jnp.ndim(value) for value in params.values()):
        raise InputError("Each parameter must be one number. Use jax.vmap for several.")
    return {name: jnp.asarray(value, float) for name, value in (defaults | dict(params)).items()}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _log_likelihood(lattice: Lattice, cell: float, params: Params, trades: Trades) -> Array:
    model = lattice.model
    weights = model.clustering(params)
    ranges = [(params[name] >= p.low) & (params[name] <= p.high) for name, p in model.parameters().items()]
    possible = jnp.all(jnp.array(ranges)) & jnp.all(weights >= 0) & (weights.sum() <= 1 + 1e-9)
    examples = {name: p.example for name, p in model.parameters().items()} | dict.fromkeys(
        model.clustering_names, 0.1
    )
    safe = params | {name: jnp.where(possible, params[name], example) for name, example in examples.items()}
    return jnp.where(possible, likelihood.log_likelihood(lattice, cell, safe, trades), -jnp.inf)
