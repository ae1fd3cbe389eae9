"""A normal step on the integers.

P(d) ∝ exp(−(d − centre)² / 2τ) keeps a normal's thin tails, which decide how a jump is explained.
Taking τ to be the variance would lose variance below one cell, so τ is solved for.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from nsmm_jax.runtime.native import exp_of_negative, log

# From here on, τ is the variance and √(2πτ) the normaliser, to better than 1e-8.
SMOOTH = 1.2
TERMS = 7
TINY = 1e-100


class Kernel(NamedTuple):
    """P(d) = peak × exp(−steepness (d − centre)²)."""

    centre: Array
    steepness: Array
    peak: Array

    def __call__(self, cells: Array) -> Array:
        return self.peak * exp_of_negative(-self.steepness * jnp.square(cells - self.centre))


def discrete_normal(mean: Array, variance: Array) -> Kernel:
    """The kernel with this variance and, to second order in the cell, this mean."""
    variance = jnp.maximum(variance, TINY)
    rough = variance < SMOOTH
    matched = -log(_neighbour_ratio(jnp.minimum(variance, SMOOTH)))
    steepness = jnp.where(rough, matched, 0.5 / variance)
    # A tilt of θ gives a narrow kernel the mean variance × sinh θ, and a wide one variance × θ.
    tilt = mean / variance
    lopsided = jnp.sign(tilt) * log(jnp.abs(tilt) + jnp.sqrt(1 + tilt * tilt))
    tilt = jnp.where(jnp.abs(tilt) < 1e-4, tilt, lopsided)
    centre = tilt / (2 * steepness)
    peak = jnp.where(rough, 1 / _normaliser(centre, steepness), jnp.sqrt(steepness / jnp.pi))
    return Kernel(centre, steepness, peak)


def _neighbour_ratio(variance: Array) -> Array:
    """q = P(1) / P(0), by Newton's method on Σ (d² − variance) q^(d²) = 0."""
    q = variance / (2 - variance * (1.35 - variance) / (0.35 + variance * variance))
    q = jnp.minimum(q, exp_of_negative(-0.5 / jnp.maximum(variance, 0.3)))
    for _ in range(3):
        terms = [(d * d - variance) * q ** (d * d - 1) for d in range(1, TERMS + 1)]
        slope = sum(d * d * term for d, term in enumerate(terms, 1))
        q -= (q * sum(terms) - variance / 2) / slope
    return q


def _normaliser(centre: Array, steepness: Array) -> Array:
    """Σ exp(−steepness (d − centre)²), summed outwards from the peak."""
    off = centre - jnp.floor(centre + 0.5)
    up, down = exp_of_negative(-steepness * (1 - 2 * off)), exp_of_negative(-steepness * (1 + 2 * off))
    sides = sum((up**d + down**d) * (up * down) ** (d * (d - 1) // 2) for d in range(1, TERMS + 1))
    return (1 + sides) * exp_of_negative(-steepness * off * off)
