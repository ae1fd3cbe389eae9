"""A panel's estimates from period to period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from nsmm_jax.experiments.panel.frame import fitted_by_symbol, standard_errors
from nsmm_jax.report.style import BAND, BLUE, canvas, legend, name_axis
from nsmm_jax.runtime.errors import InputError

MARKERS = "os^Dv<>P"
MEASURES = ("sigma", "rho", "psi", "spread")
MOST_LABELS = 6
NUDGE = 0.008  # of the axis, between symbols that would hide each other


def plot_panel(panel: pd.DataFrame, names: Sequence[str] | None = None) -> Figure:
    """Each symbol's estimates, with two standard errors; for more than eight symbols, their quartiles.

    A period stands at its middle date. Periods that share their dates are spaced evenly instead.
    """
    by_symbol = fitted_by_symbol(panel)
    names = names or [name for name in MEASURES if f"{name}_sd" in panel and panel[name].notna().any()]
    if not by_symbol or not names or not all(f"{name}_sd" in panel for name in names):
        raise InputError(f"The panel must have fitted rows, with estimates such as {', '.join(MEASURES)}.")
    rows = pd.concat(by_symbol.values())
    periods = rows.sort_values("first", kind="stable").index.unique()
    dated = len(periods) > 1 and not rows.duplicated(["symbol", "first"]).any()
    rows["at"] = (
        (date2num(rows["first"]) + date2num(rows["last"])) / 2 if dated else periods.get_indexer(rows.index)
    )
    figure, grid = canvas(len(names), 2, 2.8, sharex=True)
    for axes, name in zip(grid, names, strict=True):
        (_draw_quartiles if len(by_symbol) > len(MARKERS) else _draw_symbols)(axes, rows, name)
        if dated:
            axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=MOST_LABELS + 1))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        else:
            shown = np.arange(len(periods))[:: -(-len(periods) // MOST_LABELS)]
            axes.set_xticks(shown, periods[shown], rotation=30, ha="right", fontsize=8, parse_math=False)
        axes.tick_params(labelbottom=True)
        name_axis(axes, "y", name)
    figure.align_ylabels()
    legend(figure)
    return figure


def _draw_quartiles(axes: Axes, rows: pd.DataFrame, name: str) -> None:
    periods = rows.groupby("period")
    at = periods["at"].median().sort_values()
    low, median, high = periods[name].quantile([0.25, 0.5, 0.75]).unstack().loc[at.index].T.to_numpy()
    label = f"median of {rows['symbol'].nunique():,} symbols"
    axes.plot(at, median, color=BLUE, marker="o", markersize=3, label=label)
    axes.fill_between(at, low, high, label="quartiles", **BAND)


def _draw_symbols(axes: Axes, rows: pd.DataFrame, name: str) -> None:
    symbols, nudge = rows.groupby("symbol", sort=False), NUDGE * (np.ptp(rows["at"]) or 1)
    for count, (symbol, own) in enumerate(symbols):
        axes.errorbar(
            own["at"] + nudge * (count - (len(symbols) - 1) / 2),
            own[name],
            2 * standard_errors(own, name, "robust"),
            marker=MARKERS[count],
            markersize=4,
            linewidth=1,
            label=f" {symbol}",  # Matplotlib hides a label that starts with an underscore
        )
