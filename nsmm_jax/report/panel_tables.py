"""All the tables of a panel, to show or to write into a folder."""

import functools
import json
from pathlib import Path
from typing import Any

import pandas as pd

from nsmm_jax.data.frames import some
from nsmm_jax.experiments.panel.differences import differences
from nsmm_jax.experiments.panel.frame import fitted_by_symbol
from nsmm_jax.report import paper
from nsmm_jax.report.formats import Table
from nsmm_jax.runtime.display import Result, text_table
from nsmm_jax.storage.files import PathLike, write_whole

MOST_SHOWN = 40  # rows of a panel whose every table is displayed
OVERVIEW = ("symbol", "period", "model", "trades", "sigma", "sigma_sd", "rho", "psi", "spread", "spread_sd")
PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,longtable}
\begin{document}
"""


class PanelTables(Result):
    """The paper's tables for a panel's DataFrame: fractional parts, estimates, and changes between periods.

    Args:
        panel: What `fit_panel` returned, filtered or relabelled at will.
        before: The earlier of two periods to compare. By default, each is compared with the next.
        after: The later one.
        errors: "robust" allows for serial dependence; "plain" gives the paper's errors.
        plugin: Show the paper's plug-in spreads, which are too low, instead of posterior expectations.
    """

    def __init__(
        self,
        panel: pd.DataFrame,
        before: str | None = None,
        after: str | None = None,
        errors: str = "robust",
        plugin: bool = False,
    ) -> None:
        self.panel, self._errors, self._spread = panel, errors, "spread_plugin" if plugin else "spread"
        self._by_symbol = fitted_by_symbol(panel)
        self._differences = differences(panel, before, after, errors)

    @functools.cached_property
    def fractions(self) -> dict[str, Table]:
        """By symbol: for three of them, the paper's Tables 1–3."""
        return {
            symbol: paper.fractions_table(f"table_{number}", symbol, rows)
            for number, (symbol, rows) in enumerate(self._by_symbol.items(), 1)
        }

    @functools.cached_property
    def estimates(self) -> dict[str, Table]:
        """By symbol: for three of them, the paper's Tables 4–6."""
        return {
            symbol: paper.estimates_table(f"table_{number}", symbol, rows, self._errors, self._spread)
            for number, (symbol, rows) in enumerate(self._by_symbol.items(), len(self._by_symbol) + 1)
        }

    @functools.cached_property
    def differences(self) -> Table:
        return paper.differences_table(self._differences, self._errors, self._spread)

    def every_table(self) -> list[Table]:
        changes = [self.differences] if len(self._differences) else []
        return [*self.fractions.values(), *self.estimates.values(), *changes]

    def to_markdown(self) -> str:
        return "\n".join(table.to_markdown() for table in self.every_table())

    def to_latex(self) -> str:
        """A whole document. Each table's own `to_latex` gives the part to put in yours."""
        body = "\\clearpage\n".join(table.to_latex() for table in self.every_table())
        return f"{PREAMBLE}{body}\\end{{document}}\n"

    def write(self, folder: PathLike) -> list[Path]:
        """Each table as CSV, Markdown and LaTeX, and all of them in tables.md and tables.tex."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        files = {"tables.md": self.to_markdown(), "tables.tex": self.to_latex()}
        for table in self.every_table():
            forms = {"csv": table.to_csv(), "md": table.to_markdown(), "tex": table.to_latex()}
            files |= {f"{table.name}.{suffix}": text for suffix, text in forms.items()}
        for name, text in files.items():
            write_whole(folder / name, text)
        return [folder / name for name in files]

    def headline(self) -> str:
        failed = int(self.panel["error"].notna().sum())
        trades = self.panel.loc[self.panel["error"].isna(), "trades"].sum()
        counts = f"{len(self.panel) - failed:,} fitted, {failed:,} failed"
        symbols = f"{len(self._by_symbol):,} symbol{'s' * (len(self._by_symbol) != 1)}"
        return f"Panel of {symbols} and {trades:,.0f} trades: {counts}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """The overview. The paper's tables are in `fractions`, `estimates` and `differences`."""
        panel = self.panel.reset_index(drop=True)
        failed = panel["error"].notna()
        tables = {
            "estimates": panel.loc[~failed, [name for name in OVERVIEW if name in panel]],
            "failures": panel.loc[failed, ["file", "symbol", "period", "error"]],
        }
        return {name: table for name, table in tables.items() if len(table)}

    def facts(self) -> dict[str, Any]:
        frames = {"rows": self.panel, "differences": self._differences.reset_index()}
        return self.panel.attrs | {
            name: json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
            for name, frame in frames.items()
        }

    def notes(self) -> list[str]:
        notes = ["In the overview, sigma is a fraction a year and the spread is in the trades' currency."]
        if reused := self.panel.attrs.get("reused"):
            notes.append(f"{reused:,} results were kept from an earlier run.")
        if mixed := [symbol for symbol, rows in self._by_symbol.items() if rows["model"].nunique() > 1]:
            notes.append(
                f"The model differs between the periods of {some(mixed)}, which is itself a cause of "
                "change. Name one model to compare like with like."
            )
        return notes

    def _shown(self) -> list[Table]:
        return self.every_table() if len(self.panel) <= MOST_SHOWN else []

    def __repr__(self) -> str:
        tables = self.tables()
        failures = tables.pop("failures", pd.DataFrame()).itertuples()
        return "\n\n".join(
            [
                *map(repr, self._shown()),
                self.headline(),
                *(text_table(table, max_rows=MOST_SHOWN, index=False) for table in tables.values()),
                "\n".join([*self.notes(), *(f"Failed, {row.symbol}: {row.error}" for row in failures)]),
            ]
        )

    def _repr_html_(self) -> str:
        return "\n".join([super()._repr_html_(), *(table._repr_html_() for table in self._shown())])
