"""The highest GARCH maximum of each series: where to start, and when to start again."""

import functools
from typing import NamedTuple

import numpy as np

from nsmm_jax.volatility.garch.likelihood import Orders, Sample
from nsmm_jax.volatility.garch.newton import LEAST_GAIN, MOST_EVALUATIONS, Climb, advance, bounds

LANES = 32
FEWEST_FOR_LANES = 10  # fewer climbs are faster one by one

# Starts, as (Σ alpha, Σ beta). One suits returns that cluster clearly. Outliers can add a maximum with a
# short memory, and returns that hardly cluster one where the variance only drifts.
USUAL_START = (0.09, 0.88)
MEMORYLESS_START, JUMPY_START = (0.05, 0.0), (0.6, 0.3)
DRIFTING_STARTS = [(0.0, 0.9995), (0.002, 0.997)]
CLEAR_GAIN = 5.0  # in log-likelihood over a constant variance


class Maximum(NamedTuple):
    point: np.ndarray
    log_likelihood: float
    converged: bool


class _Task(NamedTuple):
    row: int
    start: np.ndarray
    to_beat: float = -np.inf


def padded(rows: np.ndarray) -> np.ndarray:
    """Series as columns, with room up to a power of two so that many lengths share compiled code."""
    days = rows.shape[1]
    columns = np.zeros((max(4096 if len(rows) == 1 else 512, 1 << (days - 1).bit_length()), len(rows)))
    columns[:days] = rows.T
    return columns


def maximise(orders: Orders, series: list[np.ndarray], free_mean: bool) -> list[Maximum]:
    """Each series has a mean square of one."""
    table = np.full((len(series), max(map(len, series))), np.nan)
    for row, values in zip(table, series, strict=True):
        row[: len(values)] = values

    def climb_all(start: tuple[float, float], clustering: bool) -> list[Maximum]:
        tasks = [_Task(row, _start(orders, *start)) for row in range(len(series))]
        return _climb(orders, tasks, bounds(orders, free_mean, clustering), table)

    best = climb_all(USUAL_START, clustering=True)
    if orders.student:
        constant = np.array([found.log_likelihood for found in climb_all((0, 0), clustering=False)])
        kurtosis = np.full(len(series), 3.0)
    else:
        constant = -_observed(table) * (np.log(2 * np.pi) + 1) / 2
        kurtosis = np.nansum(np.square(np.square(table)), axis=1) / _observed(table)
    again = [
        _Task(row, start, first.log_likelihood)
        for row, first in enumerate(best)
        for start in _restarts(orders, first.log_likelihood - constant[row], kurtosis[row])
    ]
    for task, found in zip(again, _climb(orders, again, bounds(orders, free_mean), table), strict=True):
        if found.log_likelihood > best[task.row].log_likelihood + LEAST_GAIN:
            best[task.row] = found
    return best


def _restarts(orders: Orders, gain: float, kurtosis: float) -> list[np.ndarray]:
    """Tails too fat for the errors' law inflate the gain, so they raise the bar for trusting one start."""
    bar = CLEAR_GAIN * max(kurtosis - 2, 1)
    starts: list[tuple] = [MEMORYLESS_START] if gain < bar * max(kurtosis - 3, 1) else []
    if gain < bar and kurtosis > 4:
        starts.append(JUMPY_START)
    if gain < CLEAR_GAIN:
        starts += DRIFTING_STARTS
    if orders.lags > 1:  # the memory may sit at any lag
        lags = range(1, max(orders.q, 1) + 1)
        starts += [(*start, lag) for start in [USUAL_START, MEMORYLESS_START, JUMPY_START] for lag in lags]
    return [_start(orders, *start) for start in starts]


@functools.cache
def _start(orders: Orders, alpha: float, beta: float, at_lag: int | None = None) -> np.ndarray:
    """Unit variance, with `alpha` spread over its lags and `beta` spread too or put `at_lag`."""
    shocks = orders.p * (1 + orders.asymmetric)
    memory = np.ones(orders.q) if at_lag is None else np.arange(1, orders.q + 1) == at_lag
    weights = [*[alpha / shocks] * shocks, *(beta * memory / memory.sum())]
    slack = 1 - sum(weights)
    return np.array([0.0, slack, *weights, *[1 / 8] * orders.student, slack])


def _climb(orders: Orders, tasks: list[_Task], limits: np.ndarray, table: np.ndarray) -> list[Maximum]:
    if not tasks:
        return []
    rows, starts, to_beat = map(np.array, zip(*tasks, strict=True))
    lower, upper = np.repeat(limits[:, None], len(rows), axis=1)
    height, promise, evaluations = np.repeat([[-np.inf], [1.0], [0.0]], len(rows), axis=1)
    climbs = Climb(starts, np.zeros_like(starts), lower, upper, height, promise, evaluations, to_beat)
    while len(waiting := np.flatnonzero(climbs.active)):
        group = np.resize(waiting[:LANES], LANES) if len(waiting) >= FEWEST_FOR_LANES else waiting[:1]
        returns = table[rows[group]]
        sample = Sample(padded(returns), returns.shape[1], _observed(returns))
        moved = advance(orders, Climb(*(part[group] for part in climbs)), sample)
        for part, update in zip(climbs, moved, strict=True):
            part[group] = update
    points = np.where(climbs.point < lower + 1e-14, lower, np.minimum(climbs.point, upper))
    return list(map(Maximum, points, height.tolist(), (evaluations < MOST_EVALUATIONS).tolist()))


def _observed(table: np.ndarray) -> np.ndarray:
    return table.shape[1] - np.isnan(table).sum(axis=1)
