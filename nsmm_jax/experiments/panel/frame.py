"""A panel as one flat DataFrame, which can be filtered, relabelled, joined and written as any other."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import pandas as pd

from nsmm_jax.runtime.errors import InputError, require_choice

LEADING = ("file", "symbol", "period", "error", "first", "last", "days", "trades", "model", "tick", "market")
TRAILING = ("log_evidence", "numerical_error", "notes", "fit")
FAMILIES = ("spread", "spread_plugin", "fraction")  # of columns such as fraction[1/16]
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def panel_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    seen = list(dict.fromkeys(name for row in rows for name in row))
    estimates = [name for name in seen if name not in (*LEADING, *TRAILING) and "[" not in name]
    columns = [
        *LEADING,
        *(estimates or ["sigma", "spread"]),
        *(column for name in FAMILIES for column in family(seen, name)),
        *(name for name in TRAILING if name in seen),
    ]
    frame = pd.DataFrame(rows, columns=columns).astype({"days": "Int64", "trades": "Int64"})
    return frame.assign(first=pd.to_datetime(frame["first"]), last=pd.to_datetime(frame["last"]))


def family(columns: Iterable[str], name: str) -> dict[str, str]:
    """The columns `name[label]` with their labels, in the order of the numbers that those start with."""
    labels = {c: c[len(name) + 1 : -1] for c in map(str, columns) if c.startswith(f"{name}[")}
    return dict(sorted(labels.items(), key=lambda pair: Fraction(pair[1].split()[0].replace(",", ""))))


def fitted_by_symbol(panel: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each symbol's fitted rows, in time order and indexed by period."""
    if not isinstance(panel, pd.DataFrame) or not {*LEADING} <= set(panel.columns):
        raise InputError(
            f"Give the DataFrame that fit_panel returned, with its columns {', '.join(LEADING)}."
        )
    fitted = panel[panel["error"].isna()].astype({"symbol": str, "period": str})
    if len(twice := fitted[fitted.duplicated(["symbol", "period"])]):
        symbol, period = twice.iloc[0][["symbol", "period"]]
        raise InputError(f"{symbol} has two rows for the period {period}. Rename one, or leave it out.")
    return {
        symbol: rows.sort_values("first", kind="stable").set_index("period")
        for symbol, rows in fitted.groupby("symbol", sort=False)
    }


def standard_errors(rows: pd.DataFrame, name: str, errors: str) -> pd.Series:
    """The robust error comes from 20 batches and is noisy, so it is never let below the model's own."""
    require_choice("errors", errors, ("robust", "plain"))
    return rows[[f"{name}_sd", f"{name}_robust_sd"][: 2 if errors == "robust" else 1]].max(axis=1)


def spreadsheet_csv(table: pd.DataFrame, index: bool = True) -> str:
    """CSV in which text that a spreadsheet would take for a formula has an apostrophe before it."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

    table = (table.reset_index() if index else table.copy()).rename(columns=as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(as_text))
    return table.to_csv(index=False, lineterminator="\r\n")
