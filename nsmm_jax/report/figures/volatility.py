"""Figures of daily volatility: the first look, volatility paths, and checks of filters and searches."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nsmm_jax.report.charts.axis import Axis, percent, plain
from nsmm_jax.report.charts.chart import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    PALE,
    SILVER,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.digits import Z_95
from nsmm_jax.volatility import Analysis, Filtered, FirstLook, FittedModel, Search, TradesAnalysis


@as_figure
def plot_first_look(look: FirstLook) -> Chart:
    """The series and its decomposition on the left; returns and their autocorrelations on the right."""
    parts, correlations = look.decomposition(), look.autocorrelations()
    level = Panel(Axis(), Axis("Sum of returns" if look.prices is None else "Price"))
    _series(level, parts["observed"], GREY, "observed", width=0.8)
    _series(level, parts["trend"], BLUE, "trend")
    season = Panel(Axis(f"Day in a cycle of {look.period}", integer=True), Axis("Seasonal part"))
    season.bars("y", np.arange(1, look.period + 1), parts["seasonal"].iloc[: look.period], BLUE)
    remainder, returns = Panel(Axis(), Axis("Remainder")), Panel(Axis(), Axis("Return less its mean"))
    _series(remainder, parts["remainder"])
    _series(returns, look.demeaned)
    lags, band, of = Axis("Lag in days", integer=True), correlations["band"].iloc[0], {}
    for name in ("returns", "squares"):
        of[name] = Panel(lags, Axis(f"Autocorrelation\nof {name}"))
        of[name].stripe("y", -band, band, PALE, "95% of independent returns")
        of[name].bars("y", correlations.index, correlations[name], BLUE, width=0.4)
    return Chart.grid([level, returns, season, of["returns"], remainder, of["squares"]], 2, 2.2, width=10.0)


@as_figure
def plot_volatility(*fits: FittedModel) -> Chart:
    """Each model's volatility, given the days before, over the absolute returns."""
    panel = Panel(Axis(margin=0.01), Axis("Daily volatility, in the returns' unit", 0))
    _series(panel, fits[0].returns.series().abs(), SILVER, "absolute return", width=0, marker="o", size=2)
    for fit, colour in zip(fits, itertools.cycle(COLOURS)):
        _series(panel, fit.volatility(), colour, fit.name, width=1)
    return Chart.grid([panel])


@as_figure
def plot_filter(filtered: Filtered) -> Chart:
    """The leverage model's volatility and leverage with 90% bands, and the effective sample size.

    For another model, the paths are whatever it tracks.
    """
    paths, days, panels = filtered.paths, Axis(margin=0.01), []
    drawn = {name: (name, lambda x: x) for name in paths if f"{name}_sd" in paths}
    if {"volatility", "h", "leverage", "g"} <= set(drawn):  # H and G are nearly normal; these are not
        drawn = {"volatility": ("h", lambda h: np.exp(h / 2)), "leverage": ("g", np.tanh)}
    for name, (source, transform) in drawn.items():
        panels.append(
            panel := Panel(days, Axis("Leverage", -1, 1) if name == "leverage" else Axis(name.capitalize()))
        )
        low, high = (transform(paths[source] + side * Z_95 * paths[f"{source}_sd"]) for side in (-1, 1))
        _series(panel, paths[name], BLUE, "given the days so far", width=1)
        panel.band(_days(paths.index), low, high, BLUE, "90% band")
    panels.append(panel := Panel(days, Axis("Effective particles", 0, 1.02 * filtered.particles, plain)))
    _series(panel, paths["ess"], ORANGE)
    return Chart.grid(panels, height=2.0)


@as_figure
def plot_traces(search: Search) -> Chart:
    """Each search's log-likelihood and parameters, pass by pass."""
    panels = []
    for name in ["log_likelihood", *search.ends]:
        panels.append(panel := Panel(Axis("Pass", integer=True, most=4), Axis(most=5), name))
        for (_, trace), colour in zip(
            search.traces[name].unstack("search").items(), itertools.cycle(COLOURS)
        ):
            _series(panel, trace, colour, opacity=0.7)
    return Chart.grid(panels, 4, 2.4, width=11.0)


@as_figure
def plot_search_pairs(search: Search, within: float = 10.0) -> Chart:
    """The ends of the searches that are `within` this of the best log-likelihood."""
    moved = [name for name in search.ends if search.traces[name].nunique() > 1]
    ends, names = search.summary(), ["log_likelihood", *(moved or search.ends)]
    ends = ends[ends["log_likelihood"] >= search.log_likelihood - within]
    across, up = ({name: Axis(name, most=3) for name in names} for _ in "xy")
    panels: list[Panel | None] = []
    for y, x in itertools.product(names[1:], names[:-1]):
        panel = Panel(across[x], up[y])
        panel.dots(ends[x], ends[y], BLUE, "a search's end", size=3)
        panel.dots(ends[x].iloc[:1], ends[y].iloc[:1], ORANGE, "the best", marker="D", size=5)
        panels.append(panel if names.index(x) < names.index(y) else None)
    return Chart.grid(panels, len(names) - 1, 1.7, width=1.8 * len(names) - 0.8)


@as_figure
def plot_forecasts(analysis: TradesAnalysis) -> Chart:
    """Each day's volatility from its trades and, on the held-out days, the forecasts from the day before."""
    panel = Panel(Axis(margin=0.01), Axis("Daily volatility", 0, format=percent))
    _series(
        panel, np.sqrt(analysis.days["variance"]), GREY, "from the day's trades", width=0, marker="o", size=3
    )
    if analysis.held_out is not None:
        for name, colour in zip(analysis.forecast(), itertools.cycle(COLOURS)):
            _series(panel, np.sqrt(analysis.held_out[name]), colour, name, width=1.2)
    return Chart.grid([panel])


def analysis_figures(analysis: Analysis | TradesAnalysis) -> dict[str, Figure]:
    """By file name, without a suffix."""
    if isinstance(analysis, TradesAnalysis):
        return {
            "forecasts": plot_forecasts(analysis),
            **(analysis_figures(analysis.daily) if analysis.daily else {}),
        }
    return {
        "first_look": plot_first_look(analysis.first_look),
        "volatility": plot_volatility(analysis.garch, analysis.comparison.best(latent=True)),
        "filter": plot_filter(analysis.leverage.filter()),
    }


def _series(panel: Panel, series: pd.Series, colour: str = BLUE, label: str = "", **style: object) -> None:
    panel.line(_days(series.index), series, colour, label, **{"width": 0.7, **style})


def _days(index: pd.Index) -> np.ndarray:
    """Dates or numbers as they are, and positions for any other labels."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_numpy()
    return index.to_numpy(float) if index.dtype.kind in "iuf" else np.arange(len(index))
