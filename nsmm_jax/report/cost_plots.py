"""Figures of where prices cluster, what trading costs, and how volatility depends on the clock."""

import contextlib
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nsmm_jax.data import Tape
from nsmm_jax.experiments.checks.predictive import check_model
from nsmm_jax.fitting.result import Fit
from nsmm_jax.measures.quoted import quotes
from nsmm_jax.measures.sampling import annual, at_times, days
from nsmm_jax.measures.sizes import SIZE_BUCKETS
from nsmm_jax.report.style import BLUE, GREEN, GREY, ORANGE, canvas, legend, percent
from nsmm_jax.runtime.errors import InputError

INTERVALS = np.array([1, 2, 5, 10, 30, 60, 120, 300, 600, 1800])  # seconds
MOST_SAMPLES = 5_000_000


def plot_fractions(fit: Fit) -> Figure:
    """How often each last digit or fraction of the price occurs, beside the model's shares."""
    table = fit.fractions()
    if "model" not in table and fit.model.hierarchy.steps:
        with contextlib.suppress(InputError):  # too few trades to simulate
            table["model"] = check_model(fit).last_digits["simulated"].to_numpy()
    figure, (axes,) = canvas()
    at = np.arange(len(table))
    axes.bar(at, table["frequency"], color="0.75", label="trades")
    if "model" in table:
        axes.plot(at, table["model"], "D", color=BLUE, markersize=5, label="model")
    axes.axhline(1 / len(table), color=GREY, linestyle="--", linewidth=1, label="no clustering")
    every = -(-len(table) // 16)
    axes.set_xticks(at[::every], table.index[::every])
    axes.set(xlabel="Fractional part of the price", ylabel="Share of trades")
    axes.yaxis.set_major_formatter(percent)
    legend(figure)
    return figure


def plot_spreads(fit: Fit, buckets: Sequence[float] = SIZE_BUCKETS) -> Figure:
    """The share-weighted effective spread for each range of trade sizes, with its 90% interval."""
    table = fit.spreads(buckets)
    figure, (axes,) = canvas(height=1.2 + 0.4 * len(table))
    at = np.arange(len(table))
    axes.barh(at - 0.2, 100 * table["spread"], 0.4, color=BLUE, label="estimate")
    axes.barh(at + 0.2, 100 * table["spread_plugin"], 0.4, color="0.75", label="the paper's plug-in")
    axes.hlines(at - 0.2, 100 * table["5%"], 100 * table["95%"], "black", lw=0.8, label="90% interval")
    axes.set_yticks(at, [f"{size}\nn = {trades:,}" for size, trades in table["trades"].items()], fontsize=8)
    axes.set_xlabel("Effective spread, cents")
    axes.invert_yaxis()
    legend(figure)
    return figure


def plot_signature(fit: Fit) -> Figure:
    """Realized volatility against the sampling interval. Noise lifts it at short intervals."""
    tape = fit.tape
    longest = max(day.seconds[-1] for day in days(tape))
    step = next((int(s) for s in (1, 5, 30, 60) if tape.seconds.sum() / s <= MOST_SAMPLES), 300)
    intervals = INTERVALS[(INTERVALS % step == 0) & (longest >= 2 * INTERVALS)]
    if not len(intervals):
        raise InputError(f"A signature plot needs a day with at least {2 * step} seconds of trades.")
    series = {
        "trade prices": (tape.price, GREY, "o"),
        "quotes' midpoint": (quotes(tape)[0], GREEN, "^"),
        "filtered value": (fit.values()["filtered"].to_numpy(), BLUE, "s"),
    }
    figure, (axes,) = canvas()
    for name, (price, colour, marker) in series.items():
        if np.isfinite(price).any():
            volatility = _signature(tape, price, step, intervals // step)
            axes.plot(intervals, volatility, color=colour, marker=marker, markersize=4, label=name)
    axes.axhline(
        fit.summary().loc["sigma", "mean"], color=ORANGE, linestyle="--", linewidth=1, label="the model's σ"
    )
    axes.set(xscale="log", ylim=(0, None), xlabel="Sampling interval", ylabel="Realized volatility, a year")
    axes.set_xticks(intervals, [f"{s} s" if s < 60 else f"{s // 60} min" for s in intervals])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(percent)
    legend(figure)
    return figure


def _signature(tape: Tape, price: np.ndarray, step: int, lags: np.ndarray) -> list[float]:
    """From overlapping returns on one clock, which serves every interval."""
    squares, seconds = np.zeros(len(lags)), np.zeros(len(lags))
    for day in days(tape, price):
        sampled = at_times(day, np.arange(0, day.seconds[-1], step))
        squares += [np.square(sampled[lag:] - sampled[:-lag]).sum() for lag in lags]
        seconds += np.maximum(len(sampled) - lags, 0) * lags * step
    return [annual(*pair, tape) for pair in zip(squares, seconds, strict=True)]
