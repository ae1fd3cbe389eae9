"""A normal step on the integers.

P(d) ∝ exp(−(d − centre)² / 2τ) keeps a normal's thin tails, which decide how a jump is explained.
Taking τ to be the variance would lose variance below one cell, so τ is solved for.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.chebyshev import Chebyshev, cheb2poly

from nsmm_jax.runtime.native import exp_of_negative, log, stored

# From here on, τ is the variance and √(2πτ) the normaliser, to better than 1e-8.
SMOOTH = 1.2
TERMS, DEGREE = 7, 32
TINY = 1e-100


class Kernel(NamedTuple):
    """P(d) = peak × exp(−steepness (d − centre)²)."""

    centre: Array
    steepness: Array
    peak: Array

    def __call__(self, cells: Array) -> Array:
        return self.peak * stored(exp_of_negative(-self.steepness * jnp.square(cells - self.centre)))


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


def drifting_normal(mean: Array, variance: Array, cells: Array) -> Array:
    """P(`cells`) for a mean of any size, which a tilt cannot give a narrow kernel.

    Two kernels, on the cells to either side of the mean, share the mass so as to give it exactly.
    """
    below = jnp.floor(mean)
    share = mean - below
    kernel, below, share = stored(
        (discrete_normal(jnp.zeros(()), variance - share * (1 - share)), below, share)
    )
    return (1 - share) * kernel(cells - below) + share * kernel(cells - below - 1)


def _neighbour_ratio(variance: Array) -> Array:
    """q = P(1) / P(0), to 2e-8."""
    centred = variance * (2 / SMOOTH) - 1
    return variance * functools.reduce(lambda total, term: total * centred + term, _inverse_of_variance())


@functools.cache
def _inverse_of_variance() -> np.ndarray:
    """The coefficients of q / variance as a polynomial on (0, SMOOTH), highest first."""
    ratios, squares = np.linspace(1e-6, 0.66, 2000), np.square(np.arange(-12, 13))
    weights = ratios[:, None] ** squares
    variances = (weights * squares).sum(axis=1) / weights.sum(axis=1)
    fitted = Chebyshev.fit(variances, ratios / variances, DEGREE, domain=(0, SMOOTH))
    return cheb2poly(fitted.coef)[::-1]


def _normaliser(centre: Array, steepness: Array) -> Array:
    """Σ exp(−steepness (d − centre)²), summed outwards from the peak."""
    off = centre - jnp.floor(centre + 0.5)
    up, down = exp_of_negative(-steepness * (1 - 2 * off)), exp_of_negative(-steepness * (1 + 2 * off))
    sides = sum((up**d + down**d) * (up * down) ** (d * (d - 1) // 2) for d in range(1, TERMS + 1))
    return (1 + sides) * exp_of_negative(-steepness * off * off)
