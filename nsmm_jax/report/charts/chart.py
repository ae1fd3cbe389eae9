"""A chart is rows of panels, and a panel is marks on two axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nsmm_jax.report.charts.axis import Axis

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLACK, GREY, SILVER, PALE = "#1A1A1A", "#8C8C8C", "#C0C0C0", "#E2E2E2"
COLOURS = BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY, BLACK, GREY
BAND = 0.25  # the opacity of an interval
WIDTH = 8.0  # inches
TICK_TEXT, LABEL_TEXT = 9, 10  # points


class Line(NamedTuple):
    """A NaN breaks it. With no width it is only its markers, which are named as in Matplotlib."""

    x: np.ndarray
    y: np.ndarray
    colour: str
    label: str
    width: float = 1.2
    marker: str = ""
    size: float = 4.0
    opacity: float = 1.0


class Fill(NamedTuple):
    polygons: Sequence[np.ndarray]  # each [corner, x and y]
    colour: str
    label: str
    opacity: float


class Across(NamedTuple):
    """A stripe between two values of "x" or "y", through the whole panel; a line if they are equal."""

    side: str
    low: float
    high: float
    colour: str
    label: str
    dashed: bool = False
    opacity: float = 1.0


Mark = Line | Fill | Across


@dataclass(eq=False)
class Panel:
    """Later marks lie over earlier ones. One with a `label` is in the chart's legend."""

    x: Axis
    y: Axis
    title: str = ""
    marks: list[Mark] = field(default_factory=list)

    def line(self, x: Any, y: Any, colour: str = BLUE, label: str = "", **style: Any) -> None:
        self.marks.append(Line(self.x.take(x), self.y.take(y), colour, label, **style))

    def dots(self, x: Any, y: Any, colour: str = BLUE, label: str = "", **style: Any) -> None:
        self.line(x, y, colour, label, **{"width": 0.0, "marker": "o", **style})

    def stairs(self, edges: Any, heights: Any, colour: str = BLUE, label: str = "") -> None:
        self.line(np.repeat(edges, 2)[1:-1], np.repeat(np.asarray(heights), 2), colour, label)

    def ranges(
        self, side: str, at: Any, low: Any, high: Any, colour: str, label: str = "", **style: Any
    ) -> None:
        """A stroke from `low` to `high` along this `side`, at each place on the other."""
        along = np.column_stack([low, high, np.full(len(at), np.nan)]).ravel()
        across = np.repeat(np.asarray(at), 3)
        x, y = (along, across) if side == "x" else (across, along)
        self.line(x, y, colour, label, **{"width": 1.0, **style})

    def band(
        self, x: Any, low: Any, high: Any, colour: str = BLUE, label: str = "", opacity: float = BAND
    ) -> None:
        """Between two curves, broken where either is NaN."""
        rows = np.column_stack(np.broadcast_arrays(self.x.take(x), self.y.take(low), self.y.take(high)))
        ends = np.flatnonzero(np.diff(np.isfinite(rows).all(axis=1), prepend=False, append=False))
        runs = (rows[first:last] for first, last in ends.reshape(-1, 2))
        self.marks.append(
            Fill([np.vstack([run[:, :2], run[::-1, ::2]]) for run in runs], colour, label, opacity)
        )

    def bars(
        self, side: str, at: Any, lengths: Any, colour: str, label: str = "", width: float = 0.8
    ) -> None:
        """From zero along this `side`, at each place on the other."""
        along = np.outer(np.nan_to_num(np.asarray(lengths, float)), [0, 1, 1, 0])
        across = np.add.outer(np.asarray(at), width / 2 * np.array([-1, -1, 1, 1]))
        x, y = (along, across) if side == "x" else (across, along)
        self.marks.append(Fill(list(np.dstack([self.x.take(x), self.y.take(y)])), colour, label, 1.0))

    def stripe(
        self, side: str, low: Any, high: Any, colour: str = PALE, label: str = "", **style: Any
    ) -> None:
        low, high = getattr(self, side).take([low, high])
        self.marks.append(Across(side, low, high, colour, label, **style))

    def rule(self, side: str, at: Any, colour: str = SILVER, label: str = "", dashed: bool = False) -> None:
        self.stripe(side, at, at, colour, label, dashed=dashed)


class Place(NamedTuple):
    """A panel in its chart. An axis is written out only once where neighbours share it."""

    panel: Panel
    row: int
    column: int
    columns: int  # in its row
    writes_x: bool
    writes_y: bool


@dataclass(eq=False)
class Chart:
    rows: Sequence[Sequence[Panel | None]]
    heights: Sequence[float]  # of the rows, in inches
    title: str = ""
    width: float = WIDTH

    @classmethod
    def grid(
        cls, panels: Sequence[Panel | None], columns: int = 1, height: float = 3.4, **options: Any
    ) -> "Chart":
        columns = min(columns, len(panels))
        padded = [*panels, *[None] * (-len(panels) % columns)]
        rows = [padded[first : first + columns] for first in range(0, len(padded), columns)]
        return cls(rows, [height] * len(rows), **options)

    def places(self) -> Iterator[Place]:
        for row, (panels, below) in enumerate(zip(self.rows, [*self.rows[1:], ()], strict=True)):
            for column, panel in enumerate(panels):
                if panel:
                    under = below[column] if len(below) == len(panels) else None
                    left = panels[column - 1] if column else None
                    writes = not (under and under.x is panel.x), not (left and left.y is panel.y)
                    yield Place(panel, row, column, len(panels), *writes)

    def legend(self) -> tuple[list[Mark], int]:
        """The first mark with each label, and how many of them fit side by side."""
        marks: dict[str, Mark] = {}
        for place in self.places():
            for mark in place.panel.marks:
                marks.setdefault(mark.label, mark)
        marks.pop("", None)
        widths = np.cumsum(sorted((text_width(label, TICK_TEXT) + 45 for label in marks), reverse=True))
        lines = -(-len(marks) // max(int(np.sum(widths < 72 * self.width)), 1))
        return list(marks.values()), -(-len(marks) // max(lines, 1))


def text_width(text: str, size: float) -> float:
    """Roughly, in points."""
    return 0.56 * size * max(map(len, text.split("\n")))
