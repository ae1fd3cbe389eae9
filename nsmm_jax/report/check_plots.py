"""The figure of a model's checks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsmm_jax.experiments.checks.predictive import Checks
from nsmm_jax.report.style import BLUE, ORANGE, canvas, percent

BINS = 20


def plot_checks(checks: Checks) -> Figure:
    """The ranks and their autocorrelations, with 95% bands, and simulated against observed shares."""
    figure, (ranks, lags, changes, digits) = canvas(4, 2, 2.9)
    figure.suptitle(checks.headline(), fontsize=10)
    count, shares = checks.pit.count(), checks.histogram(BINS)
    band = 1.96 * np.sqrt((BINS - 1) / count)
    ranks.axhspan(1 - band, 1 + band, color="0.85")
    ranks.stairs(BINS * shares, np.append(0, shares.index), linewidth=1.5, baseline=None, color=BLUE)
    top = 1.2 * max(BINS * shares.max(), 1 + band)
    ranks.set(xlabel="Price's rank in its forecast", ylabel="Density", ylim=(0, top))

    lags.axhspan(-1.96 / np.sqrt(count), 1.96 / np.sqrt(count), color="0.85")
    lags.set_prop_cycle(color=[BLUE, ORANGE])
    lags.plot(checks.autocorrelations(), "o-", markersize=4, label=["rank", "its distance from ½"])
    lags.set(xlabel="Lag in trades", ylabel="Autocorrelation")
    lags.legend(fontsize=8)

    _shares(changes, checks.price_changes, "Price change in ticks")
    _shares(digits, checks.last_digits, "Last digit in ticks")
    changes.set_yscale("log")
    for axes in (changes, digits):
        axes.yaxis.set_major_formatter(percent)
    changes.legend(fontsize=8)
    digits.set_ylim(0, None)
    digits.locator_params("x", integer=True)
    return figure


def _shares(axes: Axes, table: pd.DataFrame, label: str) -> None:
    places = table.index.astype(str) if table.index.dtype.kind != "i" else table.index
    axes.vlines(places, table["5%"], table["95%"], color="0.75", linewidth=7, label="simulated, 5% to 95%")
    axes.plot(places, table["observed"], "o", color=BLUE, markersize=4, label="observed")
    axes.set(xlabel=label, ylabel="Share of trades")
