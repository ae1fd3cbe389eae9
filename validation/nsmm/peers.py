"""Two other ways to filter the NSMM: the paper's algorithm in Numba, and a general HMM filter."""

import jax
import numba
import numpy as np
import pandas as pd
from dynamax.hidden_markov_model import hmm_filter

import nsmm_jax as nj
from validation.common import seconds

CELLS, TICKS = 8, 32  # the paper's lattice: cells in a tick, and ticks in a window that follows the price
WIDTH = CELLS * TICKS
GRID = 11**3  # the paper's nodes in (μ, σ, ρ)


@numba.njit(fastmath=True, error_model="numpy")
def one_node(
    sigma: float, gaps: np.ndarray, opens: np.ndarray, centres: np.ndarray, emissions: np.ndarray
) -> float:
    """The log-likelihood from a birth-death chain, with Euler steps as long as stability allows."""
    mass, spare, log_likelihood = np.zeros(WIDTH + 2), np.zeros(WIDTH + 2), 0.0
    for trade in range(len(gaps)):
        if opens[trade]:
            mass[1:-1] = 1.0
        else:
            moved = CELLS * (centres[trade] - centres[trade - 1])
            if moved:
                for cell in range(1, WIDTH + 1):
                    spare[cell] = mass[cell + moved] if 0 < cell + moved <= WIDTH else 1e-200
                mass, spare = spare, mass
            variance = (sigma * centres[trade] * CELLS) ** 2 * gaps[trade]
            steps = int(np.ceil(variance / 0.9))
            for _ in range(steps):
                rate = variance / steps / 2
                for cell in range(WIDTH):
                    spare[cell + 1] = rate * (mass[cell] + mass[cell + 2]) + (1 - 2 * rate) * mass[cell + 1]
                mass, spare = spare, mass
        for tick in range(TICKS):
            for cell in range(CELLS):
                mass[1 + tick * CELLS + cell] *= emissions[trade, tick]
        total = 0.0
        for cell in range(WIDTH):
            total += mass[cell + 1]
        for cell in range(WIDTH):
            mass[cell + 1] = mass[cell + 1] / total + 1e-200
        log_likelihood += 0.0 if opens[trade] else np.log(total)
    return log_likelihood


@numba.njit(parallel=True)
def birth_and_death(sigmas: np.ndarray, tape: tuple[np.ndarray, ...]) -> np.ndarray:
    totals = np.zeros(len(sigmas))
    gaps, opens, centres, emissions = tape
    for node in numba.prange(len(sigmas)):
        totals[node] = one_node(sigmas[node], gaps, opens, centres, emissions)
    return totals


def windows(fit: nj.Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each trade's middle tick, and [trade, tick] P(price | value) around it."""
    model, trades = fit.model, fit.covariates
    days = pd.Series(trades["price"]).groupby(trades["opens"].cumsum())
    centres = days.rolling(5, 1, center=True).median().to_numpy(int)
    params = model.tabulate({name: np.array(value) for name, value in fit.params.items()})
    values = centres + (np.arange(TICKS) - TICKS / 2)[:, None]
    emissions = model.observation(params, model.annotate(params, trades), values, 0.0)
    return centres, np.ascontiguousarray(emissions[0, 0].T)


def published(fit: nj.Fit) -> tuple[float, float]:
    """Seconds for the paper's whole grid, scaled from 22 nodes, and the log-likelihood at the fit."""
    sigmas = np.tile(fit.params["sigma"] * np.linspace(0.9, 1.1, 11), 2)
    arguments = sigmas, (fit.covariates["gap"], fit.covariates["opens"], *windows(fit))
    log_likelihood = birth_and_death(*arguments)[5]
    return seconds(lambda: birth_and_death(*arguments)) * GRID / len(sigmas), log_likelihood


def general_hmm(fit: nj.Fit, trades: int = 5000) -> float:
    """Seconds for dynamax to filter the tape at one node, on 160 cells with one fixed matrix."""
    cells = np.arange(160)
    variance = np.mean(
        np.square(fit.params["sigma"] * fit.covariates["price"] * CELLS) * fit.covariates["gap"]
    )
    matrix = np.exp(-np.square(cells - cells[:, None]) / (2 * variance))
    log_emissions = np.log(windows(fit)[1][:trades, 6:-6].repeat(CELLS, axis=1) + 1e-200)
    arguments = jax.device_put((np.full(160, 1 / 160), matrix / matrix.sum(1, keepdims=True), log_emissions))

    def run() -> object:
        return jax.block_until_ready(hmm_filter(*arguments))

    run()
    return seconds(run) * len(fit.tape) / len(log_emissions)
