"""Sample until ArviZ finds the chains converged, and what that returns."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from nsmm_jax.runtime.display import Result
from nsmm_jax.samplers import arviz_adapter, convergence
from nsmm_jax.samplers.arviz_adapter import dataset
from nsmm_jax.samplers.convergence import CHAINS
from nsmm_jax.samplers.marginal.chains import MarginalChains
from nsmm_jax.samplers.path.chains import PathChains

Method = Literal["path", "lattice"]

LEAST_KEPT = 1000  # draws in a chain
PATIENCE, HOPELESS = 3000, 5  # after this many draws, give up if they call for this many times the limit
METHODS = {"path": "the continuous path", "lattice": "the filter's likelihood"}


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Result):
    """Draws from the posterior. Values are in the tape's currency."""

    method: str
    draws: dict[str, np.ndarray]  # [chain, draw] for each free parameter
    value: np.ndarray | None  # [chain, draw, trade], unless the path was summed out
    divergences: np.ndarray  # [chain, draw] since the draw before
    steps: int  # of the kernel, between draws
    least_ess: int

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row for each parameter: mean, sd, mcse, bulk and tail ESS, R-hat and quantiles."""
        table = arviz_adapter.diagnose(self.stacked).set_axis(list(self.draws))
        quantiles = arviz_adapter.QUANTILES.items()
        return table.assign(**{label: np.quantile(self.stacked, p, axis=(0, 1)) for label, p in quantiles})

    @functools.cached_property
    def value_table(self) -> pd.DataFrame:
        """The same moments and diagnostics, for the value at each trade. It is empty without the path."""
        if self.value is None:
            return self.table.iloc[:0]
        # Trades that share a value are diagnosed once.
        new = np.append(True, np.abs(np.diff(np.log(self.value[:, -1]))).max(axis=0) > 1e-12)
        return arviz_adapter.diagnose(self.value[..., new]).iloc[new.cumsum() - 1].reset_index(drop=True)

    @property
    def stacked(self) -> np.ndarray:
        """[chain, draw, parameter]."""
        return np.stack(list(self.draws.values()), axis=-1)

    @property
    def diverging_share(self) -> float:
        return float(self.divergences.mean()) / self.steps

    @property
    def converged(self) -> bool:
        """Whether every parameter and value has the ESS and R-hat wanted, with few divergences."""
        return convergence.converged(self._diagnostics, self.diverging_share, self.least_ess)

    def shortfall(self) -> float:
        """About how many times as many draws the diagnostics call for."""
        # The values take long to diagnose, so they wait until the parameters have converged.
        parameters = convergence.shortfall(self.table, self.least_ess)
        return parameters if parameters > 1 else convergence.shortfall(self._diagnostics, self.least_ess)

    @property
    def _diagnostics(self) -> pd.DataFrame:
        return pd.concat([self.table, self.value_table])

    def to_arviz(self) -> Any:
        """The draws as ArviZ's own container: an InferenceData under 0.23, and a DataTree under 1.x."""
        posterior = self.draws | ({} if self.value is None else {"value": self.value})
        return arviz_adapter.inference_data(
            posterior=dataset(posterior), sample_stats=dataset({"diverging": self.divergences > 0})
        )

    def headline(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return (
            f"MCMC on {METHODS[self.method]}: {CHAINS} chains of {self.divergences.shape[1]:,} draws, {state}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.table}

    def facts(self) -> dict[str, Any]:
        both = self._diagnostics
        return {
            "converged": self.converged,
            "draws": int(self.divergences.size),
            "steps": int(self.divergences.size) * self.steps,
            "least_ess": float(both[["ess", "ess_tail"]].fillna(0).min(axis=None)),
            "most_r_hat": float(both["r_hat"].fillna(np.inf).clip(upper=99).max()),
            "divergences": int(self.divergences.sum()),
        }

    def notes(self) -> list[str]:
        return [convergence.definition(self.least_ess)]


def sample_until_converged(chains: PathChains | MarginalChains, ess: int, most_draws: int) -> Samples:
    """Lengthen the chains, up to `most_draws` each, while the diagnostics call for it."""
    count = min(chains.first_draws, most_draws)
    while True:
        draws = chains.extend(count, max(LEAST_KEPT, ess))
        free = {name: draws[name] for name in chains.names}
        samples = Samples(chains.method, free, draws.get("value"), draws["divergences"], chains.steps, ess)
        shortfall = samples.shortfall()
        hopeless = count >= PATIENCE and count * shortfall > HOPELESS * most_draws
        if shortfall <= 1 or count >= most_draws or hopeless:
            return samples
        more = int(count * (np.clip(1.1 * shortfall, 1.3, chains.most_growth) - 1))
        if isinstance(chains, MarginalChains) and most_draws - count >= count:
            more += chains.respond(shortfall)
        count = min(count + more, most_draws)
