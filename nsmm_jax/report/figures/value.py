"""Trades with the band in which the value lies."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.fitting.result import Fit
from nsmm_jax.report.charts.axis import Axis, thinned
from nsmm_jax.report.charts.chart import (
    BLUE,
    GREY,
    ORANGE,
    SILVER,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.errors import InputError, require_choice, require_count

MOST_DOTS = 4000  # more trades are drawn as a range in each column
COLUMNS = 1200  # of pixels, roughly


@as_figure
def plot_value(fit: Fit, start: Any = None, trades: int = 200, estimate: str = "smoothed") -> Chart:
    """The whole tape, and below it `trades` of them from `start`, which is a position or a time.

    `estimate` is "smoothed", given the whole day, or "filtered", given the trades so far.
    """
    require_choice("estimate", estimate, ("smoothed", "filtered"))
    require_count("trades", trades, 2, 2**62)
    first, size = _position(fit, start, trades), len(fit.tape)
    part = slice(first, min(first + trades, size))
    values = fit.values()
    panels = [_panel(fit, values, part, estimate)]
    if part != slice(0, size):
        panels.insert(0, _panel(fit, values, slice(0, size), estimate))
        ends = _abscissa(fit, slice(0, size))[[part.start, part.stop - 1]]
        panels[0].stripe("x", ends[0], ends[1], ORANGE, opacity=0.1)
        for end in ends:
            panels[0].rule("x", end, ORANGE, "the stretch below")
    return Chart.grid(panels, height=2.7)


def _position(fit: Fit, start: Any, trades: int) -> int:
    """By default, the middle of the day that holds the middle trade."""
    times, size = fit.tape.frame["time"], len(fit.tape)
    if start is None:
        day = np.flatnonzero(fit.tape.day == fit.tape.day[size // 2])
        return int(np.clip((day[0] + day[-1] + 1 - trades) // 2, 0, max(size - trades, 0)))
    try:
        first = int(start if isinstance(start, Integral) else (times < pd.Timestamp(start)).sum())
    except (TypeError, ValueError):
        first = -1
    if not 0 <= first < size - 1:
        raise InputError(
            f"start must be a position from 0 to {size - 2:,}, or a time before {times.iloc[-1]} "
            f"with no zone, not {start!r}."
        )
    return first


def _abscissa(fit: Fit, rows: slice) -> np.ndarray:
    """Time within a day. Over several, trading time, in which nights take no room."""
    day = fit.tape.day[rows]
    return day + fit.tape.time_of_day[rows] if day[-1] > day[0] else fit.tape.frame["time"].to_numpy()[rows]


def _panel(fit: Fit, values: pd.DataFrame, rows: slice, estimate: str) -> Panel:
    x, day, price = _abscissa(fit, rows), fit.tape.day[rows], fit.tape.price[rows]
    mean, sd = (values[name].to_numpy()[rows] for name in (estimate, f"{estimate}_sd"))
    low, high, panel = mean - 2 * sd, mean + 2 * sd, Panel(Axis(margin=0.01, most=7), Axis("Price"))
    if day[-1] > day[0]:
        opens = np.flatnonzero(np.diff(day, prepend=-1))
        panel.x.ticks = thinned(x[opens], values["time"].to_numpy()[rows][opens].astype("datetime64[D]"))
    if len(x) <= MOST_DOTS:
        panel.dots(x, price, GREY, "trades", size=2.5 if len(x) < 500 else 1.2)
    else:
        along = (x - x[0]).astype(float)
        starts = np.flatnonzero(np.diff(along * COLUMNS // max(along.max(), 1e-300), prepend=-1))
        x, day, mean = x[starts], day[starts], np.add.reduceat(mean, starts) / np.diff(starts, append=len(x))
        low, least = np.minimum.reduceat([low, price], starts, axis=1)
        high, most = np.maximum.reduceat([high, price], starts, axis=1)
        panel.ranges("y", x, least, most, SILVER, "trades' range", width=0.8)
    # A gap at each night, unless the days are too narrow to show one.
    nights = np.flatnonzero(np.diff(day) * (np.ptp(day) < COLUMNS / 20)) + 1
    x = np.insert(x, nights, x[nights])
    mean, low, high = np.insert([mean, low, high], nights, np.nan, axis=1)
    panel.line(x, mean, BLUE, f"value, {estimate}", width=1)
    panel.band(x, low, high, BLUE, "± 2 sd")
    return panel
