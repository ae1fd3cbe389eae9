"""Iterated filtering (IF2; Ionides, Nguyen, Atchadé, Stoev and King 2015).

Each particle carries its own parameters, which take a random walk. One pass of the filter selects those
that explain the data, and the next pass starts from the survivors with a smaller walk. The swarm closes
in on the maximum of the likelihood.
"""

import functools
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike
from scipy import special

from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress
from nsmm_jax.volatility.leverage.model import LEVERAGE, leverage_parameters
from nsmm_jax.volatility.particles.bootstrap import Cloud, require_room, run_filters, systematic_resample
from nsmm_jax.volatility.particles.filtering import MOST_REPLICATES, require_possible
from nsmm_jax.volatility.particles.noise import Noise, streams
from nsmm_jax.volatility.particles.search_result import Search
from nsmm_jax.volatility.particles.state_space import (
    Params,
    State,
    StateSpaceModel,
    observation_table,
    parameter_table,
)
from nsmm_jax.volatility.returns import checked

WALK_SD, INITIAL_VALUE_SD = 0.02, 0.1
COOLING_PASSES = 50
MOST_ITERATIONS = 10_000


@float64
def iterated_filter(
    returns: ArrayLike,
    params: Params | list[Params] | pd.DataFrame,
    particles: int = 2000,
    iterations: int = 100,
    seed: int = 0,
    *,
    model: StateSpaceModel = LEVERAGE,
    walk_sd: Mapping[str, float] | None = None,
    cooling: float = 0.5,
    replicates: int = 20,
) -> Search:
    """Search from `params`: one dict, or a list or table with a start for each search.

    The walk's sd is 0.02 a day, and 0.1 a pass for initial values, unless `walk_sd` names another. It is
    `cooling` times that after 50 passes. A parameter is held fixed if its sd is zero or it starts at the
    edge of its range, as sigma_nu = 0 does.
    """
    require_count("iterations", iterations, 1, MOST_ITERATIONS)
    require_count("replicates", replicates, 2, MOST_REPLICATES)
    if not 0 < cooling <= 1:
        raise InputError(f"cooling must be above 0 and at most 1, not {cooling}.")
    values, labels = observation_table(checked(returns).series() if model is LEVERAGE else returns)
    starts = leverage_parameters(params) if model is LEVERAGE else parameter_table(params)
    require_room(particles, len(starts))
    sds = _walk_sds(model, starts, walk_sd or {})
    walking = _with_walking_parameters(model, tuple(sds))
    fixed = {name: starts[name].to_numpy() for name in starts if name not in sds}
    swarm = {
        name: _unbounded(model, name, starts[name].to_numpy()[:, None]).repeat(particles, 1) for name in sds
    }
    offsets = np.random.default_rng(streams(seed, 1))
    trace = [
        {**{name: starts[name].to_numpy() for name in starts}, "log_likelihood": np.full(len(starts), np.nan)}
    ]
    for iteration, own in enumerate(progress(streams(seed, iterations, len(starts), purpose=1), "IF2")):
        cooled = {
            name: np.full(len(starts), sd * cooling ** (iteration / COOLING_PASSES))
            for name, sd in sds.items()
        }
        cloud, days = run_filters(
            walking, values, {"fixed": fixed, "sd": cooled, "swarm": swarm}, own, particles
        )
        if not np.isfinite(days.log_density.sum(axis=1)).any():
            require_possible(days.log_density, labels)
        swarm = _survivors(cloud, offsets.random(len(starts)))
        means = {
            name: _natural(model, name, part.mean(axis=1, dtype=float), np) for name, part in swarm.items()
        }
        trace.append({**fixed, **means, "log_likelihood": days.log_density.sum(axis=1)})
    index = pd.MultiIndex.from_product([starts.index, range(iterations + 1)], names=["search", "iteration"])
    traces = pd.DataFrame(
        {name: np.stack([row[name] for row in trace], 1).ravel() for name in trace[0]}, index
    )
    return Search(model, values, traces, particles, replicates, seed)


def _walk_sds(model: StateSpaceModel, starts: pd.DataFrame, given: Mapping[str, float]) -> dict[str, float]:
    """Of the parameters that move."""
    if not set(given) <= set(starts) or not all(0 <= sd < np.inf for sd in given.values()):
        raise InputError(f"walk_sd must give non-negative numbers for some of {', '.join(starts)}.")
    sds = {}
    for name in sorted(starts):
        sd = given.get(name, INITIAL_VALUE_SD if name in model.initial_values else WALK_SD)
        unbounded = _unbounded(model, name, starts[name].to_numpy())
        if sd > 0 and np.isnan(unbounded).any():
            raise InputError(
                f"IF2 keeps {name} {'positive' if name in model.positive else 'from 0 to 1'}; start it so."
            )
        if sd > 0 and np.isfinite(unbounded).any():
            sds[name] = sd
    if not sds:
        raise InputError("Every parameter is held fixed. Give one a positive walk_sd.")
    return sds


def _unbounded(model: StateSpaceModel, name: str, value: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        if name in model.fractions:
            return special.logit(value)
        return np.log(value) if name in model.positive else value


def _natural(model: StateSpaceModel, name: str, value: Any, xp: ModuleType = jnp) -> Any:
    if name in model.fractions:
        return (1 + xp.tanh(value / 2)) / 2
    return xp.exp(value) if name in model.positive else value


@functools.lru_cache(maxsize=32)
def _with_walking_parameters(model: StateSpaceModel, moving: tuple[str, ...]) -> StateSpaceModel:
    """A model whose state holds the swarm too, so that a pass of IF2 is an ordinary filter."""
    daily = [name for name in moving if name not in model.initial_values]
    once = [name for name in moving if name in model.initial_values]

    def walk(swarm: State, names: list[str], params: Params, noise: Noise) -> tuple[State, Noise]:
        steps = zip(names, noise.normals[model.shocks :], strict=False)
        moved = {name: swarm[name] + params["sd"][name] * normals for name, normals in steps}
        return {**swarm, **moved}, Noise(noise.normals[: model.shocks], noise.key)

    def natural(swarm: State, params: Params) -> Params:
        return {**params["fixed"], **{name: _natural(model, name, value) for name, value in swarm.items()}}

    def initial(params: Params, noise: Noise) -> State:
        swarm, noise = walk(params["swarm"], once, params, noise)
        return {"swarm": swarm, "state": model.initial(natural(swarm, params), noise)}

    def step(state: State, params: Params, previous: Array, noise: Noise) -> State:
        swarm, noise = walk(state["swarm"], daily, params, noise)
        return {"swarm": swarm, "state": model.step(state["state"], natural(swarm, params), previous, noise)}

    def log_density(y: Array, state: State, params: Params) -> Array:
        return model.log_density(y, state["state"], natural(state["swarm"], params))

    return StateSpaceModel(
        initial, step, log_density, model.shocks + max(len(daily), len(once)), dtype=model.dtype
    )


def _survivors(cloud: Cloud, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """Each search's swarm, resampled to equal weights."""
    parents = np.asarray(_resample_each(np.exp(cloud.log_weights), offsets))
    return {
        name: np.take_along_axis(values, parents, axis=1) for name, values in cloud.state["swarm"].items()
    }


_resample_each = jax.jit(jax.vmap(systematic_resample))
