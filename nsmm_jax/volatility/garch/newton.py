"""Newton's method for GARCH, on several series or starts at once.

The variance is positive and does not explode when alpha, alpha + gamma and beta are non-negative and
the persistence Σ(alpha + gamma/2 + beta) is at most one. So the search moves on a simplex of weights:
each term's share of the persistence, and a slack. The largest weight takes up what the others leave, which
makes every constraint a simple bound (Bertsekas's projected Newton method).

A point is (mu, omega, the weights, 1/nu for t errors, the slack).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.runtime.native import tuned_jit
from nsmm_jax.volatility.garch.likelihood import Orders, Sample, log_likelihood

LEAST_OMEGA = 1e-10
NU_RANGE = (2.05, 500.0)
SCORING_STEPS = 2
MOST_EVALUATIONS = 200
LEAST_GAIN = 0.005  # of one maximum over another, to be worth pursuing


class Climb(NamedTuple):
    """Searches in progress, one in each row."""

    point: Any
    step: Any
    lower: Any
    upper: Any
    height: Any  # the log-likelihood at the point
    promise: Any  # step · gradient: twice the gain that the quadratic predicts
    evaluations: Any
    to_beat: Any  # a climb is dropped once it is plainly bound for a top no higher than this

    @property
    def active(self) -> Array:
        hopeful = (self.evaluations < SCORING_STEPS + 2) | (
            self.height + 2 * self.promise > self.to_beat + LEAST_GAIN
        )
        return hopeful & (self.promise > 1e-10) & (self.evaluations < MOST_EVALUATIONS)


@functools.cache
def to_parameters(orders: Orders) -> np.ndarray:
    """The matrix that takes a point to the likelihood's theta."""
    size = 2 + len(orders.terms) + orders.student
    matrix = np.eye(size, size + 1)
    for alpha in range(2, 2 + orders.p * orders.asymmetric):
        gamma = alpha + orders.p
        matrix[alpha, alpha], matrix[gamma, alpha], matrix[gamma, gamma] = 2, -2, 2
    return matrix


@functools.cache
def bounds(orders: Orders, free_mean: bool, clustering: bool = True) -> np.ndarray:
    """The lowest and highest point."""
    ranges = [(-np.inf, np.inf) if free_mean else (0.0, 0.0), (LEAST_OMEGA, np.inf)]
    ranges += [(0.0, np.inf if clustering else 0.0)] * len(orders.terms)
    ranges += [(1 / NU_RANGE[1], 1 / NU_RANGE[0])] * orders.student + [(0.0, np.inf)]
    return np.array(ranges).T


@functools.partial(jax.jit, static_argnums=0)
def directions(orders: Orders, point: Array | np.ndarray) -> Array:
    """Column i moves coordinate i and stays on the simplex. The largest weight's column is zero."""
    is_weight = np.array([0, 0, *[1] * len(orders.terms), *[0] * orders.student, 1], dtype=float)
    largest = jnp.arange(len(point)) == jnp.argmax(point * is_weight)
    return jnp.eye(len(point)) - largest[:, None] * is_weight


@functools.partial(tuned_jit, static_argnums=0)
def advance(orders: Orders, climbs: Climb, sample: Sample) -> Climb:
    """Climb until half have finished, when the rest are better regrouped."""
    matrix = to_parameters(orders)

    def trial_point(climb: Climb) -> Array:
        moved = jnp.clip(climb.point + climb.step, climb.lower, climb.upper) - climb.point
        return climb.point + directions(orders, climb.point) @ moved

    def judge(last: Climb, point: Array, height: Array, gradient: Array, hessian: Array) -> Climb:
        basis = matrix @ directions(orders, point)
        gradient = gradient @ basis
        step = newton_step(gradient, -basis.T @ hessian @ basis, last.lower - point, last.upper - point)
        accepted = last._replace(point=point, step=step, height=height, promise=step @ gradient)
        # So close to the top the quadratic is good to 1e-6, and the last step needs no evaluation.
        close = (accepted.promise < 1e-4) & (jnp.abs(step).max() < 1e-3) & (last.evaluations >= SCORING_STEPS)
        top = accepted._replace(
            point=trial_point(accepted), height=height + accepted.promise / 2, promise=0 * height
        )
        shortened = last._replace(step=last.step / 3, promise=last.promise / 3)
        better = (height > last.height) & (point > last.lower - 1e-14).all()
        climb = _either(better, _either(close, top, accepted), shortened)
        return _either(last.active, climb._replace(evaluations=last.evaluations + 1), last)

    def attempt(last: Climb) -> Climb:
        points = jax.vmap(trial_point)(last)
        at = log_likelihood(orders, matrix @ points.T, sample, last.evaluations < SCORING_STEPS)
        return jax.vmap(judge, (0, 0, -1, -1, -1))(last, points, at.value, at.gradient, at.hessian)

    return jax.lax.while_loop(lambda now: 2 * now.active.sum() > climbs.active.sum(), attempt, climbs)


def _either(condition: Array, chosen: Climb, other: Climb) -> Climb:
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, other)


def newton_step(gradient: Array, curvature: Array, lowest: Array, highest: Array) -> Array:
    """Towards the top of the quadratic, sliding along each bound that it meets on the way.

    Eigenvalues are replaced by their size, so the step is uphill even at a saddle.
    """
    free = ~(((lowest > -1e-14) & (gradient <= 0)) | ((highest < 1e-14) & (gradient >= 0)))
    scale = free * jax.lax.rsqrt(jnp.abs(jnp.diag(curvature)) + 1.0)
    values, vectors = jnp.linalg.eigh(curvature * jnp.outer(scale, scale), symmetrize_input=False)
    vectors = scale[:, None] * vectors
    inverse = vectors / jnp.maximum(jnp.abs(values), 1e-9) @ vectors.T

    def overshoot(target: Array) -> Array:
        return target - jnp.clip(target, lowest, highest)

    def pin_first_bound(walk: tuple[Array, Array, Array, int]) -> tuple[Array, Array, Array, int]:
        reached, target, inverse, pinned = walk
        beyond = jnp.where(jnp.abs(overshoot(target)) > 1e-14, overshoot(target) / (target - reached), 0.0)
        first = jnp.argmax(beyond)
        response = inverse[first] / inverse[first, first]
        return (
            target - beyond[first] * (target - reached),
            target - overshoot(target)[first] * response,
            inverse - jnp.outer(response, inverse[first]),
            pinned + 1,
        )

    return jax.lax.while_loop(
        lambda walk: (jnp.abs(overshoot(walk[1])) > 1e-14).any() & (walk[3] < len(gradient)),
        pin_first_bound,
        (jnp.zeros_like(gradient), inverse @ gradient, inverse, 0),
    )[1]
