"""How a result shows itself: as titled tables, in a terminal, a notebook or JSON."""

import html
import json
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

from nsmm_jax.runtime.digits import as_known, format_number

NOTEBOOK_ROWS = 100


class Result(ABC):
    """A subclass states its headline, tables and notes once, and gets every display from them."""

    @abstractmethod
    def headline(self) -> str:
        """One line that says what this is."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The main tables by snake_case name. Each has a unique index and states its units."""

    def caption(self, name: str) -> str:
        """The title over one of the tables."""
        return name.replace("_", " ").capitalize()

    def notes(self) -> list[str]:
        """What the reader must know to trust the tables."""
        return []

    def facts(self) -> dict[str, Any]:
        """Plain values for the JSON form, beside the tables."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """Plain data: `{table: {row: {column: value}}}`, with the facts and notes."""
        tables = {
            name: json.loads(table.to_json(orient="index", date_format="iso", double_precision=15))
            for name, table in self.tables().items()
        }
        return {**self.facts(), **tables, "notes": self.notes()}

    def __repr__(self) -> str:
        tables = [f"{self.caption(name)}\n{text_table(table)}" for name, table in self.tables().items()]
        return "\n\n".join(filter(None, [self.headline(), *tables, "\n".join(self.notes())]))

    def _repr_html_(self) -> str:
        tables = [
            f"<h4>{html.escape(self.caption(name))}</h4>{html_table(table, NOTEBOOK_ROWS)}"
            for name, table in self.tables().items()
        ]
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes()]
        headline = f"<p><strong>{html.escape(self.headline())}</strong></p>"
        return as_notebook_html("\n".join([headline, *tables, *notes]))


def as_notebook_html(markup: str) -> str:
    """Without these classes, Jupyter would typeset whatever lies between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def text_table(table: pd.DataFrame, **options: Any) -> str:
    if not len(table):
        return "None."
    return as_known(table).to_string(float_format=format_number, na_rep="-", **options)


def html_table(table: pd.DataFrame, most_rows: int | None = None) -> str:
    """With all text escaped, and no cell cut short."""
    return as_known(table).to_html(float_format=format_number, na_rep="–", border=0, max_rows=most_rows)
