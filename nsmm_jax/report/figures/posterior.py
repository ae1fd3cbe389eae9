"""Figures of the parameters' posterior."""

from collections.abc import Sequence

import numpy as np
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.result import Fit
from nsmm_jax.report.charts.axis import Axis, estimate_axis, plain
from nsmm_jax.report.charts.chart import (
    BAND,
    BLUE,
    WIDTH,
    Chart,
    Fill,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.digits import Z_95
from nsmm_jax.runtime.errors import InputError

MOST_PAIRED = 4
READ_OFF = ("spread", "sigma")  # of the book model, where they are no parameters


@as_figure
def plot_marginals(fit: Fit, names: Sequence[str] | None = None) -> Chart:
    """Each free parameter's posterior density, with its central 90% shaded."""
    panels = [_marginal(fit, name, _axis(fit, name)) for name in _chosen(fit, names)]
    return Chart.grid(panels, 3 if len(panels) < 10 else 4, 2.3 if len(panels) < 4 else 1.7)


@as_figure
def plot_pairs(fit: Fit, names: Sequence[str] | None = None) -> Chart:
    """The joint posterior of each pair of parameters, by default the first four: 50% and 90% regions."""
    names = _chosen(fit, names) if names else _chosen(fit, None)[:MOST_PAIRED]
    draws, across = fit.draws()[names].to_numpy().T, [_axis(fit, name) for name in names]
    panels: list[Panel | None] = []
    for row, name in enumerate(names):
        up = _axis(fit, name)
        panels += [_pair(Panel(across[column], up), draws[column], draws[row]) for column in range(row)]
        panels += [_marginal(fit, name, across[row]), *[None] * (len(names) - row - 1)]
    return Chart.grid(panels, len(names), 0.9 * WIDTH / max(len(names), 2))


@as_figure
def plot_running(fit: Fit, names: Sequence[str] | None = None) -> Chart:
    """Each parameter's posterior mean as trades arrive, with 1.64 standard deviations on each side.

    For the book model it draws the spread and σ, unless others are named.
    """
    read_off = READ_OFF * isinstance(fit, BookFit)
    names = _chosen(fit, names or read_off, read_off)
    running = fit.running_readout() if isinstance(fit, BookFit) and {*names} <= {*READ_OFF} else fit.running()
    limits = dict(zip(fit.space.names, zip(fit.space.low, fit.space.high, strict=True), strict=True))
    seen, panels = running.index.to_numpy(), []
    trades = Axis("Trades seen", 0, seen[-1], plain, most=6 if len(names) < 4 else 2, integer=True)
    for name in names:
        mean, half = running[name].to_numpy(), Z_95 * running[f"{name}_sd"].to_numpy()
        low, high = np.clip([mean - half, mean + half], *limits.get(name, (0, None)))
        # The first estimates are so uncertain that they would flatten the rest.
        scale = estimate_axis(name, most=4)
        scale.take([edge[seen >= seen[-1] / 50] for edge in (low, high)])
        scale.low, scale.high = scale.limits()
        panels.append(panel := Panel(trades, scale))
        panel.line(seen, mean, BLUE, "estimate so far")
        panel.band(seen, low, high, BLUE, "± 1.64 sd")
    return Chart.grid(panels, 1 if len(names) < 4 else 3, 1.7)


def _chosen(fit: Fit, names: Sequence[str] | None, also: Sequence[str] = ()) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names or fit.space.names)
    if not chosen or not set(chosen) <= {*fit.space.names, *also}:
        raise InputError(
            f"Only free parameters can be drawn. Here they are {', '.join(fit.space.names) or 'none'}."
        )
    return chosen


def _extent(fit: Fit, name: str, mass: float) -> tuple[float, float]:
    low, high = fit.posterior.quantiles(((1 - mass) / 2, (1 + mass) / 2))[fit.space.names.index(name)]
    return low, high


def _axis(fit: Fit, name: str) -> Axis:
    low, high = _extent(fit, name, 0.999)
    return estimate_axis(name, low=low, high=high, most=3)


def _marginal(fit: Fit, name: str, axis: Axis) -> Panel:
    density, central = fit.marginal(name), np.linspace(*_extent(fit, name, 0.9), 200)
    panel = Panel(axis, Axis(low=0, ticks={}))
    panel.line(density.index, density, BLUE, "posterior density")
    panel.band(central, 0, np.interp(central, density.index, density), BLUE, "central 90%")
    return panel


def _pair(panel: Panel, x: np.ndarray, y: np.ndarray) -> Panel:
    counts, *edges = np.histogram2d(x, y, 60)
    density = gaussian_filter(counts, 2.0)
    # A border of zeros closes every contour.
    across, up = (np.concatenate([edge[:1], (edge[1:] + edge[:-1]) / 2, edge[-1:]]) for edge in edges)
    contours = contour_generator(across, up, np.pad(density.T, 1), line_type="Separate")
    # The heights above which nine tenths of the draws lie, and half.
    levels = np.quantile(density, [0.1, 0.5], weights=counts, method="inverted_cdf")
    for level, label, opacity in zip(levels, ("", "central 50%"), (BAND, 0.5), strict=True):
        panel.marks.append(Fill([np.asarray(each) for each in contours.lines(level)], BLUE, label, opacity))
    panel.title = f"r = {np.corrcoef(x, y)[0, 1]:z.2f}".replace("-", "−")
    return panel
