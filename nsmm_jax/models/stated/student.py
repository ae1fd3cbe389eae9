"""The tail of Student's t, to a relative 1e-7 at any distance if ν ≥ 1, with derivatives in both arguments.

NumPyro's goes through the incomplete beta function, which is a loop, and has no derivative in ν.
With y = z √(1 + 1/ν), q = 1 / (1 + ν) and s = BEND / (BEND + y),

    P(T > z) = (1 + q y²)^((1 − ν) / 2) × s × h(s, q),

where h is smooth on the whole unit square, so that one polynomial holds it.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev
from scipy import special

from nsmm_jax.runtime.native import entrywise, log, stored

BEND, DEGREE, DEGREE_IN_Q = 2.0, 16, 14
MOST_DEGREES = 1e6  # beyond them the law is as good as normal, and rounding errors would grow


@entrywise
def student_tail(z: Array, df: Array) -> Array:
    """P(T > z), for z ≥ 0."""
    df = jnp.minimum(df, MOST_DEGREES)
    q, y = 1 / (1 + df), z * jnp.sqrt(1 + 1 / df)
    powers = jnp.cos(jnp.arccos(2 * q[..., None] - 1) * np.arange(DEGREE_IN_Q + 1))
    coefficients = stored(list(jnp.moveaxis(powers @ _coefficients(), -1, 0)))
    s = BEND / (BEND + y)
    series = functools.reduce(lambda total, term: total * (2 * s - 1) + term, coefficients)
    return jnp.exp((1 - df) / 2 * log(1 + q * y * y)) * s * (0.5 + (1 - s) * series)


@functools.cache
def _coefficients() -> np.ndarray:
    """[Chebyshev order in q, power of 2s − 1 from the highest] of (h − ½) / (1 − s)."""
    along_q, along_s = chebyshev.chebpts1(DEGREE_IN_Q + 1), chebyshev.chebpts1(DEGREE + 1)
    q, s = (along_q[:, None] + 1) / 2, (along_s + 1) / 2
    df, y = 1 / q - 1, BEND / s - BEND
    x = 1 / (1 + q * y * y)
    # Where the tail underflows, its ratio to the power is still a hypergeometric series that converges fast.
    near = special.betainc(df / 2, 0.5, x) / 2 * np.maximum(x, 0.5) ** ((1 - df) / 2)
    far = np.sqrt(x * (1 - x)) * special.hyp2f1(df / 2 + 0.5, 1, df / 2 + 1, np.minimum(x, 0.5))
    h = np.where(x > 0.5, near, far / (df * special.beta(df / 2, 0.5))) / s
    table = chebyshev.chebfit(along_s, chebyshev.chebfit(along_q, (h - 0.5) / (1 - s), DEGREE_IN_Q).T, DEGREE)
    return np.array([chebyshev.cheb2poly(row)[::-1] for row in table.T])
