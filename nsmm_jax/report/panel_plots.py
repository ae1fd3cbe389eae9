"""A panel's estimates from period to period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nsmm_jax.experiments.panel.frame import fitted_by_symbol, standard_errors
from nsmm_jax.report.style import BAND, BLUE, canvas, legend, name_axis
from nsmm_jax.runtime.errors import InputError

MARKERS = "os^Dv<>P"
MEASURES = ("sigma", "rho", "psi", "spread")
MOST_LABELS = 6


def plot_panel(panel: pd.DataFrame, names: Sequence[str] | None = None) -> Figure:
    """Each symbol's estimates, with two standard errors; for more than eight symbols, their quartiles."""
    by_symbol = fitted_by_symbol(panel)
    names = names or [name for name in MEASURES if f"{name}_sd" in panel]
    if not by_symbol or not all(f"{name}_sd" in panel for name in names):
        raise InputError(f"The panel must have fitted rows, with estimates such as {', '.join(MEASURES)}.")
    rows = pd.concat(by_symbol.values())
    periods = rows.sort_values("first", kind="stable").index.unique()
    figure, grid = canvas(len(names), 2, 2.8, sharex=True)
    for axes, name in zip(grid, names, strict=True):
        if len(by_symbol) > len(MARKERS):
            low, median, high = (
                rows.groupby("period")[name].quantile([0.25, 0.5, 0.75]).unstack().loc[periods].T.to_numpy()
            )
            axes.plot(
                median, color=BLUE, marker="o", markersize=3, label=f"median of {len(by_symbol):,} symbols"
            )
            axes.fill_between(np.arange(len(periods)), low, high, label="quartiles", **BAND)
        else:
            for count, (symbol, own) in enumerate(by_symbol.items()):
                at = periods.get_indexer(own.index) + 0.05 * (count - (len(by_symbol) - 1) / 2)
                errors = 2 * standard_errors(own, name, "robust")
                # Matplotlib hides a label that starts with an underscore.
                axes.errorbar(
                    at,
                    own[name],
                    errors,
                    marker=MARKERS[count],
                    markersize=4,
                    linewidth=1,
                    label=f" {symbol}",
                )
        shown = np.arange(len(periods))[:: -(-len(periods) // MOST_LABELS)]
        axes.set_xticks(shown, periods[shown], rotation=30, ha="right", fontsize=8, parse_math=False)
        name_axis(axes, "y", name)
    figure.align_ylabels()
    legend(figure)
    return figure
