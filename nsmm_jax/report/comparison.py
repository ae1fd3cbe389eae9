"""The table from `compare` as a result, with its headline and notes."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from nsmm_jax.runtime.display import Result


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    table: pd.DataFrame

    def headline(self) -> str:
        facts = self.facts()
        of = f" on {facts['trades']:,} trades, with a tick of {facts['tick']:g}" if "trades" in facts else ""
        return f"Models and estimators{of}"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"comparison": self.table}

    def notes(self) -> list[str]:
        return list(self.table.attrs.get("notes", []))

    def facts(self) -> dict[str, Any]:
        return {name: fact for name, fact in self.table.attrs.items() if name != "notes"}
