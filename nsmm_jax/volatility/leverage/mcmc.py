"""The leverage model in NumPyro, to check the particle filter by a method that shares none of its code."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.precision import float64
from nsmm_jax.volatility.leverage.model import LEVERAGE, leverage_parameters
from nsmm_jax.volatility.particles.filtering import replicated, require_possible
from nsmm_jax.volatility.particles.state_space import Params
from nsmm_jax.volatility.returns import checked

MOST_DAYS_TO_CHECK = 200
REPLICATES = 40
MOST_Z, MOST_R_HAT = 4.0, 1.05
STATES = ("h", "volatility", "leverage")


@dataclass(frozen=True, repr=False, eq=False)
class FilterCheck(Result):
    table: pd.DataFrame

    @property
    def agrees(self) -> bool:
        return bool((self.table["z"].abs() < MOST_Z).all() and (self.table["r_hat"] < MOST_R_HAT).all())

    def headline(self) -> str:
        return f"The particle filter and NUTS {'agree' if self.agrees else 'do not agree'}."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"check": self.table}

    def facts(self) -> dict[str, Any]:
        return {"agrees": self.agrees}


def numpyro_model(returns: Array, params: Params) -> None:
    """The path of (G, H) through its standard normal shocks. Y_0 and missing returns are latent too."""
    import numpyro
    from numpyro.distributions import Normal

    shocks = numpyro.sample("shocks", Normal().expand((len(returns), 3)).to_event(2))
    phi, s = params["phi"], params["sigma_eta"] * jnp.sqrt(1 - params["phi"] ** 2)
    leverage = jnp.tanh(params["g_0"] + params["sigma_nu"] * jnp.cumsum(shocks[:, 0]))
    seen, filled = ~jnp.isnan(returns), jnp.nan_to_num(returns)

    def step(h: Array, day: tuple[Array, ...]) -> tuple[Array, Array]:
        r, shock, previous, known = day
        epsilon = jnp.where(known, previous * jnp.exp(-h / 2), shock[2])
        h = params["mu_h"] * (1 - phi) + phi * h + s * (r * epsilon + jnp.sqrt(1 - r**2) * shock[1])
        return h, h

    days = leverage, shocks, jnp.append(0.0, filled[:-1]), jnp.append(False, seen[:-1])
    h = numpyro.deterministic("h", jax.lax.scan(step, jnp.asarray(params["h_0"]), days)[1])
    numpyro.deterministic("leverage", leverage)
    volatility = numpyro.deterministic("volatility", jnp.exp(h / 2))
    numpyro.sample("returns", Normal(0, volatility).mask(seen), obs=filled)


@float64
def crosscheck_filter(
    returns: ArrayLike, params: Params, particles: int = 2000, draws: int = 2000, seed: int = 0
) -> FilterCheck:
    """Compare the filter with NUTS on a short series, both given every return but the last.

    The rows are the state's mean on the last day but one, and the last return's density, which is one
    factor of the likelihood. `z` is the difference in Monte Carlo errors.
    """
    from numpyro import diagnostics

    require_count("draws", draws, 100, 20_000)
    series, sets = checked(returns, fewest=2), leverage_parameters(params)
    values = series.values[: np.flatnonzero(~np.isnan(series.values))[-1] + 1]
    if len(values) > MOST_DAYS_TO_CHECK:
        raise InputError(f"The check takes at most {MOST_DAYS_TO_CHECK} days. Pass a part of the series.")
    days = replicated(LEVERAGE, values, sets, particles, REPLICATES, seed, track=True)
    require_possible(days.log_density, series.days)
    filtered = {name: days.moments[name][:, -2, 0] for name in STATES}
    filtered["last_density"] = np.exp(days.log_density[:, -1])

    masked, key = np.append(values[:-1], np.nan), np.uint64(seed)
    paths = jax.device_get(_sample_paths(draws, key, masked, sets.iloc[0].to_dict()))
    sampled = {name: paths[name][..., -2] for name in STATES}
    last = paths["volatility"][..., -1]
    sampled["last_density"] = np.exp(-0.5 * (values[-1] / last) ** 2) / (last * np.sqrt(2 * np.pi))

    rows = {}
    for name, chains in sampled.items():
        if np.ptp(chains) > 1e-5 * np.abs(chains).max():  # fixed leverage leaves nothing to compare
            ess = float(diagnostics.effective_sample_size(chains))
            error = np.hypot(chains.std() / np.sqrt(ess), filtered[name].std(ddof=1) / np.sqrt(REPLICATES))
            means = filtered[name].mean(), chains.mean()
            rows[name] = [
                *means,
                error,
                (means[0] - means[1]) / error,
                ess,
                diagnostics.split_gelman_rubin(chains),
            ]
    columns = ["filter_mean", "mcmc_mean", "error", "z", "ess", "r_hat"]
    return FilterCheck(pd.DataFrame.from_dict(rows, orient="index", columns=columns).astype(float))


@functools.partial(jax.jit, static_argnums=0)
def _sample_paths(draws: int, seed: Array, returns: Array, params: Params) -> dict[str, Array]:
    """One chain. Under `jit` NumPyro's set-up compiles once, not operation by operation."""
    from numpyro import infer

    start = infer.init_to_value(values={"shocks": jnp.zeros((len(returns), 3))})
    mcmc = infer.MCMC(
        infer.NUTS(numpyro_model, init_strategy=start), num_warmup=300, num_samples=draws, progress_bar=False
    )
    mcmc.run(jax.random.key(seed), returns, params)
    return mcmc.get_samples(group_by_chain=True)
