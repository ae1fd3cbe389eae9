"""The figure of a model's checks."""

import numpy as np
import pandas as pd

from nsmm_jax.experiments.checks.predictive import Checks
from nsmm_jax.report.charts.axis import Axis, percent, thinned
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREEN,
    ORANGE,
    PALE,
    SILVER,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure

BINS = 20


@as_figure
def plot_checks(checks: Checks) -> Chart:
    """The ranks and their autocorrelations, with 95% bands, and simulated against observed shares."""
    count, shares = checks.pit.count(), checks.histogram(BINS)
    ranks = Panel(Axis("Price's rank in its forecast", 0, 1), Axis("Density", 0, margin=0.2))
    half = 1.96 * np.sqrt((BINS - 1) / count)
    ranks.stripe("y", 1 - half, 1 + half, PALE, "if the model is right")
    ranks.stairs(np.append(0, shares.index), BINS * shares)

    lags, correlations = (
        Panel(Axis("Lag in trades", integer=True), Axis("Autocorrelation")),
        checks.autocorrelations(),
    )
    lags.stripe("y", -1.96 / np.sqrt(count), 1.96 / np.sqrt(count))
    lags.line(correlations.index, correlations["rank"], GREEN, "the rank", marker="s")
    lags.line(correlations.index, correlations["distance"], ORANGE, "its distance from ½", marker="^")

    changes = _shares(checks.price_changes, "Price change in ticks", Axis(log=True))
    digits = _shares(checks.last_digits, "Last digit in ticks", Axis(low=0))
    return Chart.grid([ranks, lags, changes, digits], 2, 2.6, title=checks.headline())


def _shares(table: pd.DataFrame, label: str, shares: Axis) -> Panel:
    at, shares.label, shares.format = range(len(table)), "Share of trades", percent
    panel = Panel(Axis(label, -0.5, len(table) - 0.5, ticks=thinned(at, table.index, 10)), shares)
    panel.ranges("y", at, table["5%"], table["95%"], SILVER, width=min(7, 150 / len(table)))
    panel.dots(at, table["observed"], BLUE, "observed")
    return panel
