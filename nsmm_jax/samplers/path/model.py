"""The continuous path of the value, and the prices given it, as NumPyro distributions.

A path holds the log of the value, in ticks, at each trade. Both densities are the model's own `move`
and `observation`, as in the filter, but at points: there is no lattice.
"""

import functools
import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import logsumexp
from numpyro.distributions import Distribution, constraints

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.models.value import Move
from nsmm_jax.samplers.path.regimes import log_total, sample_states

TINY, NEVER = 1e-300, -1e300
# Ticks from a day's first price, for integrating over the value: each of the nearest, then ever sparser.
_OUTWARDS = np.unique(np.rint(1.18 ** np.arange(-5, 44)))
AROUND = np.concatenate([-_OUTWARDS[:0:-1], _OUTWARDS])


class Terms(NamedTuple):
    """p(path, prices) is the product of exp(`step` + `seen`) × `regimes`, summed over the regimes."""

    step: Array  # [trade] log density of the value, given the one before
    seen: Array  # [trade] log of the factor taken out of `regimes`
    regimes: Array  # [trade, old regime, new regime]


class Law(NamedTuple):
    """A tape's law at one vector of parameters, with all that does not depend on the path worked out."""

    model: Model
    params: Params  # tabulated
    trades: Trades
    move: Move  # [trade]: one normal that is typical of the model's, which proposals take for the prior
    jump: Array  # [trade]
    noise_variance: Array  # [trade], in squared ticks

    @classmethod
    def at(cls, model: Model, params: Params, trades: Trades) -> Self:
        params = model.tabulate({name: jnp.asarray(value, float) for name, value in params.items()})
        trades = jax.tree.map(jnp.asarray, trades)
        price = trades["price"]
        mean, variance, weight = move = model.move(params, trades, price).expanded()
        if variance.shape[:2] != (1, 1):
            # A geometric mean, which rare jumps do not rule.
            logs = jnp.log(jnp.where(variance > 0, variance, 1.0))
            mean, logs = ((weight * each).sum(axis=0).mean(axis=0) for each in (mean, logs))
            variance = jnp.exp(logs) * (move.variance[0, 0] > 0)
        mean, variance, jump, noise, _ = jnp.broadcast_arrays(
            mean.ravel(),
            variance.ravel(),
            model.jump_density(trades),
            model.noise_variance(params, trades),
            price,
        )
        return cls(model, params, trades, Move(mean, variance), jump, noise)

    @property
    def mixed(self) -> bool:
        """Whether the value's move has several components, or depends on the regime."""
        return self._moves(self.trades["price"]).mean.shape[:2] != (1, 1)

    def ways(self, before: Array, log_return: Array) -> tuple[Array, Array]:
        """The log densities of coming by the value's move [old regime or 1, case, trade], and by a jump.

        Each case is a `log_return` from the log value `before` [trade]. A jump forgets the regime, and a
        day opens as if by one. Where no variance lies between two trades they share one value, which has no
        density of its own.
        """
        opens, moves = self.trades["opens"], self.move.variance > 0
        mean, variance, weight = (part[:, :, None] for part in self._moves(jnp.exp(before)))
        each = Move(mean, jnp.where(moves, variance, 1.0)).log_prob(log_return)
        moved = each[0] if len(each) == 1 else logsumexp(each + jnp.log(weight + TINY), axis=0)
        jumps = moves & (self.jump > 0)
        jumped = jnp.where(jumps, jnp.log(jnp.where(jumps, self.jump * self.trades["price"], 1.0)), NEVER)
        return jnp.where(opens, NEVER, moved * moves), jnp.where(opens, 0.0, jumped)

    def flat_start(self, path: Array) -> Array:
        """[..., trade]: the log density that makes a day's first value flat in itself, not in its log."""
        return jnp.where(self.trades["opens"], path - jnp.log(self.trades["price"]), 0.0)

    def weights(self, values: Array) -> tuple[Array, Array]:
        """A log factor [trade], and the rest of P(regime, price | old regime, `values` [trade, value])."""
        return self._observe(self.trades, values)

    def steps(self, path: Array) -> tuple[Array, Array, Array]:
        """A log factor [trade], and the rest of the density by a move [trade, old regime] and by a jump."""
        before = jnp.append(path[0], path[:-1])
        moved, jumped = self.ways(before, (path - before)[None])
        step = functools.reduce(jnp.logaddexp, moved[:, 0], jumped)
        return step, jnp.exp(moved[:, 0] - step).T, jnp.exp(jumped - step)

    def terms(self, path: Array) -> Terms:
        step, moved, jumped = self.steps(path)
        factor, weights = self.weights(jnp.exp(path)[:, None])
        weights = weights[..., 0]
        weights = (
            moved[..., None] * weights + jumped[:, None, None] * weights.mean(axis=1, keepdims=True) + TINY
        )
        total = weights.sum(axis=(1, 2)) / self.model.regimes
        return Terms(step + self.flat_start(path), factor + jnp.log(total), weights / total[:, None, None])

    def log_openings(self, days: int) -> Array:
        """log ∫ P(price | value) d value over the days' first trades, on which the filter conditions."""
        firsts = jnp.flatnonzero(self.trades["opens"], size=days) if days > 1 else np.zeros(1, int)
        trades = jax.tree.map(lambda column: column[firsts], self.trades)
        chance = self._observe(trades, jnp.rint(trades["price"])[:, None] + AROUND)[1].sum(axis=(1, 2))
        # A bad print is as likely at any value, and has no integral.
        return jnp.log(jnp.maximum((chance - chance[:, :1]) @ np.gradient(AROUND), TINY)).sum()

    def rough_path(self) -> Array:
        """A path that follows the prices as fast as the value plausibly can."""
        price = self.trades["price"]
        gain = -jnp.expm1(-price * jnp.sqrt(self.move.variance / self.noise_variance))

        def follow(value: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
            value += row[0] * (row[1] - value)
            return value, value

        return jnp.log(lax.scan(follow, price[0], (jnp.where(self.trades["opens"], 1.0, gain), price))[1])

    def draw_trades(self, key: Array, path: Array) -> Trades:
        """The observed columns anew, given the path and so given what it says of the regimes."""
        regime, (regime_key, trades_key) = jnp.zeros(len(path), int), jax.random.split(key)
        if self.model.states("switch"):
            _, moved, jumped = self.steps(path)
            switches = self.model.switches(self.params, self.trades)
            matrices = moved[..., None] * switches + jumped[:, None, None] * switches.mean(1, keepdims=True)
            regime = sample_states(matrices + TINY, jax.random.uniform(regime_key, (len(path) + 1,)))
        return self.model.sample_trades(trades_key, self.params, self.trades, jnp.exp(path), regime)

    def _moves(self, value: Array) -> Move:
        return self.model.move(self.params, self.trades, value).expanded()

    def _observe(self, trades: Trades, values: Array) -> tuple[Array, Array]:
        model = self.model
        trades, factor = model.nearer(self.params, trades, values[:, 0], values[:, -1])
        weights = model.observation(self.params, model.annotate(self.params, trades), values.T, 0.0)
        return factor, jnp.moveaxis(weights, -1, 0) + TINY


class ValuePath(Distribution):
    """The prior of the path. It is improper, so `sample` gives a place to start from, not a draw.

    If the move depends on the regime, `Prices` holds the part of this density that does.
    """

    support = constraints.real_vector

    def __init__(self, law: Law) -> None:
        self.law = law
        super().__init__(event_shape=law.jump.shape)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.broadcast_to(self.law.rough_path(), self.shape(sample_shape))

    def log_prob(self, value: Array, intermediates: list | None = None) -> Array:
        return self.law.terms(value).step.sum()


class DrawnPath(ValuePath):
    """For predictions: `sample` draws from the prior, with each day starting at its first price."""

    def __init__(self, law: Law, params: Params) -> None:
        self.params = params
        super().__init__(law)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        assert key is not None
        model, trades = self.law.model, self.law.trades
        keys = jax.random.split(key, math.prod(sample_shape))
        values = lax.map(lambda key: model.sample(key, self.params, trades, trades["price"])[0], keys)
        return jnp.log(values).reshape(self.shape(sample_shape))


class Prices(Distribution):
    """The exact P(the tape's prices | path), regimes summed out, over that of each day's first trade."""

    support = constraints.real_vector

    def __init__(self, law: Law, path: Array, days: int) -> None:
        self.law, self.path, self.days = law, path, days
        super().__init__(event_shape=law.jump.shape)

    def log_prob(self, value: Array, intermediates: list | None = None) -> Array:
        terms = self.law.terms(self.path)
        return terms.seen.sum() + log_total(terms.regimes) - self.law.log_openings(self.days)
