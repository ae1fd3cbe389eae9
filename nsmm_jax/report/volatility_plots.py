"""Figures of daily volatility: the first look, volatility paths, and checks of filters and searches."""

import itertools
import math

import numpy as np
from matplotlib.figure import Figure

from nsmm_jax.report.style import ORANGE, Plot
from nsmm_jax.volatility import Analysis, Filtered, FirstLook, FittedModel, Search, TradesAnalysis

BAND = 1.645  # sds either side, for 90%


def plot_first_look(look: FirstLook) -> Figure:
    """The series and its decomposition on the left; returns and their autocorrelations on the right."""
    figure = Plot(figsize=(12, 7), layout="constrained")
    (level, returns), (season, plain), (remainder, squares) = figure.subplots(3, 2)
    parts, correlations = look.decomposition(), look.autocorrelations()
    level.plot(parts["observed"], color="0.6", linewidth=0.8, label="observed")
    level.plot(parts["trend"], linewidth=1, label="trend")
    level.set_ylabel("sum of returns" if look.prices is None else "price")
    level.legend()
    season.bar(np.arange(1, look.period + 1), parts["seasonal"].iloc[: look.period])
    season.set(xlabel=f"day in a cycle of {look.period}", ylabel="seasonal")
    remainder.plot(parts["remainder"], linewidth=0.7)
    remainder.set_ylabel("remainder")
    returns.plot(look.demeaned, linewidth=0.7)
    returns.set_ylabel("demeaned return")
    for axes, name in ((plain, "returns"), (squares, "squares")):
        band = correlations["band"].iloc[0]
        axes.axhspan(-band, band, color="0.9")
        axes.bar(correlations.index, correlations[name], width=0.4)
        axes.set(xlabel="lag", ylabel=f"autocorrelation of {name}")
    for axes in (level, remainder, returns):
        axes.tick_params(axis="x", labelrotation=30)
    return figure


def plot_volatility(*fits: FittedModel) -> Figure:
    """Each model's volatility, given the days before, over the absolute returns."""
    figure = Plot(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(fits[0].returns.series().abs(), ".", color="0.7", markersize=3, label="absolute return")
    for fit in fits:
        axes.plot(fit.volatility(), linewidth=1, label=fit.name)
    axes.set(ylabel="daily volatility", ylim=(0, None))
    axes.legend()
    return figure


def plot_filter(filtered: Filtered) -> Figure:
    """The leverage model's volatility and leverage with 90% bands, and the effective sample size.

    For another model, the paths are whatever it tracks.
    """
    paths = filtered.paths
    drawn = {name: (name, lambda x: x) for name in paths if f"{name}_sd" in paths}
    if {"volatility", "h", "leverage", "g"} <= set(drawn):  # H and G are nearly normal; these are not
        drawn = {"volatility": ("h", lambda h: np.exp(h / 2)), "leverage": ("g", np.tanh)}
    figure = Plot(figsize=(10, 2.3 * (len(drawn) + 1)), layout="constrained")
    *upper, last = figure.subplots(len(drawn) + 1, sharex=True, squeeze=False)[:, 0]
    for axes, (name, (source, transform)) in zip(upper, drawn.items(), strict=True):
        ends = (transform(paths[source] + side * BAND * paths[f"{source}_sd"]) for side in (-1, 1))
        axes.fill_between(paths.index, *ends, alpha=0.3, linewidth=0)
        axes.plot(paths[name], linewidth=1)
        axes.set(ylabel=name, ylim=(-1, 1) if name == "leverage" else None)
    last.plot(paths["ess"], color=ORANGE, linewidth=0.7)
    last.set(ylabel="effective sample size", ylim=(0, 1.02 * filtered.particles))
    return figure


def plot_traces(search: Search) -> Figure:
    """Each search's log-likelihood and parameters, pass by pass."""
    names = ["log_likelihood", *search.ends]
    rows = math.ceil(len(names) / 4)
    figure = Plot(figsize=(13, 2.8 * rows), layout="constrained")
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, 4, place, xlabel="iteration", title=name)
        axes.plot(search.traces[name].unstack("search"), linewidth=0.7, alpha=0.7)
    return figure


def plot_pairs(search: Search, within: float = 10.0) -> Figure:
    """The ends of the searches that are `within` this of the best log-likelihood, which is in red."""
    ends = search.summary()
    ends = ends[ends["log_likelihood"] >= search.log_likelihood - within]
    names = ["log_likelihood", *search.ends]
    size = len(names) - 1
    figure = Plot(figsize=(1.8 * size + 1, 1.7 * size + 1), layout="constrained")
    grid = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
    for row, column in itertools.product(range(size), repeat=2):
        axes, x, y = grid[row, column], names[column], names[row + 1]
        axes.set_visible(column <= row)
        if column <= row:
            axes.plot(ends[x], ends[y], ".", markersize=5)
            axes.plot(ends[x].iloc[0], ends[y].iloc[0], "o", color=ORANGE, markersize=5)
            axes.set(xlabel=x, ylabel=y)
            axes.label_outer()
            axes.tick_params(axis="x", labelrotation=45)
    return figure


def plot_forecasts(analysis: TradesAnalysis) -> Figure:
    """Each day's volatility from its trades and, on the held-out days, the forecasts from the day before."""
    figure = Plot(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        np.sqrt(analysis.days["variance"]), "o", color="0.5", markersize=3, label="from the day's trades"
    )
    if analysis.held_out is not None:
        for name in analysis.forecast():
            axes.plot(np.sqrt(analysis.held_out[name]), linewidth=1.2, label=name)
    axes.set(ylabel="daily volatility", ylim=(0, None))
    axes.legend()
    return figure


def analysis_figures(analysis: Analysis | TradesAnalysis) -> dict[str, Figure]:
    """By file name, without a suffix."""
    if isinstance(analysis, TradesAnalysis):
        return {
            "forecasts": plot_forecasts(analysis),
            **(analysis_figures(analysis.daily) if analysis.daily else {}),
        }
    return {
        "first_look": plot_first_look(analysis.first_look),
        "volatility": plot_volatility(analysis.garch, analysis.comparison.best(latent=True)),
        "filter": plot_filter(analysis.leverage.filter()),
    }
