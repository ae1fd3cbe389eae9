"""What `pool` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nsmm_jax.fitting.result import Fit
from nsmm_jax.runtime.display import Result


@dataclass(frozen=True, eq=False, repr=False)
class Pooled(Result):
    """Spreads are in the tape's currency, and σ is annual."""

    table: pd.DataFrame  # a row for each group: sigma and spread with sd and interval, and each alone
    population: pd.DataFrame  # a row for each quantity: its typical value, and the range of 90% of groups
    fits: dict[Hashable, Fit]  # under priors from the other groups
    alone: dict[Hashable, Fit]
    remarks: tuple[str, ...]

    @property
    def by(self) -> str:
        return str(self.table.index.name)

    def headline(self) -> str:
        facts = self.facts()
        return (
            f"Model {facts['model']} pooled over {len(self.table):,} {self.by}s, {facts['trades']:,} trades"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"groups": self.table.rename(index=str), "population": self.population}

    def caption(self, name: str) -> str:
        return f"Each {self.by}" if name == "groups" else f"The typical {self.by}, and where 90% of them lie"

    def facts(self) -> dict[str, Any]:
        model = next(iter(self.fits.values())).model.name
        return {"model": model, "by": self.by, "trades": int(self.table["trades"].sum())}

    def notes(self) -> list[str]:
        return [
            *self.remarks,
            f"sigma is annual, as a fraction, and spreads are full. "
            f"Columns ending in _alone are each {self.by}'s own fit.",
        ]
