"""Simulate a batch of replicates under `vmap`, `fit` each, and score each against its truth."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import ndtr, ndtri

from nsmm_jax.data import Tape, prepare
from nsmm_jax.data.markets import US_STOCKS
from nsmm_jax.experiments.study.design import Design
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.clustering import clustering_draws, clustering_measures
from nsmm_jax.fitting.fit import fit_tape
from nsmm_jax.fitting.values import Paths
from nsmm_jax.lattice.filter import named
from nsmm_jax.lattice.value_filter import ValueFilter
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.simulation import blank_covariates, blank_tape, simulate, with_drawn

INTERVAL = (0.05, 0.95)
CONVERGED = 0.5  # a numerical error, in posterior sd, below which a fit counts as converged
COLUMNS = ("truth", "mean", "sd", "5%", "95%", "rank")


class Replicate(NamedTuple):
    seed: int
    truth: dict[str, float]


class Outcome(NamedTuple):
    rows: dict[str, list[float]]  # COLUMNS for each quantity
    value_rmse: float  # of the filtered value over all the trades, in currency
    price_rmse: float  # likewise of the price itself
    lattice_error: float
    converged: bool


@dataclasses.dataclass(frozen=True)
class Batch:
    design: Design
    replicates: Sequence[Replicate]
    width: int  # of the `vmap`
    tolerance: float

    def __len__(self) -> int:
        """The trades that it holds at once."""
        return self.width * self.design.size

    def outcomes(self) -> Iterator[Outcome]:
        for truth, tape, value in _simulated(self.design, self.replicates, self.width):
            yield _score(self.design, truth, tape, value, self.tolerance)


def _simulated(
    design: Design, replicates: Sequence[Replicate], width: int
) -> Iterator[tuple[dict[str, float], Tape, np.ndarray]]:
    """The book model's midpoints are drawn outside JAX, one tape at a time. A fit sees no sides or quotes."""
    if not isinstance(design.model, Book):
        for replicate, made in zip(replicates, simulate_batch(design, replicates, width), strict=True):
            yield replicate.truth, *made
        return
    for seed, truth in replicates:
        arguments: dict[str, Any] = design.arguments | truth
        frame = simulate(seed, **arguments)
        tape = prepare(frame[["time", "price", "size"]], tick=design.arguments["tick"], market=US_STOCKS)
        yield frame.attrs["truth"], tape, frame["value"].to_numpy()


def simulate_batch(
    design: Design, replicates: Sequence[Replicate], width: int
) -> list[tuple[Tape, np.ndarray]]:
    """The tapes that `simulate` gives for these seeds, and their true values."""
    days, a_day, price, tick, columns = (
        design.arguments[name] for name in ("days", "trades_per_day", "price", "tick", "columns")
    )
    tapes = [blank_tape(design.model, seed, days, a_day, price, tick, columns) for seed, _ in replicates]
    inputs = [
        (*replicate, blank_covariates(design.model, tape))
        for replicate, tape in zip(replicates, tapes, strict=True)
    ]
    seeds, truth, trades = jax.tree.map(
        lambda *each: np.array(each), *inputs, *inputs[:1] * (width - len(inputs))
    )
    start, parts = np.full(width, price / tick), []
    for day, keys in enumerate(_day_keys(seeds, days)):
        rows = {name: column[:, day * a_day : (day + 1) * a_day] for name, column in trades.items()}
        parts.append(jax.device_get(_sample(design.model, keys, truth, rows, start)))
        start = parts[-1]["value"][:, -1]
    drawn, made = jax.tree.map(lambda *each: np.concatenate(each, axis=1), *parts), []
    for number, tape in enumerate(tapes):
        frame = with_drawn(tape.frame, {name: column[number] for name, column in drawn.items()}, tick)
        value = frame.pop("value").to_numpy()
        made.append((dataclasses.replace(tape, frame=frame, price=frame["price"].to_numpy()), value))
    return made


@functools.partial(jax.jit, static_argnums=1)
def _day_keys(seeds: Array, days: int) -> list[Array]:
    return list(jax.vmap(lambda seed: jax.random.split(jax.random.key(seed), days), out_axes=1)(seeds))


@functools.partial(jax.jit, static_argnums=0)
def _sample(model: BaseModel, keys: Array, params: Params, trades: Trades, start: Array) -> Trades:
    return jax.vmap(model.sample_columns)(keys, params, trades, start)


def _score(
    design: Design, truth: dict[str, float], tape: Tape, value: np.ndarray, tolerance: float
) -> Outcome:
    fit = fit_tape(tape, design.fit_model, design.settings(truth, tolerance))
    model, posterior, summary = fit.model, fit.posterior, fit.summary()
    draws = dict(zip(fit.space.names, posterior.draws.T, strict=True))
    if design.fit_clustering != "known":
        weights = clustering_draws(fit.space, posterior)
        true_weights = np.array([truth.get(name, np.nan) for name in model.clustering_names])
        for name, loading in clustering_measures(model).items():
            if name not in design.fixed:
                draws[name], truth = weights @ loading, truth | {name: loading @ true_weights}
    if fit.whole_sigma is not None and "sigma" not in draws:
        implied = design.model.whole_sigma({name: np.full(1, x) for name, x in truth.items()}, tape)
        draws["sigma"], truth = fit.whole_sigma, truth if implied is None else truth | {"sigma": implied[0]}
    rows = {name: _from_draws(truth.get(name, np.nan), each) for name, each in draws.items()}

    if isinstance(fit, BookFit):
        filtered, sd = fit.values()[["filtered", "filtered_sd"]].to_numpy().T
        rows["sigma"] = _from_summary(truth.get("sigma", np.nan), summary.loc["sigma"])
        rows["value"] = _from_normal(value[-1], filtered[-1], sd[-1])
    else:
        paths = Paths(tape, fit.covariates, fit.space, posterior, most_nodes=1)
        (node,), last = paths.nodes, np.array([len(tape) - 1])
        filtered = tape.price + named(paths.filter.trace(node, paths.cell)[0]).offset * tape.tick
        assert isinstance(paths.filter, ValueFilter)
        law = paths.filter.laws(node, paths.cell, last)
        centres, cells = np.unique(law["value"], return_inverse=True)
        edges = np.append(centres, centres[-1] + paths.cell) - paths.cell / 2
        rows["value"] = _from_law(value[-1], edges * tape.tick, np.bincount(cells, law["probability"]))
    for name in ("spread", "spread_plugin"):
        rows[name] = _from_summary(2 * np.abs(tape.price - value).mean(), summary.loc[name])
    value_rmse, price_rmse = (
        float(np.sqrt(np.mean(np.square(each - value)))) for each in (filtered, tape.price)
    )
    accuracy = posterior.accuracy
    return Outcome(rows, value_rmse, price_rmse, accuracy.lattice_error, accuracy.parameter_error < CONVERGED)


def _from_draws(truth: float, draws: np.ndarray) -> list[float]:
    ordered, below = np.sort(draws), (np.arange(len(draws)) + 0.5) / len(draws)
    return [
        truth,
        draws.mean(),
        draws.std(),
        *np.interp(INTERVAL, below, ordered),
        np.interp(truth, ordered, below, 0, 1),
    ]


def _from_law(truth: float, edges: np.ndarray, mass: np.ndarray) -> list[float]:
    mass = mass / mass.sum()
    below, centres = np.append(0, np.cumsum(mass)), (edges[1:] + edges[:-1]) / 2
    mean = float(mass @ centres)
    sd = np.sqrt(mass @ np.square(centres - mean))
    return [truth, mean, sd, *np.interp(INTERVAL, below, edges), np.interp(truth, edges, below)]


def _from_summary(truth: float, row: pd.Series) -> list[float]:
    """With the interval that the fit prints."""
    return [truth, *(row[name] for name in COLUMNS[1:-1]), _from_normal(truth, row["mean"], row["sd"])[-1]]


def _from_normal(truth: float, mean: float, sd: float) -> list[float]:
    return [truth, mean, sd, *(mean + sd * ndtri(INTERVAL)), ndtr((truth - mean) / max(sd, 1e-300))]
