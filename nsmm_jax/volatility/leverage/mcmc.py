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
from nsmm_jax.samplers import arviz_adapter, convergence
from nsmm_jax.volatility.leverage.model import LEVERAGE, leverage_parameters
from nsmm_jax.volatility.particles.filtering import replicated, require_possible
from nsmm_jax.volatility.particles.state_space import Params
from nsmm_jax.volatility.returns import checked

MOST_DAYS_TO_CHECK = 200
REPLICATES = 40
MOST_Z = 4.0
STATES = ("h", "volatility", "leverage")


@dataclass(frozen=True, repr=False, eq=False)
class FilterCheck(Result):
    table: pd.DataFrame
    diverging_share: float

    @property
    def verdict(self) -> convergence.Verdict:
        return convergence.verdict(
            convergence.converged(self.table, self.diverging_share), self.table["z"].abs().max() < MOST_Z
        )

    @property
    def agrees(self) -> bool:
        return self.verdict == "agree"

    def headline(self) -> str:
        return f"The particle filter against NUTS: {self.verdict}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"check": self.table}

    def facts(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "agrees": self.agrees}

    def notes(self) -> list[str]:
        advice = " These chains cannot judge the filter. Raise draws." * (self.verdict == "not converged")
        return [convergence.definition() + advice]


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
    returns: ArrayLike, params: Params, particles: int = 2000, draws: int = 1000, seed: int = 0
) -> FilterCheck:
    """Compare the filter with NUTS on a short series, both given every return but the last.

    The rows are the state's mean on the last day but one, and the last return's density, which is one
    factor of the likelihood. `z` is the difference in Monte Carlo errors. Each of 4 chains makes `draws`.
    """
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

    # Fixed leverage leaves nothing to compare.
    names = [name for name, chains in sampled.items() if np.ptp(chains) > 1e-5 * np.abs(chains).max()]
    found = arviz_adapter.diagnose(np.stack([sampled[name] for name in names], axis=-1)).set_axis(names)
    replicates = pd.DataFrame(filtered)[names]
    table = pd.DataFrame({"filter_mean": replicates.mean(), "mcmc_mean": found["mean"]})
    table["error"] = np.hypot(found["mcse"], replicates.sem())
    table["z"] = (table["filter_mean"] - table["mcmc_mean"]) / table["error"]
    return FilterCheck(table.join(found[["ess", "ess_tail", "r_hat"]]), float(paths["diverging"].mean()))


@functools.partial(jax.jit, static_argnums=0)
def _sample_paths(draws: int, seed: Array, returns: Array, params: Params) -> dict[str, Array]:
    """[chain, draw, ...]. Under `jit` NumPyro's set-up compiles once, not operation by operation."""
    from numpyro import infer

    def chain(key: Array) -> dict[str, Array]:
        start_key, run_key = jax.random.split(key)
        start = {"shocks": jax.random.uniform(start_key, (len(returns), 3), minval=-0.5, maxval=0.5)}
        kernel = infer.NUTS(numpyro_model, init_strategy=infer.init_to_value(values=start))
        mcmc = infer.MCMC(kernel, num_warmup=300, num_samples=draws, progress_bar=False)
        mcmc.run(run_key, returns, params)
        return {name: mcmc.get_samples()[name][:, -2:] for name in STATES} | mcmc.get_extra_fields()

    return jax.lax.map(chain, jax.random.split(jax.random.key(seed), convergence.CHAINS))
