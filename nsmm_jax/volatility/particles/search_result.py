"""Where IF2 searches went, and how good their ends are."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress
from nsmm_jax.volatility.particles.filtering import log_mean_exp, replicated
from nsmm_jax.volatility.particles.noise import streams
from nsmm_jax.volatility.particles.state_space import StateSpaceModel


@dataclass(frozen=True, repr=False, eq=False)
class Search(Result):
    """One or more IF2 searches. Their end points are scored by plain filters when first asked for."""

    model: StateSpaceModel
    observations: np.ndarray
    # A row for each search and iteration: the swarm's mean, and the log-likelihood of the pass that led to
    # it, whose parameters were walking. Iteration 0 is the start and has none.
    traces: pd.DataFrame
    particles: int
    replicates: int
    seed: int

    @property
    def ends(self) -> pd.DataFrame:
        return self.traces.drop(columns="log_likelihood").groupby("search").last()

    @property
    def params(self) -> dict[str, float]:
        """The best search's end point."""
        ends = self.ends
        return ends.loc[self.summary().index[0] if len(ends) > 1 else 0].to_dict()

    @property
    def log_likelihood(self) -> float:
        return float(self.summary()["log_likelihood"].iloc[0])

    def summary(self) -> pd.DataFrame:
        """A row for each search, best first."""
        return self._scored.sort_values("log_likelihood", ascending=False)

    @functools.cached_property
    @float64
    def _scored(self) -> pd.DataFrame:
        def score(search: int) -> np.ndarray:
            end = self.ends.loc[[search]]
            seed = int(streams(self.seed, 1, purpose=2 + search)[0])
            days = replicated(self.model, self.observations, end, self.particles, self.replicates, seed)
            return days.log_density.sum(axis=1)

        scores, errors = log_mean_exp(
            np.array([score(search) for search in progress(self.ends.index, "Scoring")])
        )
        return self.ends.assign(log_likelihood=scores, monte_carlo_error=errors)

    def headline(self) -> str:
        searches, iterations = self.traces.index[-1]
        return (
            f"IF2 from {searches + 1} start{'s' * bool(searches)}, {iterations} passes of {self.particles:,} "
            f"particles: best log-likelihood {self.log_likelihood:.2f}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"best_searches": self.summary().head(10)}

    def facts(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood}
