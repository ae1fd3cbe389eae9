"""The filter's posterior against MCMC's on one window, in units of their errors."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nsmm_jax.fitting.result import Fit
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.samples import Samples

DIAGNOSTICS = ["mcse", "ess", "ess_tail", "r_hat"]


@dataclass(frozen=True, eq=False)
class Comparison:
    start: int  # the window's first trade, as a position in the sorted tape
    fit: Fit
    samples: Samples

    @property
    def allowance(self) -> float:
        """The error allowed to the filter, in posterior sd: what it owns up to, within reason."""
        tolerance = self.fit.tolerance
        return float(np.clip(self.fit.posterior.accuracy.error, tolerance, 2 * tolerance))

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row for each parameter. `z` is for its mean, and `worst_z` for any of its statistics."""
        names, sampled = list(self.fit.space.names), self.samples.table
        posterior, z = self.fit.posterior, self.statistics["z"].unstack().loc[names]
        moments = {"filter_mean": posterior.mean, "filter_sd": posterior.sd}
        table = pd.DataFrame(moments, names).assign(mcmc_mean=sampled["mean"], mcmc_sd=sampled["sd"])
        return table.join(sampled[DIAGNOSTICS]).assign(z=z["mean"], worst_z=z.abs().max(axis=1))

    @functools.cached_property
    def statistics(self) -> pd.DataFrame:
        """A row for each parameter's mean, sd and quantiles."""
        posterior, rows = self.fit.posterior, {}
        quantiles = posterior.quantiles(tuple(arviz_adapter.QUANTILES.values())).T
        sampled = arviz_adapter.statistics(self.samples.stacked)
        # One remote point can sway an sd, whichever of the two methods came upon it.
        least = {"sd": np.square(posterior.draws - posterior.mean).std(axis=0) / (2 * posterior.sd)}
        for (name, theirs), ours in zip(
            sampled.items(), [posterior.mean, posterior.sd, *quantiles], strict=True
        ):
            # A long tail is harder for the filter too, which may weigh a cloud of points.
            scatter = np.maximum(np.maximum(posterior.sd, theirs.scatter), least.get(name, 0))
            z = self._z(ours - theirs.value, theirs.mcse, scatter)
            columns = {"filter": ours, "mcmc": theirs.value, "mcse": theirs.mcse, "z": z}
            rows[name] = pd.DataFrame(columns, pd.Index(self.fit.space.names, name="parameter"))
        return pd.concat(rows, names=["statistic"]).swaplevel().loc[list(self.fit.space.names)]

    @functools.cached_property
    def values(self) -> pd.DataFrame:
        """A row for each trade's smoothed value. It is empty if the path was summed out."""
        if self.samples.value is None:
            return pd.DataFrame({"z": []}, dtype=float)
        smoothed = self.fit.values().rename_axis("trade")
        sampled = self.samples.value_table.set_axis(smoothed.index)
        table = smoothed[["time", "price"]].copy()
        table[["filter_mean", "filter_sd"]] = smoothed[["smoothed", "smoothed_sd"]].to_numpy()
        table[["mcmc_mean", "mcmc_sd", *DIAGNOSTICS]] = sampled[["mean", "sd", *DIAGNOSTICS]].to_numpy()
        # Chains that seldom visit a remote mode understate their own error.
        sd = table["filter_sd"].to_numpy()
        mcse = np.maximum(table["mcse"].to_numpy(), sd / np.sqrt(table["ess"].to_numpy()))
        return table.assign(z=self._z((table["filter_mean"] - table["mcmc_mean"]).to_numpy(), mcse, sd))

    @property
    def z(self) -> np.ndarray:
        """Every comparison made."""
        return np.concatenate([self.statistics["z"], self.values["z"]])

    def _z(self, difference: np.ndarray, mcse: np.ndarray, sd: np.ndarray) -> np.ndarray:
        # A chain that never moved has no error estimate, and is caught as not converged.
        return difference / np.maximum(np.hypot(np.nan_to_num(mcse), self.allowance * sd), 1e-300)
