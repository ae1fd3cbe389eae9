"""Bretó's (2014) stochastic-leverage model of demeaned returns Y.

With s = sigma_eta √(1 − phi²) and the leverage R = tanh G,

    G_n = G_(n−1) + N(0, sigma_nu²)
    H_n = mu_h (1 − phi) + phi H_(n−1) + s R_n Y_(n−1) exp(−H_(n−1)/2) + N(0, s² (1 − R_n²))
    Y_n ~ N(0, exp H_n)

from g_0 and h_0. Leverage is fixed when sigma_nu is zero, and absent when g_0 is zero too.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.precision import float64
from nsmm_jax.volatility.particles.filtering import Filtered, particle_filter, replicated, require_possible
from nsmm_jax.volatility.particles.noise import Noise, streams
from nsmm_jax.volatility.particles.state_space import Params, State, StateSpaceModel, parameter_table
from nsmm_jax.volatility.returns import MOST_DAYS, checked

NAMES = ("sigma_nu", "mu_h", "phi", "sigma_eta", "g_0", "h_0")


def next_log_variance(h: Array, g: Array, previous: Array, params: Params) -> tuple[Array, Array]:
    """The mean and sd of H_n, given H_(n−1) = `h`, G_n = `g` and Y_(n−1) = `previous`.

    If that return is missing, as Y_0 is, averaging over it leaves the law of no leverage.
    """
    phi, known = params["phi"], ~jnp.isnan(previous)
    s = params["sigma_eta"] * jnp.sqrt((1 - phi) * (1 + phi))
    leverage = known * jnp.tanh(g)
    shock = jnp.where(known, previous, 0) * jnp.exp(-h / 2)
    mean = params["mu_h"] + phi * (h - params["mu_h"]) + s * leverage * shock
    return mean, s * jnp.sqrt(jnp.maximum(1 - leverage**2, 0))


def return_log_density(y: Array, h: Array) -> Array:
    return -0.5 * (float(np.log(2 * np.pi)) + h + (y * jnp.exp(-h / 2)) ** 2)


def _step(state: State, params: Params, previous: Array, noise: Noise) -> State:
    g = state["g"] + params["sigma_nu"] * noise.normals[0]
    mean, sd = next_log_variance(state["h"], g, previous, params)
    return {"g": g, "h": mean + sd * noise.normals[1]}


def _tracked(state: State) -> State:
    return {"volatility": jnp.exp(state["h"] / 2), "leverage": jnp.tanh(state["g"]), **state}


LEVERAGE = StateSpaceModel(
    initial=lambda params, noise: {"g": params["g_0"], "h": params["h_0"]},
    step=_step,
    log_density=lambda y, state, params: return_log_density(y, state["h"]),
    shocks=2,
    tracked=_tracked,
    positive=("sigma_nu", "sigma_eta"),
    fractions=("phi",),
    initial_values=("g_0", "h_0"),
    dtype=jnp.float32,  # rounding is far below the Monte Carlo error; sums over days are in float64
)


def leverage_parameters(params: Params | list[Params] | pd.DataFrame) -> pd.DataFrame:
    """A row for each set, checked."""
    table = parameter_table(params)
    if set(table) != set(NAMES):
        raise InputError(f"The parameters are {', '.join(NAMES)}, not {', '.join(map(str, table))}.")
    if min(table["sigma_nu"].min(), table["sigma_eta"].min()) < 0 or table["phi"].abs().max() >= 1:
        raise InputError("sigma_nu and sigma_eta must not be negative, and phi must lie between −1 and 1.")
    return table


@float64
def leverage_log_likelihood(
    returns: ArrayLike, params: Params, particles: int = 2000, seed: int = 0
) -> float:
    """One particle filter's estimate. `leverage_filter` adds its Monte Carlo error and the paths."""
    series = checked(returns, fewest=1)
    days = replicated(LEVERAGE, series.values, leverage_parameters(params), particles, 1, seed)
    require_possible(days.log_density, series.days)
    return float(days.log_density.sum())


def leverage_filter(
    returns: ArrayLike, params: Params, particles: int = 2000, replicates: int = 20, seed: int = 0
) -> Filtered:
    """The log-likelihood with its error, and each day's effective sample size, volatility and leverage."""
    series = checked(returns, fewest=1).series()
    leverage_parameters(params)
    return particle_filter(LEVERAGE, series, params, particles=particles, replicates=replicates, seed=seed)


@float64
def simulate_leverage(params: Params, days: int = 1000, seed: int = 0) -> pd.DataFrame:
    """A row for each day: the `return`, and the true `volatility`, `leverage`, `g` and `h`."""
    require_count("days", days, 1, MOST_DAYS)
    values = leverage_parameters(params).iloc[0].to_dict()
    normals = np.random.default_rng(streams(seed, 1)).standard_normal((days, 3))
    table = pd.DataFrame(jax.device_get(_simulate(values, normals)))
    return table[["return", "volatility", "leverage", "g", "h"]].rename_axis("day")


@jax.jit
def _simulate(params: Params, normals: Array) -> State:
    def one_day(today: State, normals: Array) -> tuple[State, State]:
        state = _tracked(_step(today, params, today["return"], Noise(normals, jax.random.key(0))))
        return ({**state, "return": state["volatility"] * normals[2]},) * 2

    before = {**_tracked({"g": params["g_0"], "h": params["h_0"]}), "return": jnp.nan}
    return jax.lax.scan(one_day, before, normals)[1]
