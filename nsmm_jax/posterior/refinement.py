"""From a rough start to the whole tape's mode, for a lattice cell of zero.

Samples of the tape do the searching. A pass over all of it then anchors the next sample, and finer
lattices correct that pass. This repeats until the anchor is near the mode.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.extrapolation import guarded_limit
from nsmm_jax.lattice.filter import named
from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE, Anchored, Likelihood
from nsmm_jax.posterior.mode import SHORT_STEP, find_mode
from nsmm_jax.posterior.normal import Normal

FIRST_SAMPLE, FIRST_SHARE = 1536, 0.015  # trades, and a share of the tape besides
SAMPLE, SHARE = 3072, 0.025  # likewise for later samples, at the usual tolerance, for up to FEW parameters
USUAL_TOLERANCE, FEW = 0.1, 6
MOST_ROUNDS, SAMPLED_STEPS = 4, 10
NEAR = 2.5  # sd from the anchor, within which the surrogate finds the mode well enough
GROSS = 4  # tolerances
NEXT_GAIN = 0.25  # the share of a halving's gain that all later ones are taken to make
# A lattice serves for the curvature if its error in coordinates, times that in sd up to NEAR, is below this.
LINEAR = 0.4
SHORT = 1000  # trades; a shorter tape's posterior is wide, but its passes are cheap, so it is held to less


class Correction(NamedTuple):
    """What takes the whole tape's sums on one lattice to their limit."""

    table: np.ndarray  # [stretch, column]
    point: np.ndarray  # where it was worked out
    finest: float  # cell
    error: float  # in sd


class Refined(NamedTuple):
    likelihood: Anchored  # by a sample, if the tape is long
    whole: Anchored
    normal: Normal  # around the anchor, roughly
    table: np.ndarray  # [stretch, column] of the whole tape at the anchor
    correction: Correction


def refine(whole: Likelihood, start: np.ndarray, tolerance: float) -> Refined:
    space, size, strictness = whole.space, whole.sizes.sum(), USUAL_TOLERANCE / tolerance
    trades = (SAMPLE + SHARE * size) * max(strictness, 0.5) ** 1.5 * max(len(space) / FEW, 1)
    normal = _rough_mode(whole, start, trades)
    (cell, finest), correction = whole.filter.cells(space.params(normal.mean)), None
    for turn in range(1, MOST_ROUNDS + 1):
        point, table = normal.mean, whole.table(normal.mean, cell)
        if correction is None or _stale(correction, normal, size, tolerance):
            correction = _correction(whole, normal, cell, finest, tolerance)
        sample, table = whole.sample(trades, table[:, SCORES]), table + correction.table
        likelihood = Anchored(sample, cell, point, table.sum(axis=0))
        bias = normal.shift(correction.table.sum(axis=0)[SCORES]) * strictness
        halve = (
            np.any(np.minimum(bias, NEAR) * bias * normal.sd > LINEAR * (0.2 if size < SHORT else 1))
            and cell > 4 * finest
        )
        distance = normal.shift(likelihood.known[SCORES] + space.log_prior.derivatives(point)[0])
        far = np.any((distance > NEAR) | ((distance > 1) & (distance * normal.sd > SHORT_STEP)))
        # The correction itself changes over the way to the mode. Without a sample, it is cheap to redo there.
        drifts = sample is whole and turn == 1 and np.any(2 * distance * bias * normal.sd > USUAL_TOLERANCE)
        if not (far or halve or drifts) or turn == MOST_ROUNDS:
            break
        normal, trades = _search(likelihood, 0.7) if far or drifts else normal, trades * (1 + far)
        cell, correction = cell / (1 + halve), None if halve or drifts else correction
    assert correction
    return Refined(likelihood, likelihood._replace(sample=whole), normal, table, correction)


def polished(refined: Refined) -> np.ndarray:
    """The mode by a much closer search. On a curved ridge, steps are short long before the top."""
    return _search(refined.likelihood, 0.05).mean


def _rough_mode(whole: Likelihood, start: np.ndarray, trades: float) -> Normal:
    """Of an even sample, and then of a better one, which a first pass over the whole tape chooses."""
    space, size = whole.space, whole.sizes.sum()
    sample, cell = whole.sample(FIRST_SAMPLE + FIRST_SHARE * size), whole.filter.cells(space.params(start))[0]
    first = Anchored(sample, cell, start, sample.weights @ sample.table(start, cell))
    normal = _search(first, 0.7 * np.sqrt(size / sample.sizes.sum()), None)
    if sample is whole:
        return normal
    point, cell = normal.mean, whole.filter.cells(space.params(normal.mean))[0]
    table = whole.table(point, cell)
    sample, known = whole.sample(trades, table[:, SCORES]), table.sum(axis=0)
    if cell and sample is not whole:
        known += sample.weights @ (_limit(sample, point, cell) - sample.table(point, cell))
    return _search(Anchored(sample, cell, point, known), 1.2)


def _search(likelihood: Anchored, within: float, sampled_steps: int | None = SAMPLED_STEPS) -> Normal:
    """A sample is a poor guide far from its anchor, so it is not followed for long."""
    sample = likelihood.sample

    def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        table = sample.table(point, likelihood.cell)
        totals = likelihood.totals(point, table)
        return totals[VALUE], totals[SCORES], sample.information(table)

    steps = sampled_steps if np.any(sample.weights > 1) else None
    return find_mode(objective, sample.space, likelihood.point, within, steps)


def _limit(likelihood: Likelihood, point: np.ndarray, cell: float) -> np.ndarray:
    return guarded_limit(likelihood.table(point, cell), likelihood.table(point, cell / 2))


def _correction(
    whole: Likelihood, normal: Normal, cell: float, finest: float, tolerance: float
) -> Correction:
    """Halve the cell until that no longer matters: first on the whole tape, and then on samples of it."""
    point, coarse = normal.mean, whole.table(normal.mean, cell)
    if not cell:
        return Correction(np.zeros_like(coarse), point, 0.0, 0.0)
    step = whole.table(point, cell / 2) - coarse
    table, change, cell = _limit(whole, point, cell) - coarse, step.sum(axis=0), cell / 2
    gain, scatter, trades = change / 3, 0.0, SAMPLE + 2 * SHARE * whole.sizes.sum()
    while True:
        error = NEXT_GAIN * _in_sd(gain, coarse, normal)
        # Past the finest cell that is affordable, only a gross error is worth the cost.
        if error <= tolerance * (1 if cell > finest else GROSS) or cell <= finest / 4:
            break
        wanted, missed = trades, np.inf
        while missed > 1.2 * tolerance:
            sample = whole.sample(wanted, step[:, SCORES])
            finer = sample.table(point, cell / 2) - sample.table(point, cell)
            missed = sample.error(finer[:, SCORES] @ normal.covariance / normal.sd).max(initial=0)
            wanted *= 1.2 * np.square(missed / tolerance)
        # Richardson's limit moves by this much when the finer lattice takes the place of the coarser.
        gain = (4 * sample.weights @ finer - change) / 3
        table = table + np.outer(whole.sizes / whole.sizes.sum(), gain)
        change, cell, scatter, trades = (
            sample.weights @ finer,
            cell / 2,
            np.hypot(scatter, missed),
            trades / 3,
        )
    return Correction(table, point, cell, float(np.hypot(error, scatter)))


def _in_sd(change: np.ndarray, table: np.ndarray, normal: Normal) -> float:
    """The most that a `change` in the sums of `table` moves a parameter or the spread."""
    spread = abs(named(change[READINGS]).spread) / np.sqrt(
        named(table[:, READINGS]).spread_variance.sum() + 1e-300
    )
    return normal.shift(change[SCORES]).max(initial=spread)


def _stale(correction: Correction, normal: Normal, size: int, tolerance: float) -> bool:
    """One sd changes a parameter by some 2 / √trades of itself, and a lattice's error about as much."""
    moved = np.abs((normal.mean - correction.point) / normal.sd).max(initial=0) * 2 / np.sqrt(size)
    return moved * normal.shift(correction.table.sum(axis=0)[SCORES]).max(initial=0) > tolerance
