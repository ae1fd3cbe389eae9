"""Each day's or symbol's estimates, alone and pooled."""

import numpy as np

from nsmm_jax.experiments.pooling.result import Pooled
from nsmm_jax.report.charts.axis import Axis, estimate_axis, plain, thinned
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREY,
    SILVER,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.digits import Z_95

MOST_LABELS = 12


@as_figure
def plot_pooling(pooled: Pooled) -> Chart:
    """σ and the spread with 90% intervals, over each group's number of trades."""
    table, at = pooled.table, np.arange(len(pooled.table))
    groups, rows = Axis(ticks=thinned(at, table.index, MOST_LABELS), slanted=True), []
    for name in ("sigma", "spread"):
        panel = Panel(groups, estimate_axis(name))
        alone, half = table[f"{name}_alone"], Z_95 * table[f"{name}_alone_sd"]
        panel.ranges("y", at - 0.12, np.maximum(alone - half, 0), alone + half, GREY)
        panel.dots(at - 0.12, alone, GREY, "alone", marker="s")
        panel.ranges("y", at + 0.12, table[f"{name}_5%"], table[f"{name}_95%"], BLUE)
        panel.dots(at + 0.12, table[name], BLUE, "pooled, with 90% intervals")
        rows.append([panel])
    counts = Panel(groups, Axis("Trades", low=0, format=plain, most=3))
    counts.bars("y", at, table["trades"], SILVER)
    return Chart([*rows, [counts]], [2.4, 2.4, 1.2])
