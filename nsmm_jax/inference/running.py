"""The parameters' posterior as trades arrive."""

from collections.abc import Generator, Iterator

import numpy as np
import pandas as pd

from nsmm_jax.inference.climb import Peak
from nsmm_jax.inference.cloud import LONGEST_WEIGHED
from nsmm_jax.inference.grid import integrate, spills
from nsmm_jax.inference.importance import Importance
from nsmm_jax.inference.posterior import Posterior, weighted_normal
from nsmm_jax.inference.problem import Problem
from nsmm_jax.inference.refinement import LOG_LIKELIHOOD, MOST_PARAMETERS, enclosing_box, settle, surface_over
from nsmm_jax.inference.scattered import evaluate_scattered, extrapolated
from nsmm_jax.inference.solve import solve
from nsmm_jax.inference.space import Space
from nsmm_jax.models.base import Trades

FEWEST_TRADES = 20
TOLERANCE = 0.25  # in posterior standard deviations
TIER = 4  # one surface serves from a quarter of its trades to all of them
CHECKPOINTS, FEWEST_CHECKPOINTS = 40, 7  # in the last tier, and in any; each earlier tier has half as many
CHECKED_EVERY = 4  # checkpoints from one measure of the numerical error to the next
DRIFT = 0.2  # room, in coordinates, for the estimates to move within a tier
LONGEST_SAMPLED = 500  # shorter prefixes have posteriors too wide to interpolate over safely
ROUND, MOST_ROUNDS = 128, 12

Estimate = tuple[int, np.ndarray, np.ndarray]  # trades, means, standard deviations
Tier = Generator[Estimate, None, Peak]  # from the latest checkpoint back, and then the earliest's posterior


def running_estimates(space: Space, trades: Trades, posterior: Posterior) -> pd.DataFrame:
    """Each parameter's mean and sd, indexed by the number of trades seen."""
    earlier = _from_tiers if len(space) <= MOST_PARAMETERS else _from_refits
    last = (len(trades["price"]), posterior.mean, posterior.sd)
    rows = {
        seen: np.column_stack([mean, sd]).ravel()
        for seen, mean, sd in [*earlier(space, trades, posterior), last]
    }
    columns = [f"{name}{suffix}" for name in space.names for suffix in ("", "_sd")]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="trades"), columns).sort_index()


def _first(trades: Trades, count: int) -> Trades:
    return {name: values[:count] for name, values in trades.items()}


def _from_refits(space: Space, trades: Trades, posterior: Posterior) -> Iterator[Estimate]:
    """With many parameters each estimate is a fit. Short prefixes, which cost most, are kept to a few."""
    seen = len(trades["price"])
    fewest = (
        max(seen / 50, LONGEST_WEIGHED + 1) if seen > 2 * LONGEST_WEIGHED else max(seen / 3, FEWEST_TRADES)
    )
    while (seen := seen * 3 // 5) >= fewest:
        earlier = solve(space, _first(trades, seen), TOLERANCE)
        yield seen, earlier.mean, earlier.sd


def _from_tiers(space: Space, trades: Trades, posterior: Posterior) -> Iterator[Estimate]:
    """The filter yields the likelihood of every prefix at once, so one set of nodes serves many."""
    seen, peak, count = len(trades["price"]), posterior.normal, CHECKPOINTS
    while seen > FEWEST_TRADES and len(space):
        problem = Problem(space, _first(trades, seen), Peak(peak.point, peak.covariance * TIER))
        marks, ends = np.linspace(seen, max(seen / TIER, FEWEST_TRADES), count), problem.passes.ends
        checkpoints = np.unique(np.searchsorted(ends, marks))[::-1]
        peak = yield from (_interpolated if seen > LONGEST_SAMPLED else _sampled)(problem, peak, checkpoints)
        if marks[-1] <= FEWEST_TRADES or ends[checkpoints[-1]] == seen:
            return
        seen, count = int(ends[checkpoints[-1]]), max(count // 2, FEWEST_CHECKPOINTS)


def _estimate(problem: Problem, checkpoint: int, points: np.ndarray, weights: np.ndarray) -> Estimate:
    """From `points` [point, axis], with `weights` for each axis or one column for all."""
    values = problem.space.values(points)
    mean = np.sum(values * weights, axis=0)
    sd = np.sqrt(np.sum(np.square(values - mean) * weights, axis=0))
    return int(problem.passes.ends[checkpoint]), mean, sd


def _interpolated(problem: Problem, peak: Peak, checkpoints: np.ndarray) -> Tier:
    box = enclosing_box(problem, peak)
    halves = np.abs(box - peak.point[:, None])
    halves += np.minimum((np.sqrt(TIER) - 1) * halves + DRIFT, 1.5)
    surface = surface_over(problem, peak.point[:, None] + halves * np.array([-1, 1]), problem.coarse_cell())
    table = surface.table(surface.sums[:, checkpoints, LOG_LIKELIHOOD])
    for number, checkpoint in enumerate(checkpoints):
        grid = integrate(surface, table[..., number], box)
        if number % CHECKED_EVERY == 0 or checkpoint == checkpoints[-1] or spills(surface, grid).any():
            surface, grid, *_ = settle(surface, checkpoint, grid.box, TOLERANCE, shrink=False)
            table = surface.table(surface.sums[:, checkpoints, LOG_LIKELIHOOD])
        box, marginals = grid.box, [grid.marginal(axis) for axis in range(len(box))]
        yield _estimate(problem, checkpoint, np.transpose(grid.axes), np.transpose(marginals))
    return grid.normal()


def _sampled(problem: Problem, peak: Peak, checkpoints: np.ndarray) -> Tier:
    def evaluate(points: np.ndarray) -> np.ndarray:
        return extrapolated(evaluate_scattered(problem, points)).cumsum(axis=1)

    sample = Importance(problem.space, evaluate)
    sample.draw(Peak(peak.point, 2 * peak.covariance), ROUND)
    for checkpoint in checkpoints:
        while sample.cloud(checkpoint).effective < TOLERANCE**-2 * 4 and len(sample.rounds) < MOST_ROUNDS:
            sample.adapt(ROUND, checkpoint)
        cloud = sample.cloud(checkpoint)
        yield _estimate(problem, checkpoint, cloud.points, cloud.weights[:, None])
    return weighted_normal(cloud.points, cloud.weights)
