"""The parameters' posterior as trades arrive."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.box import BOX_SDS, PRIOR_TAIL, SIDES, enclosing_box
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.cloud import LONGEST_WEIGHED
from nsmm_jax.posterior.grid import integrate, spills
from nsmm_jax.posterior.importance import Importance
from nsmm_jax.posterior.interpolated import MOST_PARAMETERS
from nsmm_jax.posterior.posterior import Posterior, weighted_normal
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.refinement import settle, surface_over
from nsmm_jax.posterior.scattered import evaluate_scattered
from nsmm_jax.posterior.solve import solve
from nsmm_jax.posterior.space import Space

FEWEST_TRADES = 20
TOLERANCE = 0.25  # in posterior standard deviations
TIER = 4  # one surface serves from a quarter of its trades to all of them
CHECKPOINTS = (44, 24, 16)  # in each tier, from the last back
CHECKS = 3  # measures of the numerical error in a tier
DRIFT = 0.4  # room for the estimates to move further than a parabola says, as a share of that move
POINTS = 21  # on each axis of a checkpoint's grid
# Short prefixes have posteriors too wide to interpolate over safely, and so may somewhat longer ones.
LONGEST_SAMPLED, LONGEST_WIDE, WIDE_SD = 500, 2000, 0.12
ROUND, MOST_ROUNDS = 128, 12

Estimate = tuple[int, np.ndarray, np.ndarray]  # trades, means, standard deviations


class Handover(NamedTuple):
    """What a tier learns from the later one."""

    peak: Peak  # given all of the tier's trades
    ends: np.ndarray  # [bin] up to there
    scores: np.ndarray  # [axis, bin] at the peak


Tier = Generator[Estimate, None, Handover]  # from the latest checkpoint back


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
    later = Handover(posterior.normal, posterior.ends, named(posterior.slopes).log_likelihood)
    for count in CHECKPOINTS if len(space) else ():
        seen, peak = int(later.ends[-1]), later.peak
        if seen <= FEWEST_TRADES + 1:
            return
        problem = Problem(space, _first(trades, seen), Peak(peak.point, peak.covariance * TIER))
        marks = np.linspace(seen, max(seen / TIER, FEWEST_TRADES), count)
        checkpoints = np.unique(np.searchsorted(problem.passes.ends, marks))[::-1]
        wide = peak.sd[~space.signed].max(initial=0) > WIDE_SD
        tier = _sampled if seen <= (LONGEST_WIDE if wide else LONGEST_SAMPLED) else _interpolated
        later = yield from tier(problem, later, checkpoints)


def _estimate(problem: Problem, checkpoint: int, points: np.ndarray, weights: np.ndarray) -> Estimate:
    """From `points` [point, axis], with `weights` for each axis or one column for all."""
    values = problem.space.values(points)
    mean = np.sum(values * weights, axis=0)
    sd = np.sqrt(np.sum(np.square(values - mean) * weights, axis=0))
    return int(problem.passes.ends[checkpoint]), mean, sd


def _tier_box(problem: Problem, later: Handover) -> np.ndarray:
    """[axis, (low, high)] for every prefix of the tier, whose peaks are one Newton step away."""
    peak, shares = later.peak, later.ends / later.ends[-1]
    scores = later.scores.cumsum(axis=1)
    moves = (peak.covariance @ (scores / shares - scores[:, -1:]))[:, shares >= 0.9 / TIER]
    halves = np.abs(enclosing_box(problem, peak) - peak.point[:, None])
    moved = np.column_stack([-moves.min(axis=1), moves.max(axis=1)])
    halves += np.minimum((np.sqrt(TIER) - 1) * halves + moved + DRIFT * moved.max(axis=1, keepdims=True), 1.5)
    box = peak.point[:, None] + halves * SIDES
    # A drift's likelihood is a parabola, so its whole range takes no more nodes than a part.
    box[problem.space.signed & (halves.max(axis=1) > 1)] = -PRIOR_TAIL, PRIOR_TAIL
    return box


def _interpolated(problem: Problem, later: Handover, checkpoints: np.ndarray) -> Tier:
    surface = surface_over(problem, _tier_box(problem, later), problem.coarse_cell(halvings=1), lattices=1)
    box = later.peak.point[:, None] + BOX_SDS * np.outer(later.peak.sd, SIDES)
    checked = checkpoints[np.linspace(0, len(checkpoints) - 1, CHECKS).astype(int)]
    table = surface.table(surface.log_likelihood(checkpoints))
    for number, checkpoint in enumerate(checkpoints):
        grid = integrate(surface, table[..., number], box, POINTS)
        if checkpoint in checked or spills(surface, grid).any():
            surface, grid, *_ = settle(surface, checkpoint, grid.box, TOLERANCE, TOLERANCE / 4, shrink=False)
            table = surface.table(surface.log_likelihood(checkpoints))
        box, marginals = grid.box, [grid.marginal(axis) for axis in range(len(grid.axes))]
        yield _estimate(problem, checkpoint, np.transpose(grid.axes), np.transpose(marginals))
    peak, bins = grid.normal(), slice(checkpoint + 1)
    scores = named(surface.binned_near(peak)[1]).log_likelihood
    return Handover(peak, problem.passes.ends[bins], scores[:, bins])


def _sampled(problem: Problem, later: Handover, checkpoints: np.ndarray) -> Tier:
    def evaluate(points: np.ndarray) -> np.ndarray:
        return evaluate_scattered(problem, points, [2])[0].cumsum(axis=1)

    sample = Importance(problem.space, evaluate)
    sample.draw(Peak(later.peak.point, 2 * later.peak.covariance), ROUND)
    for checkpoint in checkpoints:
        while sample.cloud(checkpoint).effective < TOLERANCE**-2 * 4 and len(sample.rounds) < MOST_ROUNDS:
            sample.adapt(ROUND, checkpoint)
        cloud = sample.cloud(checkpoint)
        yield _estimate(problem, checkpoint, cloud.points, cloud.weights[:, None])
    return later._replace(
        peak=weighted_normal(cloud.points, cloud.weights), ends=problem.passes.ends[: checkpoint + 1]
    )
