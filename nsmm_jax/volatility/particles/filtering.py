"""Replicated particle filters: the log-likelihood with its Monte Carlo error, and the filtered paths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.precision import float64
from nsmm_jax.volatility.particles.bootstrap import Day, run_filters
from nsmm_jax.volatility.particles.noise import streams
from nsmm_jax.volatility.particles.state_space import (
    Params,
    StateSpaceModel,
    observation_table,
    parameter_table,
)

MOST_REPLICATES = 1_000
THIN_SHARE = 0.01  # of the particles, in effective sample size


@dataclass(frozen=True, repr=False, eq=False)
class Filtered(Result):
    replicates: np.ndarray  # each filter's log-likelihood
    # A row for each day: `log_density` given the days before, one filter's typical `ess`, and the mean and
    # `_sd` of what the model tracks, given the days up to it.
    paths: pd.DataFrame
    particles: int

    @property
    def log_likelihood(self) -> float:
        """The log of the mean of the filters' likelihoods."""
        return float(log_mean_exp(self.replicates)[0])

    @property
    def monte_carlo_error(self) -> float:
        """The standard error of `log_likelihood`."""
        return float(log_mean_exp(self.replicates)[1])

    @property
    def thin(self) -> bool:
        """Whether some day left so few effective particles that the estimate is not to be trusted."""
        return bool(self.paths["ess"].min() < THIN_SHARE * self.particles)

    def headline(self) -> str:
        return (
            f"{len(self.replicates)} filters of {self.particles:,} particles: "
            f"log-likelihood {self.log_likelihood:.2f} ± {self.monte_carlo_error:.2f}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"paths": self.paths.describe().T[["mean", "min", "max"]]}

    def facts(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood, "monte_carlo_error": self.monte_carlo_error}

    def notes(self) -> list[str]:
        if not self.thin:
            return []
        ess = self.paths["ess"]
        return [
            f"The effective sample size fell to {ess.min():.0f} at {ess.idxmin()}, so the log-likelihood may "
            "be too low by more than its error. Use more particles."
        ]


@float64
def particle_filter(
    model: StateSpaceModel,
    observations: ArrayLike,
    params: Params,
    *,
    particles: int = 2000,
    replicates: int = 20,
    seed: int = 0,
) -> Filtered:
    """Run `replicates` independent filters. A day whose observation is NaN is missing."""
    require_count("replicates", replicates, 2, MOST_REPLICATES)
    values, labels = observation_table(observations)
    days = replicated(model, values, parameter_table(params), particles, replicates, seed, track=True)
    require_possible(days.log_density, labels)
    running = days.log_density.cumsum(axis=1)
    paths = {"log_density": np.diff(logsumexp(running, axis=0) - np.log(replicates), prepend=0.0)}
    paths["ess"] = days.ess.mean(axis=0)
    for name, moments in days.moments.items():
        means, sds = moments.transpose(2, 0, 1)
        paths[name], paths[f"{name}_sd"] = (
            means.mean(axis=0),
            np.sqrt((sds**2).mean(axis=0) + means.var(axis=0)),
        )
    return Filtered(running[:, -1], pd.DataFrame(paths, labels), particles)


def replicated(
    model: StateSpaceModel,
    values: np.ndarray,
    sets: pd.DataFrame,
    particles: int,
    replicates: int,
    seed: int,
    track: bool = False,
) -> Day:
    """The days of `replicates` filters at the one row of `sets`."""
    if len(sets) != 1:
        raise InputError(f"A filter takes one set of parameters, not {len(sets)}.")
    params = {name: np.full(replicates, value) for name, value in sets.iloc[0].items()}
    return run_filters(model, values, params, streams(seed, replicates), particles, track, "Filter")[1]


def log_mean_exp(log_likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the last axis, with a standard error by the delta method."""
    count = log_likelihoods.shape[-1]
    error = softmax(np.maximum(log_likelihoods, -1e300), axis=-1).std(axis=-1, ddof=1) * np.sqrt(count)
    return logsumexp(log_likelihoods, axis=-1) - np.log(count), error


def require_possible(log_densities: np.ndarray, labels: pd.Index) -> None:
    if len(failed := np.flatnonzero(~np.isfinite(log_densities).all(axis=0))):
        raise InputError(
            f"No particle gives the observation at {labels[failed[0]]} a finite density. "
            "Check that the parameters are valid and on the scale of the data."
        )
