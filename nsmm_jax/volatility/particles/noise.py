"""Random numbers for particles, at a tenth of the cost of `jax.random.normal` on a CPU.

They come from SplitMix64 (Steele, Lea and Flood 2014), whose n-th output is a function of n alone.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from nsmm_jax.runtime.errors import require_count


class Noise(NamedTuple):
    """The randomness of one day."""

    normals: Array  # (shocks, particles), standard normal
    key: Array  # for any other distribution of `jax.random`; it costs nothing if unused


def streams(seed: int, *shape: int, purpose: int = 0) -> np.ndarray:
    """Starting points for independent runs of the generator."""
    require_count("seed", seed, 0, 2**64 - 1)
    return (
        np.random.SeedSequence([int(seed), purpose])
        .generate_state(math.prod(shape), np.uint64)
        .reshape(shape)
    )


def random_bits(stream: Array, position: Array) -> Array:
    bits = stream + (position.astype(jnp.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def uniforms(stream: Array, position: Array, dtype: DTypeLike) -> Array:
    """Symmetric about a half, and never 0 or 1."""
    digits = jnp.finfo(dtype).nmant
    whole = (random_bits(stream, position) >> (64 - digits)).astype(jnp.int32 if digits < 32 else jnp.int64)
    return (whole.astype(dtype) + 0.5) * 2.0**-digits


class Draws(NamedTuple):
    """One day's random numbers."""

    normals: Array  # (shocks × half the particles,), or (shocks, 2, half) once mirrored
    offset: Array  # uniform, for systematic resampling
    key_bits: Array

    def mirrored(self, particles: int) -> "Draws":
        """The other half get the same normals negated, which cuts the Monte Carlo error by a quarter."""
        half = self.normals.reshape(-1, 1, (particles + 1) // 2)
        return self._replace(normals=half * jnp.array([[1], [-1]], self.normals.dtype))

    def noise(self, particles: int) -> Noise:
        shocks, _, half = self.normals.shape
        return Noise(self.normals.reshape(shocks, 2 * half)[:, :particles], jax.random.key(self.key_bits))


def draw(stream: Array, day: Array | int, shocks: int, particles: int, dtype: DTypeLike) -> Draws:
    """Each day has its own stretch of the stream, so cutting a series into blocks changes nothing."""
    half = (particles + 1) // 2
    first = jnp.asarray(day) * (shocks * half + 2)
    normals = math.sqrt(2) * jax.lax.erf_inv(
        2 * uniforms(stream, first + 2 + jnp.arange(shocks * half), dtype) - 1
    )
    return Draws(normals, uniforms(stream, first, jnp.float64), random_bits(stream, first + 1))
