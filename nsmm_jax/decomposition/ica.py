"""Independent component analysis by a one-layer network: infomax with the natural gradient.

The outputs are y = W x, and W learns by ΔW ∝ (I − E[ψ(y) yᵀ]) W (Amari, Cichocki and Yang 1996). Each
unit's ψ is a mixture of y and tanh y fitted to its own output, so that it serves heavy and light tails
alike. An anchor adds λ (y − x) to ψ: a penalty on straying from the unit's own input.
"""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

TOLERANCE = 1e-4
LEAST_CURVATURE = 0.05
LARGEST_STEP = 0.3
# Inputs whose correlation matrix has a smaller determinant are not three different signals.
LEAST_DETERMINANT = 1e-8
# An input with a smaller sd is the rounding error of a log price.
LEAST_SD = 1e-14
CONVERGED, NOT_CONVERGED, DEGENERATE = range(3)


class Network(NamedTuple):
    weights: Array  # (n, n) from inputs to outputs, each in the units and sign of its own input
    mean: Array  # (n,) of the inputs in training, as are the bounds
    low: Array
    high: Array
    status: Array  # unless CONVERGED, the weights are the identity
    steps: Array


class Learning(NamedTuple):
    weights: Array
    direction: Array
    rate: Array
    error: Array
    steps: Array


def natural_direction(
    weights: Array, inputs: Array, correlation: Array, anchor: Array
) -> tuple[Array, Array]:
    """The natural gradient divided by its curvature, pair by pair, and the gradient's largest entry."""
    count, ticks = inputs.shape
    units = weights @ inputs
    squashed = jnp.tanh(units)
    covariance = weights @ correlation @ weights.T
    cross = squashed @ units.T / ticks
    power = jnp.mean(squashed**2, axis=1)
    linear = jnp.diag(cross)
    # The least-squares score of a unit-variance output: ψ = y + bend · (tanh y − linear · y).
    kurtosis = 1 - power - linear
    bend = kurtosis / (power - linear**2 + 1e-9)
    gradient = covariance + bend[:, None] * (cross - linear[:, None] * covariance)
    pull = correlation @ weights.T
    gradient += anchor[:, None] * (jnp.diag(pull)[:, None] * covariance - pull)
    gradient *= 1 - np.eye(count)
    curvature = (1 + bend * kurtosis + anchor + LEAST_CURVATURE)[:, None]
    direction = (curvature.T * gradient - gradient.T) / (curvature * curvature.T - 1)
    return direction, jnp.abs(gradient).max()


def unit_variance(weights: Array, correlation: Array) -> Array:
    return weights / jnp.sqrt(jnp.sum(weights @ correlation * weights, axis=1, keepdims=True))


def learn(inputs: Array, correlation: Array, anchor: Array, max_steps: Array) -> Learning:
    """Train on standardised inputs. The rate falls when the direction turns back, and grows otherwise."""

    def step(state: Learning) -> Learning:
        direction, error = natural_direction(state.weights, inputs, correlation, anchor)
        turned = jnp.sum(direction * state.direction) < 0
        rate = jnp.where(turned, state.rate / 2, jnp.minimum(state.rate * 1.2, 1.0))
        size = jnp.minimum(rate, LARGEST_STEP / jnp.abs(direction).max())
        weights = unit_variance(state.weights - size * direction @ state.weights, correlation)
        return Learning(weights, direction, rate, error, state.steps + 1)

    identity = jnp.eye(len(inputs))
    start = Learning(identity, 0 * identity, jnp.ones(()), jnp.ones(()), jnp.zeros((), int))
    return lax.while_loop(lambda state: (state.error > TOLERANCE) & (state.steps < max_steps), step, start)


def name_outputs(weights: Array, correlation: Array) -> Array:
    """Give each output the place of the input that it resembles, and scale it to fit that input best."""
    resemblance = weights @ correlation
    units = np.arange(len(weights))
    orders = np.array(list(itertools.permutations(units)))
    order = jnp.asarray(orders)[jnp.argmax(jnp.sum(resemblance[orders, units] ** 2, axis=1))]
    return resemblance[order, units][:, None] * weights[order]


def unmix(inputs: Array, anchor: Array, max_steps: Array) -> Network:
    """Separate inputs of shape (n, ticks), with an anchor's strength λ for each."""
    mean = inputs.mean(axis=1)
    centred = inputs - mean[:, None]
    sd = jnp.sqrt(jnp.mean(centred**2, axis=1))
    standard = centred / jnp.where(sd > 0, sd, 1.0)[:, None]
    correlation = standard @ standard.T / inputs.shape[1]
    usable = (jnp.linalg.det(correlation) > LEAST_DETERMINANT) & (sd.min() > LEAST_SD)
    learnt = learn(standard, correlation, anchor, jnp.where(usable, max_steps, 0))
    status = jnp.where(usable, jnp.where(learnt.error <= TOLERANCE, CONVERGED, NOT_CONVERGED), DEGENERATE)
    weights = sd[:, None] * name_outputs(learnt.weights, correlation) / sd
    weights = jnp.where(status == CONVERGED, weights, jnp.eye(len(inputs)))
    return Network(weights, mean, inputs.min(axis=1), inputs.max(axis=1), status, learnt.steps)


def outputs(network: Network, inputs: Array) -> Array:
    """The network's outputs, each with the mean of its own input.

    What one input adds to another's unit stops at the bounds seen in training: the weight on an input
    that was then faint can be huge.
    """
    known = jnp.clip(inputs, network.low[:, None], network.high[:, None]) - network.mean[:, None]
    return inputs + (network.weights - jnp.eye(len(inputs))) @ known
