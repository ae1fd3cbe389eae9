import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.report.charts.axis import Axis
from nsmm_jax.report.charts.chart import BLUE, Chart, Panel
from nsmm_jax.report.charts.figure import figure_of
from nsmm_jax.report.charts.svg import svg_of

TIMES = pd.date_range("2020-03-02 10:00", periods=4, freq="37min")


def elements(chart, tag):
    return ElementTree.fromstring(svg_of(chart)).findall(f".//{{*}}{tag}")


@pytest.mark.parametrize(
    ("x", "options"),
    [
        ([0.5, 2, 30, 400], {}),
        ([0.5, 2, 30, 400], {"log": True}),
        ([1, 2, 3, 4], {"low": 5, "high": 0}),
        (TIMES, {}),
    ],
)
def test_svg_puts_each_point_and_tick_where_matplotlib_does(x, options):
    panel = Panel(Axis(**options), Axis())
    panel.line(x, [3.0, -1.0, 0.25, 8.0])
    chart = Chart.grid([panel])
    (axes,), (frame,) = figure_of(chart).axes, elements(chart, "svg")
    left, top, width, height = map(float, frame.get("viewBox").split())
    points = np.array(re.findall(r"-?\d+", frame[0].get("d")), float).reshape(-1, 2)
    expected = (axes.transData - axes.transAxes).transform(axes.lines[0].get_xydata())
    # Both the points and the frame are rounded to one unit.
    assert (points - [left, top + height]) / [width, -height] == pytest.approx(expected, abs=2 / height)
    low, high = sorted(axes.get_xlim())
    labels = {label.get_text() for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high}
    assert len(labels) > 1
    assert labels <= {text.text for text in elements(chart, "text")}


def test_a_gap_breaks_lines_and_bands():
    panel, y = Panel(Axis(), Axis()), np.array([1, 2, np.nan, 2, 1])
    panel.line(range(5), y)
    panel.band(range(5), y - 1, y + 1)
    (frame,) = elements(Chart.grid([panel]), "svg")
    assert [path.get("d").count("M") for path in frame] == [2, 2]


@pytest.mark.parametrize("values", [[], [np.nan], [0.0], [7.0, 7.0], [1.0, np.inf]])
@pytest.mark.parametrize("log", [False, True])
def test_marks_with_no_range_are_still_drawn(values, log):
    panel = Panel(Axis(), Axis(log=log))
    panel.dots(range(len(values)), values)
    assert not re.search("nan|inf", svg_of(Chart.grid([panel])))
    assert figure_of(Chart.grid([panel]))._repr_png_()


def test_a_users_text_stays_text():
    text = "_</text><script>$\\oops$ & co"
    panel = Panel(Axis(ticks={0: text}), Axis(), title=text + "\x00")
    panel.dots([0], [0], BLUE, text)
    chart = Chart.grid([panel])
    assert [each.text for each in elements(chart, "text")].count(text) == 3
    panel.title = text
    assert figure_of(chart)._repr_png_()
