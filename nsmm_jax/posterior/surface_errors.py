"""How far a surface's posterior may be off, and what each further refinement may gain.

All are in posterior standard deviations: a gain's posterior sd bounds the shift that it makes in any mean.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.extrapolation import limit
from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.subsample import can_subsample
from nsmm_jax.posterior.box import BOX_SDS
from nsmm_jax.posterior.grid import Grid, integrate
from nsmm_jax.posterior.posterior import NEXT_LATTICE, SPREAD_ERROR, resample, weighted_normal
from nsmm_jax.posterior.scattered import evaluate_scattered
from nsmm_jax.posterior.splines import contract, total
from nsmm_jax.posterior.surface import Index, Surface

NEXT_LEVEL = 0.2  # the share of the last gain along a parameter's axis that the next is taken to be
CHECKS, TEMPERING = 21, 0.5  # fresh points, and the power of the posterior from which they are drawn

Size = Callable[..., float]  # of the gains from some indices together


class Assessed(NamedTuple):
    surface: Surface
    grid: Grid
    lattice_error: float
    expected: dict[Index, float]  # the gain from each index that could come next on the lattices so far

    @property
    def parameter_error(self) -> float:
        return float(np.linalg.norm([*self.expected.values(), self.surface.sampling_error]))


def assess(surface: Surface, upto: int, box: np.ndarray) -> Assessed:
    """For the trades `upto` a bin, whose posterior is near `box`."""
    gains = surface.gains(surface.log_likelihood(upto))
    grid = integrate(surface, total(gains.values()), box)
    thinned = grid.thinned()
    bases = surface.bases(thinned.axes)

    @functools.cache
    def size(*indices: Index) -> float:
        return float(thinned.moments(contract(total(gains[index] for index in indices), bases))[1])

    return Assessed(
        surface, grid, _lattice_error(surface, thinned, upto, size), _expected(surface, grid, size)
    )


def _lattice_error(surface: Surface, grid: Grid, upto: int, size: Size) -> float:
    lattice = int(surface.levels[0])

    def gain(level: int) -> float:
        return size(*(index for index in surface.indices if index[0] == level))

    last = gain(lattice)
    if lattice > 1:
        error = last * np.clip(2.5 * last / (gain(lattice - 1) + 1e-12), 0.1, 0.6)
    elif can_subsample(surface.problem.passes):
        # Halving the cell changed each score by some share, and leaves about that share of its gain.
        error = _scatter(surface, grid, upto) * np.hypot(0.6 * last, 0.75)
    else:
        error = last / 3  # if each halving gains a quarter of the one before
    spreads = named(surface.sums[:, upto]).spread
    return float(
        max(error, NEXT_LATTICE * abs(surface.central_gain(spreads, lattice)) / spreads[0] / SPREAD_ERROR)
    )


def _scatter(surface: Surface, grid: Grid, upto: int) -> float:
    """The size that the second lattice's gain would have if its mean along the tape were zero."""
    running = named(surface.sums).log_likelihood[:, : upto % surface.sums.shape[1] + 1]
    changes = np.diff(running, 2, axis=1, prepend=0) / np.sqrt(2)
    # A few columns with the same sum of squares are quicker to weigh.
    gains = surface.gains(np.transpose(np.linalg.qr((changes - changes[0]).T, mode="r")))
    gain = total(gains[index] for index in surface.star(1))
    return float(np.linalg.norm(grid.moments(contract(gain, surface.bases(grid.axes)))[1]))


def _expected(surface: Surface, grid: Grid, size: Size) -> dict[Index, float]:
    signed, halves = surface.problem.space.signed, np.diff(surface.box)[:, 0] / 2
    leeway = np.diff(grid.box)[:, 0] / (2 * BOX_SDS) + np.abs((grid.box - surface.box).mean(axis=1))
    ahead = {_moved(index, [axis], 1) for index in surface.indices for axis in range(len(index))}
    expected = {}
    for index in sorted(ahead - {*surface.indices}):
        lattice, *levels = index
        axes = [axis for axis, level in enumerate(index) if level]
        if not any(levels) or any(_moved(index, [axis], -1) not in surface.indices for axis in axes):
            continue
        expected[index] = _from_parents(index, axes, size)
        if not lattice and len(axes) == 1 and max(levels) > 2:
            # This level opens the way to the same on finer lattices, whose gains may bend more.
            finer = [(level, *_moved(index, axes, -1)[1:]) for level in range(1, surface.levels[0] + 1)]
            bends = [NEXT_LEVEL * size(each) for each in finer if each in surface.indices]
            expected[index] = max([expected[index], *bends])
        if np.any(np.array(levels)[signed]) and sum(index) > 1:
            # A signed parameter, such as μ, acts as a parabola that the others hardly bend.
            expected[index] *= min(1.0, 2.5 * leeway[~signed].max(initial=0.0))
        elif lattice and sum(levels) == 2:
            # A lattice's gain bends over about a unit of the coordinates, however sharp the likelihood is.
            slope = max(map(size, surface.star(lattice)))
            if max(levels) == 2:
                curved = halves[np.argmax(levels)] ** 2 * slope
                expected[index] = max(min(expected[index], 4 * curved), min(curved, slope / 2))
            else:
                expected[index] = min(expected[index], 1.5 * leeway[~signed].max() * slope)
    return expected


def _moved(index: Index, axes: list[int], by: int) -> Index:
    return tuple(level + by * (axis in axes) for axis, level in enumerate(index))


def _from_parents(index: Index, axes: list[int], size: Size) -> float:
    """No more than any parent's gain, and about the product of what each of the `axes` contributes."""

    def behind(*along: int) -> float:
        earlier = _moved(index, list(along), -1)
        return size(earlier) if any(earlier[1:]) else np.inf

    def shrinks(axis: int) -> float:
        if axis == 0:
            return NEXT_LATTICE if index[0] > 1 else 1.0
        return NEXT_LEVEL if index[axis] > 2 else 1.0

    guesses = [behind(axis) * shrinks(axis) for axis in axes]
    for one, other in itertools.combinations(axes, 2):
        if 0 < behind(one, other) < np.inf:
            guesses.append(behind(one) * behind(other) / behind(one, other))
    return min(guesses)


def interpolation_error(surface: Surface, grid: Grid) -> float:
    """The filter's scatter about the surface, at fresh points a little wider than the posterior."""
    tempered = grid.weights.ravel() ** TEMPERING
    chosen = resample(tempered / tempered.sum(), np.random.default_rng(0), CHECKS)
    table = surface.table(surface.log_likelihood(-1))
    sums = evaluate_scattered(surface.problem, grid.points()[chosen], cell=2 * surface.finest_cell)
    coarse, fine = named(sums).log_likelihood.sum(axis=2)
    residuals = limit(coarse, fine) - contract(table, surface.bases(grid.axes)).ravel()[chosen]
    weights = grid.weights.ravel()[chosen] ** (1 - TEMPERING) * np.exp(
        np.clip(residuals - np.median(residuals), 0, 30)
    )
    return float(weighted_normal(residuals[:, None], weights / weights.sum()).sd[0])
