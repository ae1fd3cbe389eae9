"""Simulate a batch of replicates under `vmap`, fit them, and score each against its truth."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import ndtr, ndtri

from nsmm_jax.data import prepare
from nsmm_jax.data.markets import US_STOCKS
from nsmm_jax.experiments.study.design import Design
from nsmm_jax.experiments.study.filter import Fitting, in_lockstep
from nsmm_jax.experiments.study.posterior import estimate
from nsmm_jax.fitting.clustering import clustering_measures
from nsmm_jax.lattice.course import cut
from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Model, Params, Trades
from nsmm_jax.models.simulation import trade_times
from nsmm_jax.posterior.errors import spread_sd
from nsmm_jax.posterior.posterior import average
from nsmm_jax.runtime.errors import InputError

INTERVAL = (0.05, 0.95)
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


def run_batch(
    design: Design, replicates: Sequence[Replicate], width: int, tolerance: float, outcomes: list[Outcome]
) -> Iterator[None]:
    """Fill `outcomes`, pausing often."""
    fittings = [
        _score(design, replicate.truth, *tape, tolerance)
        for replicate, tape in zip(replicates, simulate_batch(design, replicates, width), strict=True)
    ]
    yield from in_lockstep(fittings, width, outcomes)


def simulate_batch(
    design: Design, replicates: Sequence[Replicate], width: int
) -> list[tuple[Trades, np.ndarray]]:
    """The tapes that `simulate` gives for these seeds: the fit's covariates and the values, in ticks."""
    days, a_day = design.arguments["days"], design.arguments["trades_per_day"]
    tapes = [
        prepare(
            pd.DataFrame({"time": trade_times(np.random.default_rng(seed), days, a_day), "price": 1.0}),
            tick=1.0,
            market=US_STOCKS,
        )
        for seed, _ in replicates
    ]
    inputs = [
        (*replicate, design.model.covariates(tape)) for replicate, tape in zip(replicates, tapes, strict=True)
    ]
    seeds, truth, trades = jax.tree.map(
        lambda *each: np.array(each), *inputs, *inputs[:1] * (width - len(inputs))
    )
    start, parts = np.full(width, design.arguments["price"] / design.arguments["tick"]), []
    for keys, span in zip(_day_keys(seeds, days), cut((0, design.size), a_day), strict=True):
        rows = {name: column[:, slice(*span)] for name, column in trades.items()}
        parts.append(np.asarray(_sample(design.model, keys, truth, rows, start)))
        start = parts[-1][0, :, -1]
    values, prices = np.concatenate(parts, axis=2)
    if not np.all(prices > 0):
        raise InputError(
            "A simulated price fell to zero. Raise the price, or lower the tick, the noise or sigma."
        )
    return [
        (design.fit_model.covariates(dataclasses.replace(tape, price=price)), value)
        for tape, price, value in zip(tapes, prices, values, strict=False)
    ]


@functools.partial(jax.jit, static_argnums=1)
def _day_keys(seeds: Array, days: int) -> list[Array]:
    return list(jax.vmap(lambda seed: jax.random.split(jax.random.key(seed), days), out_axes=1)(seeds))


@functools.partial(jax.jit, static_argnums=0)
def _sample(model: Model, keys: Array, params: Params, trades: Trades, start: Array) -> tuple[Array, Array]:
    return jax.vmap(model.sample)(keys, params, trades, start)


def _score(
    design: Design, truth: dict[str, float], trades: Trades, value: np.ndarray, tolerance: float
) -> Fitting[Outcome]:
    space, model, tick = design.space(trades, truth), design.fit_model, design.arguments["tick"]
    found = yield from estimate(space, trades, tolerance)
    draws = space.params(found.points)
    weights = np.array([draws[name] for name in model.clustering_names])
    true_weights = np.array([truth.get(name, np.nan) for name in model.clustering_names])
    rows = {
        name: _from_draws(truth.get(name, np.nan), draws[name], found.weights)
        for name in model.parameters()
        if name in space.names
    }
    if design.fit_clustering != "known":
        for name, loading in clustering_measures(model).items():
            if name not in design.fixed:
                rows[name] = _from_draws(loading @ true_weights, average(weights, loading), found.weights)
    miss, per_trade = trades["price"] - value, tick / len(value)
    rows["value"] = _from_law(value[-1] * tick, found.filtered.edges * tick, found.filtered.mass)
    totals = average(found.readings, found.weights)
    scatter = np.sqrt(average(np.square(found.readings - totals), found.weights))
    mean, sd = named(totals * per_trade), named(scatter * per_trade)
    spread = 2 * np.abs(miss).sum() * per_trade
    rows["spread"] = _from_normal(spread, mean.spread, per_trade * spread_sd(named(totals), named(scatter)))
    rows["spread_plugin"] = _from_normal(spread, mean.spread_plugin, sd.spread_plugin)
    value_rmse, price_rmse = (
        tick * float(np.sqrt(np.mean(np.square(e)))) for e in (miss + found.filtered.offset, miss)
    )
    return Outcome(rows, value_rmse, price_rmse, found.error, found.converged)


def _from_draws(truth: float, draws: np.ndarray, weights: np.ndarray) -> list[float]:
    order = np.argsort(draws)
    below, mean = np.cumsum(weights[order]) - weights[order] / 2, float(average(draws, weights))
    sd = np.sqrt(average(np.square(draws - mean), weights))
    return [
        truth,
        mean,
        sd,
        *np.interp(INTERVAL, below, draws[order]),
        np.interp(truth, draws[order], below, 0, 1),
    ]


def _from_law(truth: float, edges: np.ndarray, mass: np.ndarray) -> list[float]:
    mass = mass / mass.sum()
    below, centres = np.append(0, np.cumsum(mass)), (edges[1:] + edges[:-1]) / 2
    mean = float(average(centres, mass))
    sd = np.sqrt(average(np.square(centres - mean), mass))
    return [truth, mean, sd, *np.interp(INTERVAL, below, edges), np.interp(truth, edges, below)]


def _from_normal(truth: float, mean: float, sd: float) -> list[float]:
    return [truth, mean, sd, *(mean + sd * ndtri(INTERVAL)), ndtr((truth - mean) / max(sd, 1e-300))]
