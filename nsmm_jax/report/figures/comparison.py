"""Every method's volatility and spread, side by side."""

import numpy as np
import pandas as pd

from nsmm_jax.report.charts.axis import Axis, cents, estimate_axis, rows_axis
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREEN,
    GREY,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure

KINDS = {"model": (BLUE, "o"), "classical": (GREY, "s"), "quotes": (GREEN, "D")}


@as_figure
def plot_comparison(table: pd.DataFrame) -> Chart:
    """The table from `compare`, with two standard errors each way, and a line at the quotes' spread."""
    panels = []
    for name, axis in (("sigma", estimate_axis("sigma")), ("spread", Axis("Spread, cents", format=cents))):
        rows, axis.most = table.dropna(subset=name), 4
        panels.append(panel := Panel(axis, rows_axis(map(str, rows.index))))
        axis.take([0])
        for row in range(len(rows)):
            panel.rule("y", row, "#F0F0F0")
        for kind, (colour, marker) in KINDS.items():
            if len(at := np.flatnonzero(rows["kind"] == kind)):
                middle = rows[name].iloc[at]
                panel.dots(middle, at, colour, kind, marker=marker, size=5)
                if f"{name}_se" in rows:
                    half = 2 * rows[f"{name}_se"].iloc[at]
                    panel.ranges("x", at, np.maximum(middle - half, 0), middle + half, colour)
    if "effective_spread" in table.index:
        panel.rule("x", table.at["effective_spread", "spread"], GREEN, dashed=True)
    return Chart.grid(panels, 2, 0.9 + 0.24 * table[["sigma", "spread"]].count().max())
