"""Figures of where prices cluster, what trading costs, and how volatility depends on the clock."""

import contextlib

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.experiments.checks.predictive import check_model
from nsmm_jax.fitting.result import Fit
from nsmm_jax.intraday.methods import HORIZONS
from nsmm_jax.measures.quoted import quotes
from nsmm_jax.measures.sampling import annual, at_times, days
from nsmm_jax.measures.sizes import Buckets
from nsmm_jax.report.charts.axis import Axis, cents, percent, rows_axis, thinned
from nsmm_jax.report.charts.chart import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    SILVER,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.runtime.errors import InputError

INTERVALS = np.array([1, 2, 5, 10, 30, 60, 120, 300, 600, 1800])  # seconds
SAMPLES, SAMPLES_A_TRADE = 100_000, 10  # the larger is the limit: a finer clock shows nothing more


@as_figure
def plot_fractions(fit: Fit) -> Chart:
    """How often each last digit or fraction of the price occurs, beside the model's shares."""
    table = fit.fractions()
    if "model" not in table and fit.model.hierarchy.steps:
        with contextlib.suppress(InputError):  # too few trades to simulate
            table["model"] = check_model(fit).last_digits["simulated"].to_numpy()
    at = range(len(table))
    fractions = Axis("Fractional part of the price", ticks=thinned(at, table.index, 16), margin=0.02)
    panel = Panel(fractions, Axis("Share of trades", low=0, format=percent))
    panel.bars("y", at, table["frequency"], SILVER, "trades")
    if "model" in table:
        panel.dots(at, table["model"], BLUE, "model", marker="D", size=5)
    panel.rule("y", 1 / len(table), GREY, "no clustering", dashed=True)
    return Chart.grid([panel])


@as_figure
def plot_spreads(fit: Fit, buckets: Buckets = None) -> Chart:
    """The share-weighted effective spread for each range of trade sizes, with its 90% interval."""
    table = fit.spreads(buckets)
    panel, at = Panel(Axis("Effective spread, cents", 0, format=cents), _sizes(table)), np.arange(len(table))
    panel.bars("x", at - 0.2, table["spread"], BLUE, "estimate", 0.4)
    panel.bars("x", at + 0.2, table["spread_plugin"], SILVER, "the paper's plug-in", 0.4)
    panel.ranges("x", at - 0.2, table["5%"], table["95%"], BLACK, "90% interval")
    return Chart.grid([panel], height=0.8 + 0.4 * len(table))


@as_figure
def plot_impact(fit: Fit, buckets: Buckets = None) -> Chart:
    """The value's response to an order over the next trades, and the spread's two parts by size."""
    response, parts = fit.response(buckets=()).loc["all"], fit.impact(buckets=buckets)
    after = Axis("Trades after the order", log=True, ticks=thinned(HORIZONS, HORIZONS))
    left = Panel(after, Axis("Value's move in its direction, cents", format=cents))
    left.rule("y", 0)
    left.band(response.index, response["5%"], response["95%"])
    left.line(response.index, response["response"], marker="o")
    right = Panel(Axis("Part of the spread, cents", format=cents, most=5), _sizes(parts))
    for name, shift, colour in (("permanent", -0.2, BLUE), ("transitory", 0.2, SILVER)):
        at = np.arange(len(parts)) + shift
        right.bars("x", at, parts[name], colour, name, 0.4)
        right.ranges("x", at, parts[f"{name}_5%"], parts[f"{name}_95%"], BLACK, "90% interval")
    return Chart.grid([left, right], 2, 3.2)


@as_figure
def plot_signature(fit: Fit) -> Chart:
    """Realized volatility against the sampling interval. Noise lifts it at short intervals."""
    tape = fit.tape
    longest = max(day.seconds[-1] for day in days(tape))
    finest = tape.seconds.sum() / max(SAMPLES, SAMPLES_A_TRADE * len(tape))
    step = next((seconds for seconds in (1, 5, 30, 60) if seconds >= finest), 300)
    intervals = INTERVALS[(INTERVALS % step == 0) & (longest >= 2 * INTERVALS)]
    if not len(intervals):
        raise InputError(f"A signature plot needs a day with at least {2 * step} seconds of trades.")
    series = {
        "trade prices": (tape.price, GREY, "o"),
        "quotes' midpoint": (quotes(tape)[0], GREEN, "^"),
        "filtered value": (fit.values()["filtered"].to_numpy(), BLUE, "s"),
    }
    ticks = {s: f"{s} s" if s < 60 else f"{s // 60} min" for s in intervals}
    panel = Panel(
        Axis("Sampling interval", log=True, ticks=ticks),
        Axis("Realized volatility, a year", 0, format=percent),
    )
    for name, (price, colour, marker) in series.items():
        if np.isfinite(price).any():
            panel.line(
                intervals, _signature(tape, price, step, intervals // step), colour, name, marker=marker
            )
    panel.rule("y", fit.mean_sigma, ORANGE, "the model's σ", dashed=True)
    return Chart.grid([panel])


def _sizes(table: pd.DataFrame) -> Axis:
    return rows_axis(f"{size}\nn = {trades:,}" for size, trades in table["trades"].items())


def _signature(tape: Tape, price: np.ndarray, step: int, lags: np.ndarray) -> list[float]:
    """From overlapping returns on one clock, which serves every interval."""
    squares, seconds = np.zeros(len(lags)), np.zeros(len(lags))
    for day in days(tape, price):
        sampled = at_times(day, np.arange(0, day.seconds[-1], step))
        squares += [np.square(sampled[lag:] - sampled[:-lag]).sum() for lag in lags]
        seconds += np.maximum(len(sampled) - lags, 0) * lags * step
    return [annual(*pair, tape) for pair in zip(squares, seconds, strict=True)]
