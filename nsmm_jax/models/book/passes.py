"""The filter of the hidden side over a tape of any length, with one compilation."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.forward import NO_BELIEF, READS, forward, scored
from nsmm_jax.models.book.laws import transitions
from nsmm_jax.models.book.parameters import OF_PRICES, OF_SIDES
from nsmm_jax.runtime.precision import float64

BLOCK = 1024
NODES, SHORT_BLOCK = 16, 256  # parameter vectors and trades in one call for the likelihood alone

_scored = jax.jit(scored)


class Pass(NamedTuple):
    sides: np.ndarray  # [trade, old side, new side]: their probability, given the trades up to this one
    log_likelihood: np.ndarray  # [trade]
    scores: np.ndarray  # [trade, parameter]; hindsight ends with each block


@float64
def filter_sides(params: Params, trades: Trades, belief: np.ndarray = NO_BELIEF) -> Pass:
    """`params` are numbers, and `belief` is the law of the side before the first of `trades`."""
    params = {name: np.float64(params[name]) for name in OF_PRICES | OF_SIDES if name in params}
    count = len(trades["opens"])
    joints, scores = [], []
    for block in _blocks(trades, BLOCK):
        joint, score = _scored(params, block, belief)
        joints.append(np.asarray(joint))
        scores.append(np.array([score[name] for name in params]))
        belief = joints[-1][-1].sum(0) / joints[-1][-1].sum()
    joint = np.concatenate(joints)[:count]
    chance = joint.sum((1, 2))
    return Pass(joint / chance[:, None, None], np.log(chance), np.concatenate(scores, axis=1).T[:count])


@float64
def log_likelihoods(params: Params, trades: Trades) -> np.ndarray:
    """[node, trade], for `params` [node]."""
    count, blocks, found = len(params["bounce"]), list(_blocks(trades, SHORT_BLOCK)), []
    for first in range(0, count, NODES):
        nodes = np.minimum(first + np.arange(NODES), count - 1)
        some, belief, parts = (
            {name: x[nodes] for name, x in params.items()},
            np.tile(NO_BELIEF, (NODES, 1)),
            [],
        )
        for block in blocks:
            belief, chance = _chances(some, block, belief)
            parts.append(np.asarray(chance))
        found.append(np.concatenate(parts, axis=1))
    return np.log(np.concatenate(found)[:count, : len(trades["opens"])])


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, None, 0))
def _chances(params: Params, trades: Trades, belief: jax.Array) -> tuple[jax.Array, jax.Array]:
    joint = forward(transitions(params, trades), belief)
    return joint[-1].sum(0) / joint[-1].sum(), jnp.sum(joint, (1, 2))


def _blocks(trades: Trades, length: int) -> Iterator[Trades]:
    """The last is filled up with trades that are not `counted`."""
    count = len(trades["opens"])
    for start in range(0, count, length):
        rows = start + np.arange(length)
        taken = slice(start, start + length) if rows[-1] < count else np.minimum(rows, count - 1)
        yield {name: trades[name][taken] for name in READS} | {"counted": rows < count}
