"""One order's update of the volatility and the noise, given only the orders so far.

Its score moves the day's effect, the swing and the burst, as a reading would in a Kalman filter.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nsmm_jax.intraday.volatility import bounce
from nsmm_jax.intraday.volatility.bounce import ROUNDING, Belief, Order, Variants
from nsmm_jax.intraday.volatility.scoring import LEAST_INFORMATION, NEIGHBOURS

SHOCK = 5.0**2  # a move with a larger squared score is left out, as a jump or a bad print
SHOCK_RUN, SHOCK_MEMORY = 2.5, 0.95  # unless more than this many have come lately, counted with this decay
PACE_ORDERS = 10  # mean gaps over which the pace of trading is averaged


class State(NamedTuple):
    """The axes are [process, term]: volatility or noise, and the day's effect, the swing or the burst."""

    belief: Belief
    mean: jax.Array
    covariance: jax.Array
    information: jax.Array  # [process], in a recent order
    shocks: jax.Array
    pace: jax.Array  # orders lately, over the usual number


class Settings(NamedTuple):
    variants: Variants
    prior: jax.Array  # the terms' covariance
    shock: jax.Array  # SHOCK, or more on a tape whose ordinary steps have fat tails


class Arrival(NamedTuple):
    order: Order  # with the variances of a usual day
    kept: jax.Array  # [process, term]: the share that outlasts the wait for it
    pace_kept: jax.Array
    is_real: jax.Array  # and not padding


def take_in(state: State, arrival: Arrival, settings: Settings) -> State:
    order, kept, (variants, prior, shock) = arrival.order, arrival.kept, settings
    mean = state.mean * kept
    covariance = prior + (state.covariance - prior) * kept[:, :, None] * kept[:, None]
    volatility, noise = jnp.exp(mean.sum(axis=1))
    order = order._replace(
        by_time=order.by_time * volatility, by_order=order.by_order * volatility, noise=order.noise * noise
    )
    off_value = sum(last.probability * (last.variance + last.mean**2) for last in state.belief)
    expected = off_value + bounce.step_variance(order, variants) + order.noise + order.extra_noise + ROUNDING
    is_shock = order.change**2 > shock * expected[0]
    shocks = SHOCK_MEMORY * state.shocks + is_shock
    order = order._replace(extra_step=order.extra_step + (is_shock & (shocks < SHOCK_RUN)) * order.change**2)

    belief, logs = bounce.observe(state.belief, order, variants)
    score, curvature = bounce.derivatives(logs)
    weight, shared = jnp.maximum(state.information, LEAST_INFORMATION), covariance.sum(axis=2)
    variance = shared.sum(axis=1)
    damping = 1 / (1 + variance * weight)
    # A step in the variance itself, and not in its log, stays unbiased and cannot overshoot.
    move = jnp.log1p(jnp.maximum(variance * damping * score, -0.5))
    after = State(
        belief,
        mean + shared * (move / variance)[:, None],
        covariance - shared[:, :, None] * shared[:, None] * (weight * damping)[:, None, None],
        state.information + (jnp.clip(curvature, -SHOCK, SHOCK) - state.information) / NEIGHBOURS,
        shocks,
        state.pace * arrival.pace_kept + 1 / PACE_ORDERS,
    )
    return jax.tree.map(lambda new, old: jnp.where(arrival.is_real, new, old), after, state)


def spot_of(state: State) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The volatility's mean and covariance, and the pace."""
    return state.mean[0], state.covariance[0], state.pace


@jax.jit
def track(state: State, arrivals: Arrival, settings: Settings) -> tuple[State, tuple]:
    """The last state, and the spot after each arrival."""

    def step(state: State, arrival: Arrival) -> tuple[State, tuple]:
        state = take_in(state, arrival, settings)
        return state, spot_of(state)

    return jax.lax.scan(step, state, arrivals)
