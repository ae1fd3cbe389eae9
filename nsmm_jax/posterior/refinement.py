"""From a rough start to the whole tape's mode, for a lattice cell of zero.

Samples of the tape do the searching. A pass over all of it, on two lattices, then anchors them, and
finer lattices amend that from the sample. This repeats until the anchor is near the mode.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.extrapolation import guarded_limit
from nsmm_jax.posterior.likelihood import SCORES, VALUE, Anchored, Likelihood
from nsmm_jax.posterior.mode import find_mode
from nsmm_jax.posterior.normal import Normal

FIRST_SAMPLE = 1536  # trades
SAMPLE, SAMPLED_SHARE = 3072, 0.04  # later ones have this many trades and this share, at the usual tolerance
USUAL_TOLERANCE = 0.1
NEAR = 2.0  # sd from the anchor, within which a sample's curvature finds the mode well enough
NEXT_GAIN = 0.25  # the share of a halving's gain that all later ones are taken to make
# A lattice serves for the curvature if its error is below either: in coordinates, or in sd.
BENDS_LITTLE, MOVES_LITTLE = 0.15, 0.15
MOST_ROUNDS = 10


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
    space, size, strictness = whole.space, whole.filter.ends[-1], USUAL_TOLERANCE / tolerance
    trades = (SAMPLE + SAMPLED_SHARE * size) * max(strictness, 0.5) ** 1.5
    sample, cell = whole.sample(FIRST_SAMPLE), whole.filter.cells(space.params(start))[0]
    first = Anchored(sample, cell, start, sample.weights @ sample.table(start, cell))
    normal = _search(first, sample.filter.ends[-1] / size)
    (cell, finest), correction = whole.filter.cells(space.params(normal.mean)), None
    for turn in range(MOST_ROUNDS):
        point, table = normal.mean, whole.table(normal.mean, cell)
        sample, prior = whole.sample(trades, table[:, SCORES]), space.log_prior.derivatives(point)[0]
        if not turn and sample is not whole:
            # Too far from the mode yet for finer lattices to be worth a pass over the whole tape.
            change = sample.weights @ (_limit(sample, point, cell) - sample.table(point, cell))
            normal = _search(Anchored(sample, cell, point, table.sum(axis=0) + change), 1.0)
            continue
        if correction is None or _stale(correction, normal, size, tolerance):
            correction = _correction(whole, normal, cell, finest, trades, tolerance)
        likelihood = Anchored(sample, cell, point, (table := table + correction.table).sum(axis=0))
        bias = normal.shift(correction.table.sum(axis=0)[SCORES]) * strictness
        halve = np.any((bias > MOVES_LITTLE) & (bias * normal.sd > BENDS_LITTLE)) and cell > 2 * finest
        distance = normal.shift(likelihood.known[SCORES] + prior).max(initial=0)
        if (distance < NEAR and not halve) or turn == MOST_ROUNDS - 1:
            break
        normal = _search(likelihood, 1.0) if distance > NEAR else normal
        trades *= 2 if turn > 1 else 1
        cell, correction = (cell / 2, None) if halve else (cell, correction)
    assert correction
    return Refined(
        likelihood, likelihood._replace(sample=whole), normal._replace(mean=point), table, correction
    )


def _search(likelihood: Anchored, share: float) -> Normal:
    """The mode, to within a fraction of the sd that this `share` of the tape would leave."""
    sample = likelihood.sample

    def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        table = sample.table(point, likelihood.cell)
        totals = likelihood.totals(point, table)
        return totals[VALUE], totals[SCORES], sample.information(table)

    return find_mode(objective, sample.space, likelihood.point, 0.7 / np.sqrt(share))


def _limit(likelihood: Likelihood, point: np.ndarray, cell: float) -> np.ndarray:
    return guarded_limit(likelihood.table(point, cell), likelihood.table(point, cell / 2))


def _correction(
    whole: Likelihood, normal: Normal, cell: float, finest: float, trades: float, tolerance: float
) -> Correction:
    """Halve the cell until that no longer matters: first on the whole tape, and then on a sample of it."""
    point, coarse = normal.mean, whole.table(normal.mean, cell)
    if not cell:
        return Correction(np.zeros_like(coarse), point, 0.0, 0.0)
    step = whole.table(point, cell / 2) - coarse
    table, change, cell = _limit(whole, point, cell) - coarse, step.sum(axis=0), cell / 2
    gain, scatter = change / 3, 0.0
    while (error := NEXT_GAIN * normal.shift(gain[SCORES]).max(initial=0)) > tolerance and cell > finest:
        wanted, missed = trades, np.inf
        while missed > tolerance:
            sample = whole.sample(wanted, step[:, SCORES])
            finer = sample.table(point, cell / 2) - sample.table(point, cell)
            missed = sample.error(finer[:, SCORES] @ normal.covariance / normal.sd).max(initial=0)
            wanted *= 1.3 * np.square(missed / tolerance)
        # Richardson's limit moves by this much when the finer lattice takes the place of the coarser.
        gain = (4 * sample.weights @ finer - change) / 3
        table = table + np.outer(whole.sizes / whole.sizes.sum(), gain)
        change, cell, scatter, trades = (
            sample.weights @ finer,
            cell / 2,
            np.hypot(scatter, missed),
            trades / 2,
        )
    return Correction(table, point, cell, float(np.hypot(error, scatter)))


def _stale(correction: Correction, normal: Normal, size: int, tolerance: float) -> bool:
    """One sd changes a parameter by some 2 / √trades of itself, and a lattice's error about as much."""
    moved = np.abs((normal.mean - correction.point) / normal.sd).max(initial=0) * 2 / np.sqrt(size)
    return moved * normal.shift(correction.table.sum(axis=0)[SCORES]).max(initial=0) > tolerance
