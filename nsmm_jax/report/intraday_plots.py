"""Figures of volatility through time, of jumps, of days and of price impact."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsmm_jax.fitting.result import Fit
from nsmm_jax.intraday.methods import HORIZONS
from nsmm_jax.intraday.sessions import Sessions, interval_seconds, time_labels
from nsmm_jax.measures.sizes import SIZE_BUCKETS
from nsmm_jax.report.style import BAND, BLUE, GREY, ORANGE, canvas, legend, name_axis
from nsmm_jax.runtime.errors import require_count

CENTS = 100
MOST_TICKS = 7
MOST_STEPS = 1500  # that a figure can show
STEPS = ("1s", "5s", "10s", "1min", "5min", "30min", "1D")


def plot_spot_volatility(fit: Fit, every: str | None = None, causal: bool = False) -> Figure:
    """The value with its jumps, and below it σ with its 90% band. Nights take no room.

    `every` is by default the shortest interval that the figure can show.
    """
    sessions, values, jumps = Sessions.of(fit.tape), fit.values(), fit.jumps()
    clock = sessions.clock
    span = max(clock[-1] - clock[0], 1.0)
    every = every or next((step for step in STEPS if span / interval_seconds(step) <= MOST_STEPS), STEPS[-1])
    edges, table = sessions.divided(interval_seconds(every)), fit.volatility(every, causal=causal)
    first, last = np.searchsorted(edges, clock[[0, -1]], side="right")
    edges, table = edges[first - 1 : last + 1], table.iloc[first - 1 : last]

    figure, (top, bottom) = canvas(2, height=2.4, sharex=True)
    shown = slice(None, None, -(-len(values) // (10 * MOST_STEPS)))
    nights = np.flatnonzero(np.diff(fit.tape.day[shown])) + 1
    value = np.insert(values["smoothed"].to_numpy()[shown], nights, np.nan)
    top.plot(np.insert(clock[shown], nights, clock[shown][nights]), value, color=GREY, linewidth=0.8)
    top.ticklabel_format(axis="y", useOffset=False)
    top.set_ylabel("Value")
    _stairs(bottom, table, edges, "sigma", "", f"σ, every {every}")
    _overall(bottom, fit)
    for number, at in enumerate(clock[values["time"].searchsorted(jumps["time"])]):
        for axes in (top, bottom):
            axes.axvline(at, color=ORANGE, linewidth=0.8, zorder=0, label=None if number else "jump")
    if len(sessions.dates) > 2:
        ticks, shape = sessions.edges[:-1], "%Y-%m-%d"
    else:
        ticks, shape = (
            sessions.divided(next(s for s in (10, 60, 600, 3600, 14_400) if span < 24 * s))[:-1],
            "%X",
        )
        ticks, shape = ticks[(ticks >= edges[0]) & (ticks <= edges[-1])], "%H:%M" if span > 240 else shape
    ticks = ticks[:: max(-(-len(ticks) // MOST_TICKS), 1)]
    bottom.set_xticks(ticks, sessions.times(ticks).strftime(shape))
    bottom.set_xlim(edges[0], edges[-1])
    figure.align_ylabels()
    legend(figure, bottom)
    return figure


def plot_days(fit: Fit) -> Figure:
    """Each day's σ and spread, with 90% intervals, and σ without its jumps on the days that have any."""
    days = fit.days()
    at, size = np.arange(len(days)), 4 if len(days) < 80 else 2
    figure, (top, bottom) = canvas(2, height=2.2, sharex=True)
    for axes, name, scale in ((top, "sigma", 1), (bottom, "spread", CENTS)):
        low, high = scale * days[f"{name}_5%"], scale * days[f"{name}_95%"]
        axes.vlines(at, low, high, BLUE, alpha=0.4, label="90% interval")
        axes.plot(at, scale * days[name], "o", color=BLUE, markersize=size, label="the day's")
    if (jumped := days["jumps"].to_numpy() > 0).any():
        top.plot(at[jumped], days["continuous"][jumped], "_", color=ORANGE, label="without jumps")
    _overall(top, fit)
    bottom.set(ylabel="Spread, cents", ylim=(0, None))
    ticks = at[:: -(-len(at) // MOST_TICKS)]
    bottom.set_xticks(ticks, days.index[ticks].strftime("%Y-%m-%d"))
    figure.align_ylabels()
    legend(figure)
    return figure


def plot_intraday(fit: Fit, minutes: int = 30) -> Figure:
    """Volatility, the spread and the rate of trading by time of day, over all the days, with 90% bands."""
    require_count("minutes", minutes, 1, 1440)
    market, width = Sessions.of(fit.tape).market, 60 * minutes
    edges = np.append(np.arange(0, market.session_seconds, width), market.session_seconds)
    labels = time_labels(market, edges, width)
    table = fit.time_of_day(f"{minutes}min").reindex(labels[:-1])
    traded = np.flatnonzero(table["trades"] > 0)
    shown = slice(traded[0], traded[-1] + 2)
    table, edges, labels = table.iloc[traded[0] : traded[-1] + 1], edges[shown], labels[shown]

    figure, grid = canvas(3, height=1.7, sharex=True)
    _stairs(grid[0], table, edges, "sigma", "sigma_", "by time of day")
    _overall(grid[0], fit)
    _stairs(grid[1], CENTS * table, edges, "spread", "spread_", "")
    pace = (table["trades"] / table["minutes"]).fillna(0)
    grid[2].stairs(pace, edges, baseline=None, color=BLUE, linewidth=1.2)
    grid[1].set(ylabel="Spread, cents", ylim=(0, None))
    grid[2].set(ylabel="Trades a minute", ylim=(0, 1.1 * pace.max()), xlabel="Exchange time")
    every = -(-len(edges) // 9)
    grid[2].set_xticks(edges[::every], labels[::every])
    figure.align_ylabels()
    legend(figure)
    return figure


def plot_impact(fit: Fit, buckets: Sequence[float] = SIZE_BUCKETS) -> Figure:
    """The value's response to an order over the next trades, and the spread's two parts by size."""
    response, parts = CENTS * fit.response(buckets=()).loc["all"], fit.impact(buckets=buckets)
    figure, (left, right) = canvas(2, 2, height=3.2)
    left.fill_between(response.index, response["5%"], response["95%"], **BAND)
    left.plot(response["response"], "o-", color=BLUE, markersize=4)
    left.axhline(0, color=GREY, linewidth=0.8)
    left.set(xscale="log", xlabel="Trades after the order", ylabel="Value's move in its direction, cents")
    left.set_xticks(HORIZONS, list(map(str, HORIZONS)))
    left.minorticks_off()
    at = np.arange(len(parts))
    for name, shift, colour in (("permanent", -0.2, BLUE), ("transitory", 0.2, "0.75")):
        right.barh(at + shift, CENTS * parts[name], 0.4, color=colour, label=name)
        right.hlines(at + shift, CENTS * parts[f"{name}_5%"], CENTS * parts[f"{name}_95%"], "black", lw=0.8)
    right.set_yticks(at, [f"{size}\nn = {trades:,}" for size, trades in parts["trades"].items()], fontsize=8)
    right.set_xlabel("Part of the spread, cents")
    right.invert_yaxis()
    legend(figure, right)
    return figure


def _stairs(axes: Axes, table: pd.DataFrame, edges: np.ndarray, name: str, prefix: str, label: str) -> None:
    low, high = (np.append(table[prefix + end], np.nan) for end in ("5%", "95%"))
    axes.fill_between(
        np.repeat(edges, 2)[1:], *np.repeat([low, high], 2, axis=1)[:, :-1], label="90% band", **BAND
    )
    axes.stairs(table[name], edges, baseline=None, color=BLUE, linewidth=1.0, label=label)


def _overall(axes: Axes, fit: Fit) -> None:
    axes.axhline(
        fit.summary().loc["sigma", "mean"], color=GREY, linestyle="--", linewidth=1, label="the fit's σ"
    )
    axes.set_ylim(0, None)
    name_axis(axes, "y", "sigma")
