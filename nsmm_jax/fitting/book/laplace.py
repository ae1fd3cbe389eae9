"""The posterior of the book model's parameters, as a normal law around its mode.

The likelihood counts for a thousand trades at most, so a few thousand tell where the mode is, and the
spread and σ hardly depend on the rest of the posterior. A `tolerance` below the usual one corrects the
normal law by importance sampling.
"""

import itertools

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
MOST_FILTERED = 20_000_000  # trades, over all the points


@one_blas_thread()
def laplace(space: Space, filter: SideFilter, start: np.ndarray, tolerance: float, power: float) -> Posterior:
    """For the likelihood to this `power`. The log evidence is for the whole likelihood."""
    whole = sample = Likelihood(space, filter, power)
    if (count := int(filter.ends[-1])) > PIECES * PIECE:
        spans = [(rows[0], rows[-1] + 1) for rows in even_stretches(count, PIECES, PIECE)]
        excerpt = SideFilter(filter.model, filter.excerpt(spans).trades)
        sample = Likelihood(space, excerpt, power * count / excerpt.ends[-1])

    def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        table = sample.table(point, 0.0)
        return table[:, VALUE].sum(), table[:, SCORES].sum(axis=0), sample.information(table)

    mode = find_mode(objective, space, start, 2 * tolerance).mean if len(space) else start
    table = whole.table(mode, 0.0).copy()
    table[:, VALUE] /= power
    information, (slope, bend) = whole.information(table), space.log_prior.derivatives(mode)
    bend = bend + 1e-3 * np.eye(len(space))  # a flat prior on what the tape does not show
    normal = Normal(mode, np.linalg.inv(information + bend))
    evidence = table[:, VALUE].sum() + space.log_prior(mode)
    evidence -= np.linalg.slogdet((information / power + bend) / (2 * np.pi))[1] / 2

    if tolerance < TOLERANCE and len(space):
        draws = _weighed(whole, _modes(objective, space, normal), tolerance)
        draws = draws if power == 1 else draws._replace(log_evidence=float(evidence))
        error = draws.effective**-0.5
    else:
        points = mode + balanced_normals(POINTS, len(space), 0) @ normal.root if len(space) else mode[None]
        draws = WeightedSample(points, np.full(len(points), 1 / len(points)), float(evidence), 0.0)
        error = float(normal.shift(table[:, SCORES].sum(axis=0) + slope).max(initial=0))
    readings = np.tile(table[:, READINGS].sum(axis=0), (len(draws.points), 1))
    slopes, accuracy = (
        np.zeros((len(space), readings.shape[1])),
        Accuracy(0.0, 1, 0.0, error, 0.0, 0, draws.pareto_k or None),
    )
    return summarised(
        space, draws, readings, 0.0, filter.ends, table[:, READINGS], table[:, SCORES], slopes, accuracy
    )


def _modes(objective: Objective, space: Space, first: Normal) -> list[Normal]:
    """`first`, and wherever else the posterior is still high when one axis is pulled far from there.

    A few hundred trades often bear a second reading, as a mode of its own or as a long shelf.
    """
    modes, lowest = [first], objective(first.mean)[0] + space.log_prior(first.mean) - NEGLIGIBLE
    for axis, side in itertools.product(np.eye(len(space)), (-1, 1)):
        aim, stiffness = first.mean + side * PULL * first.sd * axis, axis / (GIVE * first.sd) ** 2

        def pulled(point: np.ndarray, aim: np.ndarray = aim, stiffness: np.ndarray = stiffness) -> tuple:
            (value, slope, curvature), force = objective(point), stiffness * (aim - point)
            return value - force @ (aim - point) / 2, slope + force, curvature + np.diag(stiffness)

        found = find_mode(pulled, space, aim, 0.3)
        apart = min(np.abs((found.mean - mode.mean) / first.sd).max() for mode in modes)
        if apart > PULL / 2 and objective(found.mean)[0] + space.log_prior(found.mean) > lowest:
            modes.append(found)
    return modes


def _weighed(whole: Likelihood, modes: list[Normal], tolerance: float) -> WeightedSample:
    def log_density(points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, -(-len(points) // 256))
        return np.concatenate([whole.values(part, 0.0) for part in parts]) + whole.space.log_prior(points)

    count = np.clip(min(10 / tolerance**2, MOST_FILTERED / whole.filter.ends[-1]), 1200, 60_000)
    return mixture_sample(log_density, modes, int(count))
