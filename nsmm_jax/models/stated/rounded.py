"""A continuous law rounded to whole ticks, with probabilities that stay accurate far into its tails."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import erfc
from numpyro import distributions as dist
from numpyro.distributions import Distribution, constraints
from numpyro.distributions.transforms import AffineTransform

from nsmm_jax.models.stated.student import student_tail
from nsmm_jax.runtime.errors import InputError

TINY = 1e-300
MIXTURES = dist.MixtureGeneral, dist.MixtureSameFamily
# P(X > loc + z × scale) for z ≥ 0, in symmetric families. A difference of CDFs would cancel out there.
TAILS: dict[type, Callable[[Any, Array], Array]] = {
    dist.Normal: lambda law, z: erfc(z * np.sqrt(0.5)) / 2,
    dist.Logistic: lambda law, z: (odds := jnp.exp(-z)) / (1 + odds),
    dist.Laplace: lambda law, z: jnp.exp(-z) / 2,
    dist.Cauchy: lambda law, z: student_tail(z, jnp.ones(())),
    dist.StudentT: lambda law, z: student_tail(z, jnp.asarray(law.df, float)),
}
LEAST_DIFFERENCE = 1e-7  # of two values of a CDF, below which their rounding errors would show
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


class Rounded(Distribution):
    """The whole number nearest to a draw from `law`, which is any continuous NumPyro distribution."""

    support = constraints.integer_interval(-np.inf, np.inf)
    pytree_data_fields = ("law",)

    def __init__(self, law: Distribution) -> None:
        if not isinstance(law, Distribution) or law.is_discrete or law.event_shape:
            raise InputError(
                "Rounded takes a continuous NumPyro distribution of one number, such as "
                f"Normal(value, 0.5), not {type(law).__name__}."
            )
        self.law = law
        super().__init__(law.batch_shape, validate_args=False)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.floor(self.law.sample(key, sample_shape) + 0.5)

    def probability(self, value: Any) -> Array:
        """Of whole numbers."""
        return _within(self.law, jnp.asarray(value, float), 0.5)

    def log_prob(self, value: Any, intermediates: list | None = None) -> Array:
        return jnp.where(value == jnp.floor(value), jnp.log(self.probability(value) + TINY), -jnp.inf)

    def cdf(self, value: Any) -> Array:
        return self.law.cdf(jnp.floor(value) + 0.5)


def parts(mixture: Any) -> list[tuple[Array, Distribution]]:
    """A mixture's weights and components."""
    weights = jnp.moveaxis(jnp.asarray(mixture.mixing_distribution.probs), -1, 0)
    if isinstance(mixture, dist.MixtureGeneral):
        return list(zip(weights, mixture.component_distributions, strict=True))
    family = mixture.component_distribution
    arguments = {name: jnp.broadcast_to(each, family.batch_shape) for name, each in family.get_args().items()}
    return [
        (weight, type(family)(**{name: each[..., k] for name, each in arguments.items()}))
        for k, weight in enumerate(weights)
    ]


def _within(law: Any, centre: Array, half: Any) -> Array:
    """P(|X − centre| < half)."""
    if isinstance(law, MIXTURES):
        return sum((weight * _within(part, centre, half) for weight, part in parts(law)), jnp.zeros(()))
    if type(law) is dist.TransformedDistribution and all(type(t) is AffineTransform for t in law.transforms):
        # Such a law does not know where its support ends, but the one inside it does.
        for transform in reversed(law.transforms):
            centre, half = transform.inv(centre), half / jnp.abs(transform.scale)
        return _within(law.base_dist, centre, half)
    if type(law) not in TAILS:
        return _from_cdf_or_density(law, centre, half)
    distance, steepness = jnp.abs(centre - law.loc), 1 / law.scale
    near, far = (TAILS[type(law)](law, jnp.abs(distance + edge) * steepness) for edge in (-half, half))
    return jnp.where(distance < half, 1 - near, near) - far


def _from_cdf_or_density(law: Distribution, centre: Array, half: Any) -> Array:
    """By the CDF if it has derivatives and resolves the interval, and otherwise by Gauss's quadrature."""
    lowest, highest = (getattr(law.support, name, None) for name in ("lower_bound", "upper_bound"))
    # At the very ends of its support a law's derivatives are often undefined.
    ends = [None if end is None else end + spare for end, spare in ((lowest, 1e-10), (highest, -1e-10))]
    low, high = jnp.broadcast_arrays(
        *(jnp.clip(centre + edge, *ends) for edge in (-half, half)), jnp.zeros(law.batch_shape)
    )[:2]
    points = low + (high - low) * jnp.expand_dims((NODES + 1) / 2, range(1, low.ndim + 1))
    integral = (high - low) * jnp.tensordot(WEIGHTS / 2, jnp.exp(law.log_prob(points)), 1)
    try:
        jax.eval_shape(lambda at: jax.linearize(lambda each: each.cdf(low), at)[0], _in_floats(law))
    except (NotImplementedError, TypeError, ValueError):
        return integral
    difference = law.cdf(high) - law.cdf(low)
    return jnp.where(difference > LEAST_DIFFERENCE, difference, integral)


def _in_floats(law: Distribution) -> Distribution:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float), law)
