"""Figures of a cross-check: both posteriors overlaid, and ArviZ's diagnostics of the chains."""

import numpy as np
from matplotlib.figure import Figure

from nsmm_jax.experiments.crosscheck.comparison import Comparison
from nsmm_jax.experiments.crosscheck.result import CrossCheck
from nsmm_jax.report.charts.axis import Axis
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.report.labels import label
from nsmm_jax.samplers.arviz_adapter import diagnostic_figure

MOST_COLUMNS = 5


@as_figure
def plot_crosscheck(check: CrossCheck, window: int = 0) -> Chart:
    """Each parameter's two posteriors, the two smoothed values, and their difference in errors."""
    compared = check.window(window)
    panels = [_posteriors(compared, name) for name in compared.fit.space.names]
    columns = -(-len(panels) // -(-len(panels) // MOST_COLUMNS))
    chart = Chart.grid(panels, columns, 1.8, title=check.headline(), width=10.0)
    if compared.samples.value is not None:
        chart.rows = [*chart.rows, *([panel] for panel in _values(compared, check.limit))]
        chart.heights = [*chart.heights, 3.0, 1.5]
    return chart


def plot_trace(check: CrossCheck, window: int = 0) -> Figure:
    """ArviZ's trace plot of each parameter."""
    samples = check.window(window).samples
    return diagnostic_figure("trace", samples.to_arviz(), list(samples.draws))


def plot_chain_ranks(check: CrossCheck, window: int = 0) -> Figure:
    """ArviZ's rank plot of each parameter. Chains that have mixed look alike."""
    samples = check.window(window).samples
    return diagnostic_figure("rank", samples.to_arviz(), list(samples.draws))


def _posteriors(compared: Comparison, name: str) -> Panel:
    draws, density = compared.samples.draws[name].ravel(), compared.fit.marginal(name)
    low, high = np.quantile(draws, [0.001, 0.999])
    heights, edges = np.histogram(draws, 36, (low, high), density=True)
    title = f"{label(name)}: |z| ≤ {compared.table.loc[name, 'worst_z']:.1f}"
    panel = Panel(Axis(low=low, high=high, most=3), Axis(low=0, high=1.4 * heights.max(), ticks={}), title)
    panel.band(np.repeat(edges, 2)[1:-1], 0, np.repeat(heights, 2), ORANGE, "MCMC", opacity=0.5)
    panel.line(density.index, density, BLUE, "filter")
    return panel


def _values(compared: Comparison, limit: float) -> tuple[Panel, Panel]:
    values, trades = compared.values, Axis("Trade", integer=True, margin=0.01)
    top, bottom = Panel(trades, Axis("Smoothed value")), Panel(trades, Axis("Difference,\nin errors", most=4))
    at, mean, sd = np.arange(len(values)), values["filter_mean"], values["filter_sd"]
    top.dots(at, values["price"], GREY, "price", size=2.5)
    top.band(at, mean - 2 * sd, mean + 2 * sd, BLUE, "filter, ± 2 sd")
    top.line(at, mean, BLUE, width=2)
    for sds in (0, -2, 2):
        line = values["mcmc_mean"] + sds * values["mcmc_sd"]
        top.line(at, line, ORANGE, "MCMC, ± 2 sd", width=0.5 if sds else 0.9)
    bottom.stripe("y", -limit, limit, PALE, "agreement")
    bottom.dots(at, values["z"], size=2.5)
    return top, bottom
