"""A chart as SVG, in a few milliseconds. Matplotlib's layout and drawing take a tenth of a second."""

import html
from collections.abc import Iterator, Sequence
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
    def widest(of: list[Place], sides: slice) -> np.ndarray:
        return np.reshape([margins[place][sides] for place in of], (-1, 2)).max(axis=0, initial=0)

    bottom, parts = top + 72 * sum(chart.heights), []
    rows = [widest([each for each in places if each.row == at], slice(2, 4)) for at in range(len(chart.rows))]
    for place in places:
        alike = [each for each in places if each.columns == place.columns]
        columns = [
            widest([each for each in alike if each.column == at], slice(2)) for at in range(place.columns)
        ]
        left, right = _shared_out(0, width, columns, [1.0] * place.columns)[place.column]
        above, below = _shared_out(top, bottom, rows, chart.heights)[place.row]
        frame = Frame(place.panel.x, place.panel.y, left, right, above, below)
        parts += [
            drawn(place.panel.marks, frame),
            *_axes(place, frame, ticks, left - columns[place.column][0]),
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {bottom:g}" fill="{BLACK}" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="{TICK_TEXT}">{heading}{"".join(parts)}</svg>'
    )


def _shared_out(start: float, end: float, margins: list[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """[panel, its two edges], when what the margins leave goes to the panels by weight."""
    before, after = np.transpose(margins)
    sizes = max(end - start - np.sum(margins), LINE) * np.divide(weights, sum(weights))
    ends = start + np.cumsum(before + sizes + after) - after
    return np.column_stack([ends - sizes, ends])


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
        labels = list(zip(across, ticks[x].labels.values(), strict=True))
        needed = LINE if x.slanted else max((text_width(label, TICK_TEXT) for _, label in labels), default=0)
        for at, label in labels[:: 1 + int(needed / np.abs(np.diff(across)).clip(1).min(initial=np.inf))]:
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
