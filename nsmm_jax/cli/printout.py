"""A result with more tables or notes than it shows by itself."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nsmm_jax.runtime.display import Result


@dataclass(frozen=True, repr=False)
class Printout(Result):
    title: str
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result, tables: dict[str, pd.DataFrame], *notes: str) -> "Printout":
        return cls(
            result.headline(),
            result.tables() | tables,
            [*filter(None, notes), *result.notes()],
            result.facts(),
        )

    def headline(self) -> str:
        return self.title

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.shown

    def notes(self) -> list[str]:
        return self.remarks

    def facts(self) -> dict[str, Any]:
        return self.values
