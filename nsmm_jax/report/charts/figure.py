"""A chart as a Matplotlib figure. No global setting is changed, and pyplot is not used."""

import io
import math
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from nsmm_jax.report.charts.axis import Axis
from nsmm_jax.report.charts.chart import LABEL_TEXT, TICK_TEXT, Chart, Fill, Line, Mark

AS_TYPED: dict[str, Any] = {"parse_math": False}  # a symbol may hold dollar signs


class Plot(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=100)
        return content.getvalue()


def figure_of(chart: Chart) -> Figure:
    (listed, side_by_side), across = chart.legend(), math.lcm(*map(len, chart.rows))
    lines = -(-len(listed) // max(side_by_side, 1)) + bool(chart.title)
    figure = Plot(figsize=(chart.width, sum(chart.heights) + 0.25 * lines), layout="constrained")
    grid = figure.add_gridspec(len(chart.rows), across, height_ratios=chart.heights)
    first: dict[Axis, Axes] = {}
    artists: dict[int, Artist] = {}
    for panel, row, column, columns, writes_x, writes_y in chart.places():
        span = grid[row, column * across // columns : (column + 1) * across // columns]
        axes = figure.add_subplot(span, sharex=first.get(panel.x), sharey=first.get(panel.y))
        first |= {panel.x: axes, panel.y: axes}
        artists |= {id(mark): _draw(axes, mark, order) for order, mark in enumerate(panel.marks)}
        _set_axis(axes, "x", panel.x, writes_x)
        _set_axis(axes, "y", panel.y, writes_y)
        axes.set_title(panel.title, fontsize=LABEL_TEXT, **AS_TYPED)
        axes.spines[["top", "right", *["left"] * (panel.y.ticks == {})]].set_visible(False)
    if chart.title:
        figure.suptitle(chart.title, fontsize=LABEL_TEXT, wrap=True, **AS_TYPED)
    if listed:
        legend = figure.legend(
            [artists[id(mark)] for mark in listed],
            [f" {mark.label}" for mark in listed],  # Matplotlib hides a label that starts with an underscore
            loc="outside lower center" if chart.title else "outside upper center",
            ncols=side_by_side,
            frameon=False,
            fontsize=TICK_TEXT,
        )
        for text in legend.get_texts():
            text.set(**AS_TYPED)
    figure.align_labels()
    return figure


def _draw(axes: Axes, mark: Mark, order: int) -> Artist:
    style: dict[str, Any] = {"color": mark.colour, "alpha": mark.opacity, "label": mark.label}
    style["zorder"] = 1 + order / 1000
    if isinstance(mark, Line):
        style |= {"marker": mark.marker, "markersize": mark.size, "markeredgewidth": 0}
        return axes.plot(mark.x, mark.y, linewidth=mark.width, solid_capstyle="butt", **style)[0]
    if isinstance(mark, Fill):
        return axes.add_collection(PolyCollection(mark.polygons, linewidth=0, **style))
    if mark.low < mark.high:
        return (axes.axvspan if mark.side == "x" else axes.axhspan)(mark.low, mark.high, linewidth=0, **style)
    rule = axes.axvline if mark.side == "x" else axes.axhline
    return rule(mark.low, linewidth=1, linestyle="--" if mark.dashed else "-", **style)


def _set_axis(axes: Axes, side: str, axis: Axis, written: bool) -> None:
    own = axes.xaxis if side == "x" else axes.yaxis
    if axis.has_dates:
        own.axis_date()
    set_limits = axes.set_xlim if side == "x" else axes.set_ylim
    set_limits(axis.limits())
    if axis.log:
        axes.set(**{f"{side}scale": "log"})
    if axis.ticks is None:
        locator, formatter = axis.tickers()
        own.set(major_locator=locator, major_formatter=formatter)
    else:
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if axis.slanted else {}
        own.set_ticks(list(axis.ticks), list(axis.ticks.values()), **slant, **AS_TYPED)
        set_limits(axis.limits())  # which ticks may have widened
    own.set_ticks([], minor=True)
    own.set_tick_params(labelsize=TICK_TEXT, label1On=written)
    own.get_offset_text().set(size=TICK_TEXT, visible=written)
    own.set_label_text(axis.label * written, fontsize=LABEL_TEXT, **AS_TYPED)
