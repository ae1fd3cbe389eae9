"""What `crosscheck` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nsmm_jax.experiments.crosscheck.comparison import Comparison
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import require_count
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.convergence import CHAINS, Verdict, verdict
from nsmm_jax.samplers.samples import METHODS

FALSE_ALARMS = 0.001  # over all the comparisons together
# Monte Carlo errors are themselves estimates, about as good as a standard deviation from this many draws.
DEGREES_OF_FREEDOM = 50


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Result):
    """With several windows, each table has an outer index of the windows' first trades."""

    comparisons: tuple[Comparison, ...]
    control: str | None = None

    @property
    def verdict(self) -> Verdict:
        """One converged window that disagrees is enough. To agree, every window must have converged."""
        verdicts = {_verdict(each, self.limit) for each in self.comparisons}
        return "disagree" if "disagree" in verdicts else "agree" if verdicts == {"agree"} else "not converged"

    @property
    def agrees(self) -> bool:
        return self.verdict == "agree"

    @property
    def count(self) -> int:
        """The number of comparisons."""
        return sum(len(each.z) for each in self.comparisons)

    @property
    def limit(self) -> float:
        """The largest |z| that counts as agreement, by Bonferroni's bound."""
        return _limit(self.count)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each parameter: filter_mean, filter_sd, mcmc_mean, mcmc_sd, mcse, ess, r_hat and z."""
        return self._joined("table")

    @property
    def statistics(self) -> pd.DataFrame:
        """A row for each parameter's mean, sd and quantiles: filter, mcmc, mcse and z."""
        return self._joined("statistics")

    @property
    def values(self) -> pd.DataFrame:
        """A row for each trade's smoothed value, in the tape's currency, with the columns of `table`."""
        return self._joined("values")

    @property
    def windows(self) -> pd.DataFrame:
        """A row for each window, by its first trade: its verdict, worst |z| and diagnostics."""
        rows = {
            each.start: {
                "time": each.fit.tape.frame["time"].iloc[0],
                "model": each.fit.model.name,
                "verdict": _verdict(each, self.limit),
                "worst_z": np.abs(each.z).max(),
                **each.samples.facts(),
                "filter_error": each.fit.posterior.accuracy.error,
            }
            for each in self.comparisons
        }
        return pd.DataFrame.from_dict(rows, orient="index").drop(columns="converged").rename_axis("window")

    def window(self, number: int = 0) -> Comparison:
        """One window's `fit`, `samples` and tables, counting from 0."""
        require_count("window", number, 0, len(self.comparisons) - 1)
        return self.comparisons[number]

    def to_arviz(self, window: int = 0) -> dict[str, Any]:
        """Both posteriors as ArviZ objects, under "filter" and "mcmc"."""
        compared = self.window(window)
        draws = {name: np.reshape(column, (CHAINS, -1)) for name, column in compared.fit.draws().items()}
        filtered = arviz_adapter.inference_data(posterior=arviz_adapter.dataset(draws))
        return {"filter": filtered, "mcmc": compared.samples.to_arviz()}

    def headline(self) -> str:
        first, count = self.comparisons[0], len(self.comparisons)
        where = f"{count} windows of " * (count > 1) + f"{len(first.fit.tape):,} trades"
        broken = f" (control: {self.control})" if self.control else ""
        return f"Filter{broken} against MCMC on {METHODS[first.samples.method]}, {where}: {self.verdict}"

    def tables(self) -> dict[str, pd.DataFrame]:
        table = self.table
        if len(self.comparisons) > 1:
            table.index = [f"{name} in {start}" for start, name in table.index]
        return {"parameters": table, "windows": self.windows}

    def facts(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "agrees": self.agrees,
            "comparisons": self.count,
            "limit": self.limit,
            "control": self.control,
        }

    def notes(self) -> list[str]:
        first, allowance = self.comparisons[0], max(each.allowance for each in self.comparisons)
        notes = [
            f"z is filter minus MCMC, over Monte Carlo error and the filter's {allowance:.2g} sd combined. "
            f"All {self.count:,} values of |z| must be under {self.limit:.2f}.",
            *first.samples.notes(),
        ]
        if (error := max(each.fit.posterior.accuracy.error for each in self.comparisons)) > allowance:
            notes.append(f"The filter missed its tolerance: it puts its own error at {error:.2g} sd.")
        if self.verdict == "not converged":
            notes.append("These chains cannot judge the filter. Raise most_draws, or shorten the window.")
        return notes

    def _joined(self, name: str) -> pd.DataFrame:
        parts = {each.start: getattr(each, name) for each in self.comparisons}
        return pd.concat(parts, names=["window"]) if len(parts) > 1 else parts.popitem()[1].copy()


def window_line(compared: Comparison, number: int, windows: int) -> str:
    """On one window, before the rest are known. Each will make as many comparisons."""
    limit, facts = _limit(windows * len(compared.z)), compared.samples.facts()
    start, worst = compared.fit.tape.frame["time"].iloc[0], np.abs(compared.z).max()
    return (
        f"Window {number + 1} of {windows}, from {start:%Y-%m-%d %H:%M:%S}: {_verdict(compared, limit)}. "
        f"Worst |z| {worst:.1f} against a limit of {limit:.1f}, least ESS {facts['least_ess']:,.0f}, "
        f"most R-hat {facts['most_r_hat']:.3f}."
    )


def _limit(comparisons: int) -> float:
    return float(-stdtrit(DEGREES_OF_FREEDOM, FALSE_ALARMS / (2 * comparisons)))


def _verdict(compared: Comparison, limit: float) -> Verdict:
    return verdict(compared.samples.converged, np.abs(compared.z).max() < limit)
