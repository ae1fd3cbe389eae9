"""Moves that keep the path's exact posterior.

P(price | value) is flat between ticks, so gradients are of no use. Gaps run from microseconds to
minutes, so each move works at a random scale and groups trades by the variance between them: a burst
moves as one.
"""

import functools
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.samplers.path.model import NEVER, Law
from nsmm_jax.samplers.path.regimes import accepted, sample_states

# The log variance of a step that has a flat prior: into each day, and out of the last trade.
FLAT = 1.0
NOISE_SHARE = 0.5
MOST_CUTS = 0.5
POOL, RIGID, LEAP = 8, 0.3, 12.0


class Steps(NamedTuple):
    """[trade + 1]: the path's steps less their means, and their variances if the value never jumped."""

    excess: Array
    variance: Array

    @classmethod
    def of(cls, law: Law, path: Array) -> Self:
        first, last = jnp.log(law.trades["price"][jnp.array([0, -1])])
        excess = jnp.diff(path, prepend=first, append=last) - jnp.append(law.move.mean, 0.0)
        return cls(excess, jnp.append(jnp.where(law.trades["opens"], FLAT, law.move.variance), FLAT))


class Blocks(NamedTuple):
    ends: Array  # [step] the last of its block
    label: Array  # [step]

    @classmethod
    def cut(cls, ends: Array) -> Self:
        ends = ends.at[-1].set(True)
        return cls(ends, jnp.cumsum(ends, dtype=jnp.int32) - ends)

    def total(self, *columns: Array) -> Array:
        """[column, step]: the sum over each step's block."""
        sums = jax.ops.segment_sum(
            jnp.stack(columns, 1), self.label, len(self.label), indices_are_sorted=True
        )
        return sums[self.label].T


def scale(law: Law, uniform: Array) -> Array:
    """A random log distance on which the path is uncertain: some step's sd, or less if the noise is."""
    variance = jnp.where(law.trades["opens"], 0.0, law.move.variance)
    rank = jnp.cumsum(variance > 0, dtype=jnp.int32)
    chosen = jnp.sum(rank <= uniform[0] * rank[-1])
    noise = NOISE_SHARE * law.noise_variance[chosen] / jnp.square(law.trades["price"][chosen])
    return 3 ** (uniform[1] - 0.5) / jnp.sqrt(1 / jnp.maximum(variance[chosen], 1e-4 * noise) + 1 / noise)


def redraw(law: Law, path: Array, normal: Array, uniform: Array) -> Array:
    """Propose a new bridge in every block, and accept each by itself. `uniform` is [3, step].

    The proposal is a draw given noisy copies of the steps. Like pCN it keeps the Brownian prior,
    but it draws short steps afresh and only nudges long ones.
    """
    old = Steps.of(law, path)
    blur = jnp.square(scale(law, uniform[2]) / 2)
    # A few steps are proposed as if their prior were flat, or a jump's ends could never move.
    leaps = (uniform[2] > 0.98) & (old.variance > 0) & ((law.jump[0] > 0) | law.mixed)
    variance = jnp.where(leaps, FLAT, old.variance)
    kept = variance / (variance + blur)
    blocks = Blocks.cut(uniform[0] < MOST_CUTS * kept)
    change = (kept - 1) * old.excess * (variance > 0) + jnp.sqrt(kept * blur * (1 + kept)) * normal
    drift, room = blocks.total(change, kept)
    change -= kept * drift / room
    tried = path + jnp.cumsum(change)[:-1]
    terms = jax.vmap(law.terms)(jnp.stack([path, tried]))
    prior_gain = -change * (old.excess + change / 2) / jnp.where(variance > 0, variance, 1.0)
    gain = jnp.append(jnp.diff(terms.step + terms.seen, axis=0), 0.0) - prior_gain
    (margin,) = blocks.total(gain - jnp.where(blocks.ends, jnp.log(uniform[1]), 0.0))
    before, after = (jnp.concatenate([each, jnp.eye(law.model.regimes)[None]]) for each in terms.regimes)
    (take,) = blocks.total(accepted(before, after, margin, blocks.ends) * 1.0)
    return jnp.where(take[:-1] > 0, tried, path)


def shift(law: Law, path: Array, uniform: Array) -> Array:
    """Give each value a pool of shifted copies, and draw a path through them. `uniform` is [3, step].

    This is Neal's embedded hidden Markov model. It is a Gibbs step, so nothing is rejected. Values
    that are much closer than the `spacing` share their shift.
    """
    size, regimes = len(path), law.model.regimes
    # Now and then the pools are wide, so that a burst can leap to another price that would explain it.
    spacing = scale(law, uniform[2]) * LEAP ** jnp.maximum(4 * uniform[2, -1] - 3, 0)
    rigid = (law.move.variance < jnp.square(RIGID * spacing)) & ~law.trades["opens"]
    place = jnp.floor(POOL * uniform[0])[jnp.cumsum(~rigid, dtype=jnp.int32)]
    # Without the barriers, the compiler would work each of these out again for every entry that uses it.
    lowest, spacing, rigid = lax.optimization_barrier((path - place * spacing, spacing, rigid))
    pools = lowest + np.arange(POOL)[:, None] * spacing
    moved, jumped = _between_pools(law, lowest, spacing, rigid)
    weights = law.weights(lax.optimization_barrier(jnp.exp(pools).T))[1]
    weights = lax.optimization_barrier(weights * jnp.exp(law.flat_start(pools)).T[:, None, None])[:, :, None]
    if regimes == 1:
        matrices = _matrices(moved + jumped) * weights
    else:
        matrices = _matrices(moved) * weights + _matrices(jumped) * weights.mean(axis=1, keepdims=True)
    states = sample_states(matrices.reshape(size, regimes * POOL, -1), uniform[1])
    return lowest + states % POOL * spacing


def _between_pools(law: Law, lowest: Array, spacing: Array, rigid: Array) -> tuple[Array, Array]:
    """[old place or 1, old regime or 1, new place − old place, trade]: `Law.ways`, as scaled densities."""
    before, apart = jnp.append(lowest[0], lowest[:-1]), np.arange(1 - POOL, POOL)[:, None]
    places = np.arange(POOL if law.model.reverts else 1)[:, None]
    moved, jumped = jax.vmap(law.ways, (0, None), (0, None))(
        before + places * spacing, lowest - before + apart * spacing
    )
    ways = lax.optimization_barrier([jnp.where(rigid & (apart != 0), NEVER, way) for way in (moved, jumped)])
    most = lax.optimization_barrier(functools.reduce(jnp.maximum, ways[0].reshape(-1, len(lowest)), jumped))
    return jnp.exp(ways[0] - most), jnp.exp(ways[1] - most)[None, None]


def _matrices(taps: Array) -> Array:
    """[trade, old regime or 1, old place, 1, new place], from `_between_pools`."""
    taps = lax.optimization_barrier(jnp.moveaxis(taps, -1, 0))
    rows = [taps[:, old % taps.shape[1], :, POOL - 1 - old :][..., :POOL] for old in range(POOL)]
    return lax.optimization_barrier(jnp.concatenate(rows, axis=2)).reshape(len(taps), -1, POOL, 1, POOL)


def follow(old: Law, new: Law, path: Array, uniform: Array) -> tuple[Array, Array]:
    """A path that is as typical of the `new` law as `path` is of the `old`, and the map's log Jacobian.

    Given the whole path, σ is known far better than the prices know it, so by itself it would crawl.
    The map is undone by swapping the laws. `uniform` is [2, step].
    """
    steps = Steps.of(old, path), Steps.of(new, path)
    price, (which, size, trade, side, *_) = old.trades["price"], uniform[1, :4]
    noise = jnp.sqrt(old.noise_variance.mean() * new.noise_variance.mean()) / price[0] ** 2
    turned = _turn_bridges(*steps, noise * 30 ** (size - 0.7), uniform[0])
    # Where the price flickers between two ticks, the path must keep crossing the edge between them.
    edge = jnp.log(jnp.rint(price[(trade * len(price)).astype(int)]) + jnp.where(side < 0.5, -0.5, 0.5))
    ratio = jnp.sqrt(new.move.variance.sum() / old.move.variance.sum())
    magnified = (ratio - 1) * (path - edge), jnp.sum(steps[0].variance[:-1] > 0) * jnp.log(ratio)
    flickers = jnp.mean(jnp.abs(jnp.log(price) - edge) * price < 1) > 0.5
    change, log_jacobian = jax.tree.map(
        functools.partial(jnp.where, flickers & (which < 0.7)), magnified, turned
    )
    return path + change, log_jacobian


def _turn_bridges(old: Steps, new: Steps, size: Array, uniform: Array) -> tuple[Array, Array]:
    """In blocks of variance `size`, turn the standardised steps from the old bridge's plane to the new."""
    blocks = Blocks.cut(uniform < jnp.sqrt(old.variance * new.variance) / size)
    moves = old.variance > 0
    sd, new_sd = jnp.sqrt(old.variance), jnp.sqrt(new.variance)
    variance, new_variance, overlap, total, new_total = blocks.total(
        old.variance, new.variance, sd * new_sd, old.excess, new.excess
    )
    normal, new_normal = sd / jnp.sqrt(variance), new_sd / jnp.sqrt(new_variance)
    bridge = jnp.where(moves, old.excess / sd, 0.0) - normal * total / jnp.sqrt(variance)
    (tilt,) = blocks.total(new_normal * bridge)
    bridge -= (normal + new_normal) * tilt / (1 + overlap / jnp.sqrt(variance * new_variance))
    change = new_sd * bridge + new.variance * new_total / new_variance - new.excess
    stretch = jnp.where(moves, new.variance / old.variance, 1.0)
    log_jacobian = jnp.log(stretch * jnp.where(blocks.ends, variance / new_variance, 1.0)).sum() / 2
    return jnp.cumsum(change * moves)[:-1], log_jacobian
