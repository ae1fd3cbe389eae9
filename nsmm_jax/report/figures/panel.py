"""A panel's estimates from period to period."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.dates import date2num

from nsmm_jax.experiments.panel.frame import fitted_by_symbol, standard_errors
from nsmm_jax.report.charts.axis import Axis, estimate_axis, thinned
from nsmm_jax.report.charts.chart import (
    BLUE,
    COLOURS,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.errors import InputError

MARKERS = "os^Dv<>p"
MEASURES = ("sigma", "rho", "psi", "spread")
MOST_LABELS = 6
NUDGE = 0.008  # of the axis, between symbols that would hide each other


@as_figure
def plot_panel(panel: pd.DataFrame, names: Sequence[str] | None = None) -> Chart:
    """Each symbol's estimates, with two standard errors; for more than eight symbols, their quartiles.

    A period stands at its middle date. Periods that share their dates are spaced evenly instead.
    """
    by_symbol = fitted_by_symbol(panel)
    names = names or [name for name in MEASURES if f"{name}_sd" in panel and panel[name].notna().any()]
    if not by_symbol or not names or not all(f"{name}_sd" in panel for name in names):
        raise InputError(f"The panel must have fitted rows, with estimates such as {', '.join(MEASURES)}.")
    rows = pd.concat(by_symbol.values())
    periods = rows.sort_values("first", kind="stable").index.unique()
    time = Axis(most=MOST_LABELS)
    if len(periods) > 1 and not rows.duplicated(["symbol", "first"]).any():
        rows["at"], time.has_dates = (date2num(rows["first"]) + date2num(rows["last"])) / 2, True
        if np.ptp(rows["at"]) < MOST_LABELS:  # days, between which Matplotlib would mark hours
            time.ticks = thinned(rows["at"].groupby(level=0).median()[periods], periods, MOST_LABELS // 2)
    else:
        rows["at"], time.slanted = periods.get_indexer(rows.index), True
        time.ticks = thinned(range(len(periods)), periods, MOST_LABELS)
    panels = [Panel(time, estimate_axis(name)) for name in names]
    for each, name in zip(panels, names, strict=True):
        (_draw_quartiles if len(by_symbol) > len(MARKERS) else _draw_symbols)(each, rows, name)
    return Chart.grid(panels, 2, 2.8)


def _draw_quartiles(panel: Panel, rows: pd.DataFrame, name: str) -> None:
    periods = rows.groupby("period")
    at = periods["at"].median().sort_values()
    low, median, high = periods[name].quantile([0.25, 0.5, 0.75]).unstack().loc[at.index].T.to_numpy()
    panel.line(at, median, BLUE, f"median of {rows['symbol'].nunique():,} symbols", marker="o", size=3)
    panel.band(at, low, high, BLUE, "quartiles")


def _draw_symbols(panel: Panel, rows: pd.DataFrame, name: str) -> None:
    symbols, nudge = rows.groupby("symbol", sort=False), NUDGE * (np.ptp(rows["at"]) or 1)
    for count, (symbol, own) in enumerate(symbols):
        at, half = (
            own["at"] + nudge * (count - (len(symbols) - 1) / 2),
            2 * standard_errors(own, name, "robust"),
        )
        panel.line(at, own[name], COLOURS[count], str(symbol), marker=MARKERS[count], width=1)
        panel.ranges("y", at, own[name] - half, own[name] + half, COLOURS[count])
