"""The leverage model's likelihood without Monte Carlo error, and so smooth enough to maximise.

H lives on a grid that follows its predictive mean and sd from day to day, and the trapezoid rule
integrates it out. With fixed leverage that is the whole state, and the error falls faster than any power
of the grid's size. With stochastic leverage each node of H also carries a mean and variance of G, which
is taken to be normal given H: an approximation, which the particle filter checks.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.runtime.native import row, tuned_jit, with_row
from nsmm_jax.volatility.leverage.model import NAMES, next_log_variance, return_log_density
from nsmm_jax.volatility.particles.state_space import Params

BLOCK_DAYS = 2048
NARROWEST_KERNEL = 0.7  # in grid steps; the trapezoid rule then integrates it to 1e-4
TINY = 1e-300


class Rule(NamedTuple):
    h_nodes: int
    g_nodes: int

    @property
    def offsets(self) -> np.ndarray:
        """The grid in predictive sds. A large return pulls H up, so it reaches further above."""
        return np.linspace(-0.42, 0.58, self.h_nodes) * 12 * (self.h_nodes / 32) ** 0.4


class Belief(NamedTuple):
    """Given the days so far. An entry for each node."""

    h: Any
    probability: Any
    g_mean: Any
    g_variance: Any


class Predictions(NamedTuple):
    """For each day, given the days before."""

    log_density: np.ndarray  # zero on a missing day
    variance: np.ndarray


def predict(returns: np.ndarray, params: Params, rule: Rule) -> Predictions:
    """Call in float64."""
    values, ones = np.array([params[name] for name in NAMES], dtype=float), np.ones(rule.h_nodes)
    belief = Belief(params["h_0"] * ones, ones / rule.h_nodes, params["g_0"] * ones, 0 * ones)
    series, blocks = np.concatenate([[np.nan], returns, np.full(BLOCK_DAYS, np.nan)]), []
    for start in range(0, len(returns), BLOCK_DAYS):
        count = min(BLOCK_DAYS, len(returns) - start)
        belief, days = _advance(rule, belief, values, series[start : start + BLOCK_DAYS + 1], count)
        blocks.append(np.asarray(days)[:count])
    return Predictions(*np.concatenate(blocks).T)


@functools.partial(tuned_jit, static_argnums=0)
def _advance(rule: Rule, belief: Belief, values: Array, series: Array, count: Array) -> tuple[Belief, Array]:
    params = dict(zip(NAMES, values, strict=True))

    def one_day(index: Array, carried: tuple[Belief, Array]) -> tuple[Belief, Array]:
        ahead, y = _propagate(rule, carried[0], params, row(series, index)), row(series, index + 1)
        joint = (
            ahead.probability * jnp.where(jnp.isnan(y), 1.0, jnp.exp(return_log_density(y, ahead.h))) + TINY
        )
        day = jnp.stack([jnp.log(joint.sum()), ahead.probability @ jnp.exp(ahead.h)])
        return ahead._replace(probability=joint / joint.sum()), with_row(carried[1], day, index)

    return jax.lax.fori_loop(0, count, one_day, (belief, jnp.zeros((BLOCK_DAYS, 2))))


def _propagate(rule: Rule, belief: Belief, params: Params, previous: Array) -> Belief:
    """Every pair of an H node and a Gauss–Hermite node of G sends a normal density to the new grid."""
    points, weights = np.polynomial.hermite_e.hermegauss(rule.g_nodes)
    g = belief.g_mean + points[:, None] * jnp.sqrt(belief.g_variance + params["sigma_nu"] ** 2)
    means, sds = next_log_variance(belief.h, g, previous, params)
    mass = weights[:, None] / weights.sum() * belief.probability
    centre = jnp.vdot(mass, means)
    between = jnp.vdot(mass, (means - centre) ** 2)
    spread = jnp.sqrt(between + jnp.vdot(mass, sds**2)) + 1e-9

    # A kernel too narrow for the grid is widened, and the whole is shrunk back to its true variance.
    sds = jnp.maximum(sds, NARROWEST_KERNEL * (rule.offsets[1] - rule.offsets[0]) * spread)
    widened = jnp.sqrt(between + jnp.vdot(mass, sds**2))
    kernel = jnp.exp(-0.5 * (rule.offsets[:, None, None] * (widened / sds) - (means - centre) / sds) ** 2)

    def arriving(values: Array | float) -> Array:
        return kernel.reshape(rule.h_nodes, -1) @ (mass / sds * values).ravel()

    arrived = arriving(1.0) + TINY
    ahead = belief._replace(h=centre + spread * rule.offsets, probability=arrived / arrived.sum())
    if rule.g_nodes == 1:
        return ahead
    g_mean = arriving(g) / arrived
    return ahead._replace(g_mean=g_mean, g_variance=jnp.maximum(arriving(g**2) / arrived - g_mean**2, 0))
