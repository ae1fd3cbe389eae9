"""Sums over the regimes along a path, from a matrix [trade, old regime, new regime] for each trade."""

import itertools

import jax.numpy as jnp
from jax import Array, lax

from nsmm_jax.runtime.native import as_one_kernel, row, with_row


def log_total(matrices: Array) -> Array:
    """The log of the matrices' product, summed over the regimes at both ends."""
    if matrices.shape[1] == 1:
        return jnp.log(matrices).sum()
    frozen = lax.stop_gradient(matrices)
    carried = (_messages(frozen)[:, :, None] * matrices).sum(axis=1)
    # With the messages from both sides held still, each matrix gets its gradient without a loop.
    through = jnp.log((carried * _messages_back(frozen)).sum(axis=1)).sum()
    return lax.stop_gradient(jnp.log(carried.sum(axis=1)).sum() - through) + through


def accepted(old: Array, new: Array, margin: Array, ends: Array) -> Array:
    """[trade]: at the `ends` of blocks, whether each in turn takes the `new` matrices for the `old`.

    It does if the log of the change in the whole product, with the block's `margin`, is positive.
    """
    if old.shape[1] == 1:
        return ends & (margin > 0)
    odds = jnp.where(ends, jnp.exp(jnp.minimum(margin, 600.0)), -1.0)
    return _decide(None, old, new, _messages_back(old), odds, jnp.asarray(len(old))) > 0


def sample_states(matrices: Array, uniform: Array) -> Array:
    """[trade]: a draw of the state after each trade, by filtering forwards and sampling backwards.

    `uniform` has one more entry than there are trades.
    """
    return _sample_back(None, matrices, _messages(matrices), uniform, jnp.asarray(len(matrices)))


def _messages(matrices: Array) -> Array:
    """[trade, regime]: the law of the regime before each trade, given the earlier ones."""
    return _scan_messages(None, matrices, jnp.asarray(len(matrices)))


def _messages_back(matrices: Array) -> Array:
    return _messages(matrices[::-1].swapaxes(1, 2))[::-1]


def _times(vector: Array, matrix: Array) -> Array:
    return sum(vector[regime] * matrix[regime] for regime in range(len(vector)))  # type: ignore[return-value]


@as_one_kernel
def _scan_messages(_: None, matrices: Array, count: Array) -> Array:
    def step(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        before, messages = carry
        after = _times(before, row(matrices, index))
        return after / sum(after), with_row(messages, before, index)

    regimes = matrices.shape[1]
    return lax.fori_loop(0, count, step, (jnp.full(regimes, 1 / regimes), jnp.zeros(matrices.shape[:2])))[1]


@as_one_kernel
def _sample_back(_: None, matrices: Array, before: Array, uniform: Array, count: Array) -> Array:
    def pick(weights: Array, luck: Array) -> Array:
        below = list(itertools.accumulate(weights))
        return sum((each < luck * below[-1]).astype(int) for each in below[:-1])  # type: ignore[return-value]

    def step(done: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (state, states), index = carry, count - 1 - done
        into = lax.dynamic_slice(matrices, (index, 0, state), (1, before.shape[1], 1))[0, :, 0]
        return pick(row(before, index) * into, row(uniform, index)), with_row(states, state, index)

    last = pick(_times(before[-1], matrices[-1]), uniform[-1])
    return lax.fori_loop(0, count, step, (last, jnp.zeros(len(matrices), int)))[1]


@as_one_kernel
def _decide(_: None, old: Array, new: Array, later: Array, odds: Array, count: Array) -> Array:
    def step(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        kept, tried = _times(carry[0], row(old, index)), _times(carry[1], row(new, index))
        ahead, chance = row((later, odds), index)
        take = chance * sum(tried * ahead) > sum(kept * ahead)
        kept = jnp.where(take, tried, kept)
        tried = jnp.where(chance < 0, tried, kept)
        return kept / sum(kept), tried / sum(kept), with_row(carry[2], take * 1.0, index)

    start = jnp.ones(old.shape[1])
    return lax.fori_loop(0, count, step, (start, start, jnp.zeros(len(old))))[2]
