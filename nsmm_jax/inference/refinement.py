"""Choose the surface's box, lattices and nodes so that the posterior's numerical error is small."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from nsmm_jax.inference.climb import Peak
from nsmm_jax.inference.cloud import sampled_posterior
from nsmm_jax.inference.grid import Grid, integrate, spills
from nsmm_jax.inference.posterior import (
    MARGINAL_POINTS,
    Accuracy,
    Posterior,
    matched,
    resample,
    weighted_normal,
)
from nsmm_jax.inference.problem import Problem
from nsmm_jax.inference.scattered import evaluate_scattered, extrapolated
from nsmm_jax.inference.surface import NEXT_LATTICE, TOP_LEVEL, Index, Surface, contract, total
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.subsample import can_subsample

MOST_PARAMETERS = 3
BOX_SDS = 6.0
NODE_SAMPLING, LATTICE_SAMPLING = 0.25, 0.5  # shares of the tolerance that a sample of the tape may use up
LEAST_HALF_WIDTH = 0.055  # in coordinates; leaves room for the climb's error on a long tape
SKEWED_SD = 0.06  # above this, the normal approximation cannot be trusted to size the box
BOUNDED_SD, PRIOR_TAIL = 0.3, 11.0  # above this sd, a drift reaches the ends of its range, this far out
HOPELESS_SD = 1.5  # above this, no one plan of windows serves the box
EDGE_DEPTH, FURTHEST = 13.0, 14.0  # a box ends this far below the peak in logs, or from it in coordinates
DISTANCES = np.array([0.0, 2.2, 4.4, 8.0, 13.0])  # in standard deviations
MOST_NODES, TOP_LATTICE = 250, 5
CHECKS, TEMPERING = 21, 0.5  # fresh points, and the power of the posterior from which they are drawn
SPREAD_ERROR = 0.03  # a relative error in the spread that counts like one posterior sd
LOG_LIKELIHOOD, SPREAD = Reading._fields.index("log_likelihood"), Reading._fields.index("spread")


class Settled(NamedTuple):
    surface: Surface
    grid: Grid
    lattice_error: float
    parameter_error: float


def grid_posterior(problem: Problem, peak: Peak, tolerance: float) -> Posterior:
    """By interpolation and quadrature or, if the interpolant fails its check, by sampling."""
    box = enclosing_box(problem, peak)
    if not is_wide(problem, box, HOPELESS_SD):
        settled = settle(surface_over(problem, box), -1, box, tolerance)
        if not is_wide(problem, settled.grid.box, SKEWED_SD):
            return _posterior(settled)
        if (missed := interpolation_error(settled)) > 0.75 * tolerance:
            settled = settle(settled.surface, -1, settled.grid.box, tolerance, thoroughness=5.0)
            missed = interpolation_error(settled)
        if missed < 0.75 * tolerance and not spills(settled.surface, settled.grid).any():
            return _posterior(settled._replace(parameter_error=max(missed, settled.parameter_error)))
    return sampled_posterior(problem, Peak(peak.point, 2 * peak.covariance), tolerance)


def is_wide(problem: Problem, box: np.ndarray, sd: float) -> bool:
    """Whether `box` is wider than a posterior with this sd needs."""
    return bool(np.any(np.diff(box)[~problem.space.signed] > 2 * BOX_SDS * sd))


def surface_over(problem: Problem, box: np.ndarray, cell: float | None = None, lattices: int = 2) -> Surface:
    """A surface whose windows suit all of the box that can matter."""
    # A long tape needs the second and third lattices, and has no need of the first to judge them.
    cell = cell or problem.coarse_cell(halvings=int(can_subsample(problem.passes)))
    widest = problem.planned_at + 0.7 * (box[:, 1] - problem.planned_at)
    if np.any((widest > problem.widest + 0.3) & ~problem.space.signed):
        problem.plan(Peak(problem.planned_at, np.eye(len(box))), widest)
    return Surface(problem, box[:, 0], box[:, 1], cell, lattices)


def interpolation_error(settled: Settled) -> float:
    """The filter's scatter about the surface, at fresh points a little wider than the posterior."""
    surface, grid = settled.surface, settled.grid
    tempered = grid.weights.ravel() ** TEMPERING
    chosen = resample(tempered / tempered.sum(), np.random.default_rng(0), CHECKS)
    gains = surface.gains(surface.sums[:, -1, LOG_LIKELIHOOD])
    table = total(gain for index, gain in gains.items() if index[0] <= 1)
    sums = evaluate_scattered(surface.problem, grid.points()[chosen], cell=surface.cell)
    exact = extrapolated(sums)[..., LOG_LIKELIHOOD].sum(axis=1)
    residuals = exact - contract(table, surface.bases(grid.axes)).ravel()[chosen]
    weights = grid.weights.ravel()[chosen] ** (1 - TEMPERING) * np.exp(
        np.clip(residuals - np.median(residuals), 0, 30)
    )
    return float(weighted_normal(residuals[:, None], weights / weights.sum()).sd[0])


def enclosing_box(problem: Problem, peak: Peak) -> np.ndarray:
    """[axis, (low, high)] out to where the posterior is negligible, measured along each axis if skewed."""
    half = np.maximum(BOX_SDS * peak.sd, LEAST_HALF_WIDTH)[:, None] * np.array([-1, 1])
    # A drift's likelihood is a parabola, so it is skewed only where its prior ends.
    half[problem.space.signed & (peak.sd > BOUNDED_SD)] = -PRIOR_TAIL, PRIOR_TAIL
    skewed = np.flatnonzero((peak.sd > SKEWED_SD) & ~problem.space.signed)
    # Along a ridge: the other parameters follow as the normal approximation says they would.
    ridges = (peak.covariance / peak.sd).T[skewed, None] * np.array([-1, 1])[:, None]
    drops = _drops(problem, peak.point, ridges.reshape(2 * len(skewed), len(half)))
    for (axis, side), drop in zip(itertools.product(skewed, range(2)), drops, strict=True):
        reached = np.interp(EDGE_DEPTH**0.5, np.sqrt(np.maximum.accumulate(drop)), DISTANCES) * peak.sd[axis]
        # Further out, the prior alone falls by one for each unit.
        reached += max(EDGE_DEPTH - drop.max(), 0)
        half[axis, side] = np.sign(half[axis, side]) * np.clip(reached, LEAST_HALF_WIDTH, FURTHEST)
    return peak.point[:, None] + half


def _drops(problem: Problem, peak: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """[ray, distance]: how far the log posterior has fallen, measured until that is past EDGE_DEPTH."""
    drops = np.zeros((len(rays), len(DISTANCES)))
    for stage in (slice(1, 3), slice(3, 4), slice(4, 5)):
        if (going := drops.max(axis=1) < EDGE_DEPTH).any():
            steps = np.clip(rays[going, None] * DISTANCES[stage, None], -FURTHEST, FURTHEST)
            points = peak + np.concatenate([np.zeros((1, len(peak))), *steps])
            heights = evaluate_scattered(problem, points, [1])[0, ..., LOG_LIKELIHOOD].sum(axis=1)
            heights += problem.space.log_prior(points)
            drops[going, stage] = (heights[0] - heights[1:]).reshape(steps.shape[:2])
    return drops


def settle(
    surface: Surface,
    upto: int,
    box: np.ndarray,
    tolerance: float,
    shrink: bool = True,
    thoroughness: float = 1.0,
) -> Settled:
    """The posterior given the trades `upto` a bin, refining and widening the surface as that needs."""
    for _ in range(5):
        settled = _refine(surface, upto, box, tolerance, tolerance / 2 / thoroughness)
        box, over = settled.grid.box, spills(settled.surface, settled.grid)
        if not over.any() or len(settled.surface.rows) > MOST_NODES:
            break
        width = np.minimum(surface.high - surface.low, 8.0)[:, None]
        # Where one side spills, the other may be far too wide.
        kept = box + (0.25 if shrink else np.inf) * np.diff(box) * np.array([-1, 1])
        kept = np.clip(kept, surface.low[:, None], surface.high[:, None])
        box = np.where(over, box + 0.6 * width * np.array([-1, 1]), kept)
        box += np.maximum(LEAST_HALF_WIDTH - np.diff(box) / 2, 0) * np.array([-1, 1])
        # Lattices that proved too coarse would only lead back to the old box.
        surface = surface_over(surface.problem, box, surface.cell / 2 ** int(surface.levels[0] - 1))
    return settled


def _refine(surface: Surface, upto: int, box: np.ndarray, tolerance: float, least_gain: float) -> Settled:
    def add(indices: list[Index], grid: Grid, share: float) -> None:
        def size(columns: np.ndarray) -> np.ndarray:
            return grid.moments(contract(surface.table(columns), surface.bases(grid.axes)))[1]

        surface.add(indices, size, share * tolerance)

    if not surface.levels[0]:
        rough = integrate(surface, surface.table(surface.sums[:, upto, LOG_LIKELIHOOD]), box)
        add(surface.star(1), rough.thinned(), LATTICE_SAMPLING)
    while True:
        settled, expected = _assess(surface, upto, box)
        box, lattice = settled.grid.box, int(surface.levels[0])
        more = [
            index for index, gain in expected.items() if gain > least_gain and max(index[1:]) <= TOP_LEVEL
        ]
        # A finer lattice costs most, so it comes last.
        finer = lattice < TOP_LATTICE and surface.problem.passes.course.holds(
            surface.cell / 2 ** (lattice + 1)
        )
        share = NODE_SAMPLING if more else LATTICE_SAMPLING
        if not more and settled.lattice_error > tolerance and finer:
            more = surface.star(lattice + 1)
        spilt = spills(surface, settled.grid).any() and max(expected.values(), default=0) < 0.5
        if not more or spilt or len(surface.rows) > MOST_NODES:
            return settled
        add(more, settled.grid.thinned(), share)


def _assess(surface: Surface, upto: int, box: np.ndarray) -> tuple[Settled, dict[Index, float]]:
    """The posterior so far, and the gain to expect from each index that could come next.

    A gain's posterior sd bounds the shift that it makes in any mean, in that mean's sds.
    """
    gains = surface.gains(surface.sums[:, upto, LOG_LIKELIHOOD])
    grid = integrate(surface, total(gains.values()), box)
    thinned = grid.thinned()
    bases, lattice = surface.bases(thinned.axes), int(surface.levels[0])

    def size(gain: np.ndarray) -> float:
        return float(thinned.moments(contract(gain, bases))[1])

    def from_lattice(level: int) -> float:
        return size(total(gain for index, gain in gains.items() if index[0] == level))

    last = from_lattice(lattice)
    if lattice > 1:
        error = last * np.clip(1.5 * last / (from_lattice(lattice - 1) + 1e-12), 0.1, 0.5)
    elif can_subsample(surface.problem.passes):
        # Halving the cell changed each score by some share, and leaves about that share of its gain.
        error = _scatter(surface, thinned, upto) * np.hypot(0.6 * last, 0.75)
    else:
        error = NEXT_LATTICE * last
    lattice_error = max(error, NEXT_LATTICE * _spread_gain(surface, upto) / SPREAD_ERROR)
    off_centre = np.abs(grid.box.mean(axis=1) - (surface.low + surface.high) / 2)
    leeway = np.diff(grid.box)[:, 0] / (2 * BOX_SDS) + off_centre
    widest = leeway[~surface.problem.space.signed].max(initial=0.0)
    expected = surface.wanted(functools.cache(lambda index: size(gains[index])), widest)
    return Settled(
        surface,
        grid,
        float(lattice_error),
        float(np.linalg.norm([*expected.values(), surface.sampling_error])),
    ), expected


def _scatter(surface: Surface, grid: Grid, upto: int) -> float:
    """The size that the second lattice's gain would have if its mean along the tape were zero."""
    ends = surface.sums[:, : upto % surface.sums.shape[1] + 1, LOG_LIKELIHOOD]
    changes = np.diff(ends, 2, axis=1, prepend=0) / np.sqrt(2)
    # A few columns with the same sum of squares are quicker to weigh.
    root = np.linalg.qr((changes - changes[0]).T, mode="r").T
    gain = total(gain for index, gain in surface.gains(root).items() if index in surface.star(1))
    return float(np.linalg.norm(grid.moments(contract(gain, surface.bases(grid.axes)))[1]))


def _spread_gain(surface: Surface, upto: int) -> float:
    """The relative change in the spread, at the centre, from the finest lattice."""
    spreads, lattice = surface.sums[:, upto, SPREAD], surface.levels[0]
    return abs(surface.central_gain(spreads, lattice)) / spreads[0]


def _posterior(settled: Settled) -> Posterior:
    surface, grid = settled.surface, settled.grid
    space, passes = surface.problem.space, surface.problem.passes
    points, weights = grid.points(), grid.weights.ravel()
    normal = grid.normal()
    binned, slopes = surface.binned_near(normal)
    rng = np.random.default_rng(0)
    spacing = np.array([axis[1] - axis[0] for axis in grid.axes])
    chosen = points[resample(weights, rng)]
    marginals = np.empty((len(space), 2, MARGINAL_POINTS))
    for axis in range(len(space)):
        coordinates, density = grid.smooth_marginal(axis, MARGINAL_POINTS)
        marginals[axis] = space.values(coordinates, axis), density / space.slope(coordinates, axis)
    mean, sd = grid.moments(space.values(points).reshape(*grid.weights.shape, len(space)))
    reading_mean, reading_sd = grid.moments(
        contract(surface.table(surface.sums[:, -1]), surface.bases(grid.axes))
    )
    return Posterior(
        mean=mean,
        sd=sd,
        marginals=marginals,
        draws=space.values(matched(chosen + spacing * rng.uniform(-0.5, 0.5, chosen.shape), normal)),
        normal=normal,
        log_evidence=grid.log_evidence,
        reading_mean=reading_mean,
        reading_sd=reading_sd,
        ends=passes.ends,
        binned=binned,
        slopes=slopes,
        accuracy=Accuracy(
            cell=surface.cell / 2 ** int(surface.levels[0]),
            nodes=len(surface.rows),
            lattice_error=float(settled.lattice_error),
            parameter_error=settled.parameter_error,
            window_loss=passes.window_loss,
            lost_trades=round(Reading(*surface.sums[0, -1]).lost),
        ),
    )
