"""Figures of a decomposition: Wu and Moody's Figures 2 and 3, and the NSMM's value beside the components."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nsmm_jax.decomposition import Decomposition
from nsmm_jax.decomposition.autocorrelation import COVERAGE, SERIES, Autocorrelations
from nsmm_jax.decomposition.uses import BASIS_POINTS
from nsmm_jax.report.style import BLUE, GREEN, ORANGE, PURPLE, Plot
from nsmm_jax.runtime.errors import require_count

MARKERS = {"news": ("^", PURPLE), "outlier": ("x", ORANGE)}


def segment(result: Decomposition, start: int, ticks: int) -> pd.DataFrame:
    """Some rows of the components, indexed by position."""
    require_count("start", start, 0, len(result.components) - 1)
    require_count("ticks", ticks, 1, 2**63)
    return result.components.reset_index(drop=True).iloc[start : start + ticks]


def plot_components(result: Decomposition, starts: list[int] | None = None, ticks: int = 1024) -> Figure:
    """Figure 2: a column for each segment. By default, those with the most and the least surprise."""
    require_count("ticks", ticks, 1, 2**63)
    if not starts:
        surprise = result.components["surprise"].to_numpy()
        whole = max(len(surprise) // ticks, 1)
        spread = surprise[: whole * ticks].reshape(whole, -1).std(axis=1)
        starts = list(dict.fromkeys([int(spread.argmax()) * ticks, int(spread.argmin()) * ticks]))
    figure = Plot(figsize=(5.5 * len(starts), 7), layout="constrained")
    grid = figure.subplots(3, len(starts), sharex="col", squeeze=False, height_ratios=[2, 1, 1])
    events = result.events()
    for (top, middle, bottom), start in zip(grid.T, starts, strict=True):
        part = segment(result, start, ticks)
        price = np.exp(part["log_price"])
        top.plot(price, ".", color="0.6", markersize=2, label="price")
        top.plot(np.exp(part["regular"]), color=BLUE, linewidth=1, label="regular")
        for kind, flagged in events[events.index.isin(part.index)].groupby("kind"):
            marker, colour = MARKERS[kind]
            top.plot(price[flagged.index], marker, color=colour, label=kind)
        top.ticklabel_format(axis="y", useOffset=False)
        top.set(
            ylabel="price",
            title="" if result.time is None else f"From {result.time.iloc[start]:%Y-%m-%d %H:%M}",
        )
        top.legend()
        for axes, name, colour in [(middle, "surprise", PURPLE), (bottom, "inventory", GREEN)]:
            axes.plot(BASIS_POINTS * part[name], color=colour, linewidth=0.7)
            axes.set_ylabel(f"{name} (bp)")
        bottom.set_xlabel("tick")
    for first, *others in grid[1:]:
        for axes in others:
            axes.sharey(first)
        first.autoscale(axis="y")
    return figure


def plot_autocorrelations(result: Autocorrelations) -> Figure:
    """Figure 3: the autocorrelations of each series' changes, against a random walk with noise."""
    figure = Plot(figsize=(11, 7), layout="constrained")
    for axes, name in zip(figure.subplots(2, 2, sharex=True).flat, SERIES, strict=True):
        rows = result.table.loc[name]
        axes.axhline(0, color="0.7", linewidth=0.6)
        axes.vlines(
            rows.index, rows["mean"] - rows["sd"], rows["mean"] + rows["sd"], "0.75", label="sd over windows"
        )
        label = f"random walk with noise, {COVERAGE:.0%} band"
        axes.fill_between(rows.index, rows["low"], rows["high"], color=ORANGE, alpha=0.5, label=label)
        axes.plot(rows["mean"], ".", color=BLUE, label="mean over windows")
        axes.set_title(f"{name}: {result.totals.loc[name, 'verdict']}")
    figure.supxlabel("lag (ticks)")
    figure.supylabel("autocorrelation of changes")
    figure.axes[0].legend()
    return figure


def plot_against_value(
    result: Decomposition, values: pd.DataFrame, start: int = 0, ticks: int = 500
) -> Figure:
    """The regular component and the NSMM's value, from `fit.values()` for the same trades."""
    distance = result.compare_with_value(values).loc["regular", "rms_bp"]
    part, estimate = segment(result, start, ticks), "filtered" if result.settings.causal else "smoothed"
    value, sd = values[[estimate, f"{estimate}_sd"]].to_numpy()[part.index].T
    figure = Plot(figsize=(10, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.exp(part["log_price"]), ".", color="0.6", markersize=3, label="price")
    axes.fill_between(part.index, value - 2 * sd, value + 2 * sd, color=ORANGE, alpha=0.25, linewidth=0)
    axes.plot(part.index, value, color=ORANGE, linewidth=1, label=f"NSMM value, {estimate}, ± 2 sd")
    axes.plot(np.exp(part["regular"]), color=BLUE, linewidth=1, label="regular")
    axes.set(
        xlabel="trade", ylabel="price", title=f"{distance:.2g} bp apart, root mean square over all trades"
    )
    axes.legend()
    return figure
