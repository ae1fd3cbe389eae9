"""Figures of a decomposition: Wu and Moody's Figures 2 and 3, and the NSMM's value beside the components."""

import numpy as np
import pandas as pd

from nsmm_jax.decomposition import Decomposition
from nsmm_jax.decomposition.autocorrelation import COVERAGE, SERIES, Autocorrelations
from nsmm_jax.decomposition.uses import BASIS_POINTS
from nsmm_jax.report.charts.axis import Axis, plain
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SILVER,
    WIDTH,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.errors import require_count

MARKERS = {"news": ("^", PURPLE), "outlier": ("D", ORANGE)}


def segment(result: Decomposition, start: int, ticks: int) -> pd.DataFrame:
    """Some rows of the components, indexed by position."""
    require_count("start", start, 0, len(result.components) - 1)
    require_count("ticks", ticks, 1, 2**63)
    return result.components.reset_index(drop=True).iloc[start : start + ticks]


@as_figure
def plot_components(result: Decomposition, starts: list[int] | None = None, ticks: int = 1024) -> Chart:
    """Figure 2: a column for each segment. By default, those with the most and the least surprise."""
    require_count("ticks", ticks, 1, 2**63)
    if not starts:
        surprise = result.components["surprise"].to_numpy()
        whole = max(len(surprise) // ticks, 1)
        spread = surprise[: whole * ticks].reshape(whole, -1).std(axis=1)
        starts = list(dict.fromkeys([int(spread.argmax()) * ticks, int(spread.argmin()) * ticks]))
    events, columns = result.events(), []
    parts = {
        "surprise": (Axis("Surprise, bp", most=4), PURPLE),
        "inventory": (Axis("Inventory, bp", most=4), GREEN),
    }
    for start in starts:
        part, across = (
            segment(result, start, ticks),
            Axis("Tick", format=plain, integer=True, margin=0.01, most=5),
        )
        title = "" if result.time is None else f"From {result.time.iloc[start]:%Y-%m-%d %H:%M}"
        top, price = Panel(across, Axis("Price"), title), np.exp(part["log_price"])
        top.dots(part.index, price, GREY, "price", size=1.5)
        top.line(part.index, np.exp(part["regular"]), BLUE, "regular", width=1)
        for kind, flagged in events[events.index.isin(part.index)].groupby("kind"):
            marker, colour = MARKERS[kind]
            top.dots(flagged.index, price[flagged.index], colour, kind, marker=marker, size=6)
        columns.append([top])
        for name, (up, colour) in parts.items():
            columns[-1].append(panel := Panel(across, up))
            panel.line(part.index, BASIS_POINTS * part[name], colour, width=0.7)
    return Chart(list(zip(*columns, strict=True)), [3.2, 1.7, 1.7], width=max(5.0 * len(starts), WIDTH))


@as_figure
def plot_autocorrelations(result: Autocorrelations) -> Chart:
    """Figure 3: the autocorrelations of each series' changes, against a random walk with noise."""
    lags, panels = Axis("Lag in ticks", integer=True), []
    for name in SERIES:
        rows, title = result.table.loc[name], f"{name}: {result.totals.loc[name, 'verdict']}"
        panels.append(panel := Panel(lags, Axis("Autocorrelation of changes"), title))
        panel.rule("y", 0)
        panel.ranges(
            "y", rows.index, rows["mean"] - rows["sd"], rows["mean"] + rows["sd"], SILVER, "sd over windows"
        )
        label = f"random walk with noise, {COVERAGE:.0%} band"
        panel.band(rows.index, rows["low"], rows["high"], ORANGE, label, opacity=0.5)
        panel.dots(rows.index, rows["mean"], BLUE, "mean over windows", size=3)
    return Chart.grid(panels, 2, 3.0, width=10.0)


@as_figure
def plot_against_value(
    result: Decomposition, values: pd.DataFrame, start: int = 0, ticks: int = 500
) -> Chart:
    """The regular component and a fit's value, from `fit.values()` for the same trades."""
    distance = result.compare_with_value(values).loc["regular", "rms_bp"]
    part, estimate = segment(result, start, ticks), "filtered" if result.settings.causal else "smoothed"
    value, sd = values[[estimate, f"{estimate}_sd"]].to_numpy()[part.index].T
    title = f"{distance:.2g} bp apart, root mean square over all trades"
    panel = Panel(Axis("Trade", format=plain, integer=True, margin=0.01), Axis("Price"), title)
    panel.dots(part.index, np.exp(part["log_price"]), GREY, "price", size=2)
    panel.band(part.index, value - 2 * sd, value + 2 * sd, ORANGE)
    panel.line(part.index, value, ORANGE, f"the fit's value, {estimate}, ± 2 sd", width=1)
    panel.line(part.index, np.exp(part["regular"]), BLUE, "regular", width=1)
    return Chart.grid([panel], height=4.0)
