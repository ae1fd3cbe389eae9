"""The look that figures share. It is set on each figure, never in Matplotlib's global settings."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from nsmm_jax.report.labels import ANNUAL, SPREADS, label

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#8C8C8C"
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.25, "linewidth": 0}
WIDTH = 8.0  # inches


class Plot(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return png(self, 100)


def png(figure: Figure, dpi: int) -> bytes:
    """Drawn once, where `savefig` would draw it twice."""
    content, own_dpi, own_canvas = io.BytesIO(), figure.dpi, figure.canvas
    figure.set_dpi(dpi)
    try:
        FigureCanvasAgg(figure).print_png(content, pil_kwargs={"compress_level": 3})
    finally:
        figure.set_canvas(own_canvas)
        figure.set_dpi(own_dpi)
    return content.getvalue()


def canvas(
    count: int = 1, columns: int = 1, height: float = 3.6, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes in rows of `columns`, each row `height` inches high."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Plot(figsize=(WIDTH, rows * height), layout="constrained")
    grid = list(np.ravel(figure.subplots(rows, columns, **sharing)))
    for axes in grid[count:]:
        axes.remove()
    for axes in grid[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, grid[:count]


def legend(figure: Figure, axes: Axes | None = None) -> None:
    """Above the axes, where it hides no data."""
    handles, labels = (axes or figure.axes[0]).get_legend_handles_labels()
    made = figure.legend(
        handles, labels, loc="outside upper center", ncols=min(len(labels), 4), frameon=False, fontsize=9
    )
    for text in made.get_texts():
        text.set_parse_math(False)


def name_axis(axes: Axes, side: str, name: str) -> None:
    """Label the "x" or "y" axis as that of an estimate: annual rates in per cent, spreads in cents."""
    axis, annual = getattr(axes, f"{side}axis"), name in ANNUAL
    axis.set_label_text(label(name) + ", a year" * annual + ",\ncents" * (name in SPREADS))
    if name in SPREADS:
        axis.set_major_formatter(lambda spread, _: f"{round(100 * spread, 10):z,g}")
    if annual:
        axis.set_major_formatter(percent)


def percent(share: float, _position: float) -> str:
    return f"{round(100 * share, 8):z,g}%".replace("-", "−")
