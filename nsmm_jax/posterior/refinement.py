"""From a rough start to the whole tape's mode, for a lattice cell of zero.

Samples of the tape do the searching. A pass over all of it then anchors the next sample, and finer
lattices correct that pass. This repeats until the anchor is near the mode.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.posterior.correction import Limit, correction, find_limit
from nsmm_jax.posterior.likelihood import SCORES, VALUE, Anchored, Likelihood
from nsmm_jax.posterior.mode import SHORT_STEP, find_mode
from nsmm_jax.posterior.normal import Normal

FIRST_SAMPLE, FIRST_SHARE = 1536, 0.015  # trades, and a share of the tape besides
SAMPLE, SHARE = 3072, 0.025  # likewise for later samples, at the usual tolerance, for up to FEW parameters
USUAL_TOLERANCE, FEW = 0.1, 6
MOST_ROUNDS, SAMPLED_STEPS = 4, 10
SAMPLED_REACH = 2.5  # in coordinates
GROWTH = 3  # of a sample that has failed
# In sd from the anchor: within the first no search is needed, and past the second it is not trusted.
NEAR, FAR = 2.5, 6.0
LINEAR = 1.7  # tolerances. A lattice with a larger bias, in coordinates, would get the curvature wrong too


class Refined(NamedTuple):
    likelihood: Anchored  # by a sample, if the tape is long
    whole: Likelihood
    normal: Normal  # the posterior, roughly
    limit: Limit  # the whole tape's sums near there


def refine(whole: Likelihood, start: np.ndarray, tolerance: float) -> Refined:
    space, strictness = whole.space, max(USUAL_TOLERANCE / tolerance, 0.5)
    trades = (SAMPLE * max(len(space) / FEW, 1) + SHARE * whole.sizes.sum()) * strictness**1.5
    normal = _rough_mode(Likelihood(space, whole.filter.rough(), whole.power), start, trades)
    return _settled(whole, normal, whole.filter.cells(space.params(normal.mean))[0], trades, tolerance)


def refine_again(refined: Refined, tolerance: float) -> Refined:
    """With a larger sample and a much closer search. On a curved ridge, steps are short far from the top."""
    sample, cell, *_ = refined.likelihood
    normal = _search(refined.likelihood, 0.05)
    return _settled(refined.whole, normal, cell, GROWTH * sample.sizes.sum(), tolerance)


def _settled(whole: Likelihood, normal: Normal, cell: float, trades: float, tolerance: float) -> Refined:
    space, finest = whole.space, whole.filter.cells(whole.space.params(normal.mean))[1]
    for _ in range(MOST_ROUNDS):
        point, limit = normal.mean, find_limit(whole, normal, cell, finest, tolerance)
        bias = limit.bias(cell, normal) * np.minimum(normal.sd, 1)
        halve = cell > 2 * finest and np.any(bias > LINEAR * tolerance)
        sample = whole.sample(trades, limit.table[:, SCORES])
        likelihood = Anchored(sample, cell / (1 + halve), point, limit.table.sum(axis=0))
        step = normal.covariance @ (likelihood.known[SCORES] + space.log_prior.derivatives(point)[0])
        distance = np.abs(step) / normal.sd
        if np.any((distance > NEAR) | ((distance > 1) & (np.abs(step) > SHORT_STEP))):
            normal = _search(likelihood, 0.7)
        else:
            normal = normal._replace(mean=point + np.clip(step, -SHORT_STEP, SHORT_STEP))
        if np.all(np.abs(normal.mean - point) < np.maximum(FAR * normal.sd, SHORT_STEP * ~space.ranges.free)):
            break
        trades *= GROWTH
    return Refined(likelihood, whole, normal, limit)


def _rough_mode(whole: Likelihood, start: np.ndarray, trades: float) -> Normal:
    """Of an even sample, and then of a better one, which a first pass over the whole tape chooses."""
    space, size = whole.space, whole.sizes.sum()
    sample, cell = whole.sample(FIRST_SAMPLE + FIRST_SHARE * size), whole.filter.cells(space.params(start))[0]
    first = Anchored(sample, cell, start, sample.weights @ sample.table(start, cell))
    normal = _search(first, 0.7 * np.sqrt(size / sample.sizes.sum()), anchored=False)
    point, cell = normal.mean, whole.filter.cells(space.params(normal.mean))[0]
    if sample is whole and cell >= first.cell:
        return normal
    table = whole.table(point, cell)
    sample, known = whole.sample(trades, table[:, SCORES]), table.sum(axis=0)
    if cell and (sample is not whole or cell < first.cell):
        known += correction(sample, point, cell)
    return _search(Anchored(sample, cell, point, known), 1.2)


def _search(likelihood: Anchored, within: float, anchored: bool = True) -> Normal:
    """A sample is a poor guide far from its anchor, so it is not followed for long."""
    sample = likelihood.sample

    def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        table = sample.table(point, likelihood.cell)
        totals = likelihood.totals(point, table)
        return totals[VALUE], totals[SCORES], sample.information(table)

    if not (anchored and np.any(sample.weights > 1)):
        return find_mode(objective, sample.space, likelihood.point, within)
    found = find_mode(objective, sample.space, likelihood.point, within, SAMPLED_STEPS)
    reach = np.where(sample.space.ranges.free, np.inf, SAMPLED_REACH)
    return found._replace(mean=np.clip(found.mean, likelihood.point - reach, likelihood.point + reach))
