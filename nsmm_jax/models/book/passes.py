"""The filter of the hidden side over a tape of any length, with one compilation."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.forward import NO_BELIEF, READS, counted, forward, scored
from nsmm_jax.models.book.laws import transitions
from nsmm_jax.models.book.parameters import OF_PRICES, OF_SIDES
from nsmm_jax.runtime.native import tuned_jit
from nsmm_jax.runtime.precision import float64

BLOCK = 1024
FLAGS = ("between", "opens", "silent", "counted")  # covariates that are true or false


class Pass(NamedTuple):
    sides: np.ndarray  # [trade, old side, new side]: their probability, given the trades up to this one
    log_likelihood: np.ndarray  # [trade]
    scores: np.ndarray  # [trade, parameter]; hindsight ends with each block


@float64
def filter_sides(params: Params, trades: Trades, belief: np.ndarray = NO_BELIEF, scores: bool = True) -> Pass:
    """A parameter is one number, or one for each trade. `belief` is the side's law before the first.

    A pass without `scores` is quicker, but needs a compilation of its own.
    """
    names, count = tuple(name for name in OF_PRICES | OF_SIDES if name in params), len(trades["opens"])
    table = np.empty((len(names) + len(READS) + 1, count + -count % BLOCK))
    for row, values in enumerate([*(params[name] for name in names), *(trades[name] for name in READS), 1.0]):
        table[row, :count] = values
    table[:-1, count:], table[-1, count:] = table[:-1, count - 1 : count], 0.0  # padding is not counted
    done = []
    for start in range(0, count, BLOCK):
        *parts, belief = _block(names, scores, table[:, start : start + BLOCK], belief)
        done.append(parts)
    joint, slopes = (
        np.concatenate([np.asarray(each) for each in part])[:count] for part in zip(*done, strict=True)
    )
    chance = joint.sum((1, 2))
    return Pass(joint / chance[:, None, None], np.log(chance), slopes)


@functools.partial(tuned_jit, static_argnums=(0, 1))
def _block(names: tuple[str, ...], scores: bool, table: Array, belief: Array) -> tuple[Array, Array, Array]:
    """One array goes in, since a call's cost grows with the number of its arguments."""
    rows = dict(zip((*names, *READS, "counted"), table, strict=True))
    params = {name: rows.pop(name) for name in names}
    rows |= {name: rows[name] > 0 for name in FLAGS}
    if scores:
        joint, by_name = scored(params, rows, belief)
        slopes = jnp.stack([by_name[name] for name in names], axis=1)
    else:
        joint, slopes = forward(counted(transitions(params, rows), rows), belief), jnp.zeros((BLOCK, 0))
    last = joint[-1].sum(0)
    return joint, slopes, last / last.sum()
