"""Figures of volatility through time, of jumps and of days."""

import numpy as np
import pandas as pd

from nsmm_jax.fitting.result import Fit
from nsmm_jax.intraday.sessions import Sessions, interval_seconds, time_labels
from nsmm_jax.report.charts.axis import Axis, cents, estimate_axis, plain, thinned
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.errors import require_count

MOST_STEPS = 1500  # that a figure can show
STEPS = ("1s", "5s", "10s", "1min", "5min", "30min", "1D")


@as_figure
def plot_spot_volatility(fit: Fit, every: str | None = None, causal: bool = False) -> Chart:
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

    time = Axis(low=edges[0], high=edges[-1], ticks=_time_ticks(sessions, edges[0], edges[-1]))
    top, bottom = Panel(time, Axis("Value")), _sigma_panel(fit, time)
    for at in clock[values["time"].searchsorted(jumps["time"])]:
        for panel in (top, bottom):
            panel.rule("x", at, ORANGE, "jump")
    shown = slice(None, None, -(-len(values) // (4 * MOST_STEPS)))
    nights = np.flatnonzero(np.diff(fit.tape.day[shown])) + 1
    at, value = np.insert([clock[shown], values["smoothed"].to_numpy()[shown]], nights, np.nan, axis=1)
    top.line(at, value, GREY, width=0.8)
    _stairs(bottom, table, edges, "sigma", "", f"σ, every {every}")
    return Chart.grid([top, bottom], height=2.3)


@as_figure
def plot_days(fit: Fit) -> Chart:
    """Each day's σ and spread, with 90% intervals, and σ without its jumps on the days that have any."""
    days = fit.days()
    at, size = np.arange(len(days)), 4 if len(days) < 80 else 2
    dates = Axis(low=-0.5, high=len(days) - 0.5, ticks=thinned(at, days.index.strftime("%Y-%m-%d")))
    top, bottom = _sigma_panel(fit, dates), Panel(dates, Axis("Spread, cents", 0, format=cents))
    for panel, name in ((top, "sigma"), (bottom, "spread")):
        panel.ranges("y", at, days[f"{name}_5%"], days[f"{name}_95%"], BLUE, "90% interval", opacity=0.4)
        panel.dots(at, days[name], BLUE, "the day's", size=size)
    if (jumped := days["jumps"].to_numpy() > 0).any():
        top.dots(at[jumped], days["continuous"][jumped], ORANGE, "without jumps", marker="v", size=size)
    return Chart.grid([top, bottom], height=2.1)


@as_figure
def plot_intraday(fit: Fit, minutes: int = 30) -> Chart:
    """Volatility, the spread and the rate of trading by time of day, over all the days, with 90% bands."""
    require_count("minutes", minutes, 1, 1440)
    market, width = Sessions.of(fit.tape).market, 60 * minutes
    edges = np.append(np.arange(0, market.session_seconds, width), market.session_seconds)
    labels = time_labels(market, edges, width)
    table = fit.time_of_day(f"{minutes}min").reindex(labels[:-1])
    traded = np.flatnonzero(table["trades"] > 0)
    shown = slice(traded[0], traded[-1] + 2)
    table, edges, labels = table.iloc[traded[0] : traded[-1] + 1], edges[shown], labels[shown]

    time = Axis("Exchange time", ticks=thinned(edges, labels, 9), margin=0.02)
    sigma, spread = (
        _sigma_panel(fit, time, most=4),
        Panel(time, Axis("Spread, cents", 0, format=cents, most=4)),
    )
    pace = Panel(time, Axis("Trades a minute", 0, format=plain, most=4))
    _stairs(sigma, table, edges, "sigma", "sigma_", "by time of day")
    _stairs(spread, table, edges, "spread", "spread_", "")
    pace.stairs(edges, (table["trades"] / table["minutes"]).fillna(0))
    return Chart([[sigma], [spread], [pace]], [1.5, 1.5, 1.8])


def _time_ticks(sessions: Sessions, first: float, last: float) -> dict[float, str]:
    """At days or, on a tape of one or two, at round times."""
    if len(sessions.dates) > 2:
        ticks, shape = sessions.edges[:-1], "%Y-%m-%d"
    else:
        step = next((s for s in (10, 60, 600, 3600) if last - first < 24 * s), 14_400)
        ticks, shape = sessions.divided(step)[:-1], "%H:%M" if step > 10 else "%H:%M:%S"
        shape = f"%b %d, {shape}" if len(sessions.dates) > 1 else shape
    ticks = ticks[(ticks >= first) & (ticks <= last)]
    return thinned(ticks, sessions.times(ticks).strftime(shape))


def _stairs(panel: Panel, table: pd.DataFrame, edges: np.ndarray, name: str, prefix: str, label: str) -> None:
    panel.stairs(edges, table[name], BLUE, label)
    low, high = (table[prefix + end].to_numpy().repeat(2) for end in ("5%", "95%"))
    panel.band(np.repeat(edges, 2)[1:-1], low, high, BLUE, "90% band")


def _sigma_panel(fit: Fit, time: Axis, most: int = 6) -> Panel:
    panel = Panel(time, estimate_axis("sigma", low=0, most=most))
    panel.rule("y", fit.mean_sigma, GREY, "the fit's σ", dashed=True)
    return panel
