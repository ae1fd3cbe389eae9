"""The parameters' posterior as trades arrive."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nsmm_jax.inference.climb import Peak
from nsmm_jax.inference.grid import Grid, integrate, spills
from nsmm_jax.inference.posterior import Posterior
from nsmm_jax.inference.problem import Problem
from nsmm_jax.inference.refinement import LOG_LIKELIHOOD, MOST_PARAMETERS, enclosing_box, settle
from nsmm_jax.inference.solve import solve
from nsmm_jax.inference.space import Space
from nsmm_jax.inference.surface import Surface
from nsmm_jax.models.base import Trades

FEWEST_TRADES = 20
TOLERANCE = 0.25  # in posterior standard deviations
TIER = 4  # one surface serves from a quarter of its trades to all of them
CHECKPOINTS = 24  # in each tier
DRIFT = 0.2  # room, in coordinates, for the estimates to move within a tier

Estimate = tuple[int, np.ndarray, np.ndarray]  # trades, means, standard deviations


def running_estimates(space: Space, trades: Trades, posterior: Posterior) -> pd.DataFrame:
    """Each parameter's mean and sd, indexed by the number of trades seen."""
    earlier = _from_surfaces if len(space) <= MOST_PARAMETERS else _from_refits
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
    seen = len(trades["price"])
    while (seen := seen * 2 // 3) >= max(FEWEST_TRADES, len(trades["price"]) // 50):
        earlier = solve(space, _first(trades, seen), TOLERANCE)
        yield seen, earlier.mean, earlier.sd


def _from_surfaces(space: Space, trades: Trades, posterior: Posterior) -> Iterator[Estimate]:
    """The filter yields the likelihood of every prefix at once, so one surface serves many."""
    seen, peak = len(trades["price"]), posterior.normal
    while seen > FEWEST_TRADES and len(space):
        wider = Peak(peak.point, peak.covariance * TIER)
        problem = Problem(space, _first(trades, seen), wider)
        box = enclosing_box(problem, wider if seen > 2000 else peak) + DRIFT * np.array([-1, 1])
        surface, ends = Surface(problem, *box.T, problem.coarse_cell()), problem.passes.ends
        marks = np.linspace(seen, max(seen / TIER, FEWEST_TRADES), CHECKPOINTS)
        checkpoints = np.unique(np.searchsorted(ends, marks))[::-1]
        surface, grid, *_ = settle(surface, checkpoints[0], box, TOLERANCE)
        surface = settle(surface, checkpoints[-1], grid.box, TOLERANCE, shrink=False).surface
        table = surface.table(surface.sums[..., LOG_LIKELIHOOD])
        for checkpoint in checkpoints:
            grid = integrate(surface, table[..., checkpoint], grid.box)
            if spills(surface, grid).any():
                surface, grid, *_ = settle(surface, checkpoint, grid.box, TOLERANCE, shrink=False)
                table = surface.table(surface.sums[..., LOG_LIKELIHOOD])
            yield int(ends[checkpoint]), *_moments(space, grid)
        if marks[-1] <= FEWEST_TRADES or ends[checkpoint] == seen:
            return
        seen, peak = int(ends[checkpoint]), grid.normal()


def _moments(space: Space, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    values = np.array([space.values(coordinates, axis) for axis, coordinates in enumerate(grid.axes)])
    weights = np.array([grid.marginal(axis) for axis in range(len(space))])
    mean = np.sum(weights * values, axis=1)
    return mean, np.sqrt(np.sum(weights * np.square(values - mean[:, None]), axis=1))
