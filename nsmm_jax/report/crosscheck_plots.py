"""Figures of a cross-check: both posteriors overlaid, and ArviZ's diagnostics of the chains."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsmm_jax.experiments.crosscheck.comparison import Comparison
from nsmm_jax.experiments.crosscheck.result import CrossCheck
from nsmm_jax.report.labels import label
from nsmm_jax.report.style import BAND, BLUE, GREY, ORANGE, Plot
from nsmm_jax.samplers.arviz_adapter import diagnostic_figure

MOST_COLUMNS = 5


def plot_crosscheck(check: CrossCheck, window: int = 0) -> Figure:
    """Each parameter's two posteriors, the two smoothed values, and their difference in errors."""
    compared = check.window(window)
    names, has_path = compared.fit.space.names, compared.samples.value is not None
    columns = min(len(names), MOST_COLUMNS)
    rows = -(-len(names) // columns)
    heights = [2.4 * rows, 4.6][: 1 + has_path]
    figure = Plot(figsize=(11, sum(heights) + 0.3), layout="constrained")
    parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    for place, name in enumerate(names, 1):
        axes, draws = parts[0].add_subplot(rows, columns, place), compared.samples.draws[name].ravel()
        span = tuple(np.quantile(draws, [0.001, 0.999]))
        bars = axes.hist(draws, 36, range=span, density=True, color=ORANGE, alpha=0.5, label="MCMC")[0]
        axes.plot(compared.fit.marginal(name), color=BLUE, label="filter")
        axes.set(xlim=span, ylim=(0, 1.4 * np.max(bars)), yticks=[])
        axes.set_title(f"{label(name)}: |z| ≤ {compared.table.loc[name, 'worst_z']:.1f}")
    parts[0].axes[0].legend(loc="upper right", ncols=2, fontsize=8)
    if has_path:
        top, bottom = parts[1].subplots(2, sharex=True, height_ratios=[5, 2])
        _draw_values(top, bottom, compared, check.limit)
    figure.suptitle(check.headline())
    return figure


def plot_trace(check: CrossCheck, window: int = 0) -> Figure:
    """ArviZ's trace plot of each parameter."""
    samples = check.window(window).samples
    return diagnostic_figure("trace", samples.to_arviz(), list(samples.draws))


def plot_chain_ranks(check: CrossCheck, window: int = 0) -> Figure:
    """ArviZ's rank plot of each parameter. Chains that have mixed look alike."""
    samples = check.window(window).samples
    return diagnostic_figure("rank", samples.to_arviz(), list(samples.draws))


def _draw_values(top: Axes, bottom: Axes, compared: Comparison, limit: float) -> None:
    values = compared.values.reset_index(drop=True)
    low, high = (values["filter_mean"] + side * 2 * values["filter_sd"] for side in (-1, 1))
    top.plot(values["price"], ".", color=GREY, markersize=3, label="price")
    top.fill_between(values.index, low, high, **BAND)
    top.plot(values["filter_mean"], color=BLUE, label="filter, ± 2 sd")
    for sds, meaning in [(0, "MCMC, ± 2 sd"), (-2, None), (2, None)]:
        line = values["mcmc_mean"] + sds * values["mcmc_sd"]
        top.plot(line, "--", color=ORANGE, linewidth=0.6 if sds else 1.2, label=meaning)
    top.ticklabel_format(axis="y", useOffset=False)
    top.set_ylabel("smoothed value")
    top.legend(ncols=3)
    bottom.axhspan(-limit, limit, color="0.92")
    bottom.plot(values["z"], ".", color=BLUE, markersize=3)
    bottom.set(xlabel="trade", ylabel="z (grey: agreement)")
