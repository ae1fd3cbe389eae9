"""Priors as plain data. NumPyro's own go by name and arguments, and any other as a table of its density."""

import inspect
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import distributions
from numpyro.distributions import Distribution, constraints


class Tabulated(Distribution):
    """A log density that is linear between `values`."""

    pytree_data_fields = ("values", "log_density")

    def __init__(self, values: Any, log_density: Any) -> None:
        self.values, self.log_density = np.asarray(values), np.asarray(log_density)
        super().__init__(validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.values[0], self.values[-1])

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return jnp.interp(value, self.values, self.log_density)


def describe_prior(prior: Distribution, values: np.ndarray) -> dict[str, Any]:
    """JSON from which `build_prior` makes a prior with the same density at `values`."""
    if isinstance(prior, Tabulated):
        return {"values": prior.values.tolist(), "log_density": prior.log_density.tolist()}
    try:
        return _by_name(prior)
    except (AttributeError, TypeError):
        log_density = np.nan_to_num(np.asarray(prior.log_prob(values), float), nan=-np.inf, neginf=-1e300)
        return describe_prior(Tabulated(values, np.clip(log_density, -1e300, 1e300)), values)


def build_prior(description: dict[str, Any]) -> Distribution:
    if "family" not in description:
        return Tabulated(**description)
    family = getattr(distributions, description["family"])
    if not issubclass(family, Distribution):
        raise TypeError(f"{description['family']} is not a distribution")
    arguments = {
        name: build_prior(given) if isinstance(given, dict) else np.asarray(given, float)[()]
        for name, given in description["arguments"].items()
    }
    return family(**arguments, validate_args=False)


def _by_name(prior: Distribution) -> dict[str, Any]:
    family = type(prior)
    if getattr(distributions, family.__name__) is not family:
        raise TypeError("a user's own class")
    names = list(inspect.signature(family.__init__).parameters)[1:]
    given = {name: getattr(prior, name) for name in names if name != "validate_args"}
    arguments = {
        name: _by_name(part) if isinstance(part, Distribution) else _numbers(part)
        for name, part in given.items()
    }
    return {"family": family.__name__, "arguments": arguments}


def _numbers(part: Any) -> Any:
    if np.asarray(part).dtype.kind not in "iuf":
        raise TypeError("not numbers")
    return np.asarray(part, float).tolist()
