"""Each day's or symbol's estimates, alone and pooled."""

import numpy as np
from matplotlib.figure import Figure

from nsmm_jax.experiments.pooling.result import Pooled
from nsmm_jax.report.style import BLUE, GREY, canvas, legend, name_axis

MOST_LABELS = 12
SDS = 1.645  # to each end of a 90% interval


def plot_pooling(pooled: Pooled) -> Figure:
    """σ and the spread with 90% intervals, over each group's number of trades."""
    table, at = pooled.table, np.arange(len(pooled.table))
    figure, (top, middle, bottom) = canvas(3, 1, 2.0, sharex=True, height_ratios=[3, 3, 1])
    for axes, name in [(top, "sigma"), (middle, "spread")]:
        alone, half = table[f"{name}_alone"], SDS * table[f"{name}_alone_sd"]
        axes.vlines(at - 0.12, np.maximum(alone - half, 0), alone + half, GREY, linewidth=1)
        axes.plot(at - 0.12, alone, "o", color=GREY, fillstyle="none", markersize=4, label="alone")
        axes.vlines(at + 0.12, table[f"{name}_5%"], table[f"{name}_95%"], BLUE, linewidth=1)
        axes.plot(at + 0.12, table[name], "o", color=BLUE, markersize=4, label="pooled, with 90% intervals")
    name_axis(top, "y", "sigma")
    name_axis(middle, "y", "spread")
    bottom.bar(at, table["trades"], color=GREY)
    bottom.set(ylabel="Trades", yscale="log", ylim=(1, None))
    bottom.yaxis.set_major_formatter("{x:,.0f}")
    shown = at[:: -(-len(at) // MOST_LABELS)]
    bottom.set_xticks(shown, map(str, table.index[shown]), rotation=30, ha="right", parse_math=False)
    figure.align_ylabels()
    legend(figure, top)
    return figure
