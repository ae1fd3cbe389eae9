"""A panel's marks as SVG paths. Their coordinates are whole tenths of a point, which are quick to write."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nsmm_jax.report.charts.axis import Axis
from nsmm_jax.report.charts.chart import Across, Fill, Line, Mark, Panel

FINE = 10
FAR = 1e6  # tenths of a point: what lies further outside its panel is drawn nearer
# Each marker's corners, and the first one's angle in degrees. Any other is drawn as a dot.
POLYGONS = {"s": (4, 45), "D": (4, 0), "^": (3, -90), "v": (3, 90), "<": (3, 180), ">": (3, 0), "p": (5, -90)}


class Frame(NamedTuple):
    """A panel's axes, and its edges in points from the chart's top left corner."""

    x: Axis
    y: Axis
    left: float
    right: float
    top: float
    bottom: float

    def across(self, values: np.ndarray) -> np.ndarray:
        return self.left + _share(self.x, values) * (self.right - self.left)

    def up(self, values: np.ndarray) -> np.ndarray:
        return self.bottom + _share(self.y, values) * (self.top - self.bottom)


def drawn(marks: Sequence[Mark], frame: Frame) -> str:
    """In an element of their own, which clips them."""
    box = frame.left, frame.top, frame.right - frame.left, frame.bottom - frame.top
    place = 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*box)
    view = " ".join(f"{FINE * each:.0f}" for each in box)
    return f'<svg {place} viewBox="{view}">{"".join(_mark(mark, frame) for mark in marks)}</svg>'


def key(mark: Mark, left: float, middle: float) -> str:
    """A sample of the mark, for the legend."""
    sample = Panel(Axis(low=0, high=1), Axis(low=-1, high=1))
    if isinstance(mark, Line):
        sample.line([0, 1], [0, 0], mark.colour, width=mark.width, opacity=mark.opacity)
        sample.dots([0.5], [0], mark.colour, marker=mark.marker, size=max(mark.size, 3))
    elif isinstance(mark, Across) and mark.low == mark.high:
        sample.rule("y", 0, mark.colour, dashed=mark.dashed)
    else:
        sample.stripe("y", -1, 1, mark.colour, opacity=mark.opacity)
    return drawn(sample.marks, Frame(sample.x, sample.y, left, left + 18, middle - 4, middle + 4))


def _mark(mark: Mark, frame: Frame) -> str:
    def path(steps: str, width: float = 0.0, more: str = "") -> str:
        paint = f'stroke="{mark.colour}" stroke-width="{FINE * width:g}" stroke-linejoin="round" fill="none"'
        paint = paint if width else f'fill="{mark.colour}"'
        return f'<path d="{steps}" {paint} opacity="{mark.opacity:g}" {more}/>' if steps else ""

    if isinstance(mark, Fill):
        gap = np.full((1, 2), np.nan)
        corners = np.vstack([gap, *(part for polygon in mark.polygons for part in (polygon, gap))])
        return path(_steps(frame, *corners.T))
    if isinstance(mark, Across):
        is_rule, ends = mark.low == mark.high, (frame.y if mark.side == "x" else frame.x).limits()
        along = np.array([mark.low, mark.high, mark.high, mark.low][: 4 - 2 * is_rule])
        others = np.repeat(ends, 2 - is_rule)
        steps = _steps(frame, along, others) if mark.side == "x" else _steps(frame, others, along)
        return path(steps, float(is_rule), 'stroke-dasharray="37 16"' * mark.dashed)
    line = path(_steps(frame, mark.x, mark.y), mark.width) if mark.width else ""
    if mark.marker in POLYGONS:
        return line + path(_steps(frame, mark.x, mark.y, _outline(mark.marker, mark.size)))
    dots = _steps(frame, mark.x, mark.y, "h0") if mark.marker else ""
    return line + path(dots, mark.size, 'stroke-linecap="round"')


def _steps(frame: Frame, x: np.ndarray, y: np.ndarray, at_each: str = "") -> str:
    """A path through the points, broken at NaNs; or else one that takes the same steps at each."""
    points = FINE * np.column_stack([frame.across(x), frame.up(y)])
    known = ~np.isnan(points).any(axis=1)
    numbers = tuple(np.rint(np.clip(points[known], -FAR, FAR)).astype(int).ravel().tolist())
    if at_each:
        return f"M%d %d{at_each}" * (len(numbers) // 2) % numbers
    ends = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    return "".join("M" + "%d %d " * count for count in np.diff(ends).ravel().tolist()) % numbers


def _outline(marker: str, size: float) -> str:
    corners, first = POLYGONS[marker]
    places = np.rint(0.65 * FINE * size * np.exp(1j * np.radians(first + np.arange(corners) * 360 / corners)))
    return "m" + " ".join(f"{step.real:g} {step.imag:g}" for step in np.diff(places, prepend=0)) + "z"


def _share(axis: Axis, values: np.ndarray) -> np.ndarray:
    low, high = axis.scaled(np.array(axis.limits()))
    return (axis.scaled(values) - low) / (high - low)
