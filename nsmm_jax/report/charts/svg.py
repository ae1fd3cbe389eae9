"""A chart as SVG, in a few milliseconds. Matplotlib's layout and drawing take a tenth of a second."""

import html
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nsmm_jax.report.charts.axis import Axis
from nsmm_jax.report.charts.chart import BLACK, LABEL_TEXT, TICK_TEXT, Chart, Mark, Place, text_width
from nsmm_jax.report.charts.svg_marks import Frame, drawn, key

LINE = 12  # points from one line of text to the next
TICK = 3.5
GAP = 6


class Ticks(NamedTuple):
    labels: dict[float, str]
    common: str  # what the labels leave out, such as their date


def svg_of(chart: Chart) -> str:
    width, places = 72 * chart.width, list(chart.places())
    ticks = {axis: _ticks(axis) for place in places for axis in (place.panel.x, place.panel.y)}
    margins = {place: _margins(place, ticks) for place in places}
    heading, top = _heading(chart, width)

    # Panels line up: each takes the widest margins of its column and its row.
    tops = top + 72 * np.cumsum([0, *chart.heights])
    parts = []
    for place in places:
        column = [each for other, each in margins.items() if other[2:4] == place[2:4]]
        row = [each for other, each in margins.items() if other.row == place.row]
        (left, right), (above, below) = np.max(column, axis=0)[:2], np.max(row, axis=0)[2:]
        first, last = width * np.array([place.column, place.column + 1]) / place.columns
        edges = first + left, last - right, tops[place.row] + above, tops[place.row + 1] - below
        frame = Frame(place.panel.x, place.panel.y, *edges)
        parts += [drawn(place.panel.marks, frame), *_axes(place, frame, ticks, first)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {tops[-1]:g}" fill="{BLACK}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="{TICK_TEXT}">{heading}{"".join(parts)}</svg>'
    )


def _ticks(axis: Axis) -> Ticks:
    (locator, formatter), (low, high) = axis.tickers(), sorted(axis.limits())
    locator.create_dummy_axis()
    assert locator.axis
    locator.axis.set_view_interval(low, high)
    formatter.set_axis(locator.axis)
    places, slack = list(locator()), 1e-9 * (high - low)
    labels = zip(places, formatter.format_ticks(places), strict=True)
    return Ticks(
        {at: text for at, text in labels if low - slack <= at <= high + slack}, formatter.get_offset()
    )


def _margins(place: Place, ticks: dict[Axis, Ticks]) -> tuple[float, float, float, float]:
    """Left, right, above and below."""
    x, y = place.panel.x, place.panel.y
    widest_x, widest_y = (
        max((text_width(text, TICK_TEXT) for text in ticks[axis].labels.values()), default=0)
        for axis in (x, y)
    )
    left = GAP + TICK + place.writes_y * (widest_y + GAP + LINE * _lines(y.label))
    labels = LINE + x.slanted * widest_x / 2 + LINE * _lines(x.label or ticks[x].common)
    overhang = 0.87 * widest_x if x.slanted else widest_x / 2
    right = GAP if x.slanted else max(overhang, GAP)
    return (
        max(left, overhang),
        right,
        GAP + LINE * _lines(place.panel.title),
        2 * GAP + place.writes_x * labels,
    )


def _axes(place: Place, frame: Frame, ticks: dict[Axis, Ticks], edge: float) -> Iterator[str]:
    x, y, left, right, top, bottom = frame
    across, up = frame.across(np.array([*ticks[x].labels])), frame.up(np.array([*ticks[y].labels]))
    strokes = [
        f"M{left:.1f} {bottom:.1f}H{right:.1f}",
        f"M{left:.1f} {bottom:.1f}V{top:.1f}" * (y.ticks != {}),
    ]
    strokes += [f"M{at:.1f} {bottom:.1f}v{TICK}" for at in across] + [
        f"M{left:.1f} {at:.1f}h-{TICK}" for at in up
    ]
    yield f'<path d="{"".join(strokes)}" stroke="{BLACK}" stroke-width="0.8"/>'
    middle, under = (left + right) / 2, bottom + TICK + LINE * 0.6
    yield _text(place.panel.title, middle, top - LINE * _lines(place.panel.title) / 2, size=LABEL_TEXT)
    if place.writes_x:
        for at, label in zip(across, ticks[x].labels.values(), strict=True):
            yield _text(label, at, under, "end", -30) if x.slanted else _text(label, at, under)
        yield _text(x.label, middle, under + LINE * (0.6 + _lines(x.label) / 2), size=LABEL_TEXT)
        yield _text(ticks[x].common, right, under + LINE, "end")
    if place.writes_y:
        for at, label in zip(up, ticks[y].labels.values(), strict=True):
            yield _text(label, left - GAP, at, "end")
        yield _text(
            y.label, edge + 2 + LINE * _lines(y.label) / 2, (top + bottom) / 2, turn=-90, size=LABEL_TEXT
        )


def _heading(chart: Chart, width: float) -> tuple[str, float]:
    """The title and the legend, and how far down they reach."""
    (marks, side_by_side), top = chart.legend(), 1.4 * LINE * bool(chart.title)
    parts = [_text(chart.title, width / 2, top / 2, size=LABEL_TEXT)]
    for first in range(0, len(marks), side_by_side or 1):
        line: list[Mark] = marks[first : first + side_by_side]
        starts = np.cumsum([0, *(text_width(mark.label, TICK_TEXT) + 36 for mark in line)])
        for mark, start in zip(line, starts + (width - starts[-1]) / 2, strict=False):
            parts += [key(mark, start, top + 8), _text(mark.label, start + 24, top + 8, "start")]
        top += 1.3 * LINE
    return "".join(parts), top


def _lines(text: str) -> int:
    return len(text.splitlines())


def _text(text: str, x: float, y: float, anchor: str = "middle", turn: int = 0, size: int = TICK_TEXT) -> str:
    """Centred on `y`. Characters that XML forbids are left out."""
    lines = [html.escape("".join(filter(str.isprintable, line))) for line in text.splitlines()]
    first = 0.35 * size - 1.1 * size * (len(lines) - 1) / 2
    return "".join(
        f'<text transform="translate({x:.1f} {y:.1f})rotate({turn})" y="{first + 1.1 * size * number:.1f}" '
        f'text-anchor="{anchor}" font-size="{size}">{line}</text>'
        for number, line in enumerate(lines)
    )
