"""The law of a log return as the mixture of normals that the filter, the simulator and MCMC all take.

Student's t and Laplace's law are normals whose variance is random. That variance is put on a grid.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import distributions as dist

from nsmm_jax.models.stated.rounded import MIXTURES, parts
from nsmm_jax.models.value import Move
from nsmm_jax.runtime.errors import InputError

GRID = np.linspace(0.0, 1.0, 9)
LAPLACE_LOGS = -4.5 + 7 * GRID  # of half the variance, which is exponential


def as_normals(law: Any) -> Move:
    """Each field is [component], for the law of one number."""
    if isinstance(law, MIXTURES):
        moves = [(weight, as_normals(part)) for weight, part in parts(law)]
        weighed = [move._replace(weight=weight * move.weight) for weight, move in moves]
        return Move(*map(jnp.concatenate, zip(*weighed, strict=True)))
    if type(law) is dist.Normal:
        factors, weights = jnp.ones(1), jnp.ones(1)
    elif type(law) is dist.Laplace:
        factors, weights = 2 * jnp.exp(LAPLACE_LOGS), jax.nn.softmax(LAPLACE_LOGS - np.exp(LAPLACE_LOGS))
    elif type(law) is dist.StudentT:
        factors, weights = _inverse_gamma(law.df / 2)
    else:
        raise InputError(
            "log_return must give a Normal, a StudentT, a Laplace or a mixture of them, not "
            f"{type(law).__name__}. A mixture of normals can come close to any other law."
        )
    return Move(jnp.full(len(factors), law.loc, float), jnp.square(law.scale) * factors, weights)


def _inverse_gamma(shape: Array) -> tuple[Array, Array]:
    """Variances evenly spaced in the log, between where their density falls to about 1e-2 and 1e-5."""
    low, high = -jnp.log1p(jnp.sqrt(9 / shape) + 3 / shape), jnp.sqrt(23 / shape + jnp.square(8 / shape))
    logs = low + (high - low) * GRID
    return jnp.exp(logs), jax.nn.softmax(-shape * (logs + jnp.exp(-logs)))
