"""The figure of a model's checks."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsmm_jax.experiments.checks.predictive import Checks
from nsmm_jax.report.style import Plot

BINS = 20


def plot_checks(checks: Checks) -> Figure:
    """The ranks and their autocorrelations, with 95% bands, and simulated against observed shares."""
    figure = Plot(figsize=(10, 6.5), layout="constrained")
    (ranks, lags), (changes, digits) = figure.subplots(2, 2)
    figure.suptitle(checks.headline())
    count, shares = checks.pit.count(), checks.histogram(BINS)
    band = 1.96 * np.sqrt((BINS - 1) / count)
    ranks.axhspan(1 - band, 1 + band, color="0.85")
    ranks.stairs(BINS * shares, np.append(0, shares.index), linewidth=1.5, baseline=None)
    ranks.set(xlabel="price's rank in its forecast", ylabel="density", ylim=(0, None))

    lags.axhspan(-1.96 / np.sqrt(count), 1.96 / np.sqrt(count), color="0.85")
    lags.plot(checks.autocorrelations(), "o-", label=["rank", "its distance from ½"])
    lags.set(xlabel="lag in trades", ylabel="autocorrelation")
    lags.legend()

    _shares(changes, checks.price_changes, "price change in ticks")
    _shares(digits, checks.last_digits, "last digit in ticks")
    changes.set_yscale("log")
    changes.legend()
    digits.set_ylim(0, None)
    return figure


def _shares(axes: Axes, table: pd.DataFrame, label: str) -> None:
    places = table.index.astype(str) if table.index.dtype.kind != "i" else table.index
    axes.vlines(places, table["5%"], table["95%"], color="0.75", linewidth=7, label="simulated, 5% to 95%")
    axes.plot(places, table["observed"], "o", label="observed")
    axes.set(xlabel=label, ylabel="share of trades")
