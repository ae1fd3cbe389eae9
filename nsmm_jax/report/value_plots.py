"""Trades with the band in which the value lies."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nsmm_jax.fitting.result import Fit
from nsmm_jax.report.style import BAND, BLUE, GREY, ORANGE, canvas, legend
from nsmm_jax.runtime.errors import InputError, require_choice, require_count

MOST_DOTS = 4000  # more trades are drawn as a range in each column
COLUMNS = 1200  # of pixels, roughly
MOST_TICKS = 7


def plot_value(fit: Fit, start: Any = None, trades: int = 200, estimate: str = "smoothed") -> Figure:
    """The whole tape, and below it `trades` of them from `start`, which is a position or a time.

    `estimate` is "smoothed", given the whole day, or "filtered", given the trades so far.
    """
    require_choice("estimate", estimate, ("smoothed", "filtered"))
    require_count("trades", trades, 2, 2**62)
    values, day = fit.values(), fit.tape.day
    mean, half = values[estimate].to_numpy(), 2 * values[f"{estimate}_sd"].to_numpy()
    columns = {"time": values["time"].array, "day": day, "clock": day + fit.tape.time_of_day}
    tape = pd.DataFrame(
        columns | {"price": fit.tape.price, "mean": mean, "low": mean - half, "high": mean + half}
    )
    first = _position(tape, start, trades)
    part = tape.iloc[first : first + trades]
    figure, grid = canvas(1 if len(part) == len(tape) else 2, height=2.8)
    for axes, rows in zip(grid[::-1], [part, tape], strict=False):
        _draw(axes, rows, f"value, {estimate}")
    if len(grid) > 1:
        ends = _abscissa(tape)[[first, first + len(part) - 1]]
        grid[0].axvspan(*ends, facecolor=(ORANGE, 0.08), edgecolor=(ORANGE, 0.6), linewidth=0.8, zorder=0)
    legend(figure, grid[-1])
    figure.align_ylabels()
    return figure


def _position(tape: pd.DataFrame, start: Any, trades: int) -> int:
    """By default, the middle of the day that holds the middle trade."""
    if start is None:
        day = np.flatnonzero(tape["day"] == tape["day"].iloc[len(tape) // 2])
        return int(np.clip((day[0] + day[-1] + 1 - trades) // 2, 0, max(len(tape) - trades, 0)))
    try:
        first = int(start if isinstance(start, Integral) else (tape["time"] < pd.Timestamp(start)).sum())
    except (TypeError, ValueError):
        first = -1
    if not 0 <= first < len(tape) - 1:
        raise InputError(
            f"start must be a position from 0 to {len(tape) - 2:,}, or a time before {tape['time'].iloc[-1]} "
            f"with no zone, not {start!r}."
        )
    return first


def _one_day(rows: pd.DataFrame) -> bool:
    return rows["day"].iloc[0] == rows["day"].iloc[-1]


def _abscissa(rows: pd.DataFrame) -> np.ndarray:
    """Time within a day. Over several, trading time, in which nights take no room."""
    return rows["time" if _one_day(rows) else "clock"].to_numpy()


def _draw(axes: Axes, rows: pd.DataFrame, name: str) -> None:
    x, price = _abscissa(rows), rows["price"].to_numpy()
    if len(rows) <= MOST_DOTS:
        axes.plot(x, price, ".", color=GREY, markersize=4 if len(rows) < 500 else 1.5, label="trades")
        drawn = rows.assign(x=x)
    else:
        along = (x - x[0]).astype(float)
        column = (along * COLUMNS / max(along.max(), 1e-300)).astype(int)
        extremes = {
            "low": ("low", "min"),
            "high": ("high", "max"),
            "least": ("price", "min"),
            "most": ("price", "max"),
        }
        drawn = (
            rows.assign(x=x)
            .groupby(column)
            .agg(x=("x", "first"), day=("day", "first"), mean=("mean", "mean"), **extremes)
        )
        axes.vlines(
            drawn["x"],
            drawn["least"],
            drawn["most"],
            "0.78",
            linewidth=0.8,
            capstyle="projecting",
            zorder=0,
            label="trades' range",
        )
    # A gap at each night, unless the days are too narrow to show one.
    nights = np.flatnonzero(np.diff(drawn["day"]) * (np.ptp(drawn["day"]) < COLUMNS / 20)) + 1
    at = np.insert(drawn["x"].to_numpy(), nights, drawn["x"].to_numpy()[nights])
    mean, low, high = (np.insert(drawn[edge].to_numpy(), nights, np.nan) for edge in ("mean", "low", "high"))
    axes.plot(at, mean, color=BLUE, linewidth=1, label=name)
    axes.fill_between(at, low, high, label="± 2 sd", **BAND)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_ylabel("Price")
    axes.margins(x=0.01)
    if _one_day(rows):
        locator = AutoDateLocator(minticks=3, maxticks=MOST_TICKS + 1)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        opens = rows.drop_duplicates("day")
        opens = opens.iloc[:: -(-len(opens) // MOST_TICKS)]
        axes.set_xticks(opens["clock"], opens["time"].dt.strftime("%Y-%m-%d"))
