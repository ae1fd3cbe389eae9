"""Figures of the parameters' posterior."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from nsmm_jax.fitting.result import Fit
from nsmm_jax.report.style import BAND, BLUE, WIDTH, canvas, legend, name_axis
from nsmm_jax.runtime.errors import InputError

MOST_PAIRED = 4
Z_90 = 1.6449


def plot_marginals(fit: Fit, names: Sequence[str] | None = None) -> Figure:
    """Each free parameter's posterior density, with its central 90% shaded."""
    names = _chosen(fit, names)
    figure, grid = canvas(len(names), 3 if len(names) < 10 else 4, 2.5 if len(names) < 4 else 1.8)
    for axes, name in zip(grid, names, strict=True):
        _draw_marginal(axes, fit, name)
        name_axis(axes, "x", name)
    legend(figure)
    return figure


def plot_pairs(fit: Fit, names: Sequence[str] | None = None) -> Figure:
    """The joint posterior of each pair of parameters, by default the first four: 50% and 90% regions."""
    names = _chosen(fit, names) if names else _chosen(fit, None)[:MOST_PAIRED]
    count, draws = len(names), fit.draws()
    figure, grid = canvas(count**2, count, 0.9 * WIDTH / max(count, 2), sharex="col")
    for at, axes in enumerate(grid):
        row, column = divmod(at, count)
        if column > row:
            axes.remove()
            continue
        if row == column:
            _draw_marginal(axes, fit, names[row])
        else:
            _draw_pair(axes, draws[names[column]].to_numpy(), draws[names[row]].to_numpy())
            axes.set_ylim(_extent(fit, names[row]))
            axes.tick_params(labelleft=column == 0)
            if column == 0:
                name_axis(axes, "y", names[row])
        if row == count - 1:
            name_axis(axes, "x", names[column])
    figure.align_labels()
    return figure


def plot_running(fit: Fit, names: Sequence[str] | None = None) -> Figure:
    """Each parameter's posterior mean as trades arrive, with 1.64 standard deviations on each side.

    For the book model it draws the spread and σ, unless others are named.
    """
    running = fit.running()
    read_off = [name for name in ("spread", "sigma") if name in running and name not in fit.space.names]
    names = _chosen(fit, names or read_off, read_off)
    limits = dict(zip(fit.space.names, zip(fit.space.low, fit.space.high, strict=True), strict=True))
    figure, grid = canvas(len(names), 1 if len(names) < 4 else 3, 1.7, sharex=True)
    for axes, name in zip(grid, names, strict=True):
        mean, half = running[name], Z_90 * running[f"{name}_sd"]
        low, high = (np.clip(edge, *limits.get(name, (0, None))) for edge in (mean - half, mean + half))
        axes.plot(mean, color=BLUE, linewidth=1.2, label="estimate so far")
        axes.fill_between(running.index, low, high, label="± 1.64 sd", **BAND)
        # The first estimates are so uncertain that they would flatten the rest.
        settled = running.index >= running.index[-1] / 50
        span = high[settled].max() - low[settled].min()
        axes.set_ylim(low[settled].min() - 0.05 * span, high[settled].max() + 0.05 * span)
        axes.set_xlim(0, running.index[-1])
        axes.xaxis.set_major_locator(MaxNLocator(6 if len(names) < 4 else 3, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.tick_params(labelbottom=True)
        name_axis(axes, "y", name)
    figure.supxlabel("Trades seen", fontsize=10)
    figure.align_ylabels()
    legend(figure)
    return figure


def _chosen(fit: Fit, names: Sequence[str] | None, also: Sequence[str] = ()) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names or fit.space.names)
    if not chosen or not set(chosen) <= {*fit.space.names, *also}:
        raise InputError(
            f"Only free parameters can be drawn. Here they are {', '.join(fit.space.names) or 'none'}."
        )
    return chosen


def _extent(fit: Fit, name: str, mass: float = 0.999) -> tuple[float, float]:
    low, high = fit.posterior.quantiles(((1 - mass) / 2, (1 + mass) / 2))[fit.space.names.index(name)]
    return low, high


def _draw_marginal(axes: Axes, fit: Fit, name: str) -> None:
    density = fit.marginal(name)
    central = np.linspace(*_extent(fit, name, 0.9), 200)
    axes.plot(density, color=BLUE, linewidth=1.2, label="posterior density")
    axes.fill_between(central, np.interp(central, density.index, density), label="central 90%", **BAND)
    axes.set(xlim=_extent(fit, name), ylim=(0, None), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(3))
    axes.spines["left"].set_visible(False)


def _draw_pair(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    counts, *edges = np.histogram2d(x, y, 60)
    density = gaussian_filter(counts, 2.0)
    # The heights above which half of the draws lie, and nine tenths.
    levels = np.quantile(density, [0.1, 0.5], weights=counts, method="inverted_cdf")
    centres = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
    axes.contourf(*centres, density.T, [*np.unique(levels), np.inf], colors=[(BLUE, 0.25), (BLUE, 0.6)])
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.text(
        1, 1, f"r = {np.corrcoef(x, y)[0, 1]:z.2f}", transform=axes.transAxes, ha="right", va="top", size=8
    )
