"""From the mode to a weighted sample of the posterior.

Nodes around the mode give a surrogate for the log-likelihood, whose posterior is sampled by importance.
While the surrogate is unsure of that posterior, draws from it join the nodes. If it stays too rough, the
filter itself weighs the sample again.
"""

import math
from typing import NamedTuple

import numpy as np

from nsmm_jax.posterior.importance import WeightedSample, importance_sample, reweighed
from nsmm_jax.posterior.mode import find_mode
from nsmm_jax.posterior.nodes import Nodes
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.refinement import Refined
from nsmm_jax.posterior.surrogate import Surrogate

CHEAP_POINTS = 768, 4096  # to adapt, and to keep, where the surrogate weighs them
FIRST_NOISE = 0.05  # see `Surrogate`
MOST_ROUNDS, MOST_ANCHORS = 5, 3
DRAWS = 48  # over which the surrogate's error is averaged
STRETCHED = 1.3  # later nodes lie this much further out than draws, to test the tails
NODE_TRADES = 2000  # filtered for all the nodes, at a tolerance of 1, after which no more are added
GROSS = 3.5  # tolerances: an error this large gets a second round regardless
MISSHAPEN = 0.35  # a surrogate's error in sd, over its gradient's, however many nodes it has
WEIGHED, WEIGHED_TRADES = 6, 40_000  # points that the filter weighs, and trades in all, at a tolerance of 1
FEWEST_WEIGHED = 100


class Integral(NamedTuple):
    sample: WeightedSample
    surrogate: Surrogate
    nodes: int
    error: float  # in sd


def integrate(refined: Refined, tolerance: float) -> Integral:
    nodes = Nodes(refined, tolerance)
    sample, surrogate, count, error = _by_surrogate(nodes, refined.normal, tolerance)
    # Over a posterior so wide the lattice's error is not straight either, so a finer one does the weighing.
    whole = nodes.likelihood._replace(sample=refined.whole, cell=nodes.cell / 2)
    misshapen = MISSHAPEN * surrogate.noise.mean()
    weighed = int(min(WEIGHED / tolerance, WEIGHED_TRADES / whole.sample.sizes.sum()) / tolerance)
    if misshapen > tolerance and weighed > max(WEIGHED / misshapen**2, FEWEST_WEIGHED):
        sample = reweighed(sample, lambda points: whole.values(points) - surrogate(points), weighed)
        return Integral(sample, surrogate, count + weighed, float(sample.effective**-0.5))
    in_mean, in_sd = nodes.errors(sample.normal)
    return Integral(sample, surrogate, count, float(max(np.hypot(error, in_mean), in_sd, misshapen)))


def _by_surrogate(nodes: Nodes, normal: Normal, tolerance: float) -> Integral:
    surrogate = nodes.surrogate(normal, np.full(len(normal.mean), FIRST_NOISE))
    # The search's curvature can be far too sharp, so the surrogate is standardised again by its own.
    for _ in range(3):
        before, normal = normal, _laplace(surrogate, normal)
        if np.all(normal.sd < 1.5 * before.sd):
            break
        surrogate = nodes.surrogate(normal, surrogate.noise)

    anchors = 0
    for turn in range(MOST_ROUNDS + 1):
        surrogate = nodes.surrogate(normal, surrogate.noise)
        while anchors < MOST_ANCHORS and nodes.move_anchor(normal, tolerance):
            surrogate, anchors = nodes.surrogate(normal, surrogate.noise), anchors + 1
            normal = _laplace(surrogate, normal)
        found, count = (sample := _sampled(surrogate, normal)).normal, len(nodes.points)
        # A polynomial that fits its first nodes badly must also hold still as fresh ones join them.
        moved = np.abs([(found.mean - normal.mean) / found.sd, np.log(found.sd / normal.sd)]).max()
        error = max(surrogate.error(sample.resampled(DRAWS)), moved / 2 if turn else surrogate.noise.max())
        # More nodes cannot mend what the polynomial lacks.
        floor = 2 * MISSHAPEN * surrogate.noise.mean() if turn else 0
        if error < max(tolerance, floor) or not (more := _more_nodes(nodes, turn, error, tolerance)):
            break
        nodes.add(found.mean + STRETCHED * (sample.resampled(more, turn) - found.mean))
        normal = _restrained(found, normal)
    return Integral(sample, surrogate, count, error)


def _more_nodes(nodes: Nodes, turn: int, error: float, tolerance: float) -> int:
    """An even number that grows with the error. The first round is small, and the rest have a budget."""
    count = len(nodes.points)
    left = NODE_TRADES / tolerance**2 / nodes.sample.sizes.sum() - count
    owed = turn == 0 or (turn == 1 and error > GROSS * tolerance)
    most = max(min(left, count) if 0 < turn < MOST_ROUNDS else 0, count / 3 * owed)
    return 2 * math.ceil(min(max(count * (error / tolerance - 1), 2), most) / 2)


def _sampled(surrogate: Surrogate, near: Normal) -> WeightedSample:
    def log_density(points: np.ndarray) -> np.ndarray:
        return surrogate(points) + surrogate.space.log_prior(points)

    return importance_sample(log_density, _laplace(surrogate, near), CHEAP_POINTS)


def _laplace(surrogate: Surrogate, near: Normal) -> Normal:
    return _restrained(find_mode(surrogate.objective, surrogate.space, near.mean, 0.1), near)


def _restrained(found: Normal, before: Normal) -> Normal:
    """`found`, but in no direction more than about three times as wide or as narrow as `before`."""
    root = before.root
    values, vectors = np.linalg.eigh(np.linalg.solve(root.T, np.linalg.solve(root.T, found.covariance).T))
    axes = root.T @ vectors
    return Normal(found.mean, axes * np.clip(values, 0.1, 10) @ axes.T)
