"""A parameter's range and a typical value, from its prior alone."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from numpyro.distributions import Distribution

from nsmm_jax.models.base import Parameter
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

POINTS = 4001
YEARLY = "mu", "sigma"
# Rows of a summary, sites of the NumPyro models, and arguments that `simulate` and `study` take beside them.
TAKEN = {
    *("spread", "spread_plugin", "sigma_parameter", "value", "log_value", "prices", "log_likelihood", "time"),
    *("seed", "days", "trades_per_day", "price", "tick", "model", "clustering", "hierarchy", "columns"),
    *("replicates", "priors", "fixed", "tolerance", "size"),
}


def parameters_from(priors: Any, owner: str) -> dict[str, Parameter]:
    if not isinstance(priors, Mapping) or not priors:
        raise InputError(
            f'{owner} needs `priors`: a dict such as {{"sigma": dist.LogNormal(-1.0, 1.0)}}, with a NumPyro '
            "distribution for each parameter."
        )
    for name, prior in priors.items():
        if not isinstance(name, str) or name in TAKEN:
            raise InputError(f"{owner} cannot call a parameter {name!r}, a name that is in use. Rename it.")
        if isinstance(prior, Parameter):
            continue
        if not isinstance(prior, Distribution) or prior.shape() != () or prior.is_discrete:
            raise InputError(
                f"{owner}'s prior for {name} must be a continuous NumPyro distribution of one number, such "
                "as LogNormal(-1.0, 0.5). Give each number a name of its own; to set one, use fit's `fixed`."
            )
    return {
        name: prior if isinstance(prior, Parameter) else _parameter(name, prior)
        for name, prior in priors.items()
    }


def support(prior: Distribution) -> tuple[float, float]:
    limits = prior.support
    return float(getattr(limits, "lower_bound", -np.inf)), float(getattr(limits, "upper_bound", np.inf))


@functools.lru_cache(maxsize=256)
@float64
def _parameter(name: str, prior: Distribution) -> Parameter:
    low, high = support(prior)
    low = max(low, 0.0) if name == "sigma" else low
    return Parameter("a year" if name in YEARLY else "", low, high, prior, _median(prior, low, high))


def _median(prior: Distribution, low: float, high: float) -> float:
    """From the density, as many laws have no quantiles: on a wide grid, and then where that finds mass."""
    reach = np.geomspace(1e-12, 1e12, POINTS // 4)
    grid = np.concatenate([low + reach, high - reach, reach, -reach, [0.0]])
    for _ in range(3):
        grid = np.clip(grid[np.isfinite(grid)], low + 1e-12, high - 1e-12)
        grid = np.sort(np.append(grid, np.full(POINTS - len(grid), grid[0])))
        with jax.ensure_compile_time_eval():
            log_density = np.nan_to_num(np.asarray(_log_prob(prior, grid)), nan=-np.inf)
        density = np.exp(log_density - log_density.max())
        below = np.append(0, np.cumsum((density[1:] + density[:-1]) * np.diff(grid)))
        grid = np.interp(np.linspace(1e-3, 1 - 1e-3, POINTS), below / below[-1], grid)
    spread = grid[3 * POINTS // 4] - grid[POINTS // 4]
    return (
        round(float(grid[POINTS // 2]), 2 - int(np.floor(np.log10(min(spread, grid[POINTS // 2] - low)))))
        + 0.0
    )


_log_prob = jax.jit(lambda prior, values: prior.log_prob(values))
