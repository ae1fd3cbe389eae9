"""The posterior of the book model's parameters, as a normal law around its mode.

The likelihood counts for a thousand trades at most, so a few thousand tell about where the mode is, and one
pass over the whole tape corrects that. The spread and σ hardly depend on the rest of the posterior. A
`tolerance` below the usual one corrects the normal law by importance sampling.
"""

import itertools
from typing import NamedTuple

import numpy as np

from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.fitting.book.filter import SideFilter
from nsmm_jax.fitting.book.mixture import mixture_sample
from nsmm_jax.posterior.importance import WeightedSample
from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE, Likelihood
from nsmm_jax.posterior.mode import Objective, find_mode
from nsmm_jax.posterior.normal import Normal, balanced_normals
from nsmm_jax.posterior.posterior import Accuracy, Posterior, summarised
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.blas import one_blas_thread

PIECES, PIECE = 24, 128  # of a long tape, to search on
POINTS = 2048
PULL, GIVE = 8.0, 1.5  # in sd: how far an axis is pulled in search of other modes, and how loosely
NEGLIGIBLE = 9.0  # in log density, below the first mode
MOST_PAIRS = 6
MOST_FILTERED = 20_000_000  # trades, over all the points
ONE_STEP = 2.5  # sd: from a point as near as this, one of Newton's steps reaches the mode
# sd: how far the normal law's means usually lie from the posterior's. See `validation/book/recovery.py`.
NORMAL_ERROR = 0.4


class Peak(NamedTuple):
    normal: Normal
    table: np.ndarray  # the stretches' sums there, with the log-likelihood untempered
    log_evidence: float
    distance: float  # in sd, from the point where the tape was filtered


@one_blas_thread()
def laplace(space: Space, filter: SideFilter, start: np.ndarray, tolerance: float, power: float) -> Posterior:
    """For the likelihood to this `power`. The log evidence is for the whole likelihood."""
    whole = sample = Likelihood(space, filter, power)
    if (count := int(filter.ends[-1])) > PIECES * PIECE:
        spans = [(rows[0], rows[-1] + 1) for rows in even_stretches(count, PIECES, PIECE)]
        excerpt = SideFilter(filter.model, filter.excerpt(spans).trades)
        sample = Likelihood(space, excerpt, power * count / excerpt.ends[-1])

    objective = sample.objective
    mode = find_mode(objective, space, start, 2 * tolerance).mean if len(space) else start
    near = _newton(whole, mode)
    if near.distance > ONE_STEP:
        near = _newton(whole, find_mode(whole.objective, space, mode, ONE_STEP / 2).mean)
    normal, table, evidence, distance = near

    if tolerance < TOLERANCE and len(space):
        draws = _weighed(whole, _modes(objective, space, normal), tolerance)
        draws = draws if power == 1 else draws._replace(log_evidence=evidence)
        error = draws.effective**-0.5
    else:
        normals = balanced_normals(POINTS, len(space), 0) @ normal.root if len(space) else np.zeros((1, 0))
        draws = WeightedSample(normal.mean + normals, np.full(len(normals), 1 / len(normals)), evidence, 0.0)
        error = max(NORMAL_ERROR, distance - ONE_STEP) if len(space) else 0.0
    readings = np.tile(table[:, READINGS].sum(axis=0), (len(draws.points), 1))
    slopes, accuracy = (
        np.zeros((len(space), readings.shape[1])),
        Accuracy(0.0, 1, 0.0, error, 0.0, 0, draws.pareto_k or None),
    )
    return summarised(
        space, draws, readings, 0.0, filter.ends, table[:, READINGS], table[:, SCORES], slopes, accuracy
    )


def _newton(whole: Likelihood, point: np.ndarray) -> Peak:
    """The peak of the parabola through the whole tape's log posterior at `point`."""
    space, table = whole.space, whole.table(point, 0.0).copy()
    score, (slope, bend) = table[:, SCORES].sum(axis=0), space.log_prior.derivatives(point)
    # The scores of a chance that never comes up do not scatter, yet its logit bends the likelihood.
    information = whole.information(table) + np.diag(np.maximum(-score * space.ranges.bend(point), 0))
    bend = bend + 1e-3 * np.eye(len(space))  # a flat prior on what the tape does not show
    normal = Normal(point, np.linalg.inv(information + bend))
    step = normal.covariance @ (score + slope)
    distance = float(np.max(np.abs(step) / normal.sd, initial=0))
    step *= ONE_STEP / max(distance, ONE_STEP)
    fall = whole.shared_out(information @ step)  # of each stretch's score
    table[:, VALUE] = (table[:, VALUE] + (table[:, SCORES] - fall / 2) @ step) / whole.power
    table[:, SCORES] -= fall
    evidence = table[:, VALUE].sum() + space.log_prior(point + step)
    evidence -= np.linalg.slogdet((information / whole.power + bend) / (2 * np.pi))[1] / 2
    return Peak(normal._replace(mean=point + step), table, float(evidence), distance)


def _modes(objective: Objective, space: Space, first: Normal) -> list[Normal]:
    """`first`, and wherever else the posterior is still high when one axis is pulled far from there.

    A few hundred trades often bear a second reading, as a mode of its own or as a long shelf.
    """

    def height(point: np.ndarray) -> float:
        return float(objective(point)[0] + space.log_prior(point))

    modes, lowest = [first], height(first.mean) - NEGLIGIBLE
    for axis, side in itertools.product(np.eye(len(space)), (-1, 1)):
        aim, stiffness = first.mean + side * PULL * first.sd * axis, axis / (GIVE * first.sd) ** 2

        def pulled(point: np.ndarray, aim: np.ndarray = aim, stiffness: np.ndarray = stiffness) -> tuple:
            (value, slope, curvature), force = objective(point), stiffness * (aim - point)
            return value - force @ (aim - point) / 2, slope + force, curvature + np.diag(stiffness)

        found = find_mode(pulled, space, aim, 0.3)
        apart = min(np.abs((found.mean - mode.mean) / first.sd).max() for mode in modes)
        if apart > PULL / 2 and height(found.mean) > lowest:
            # The pull narrowed it, but a shelf runs on both ways from there.
            shelf = np.diag(np.square(axis * first.sd * PULL / 2))
            modes.append(found._replace(covariance=found.covariance + shelf))
    # Second readings of different parameters can hold together.
    pairs = [
        Normal(one.mean + other.mean - first.mean, (one.covariance + other.covariance) / 2)
        for one, other in itertools.combinations(modes[1:], 2)
    ]
    best = sorted(pairs, key=lambda pair: -height(pair.mean))[:MOST_PAIRS]
    return modes + [pair for pair in best if height(pair.mean) > lowest]


def _weighed(whole: Likelihood, modes: list[Normal], tolerance: float) -> WeightedSample:
    def log_density(points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, -(-len(points) // 256))
        return np.concatenate([whole.values(part, 0.0) for part in parts]) + whole.space.log_prior(points)

    count = np.clip(min(10 / tolerance**2, MOST_FILTERED / whole.filter.ends[-1]), 1200, 60_000)
    return mixture_sample(log_density, modes, int(count))
