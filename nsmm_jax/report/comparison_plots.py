"""Every method's volatility and spread, side by side."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nsmm_jax.report.style import BLUE, GREEN, GREY, canvas, legend, name_axis

KINDS = {"model": (BLUE, "o"), "classical": (GREY, "s"), "quotes": (GREEN, "D")}


def plot_comparison(table: pd.DataFrame) -> Figure:
    """The table from `compare`, with two standard errors each way, and a line at the quotes' spread."""
    figure, (left, right) = canvas(2, 2, height=1.2 + 0.24 * table[["sigma", "spread"]].count().max())
    for axes, name, scale in [(left, "sigma", 1), (right, "spread", 100)]:
        rows = table.dropna(subset=name)
        for kind, (colour, marker) in KINDS.items():
            if len(at := np.flatnonzero(rows["kind"] == kind)):
                axes.plot(scale * rows[name].iloc[at], at, marker, color=colour, label=kind, clip_on=False)
                if f"{name}_se" in rows:
                    middle, half = scale * rows[name].iloc[at], 2 * scale * rows[f"{name}_se"].iloc[at]
                    axes.hlines(at, middle - half, middle + half, colour, linewidth=1)
        axes.set_yticks(range(len(rows)), rows.index, parse_math=False)
        axes.grid(axis="y", color="0.92")
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(min(axes.get_xlim()[0], 0), None))
    if "effective_spread" in table.index:
        right.axvline(100 * table.at["effective_spread", "spread"], color=GREEN, linestyle="--", linewidth=1)
    name_axis(left, "x", "sigma")
    right.set_xlabel("Spread, cents")
    legend(figure, right)
    return figure
