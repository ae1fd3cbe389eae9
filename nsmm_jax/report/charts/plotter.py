"""From a function that states a chart to one that users call for a figure."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, Protocol, cast

from nsmm_jax.report.charts.chart import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

P = ParamSpec("P")


class Plotter(Protocol[P]):
    chart: Callable[P, Chart]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> "Figure": ...


def as_figure(chart: Callable[P, Chart]) -> Plotter[P]:
    """Make a function return its chart as a Matplotlib figure. The function itself is kept as `.chart`."""

    @functools.wraps(chart)
    def plot(*args: P.args, **kwargs: P.kwargs) -> "Figure":
        from nsmm_jax.report.charts.figure import figure_of  # slow to import, and a report does without

        return figure_of(chart(*args, **kwargs))

    vars(plot)["chart"] = chart
    return cast(Plotter[P], plot)
