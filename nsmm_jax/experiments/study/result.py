"""What `study` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.experiments.study.design import Design
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import require_level


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """Both tables are tidy, and start with a column for each argument that `varied`.

    `estimates` has a row for each replicate and quantity: its truth, the posterior's mean, sd, 5% and
    95% points, and `rank`, the posterior probability below the truth. `replicates` has a row for each
    tape, with the `seed` for which `simulate` gives it.
    """

    estimates: pd.DataFrame
    replicates: pd.DataFrame
    varied: tuple[str, ...]
    designs: tuple[Design, ...]

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """A row for each design and quantity: bias, RMSE and coverage, each with its Monte Carlo error."""
        require_level(level)
        rows, coverage = self.estimates, f"coverage_{100 * level:g}"
        error, inside = rows["mean"] - rows["truth"], (rows["rank"] - 0.5).abs() < level / 2
        scored = rows.assign(error=error, square=error**2, inside=inside.where(error.notna()).astype(float))
        groups = scored.groupby([*self.varied, "quantity"], sort=False, dropna=False)
        mean = groups[["truth", "mean", "sd", "error", "square", "inside"]].mean()
        mcse, rmse = groups[["error", "square", "inside"]].sem(), np.sqrt(mean["square"])
        return mean[["truth", "mean"]].assign(
            bias=mean["error"],
            bias_mcse=mcse["error"],
            rmse=rmse,
            rmse_mcse=mcse["square"] / (2 * rmse.clip(lower=1e-300)),
            posterior_sd=mean["sd"],
            **{coverage: mean["inside"], f"{coverage}_mcse": mcse["inside"]},
        )

    def tracking(self) -> pd.DataFrame:
        """How far the filtered value and the price are from the true value: the RMS over all trades."""
        squares = self.replicates[["value_rmse", "price_rmse"]] ** 2
        keys = [self.replicates[name] for name in self.varied] or np.full(len(squares), "all")
        return np.sqrt(squares.groupby(keys, sort=False, dropna=False).mean())

    def headline(self) -> str:
        first, count = self.designs[0], len(self.designs)
        each = f"{len(self.replicates) // count:,} replicates"
        if self.varied:
            return f"{each} of each of {count} designs, by {' and '.join(self.varied)}"
        return f"{each} of {first.size:,} trades from {first.model.name}, fitted by {first.fit_model.name}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self._flat(self.summary()), "tracking": self._flat(self.tracking())}

    def facts(self) -> dict[str, Any]:
        return {
            "replicates": len(self.replicates) // len(self.designs),
            "designs": len(self.designs),
            "not_converged": int((~self.replicates["converged"]).sum()),
        }

    def notes(self) -> list[str]:
        notes = [
            "value is filtered, at the last trade. Both spreads aim at the tape's mean of 2 |price − value|.",
            "Values and spreads are in currency. Each mcse is the Monte Carlo error of the column before it.",
        ]
        if self.estimates["truth"].isna().any():
            notes.append(
                "A parameter that the data's model lacks has no truth, and so no bias, error or coverage."
            )
        if (self.estimates["truth"] == 0)[self.estimates["5%"] > 0].any():
            notes.append(
                "A central interval never holds a true probability of 0, so there its coverage is 0."
            )
        if any(design.fit_clustering == "frequencies" for design in self.designs):
            notes.append(
                "Clustering weights from frequencies are plugged in as exact: their intervals have no width."
            )
        if lost := self.facts()["not_converged"]:
            notes.append(
                f"In {lost:,} replicates the numerical error passed 0.5 sd. They count; see `converged`."
            )
        return notes

    def _flat(self, table: pd.DataFrame) -> pd.DataFrame:
        """With one label a row, as JSON needs."""
        if not self.varied:
            return table
        keys = table.index.to_frame().to_dict("records")
        return table.set_axis(
            [
                " ".join(
                    str(value) if name == "quantity" else f"{name}={value}" for name, value in key.items()
                )
                for key in keys
            ]
        )
