"""The posterior's mode, by quasi-Newton steps within a trust region."""

from collections.abc import Callable

import numpy as np

from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.space import Space

# A log-likelihood at a point: its value, its gradient, and a guess at minus its Hessian.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]

MOST_STEPS, REMEMBERED = 40, 5
FIRST_RADIUS, WIDEST_RADIUS = 1.0, 3.0  # in coordinates
SHORT_STEP = 0.3  # in coordinates; over a longer one, the curvature is no guide to how far the mode is
ROUGHNESS = 3.0  # in log-likelihood
LEAST_CURVATURE = 0.05  # in the coordinate of a parameter that has a limit


def find_mode(
    objective: Objective, space: Space, point: np.ndarray, within: float, most_steps: int | None = None
) -> Normal:
    """The mode and the inverse curvature there, once the next step is under `within` sd on every axis."""
    limited = ~space.ranges.free

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, gradient, curvature = objective(point)
        prior_gradient, prior_curvature = space.log_prior.derivatives(point)
        # Near a limit the coordinate itself bends a likelihood that is straight in the parameter.
        bent = np.maximum(-gradient * space.ranges.bend(point), LEAST_CURVATURE * limited + 1e-12)
        return (
            value + space.log_prior(point),
            gradient + prior_gradient,
            curvature + prior_curvature + np.diag(bent),
        )

    (height, gradient, guess), radius = evaluate(point), FIRST_RADIUS
    secants: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(most_steps or MOST_STEPS):
        curvature = _positive(_updated(_positive(guess), secants[-REMEMBERED:]))
        normal = Normal(point, np.linalg.inv(curvature))
        step = _within_radius(curvature, gradient, radius, limited)
        if np.all(np.abs(step) < within * normal.sd) and np.abs(step[limited]).max(initial=0) < SHORT_STEP:
            return normal._replace(mean=point + step)
        tried = evaluate(point + step)
        gain, length = tried[0] - height, np.abs(step[limited]).max(initial=0)
        if np.isfinite(gain) and np.isfinite(tried[1]).all() and gain > -2 * gradient @ step - 10:
            secants.append((step, gradient - tried[1]))
        # The values of a lattice are a little rough, so a small loss is overruled by the slopes.
        if np.isfinite(tried[1]).all() and (
            gain > 0 or (gain > -ROUGHNESS and (gradient + tried[1]) @ step > 0)
        ):
            point, (height, gradient, guess) = point + step, tried
            radius = min(max(radius, 2 * length), WIDEST_RADIUS)
        else:
            radius = min(radius, length) / 2.5
            guess = guess * (1 if length else 4)
    return normal._replace(mean=point)


def _positive(curvature: np.ndarray) -> np.ndarray:
    """Far from the mode, scores of very different sizes can leave it singular to rounding."""
    scale = np.sqrt(np.abs(np.diag(curvature)))
    values, vectors = np.linalg.eigh(curvature / np.outer(scale, scale))
    return (vectors * np.maximum(values, 1e-8)) @ vectors.T * np.outer(scale, scale)


def _updated(curvature: np.ndarray, secants: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """BFGS updates, damped as Powell advises so that the matrix stays positive."""
    for step, change in secants:
        expected = curvature @ step
        ratio = (step @ change) / (step @ expected)
        change = change if ratio >= 0.2 else expected + 0.8 * (change - expected) / (1 - ratio)
        curvature = (
            curvature
            + np.outer(change, change) / (step @ change)
            - np.outer(expected, expected) / (step @ expected)
        )
    return curvature


def _within_radius(
    curvature: np.ndarray, gradient: np.ndarray, radius: float, limited: np.ndarray
) -> np.ndarray:
    """Newton's step, stiffened on any axis where it would go too far."""
    stiffness = np.zeros(len(gradient))
    for _ in range(20):
        step = np.linalg.solve(curvature + np.diag(stiffness), gradient)
        excess = np.abs(step) * limited / radius
        if excess.max(initial=0) <= 1.1:
            break
        stiffness += np.maximum(excess - 1, 0) / np.diag(np.linalg.inv(curvature + np.diag(stiffness)))
    return step
