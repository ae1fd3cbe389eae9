"""A decomposition with the evidence that was asked for, to print or to write into a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from nsmm_jax.decomposition import Decomposition
from nsmm_jax.runtime.display import Result

if TYPE_CHECKING:
    from nsmm_jax.decomposition.autocorrelation import Autocorrelations


@dataclass(frozen=True, repr=False)
class DecompositionReport(Result):
    result: Decomposition
    autocorrelations: "Autocorrelations | None"
    values: pd.DataFrame | None  # the NSMM's, for the same trades
    cleaning: str

    def headline(self) -> str:
        return self.result.headline()

    def facts(self) -> dict[str, Any]:
        return self.result.facts()

    def notes(self) -> list[str]:
        return list(filter(None, [self.cleaning, *self.result.notes()]))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self.result.tables()
        if self.autocorrelations is not None:
            tables |= self.autocorrelations.tables()
        if self.values is not None:
            tables["against_the_value"] = self.result.compare_with_value(self.values)
        return tables

    def write(self, folder: Path) -> None:
        from nsmm_jax.report.figures import decomposition as plots

        result = self.result
        extras = [
            result.references.add_prefix("reference_"),
            result.devolatilised().add_prefix("devolatilised_"),
        ]
        pd.concat([result.time, result.components, *extras], axis=1).to_csv(
            folder / "components.csv", index=False
        )
        result.windows.to_csv(folder / "windows.csv")
        result.events().to_csv(folder / "events.csv")
        plots.plot_components(result).savefig(folder / "components.png")
        if self.autocorrelations is not None:
            self.autocorrelations.table.to_csv(folder / "autocorrelations.csv")
            plots.plot_autocorrelations(self.autocorrelations).savefig(folder / "autocorrelations.png")
        if self.values is not None:
            plots.plot_against_value(result, self.values).savefig(folder / "value.png")
