"""Changes in clustering, noise and spreads from one period to another, with their errors."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nsmm_jax.experiments.panel.frame import fitted_by_symbol, standard_errors
from nsmm_jax.runtime.errors import InputError

MEASURES = ("psi", "rho", "spread", "spread_weighted", "spread_plugin", "spread_plugin_weighted", "sigma")
IN_TICKS = ("psi", "rho")
LABELS = ["symbol", "from", "to", "measure"]


def differences(
    panel: pd.DataFrame, before: str | None = None, after: str | None = None, errors: str = "robust"
) -> pd.DataFrame:
    """A row for each symbol, pair of periods and measure: each period against the next, or the two named.

    Periods are taken to be independent. ψ and ρ are left out where the tick or the model changed.
    """
    by_symbol = fitted_by_symbol(panel)
    if (before is None) != (after is None):
        raise InputError("Name both periods to compare, before and after, or neither.")
    earlier, later = [], []
    for rows in by_symbol.values():
        if before is None:
            earlier.append(rows.iloc[:-1])
            later.append(rows.iloc[1:])
        elif before in rows.index and after in rows.index:
            earlier.append(rows.loc[[before]])
            later.append(rows.loc[[after]])
    if before is not None and not earlier:
        raise InputError(f"No symbol was fitted in both {before!r} and {after!r}. See the column period.")
    first, second = (
        pd.concat(rows or [panel[:0].set_index("period")]).reset_index() for rows in (earlier, later)
    )
    comparable = (first["tick"] == second["tick"]) & (first["model"] == second["model"])
    parts = [
        pd.DataFrame(
            {
                **dict(zip(LABELS, [first["symbol"], first["period"], second["period"], name], strict=True)),
                "before": first[name].where(comparable | (name not in IN_TICKS)),
                "after": second[name],
                "se": np.hypot(standard_errors(first, name, errors), standard_errors(second, name, errors)),
            }
        )
        for name in MEASURES
        if f"{name}_sd" in panel
    ]
    table = pd.concat(parts or [pd.DataFrame(columns=[*LABELS, "before", "after", "se"])])
    table = table.sort_index(kind="stable").set_index(LABELS).astype(float).dropna()
    table = table[table["se"] > 0]  # both were fixed
    change = table["after"] - table["before"]
    table.insert(2, "change", change)
    z = change / table["se"]
    return table.assign(
        relative=change / table["before"].where(table["before"] > 0), z=z, p=2 * ndtr(-z.abs())
    )
