"""From the mode to a weighted sample of the posterior.

Nodes around the mode give a surrogate for the log-likelihood, whose posterior is sampled by importance.
Unless the likelihood is plainly a parabola, draws from that posterior test the surrogate and then join
its nodes. If it stays too rough, the filter itself weighs the sample again.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.posterior.importance import WeightedSample, importance_sample, reweighed
from nsmm_jax.posterior.mode import find_mode
from nsmm_jax.posterior.nodes import ARM, FIRST_NOISE, Nodes
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.refinement import Refined
from nsmm_jax.posterior.surrogate import Surrogate

CHEAP_POINTS = 768, 4096  # to adapt, and to keep, where the surrogate weighs them
MOST_ROUNDS = 4
NODE_TRADES = 1500  # filtered for all the nodes, at a tolerance of 1, after which no more are added
MISSHAPEN = 0.35  # a surrogate's error in sd, over its gradient's, however many nodes it has
WEIGHED, WEIGHED_TRADES = 6, 40_000  # points that the filter weighs, and trades in all, at a tolerance of 1
FEWEST_WEIGHED = 100


class Integral(NamedTuple):
    sample: WeightedSample
    surrogate: Surrogate
    nodes: int
    error: float  # in sd


class _Estimate(NamedTuple):
    normal: Normal  # of the posterior, roughly
    noise: float  # how far the surrogate's gradient misses
    error: float  # in sd; infinite until it has been tested


def integrate(refined: Refined, tolerance: float) -> Integral:
    nodes = Nodes(refined, tolerance)
    nodes.add_star(refined.normal, tolerance)
    normal, noise, error = _from_star(nodes, refined.normal)
    surrogate, size = nodes.surrogate(normal, noise), len(normal.mean)
    for turn in range(MOST_ROUNDS):
        if error < tolerance or (nodes.filtered > NODE_TRADES / tolerance**2 and np.isfinite(error)):
            break
        sample = _sampled(surrogate, normal, CHEAP_POINTS[0])
        fresh, normal = (
            sample.resampled((size + 3) * 2 ** max(turn - 1, 0), turn),
            _restrained(sample.normal, normal),
        )
        # The mean size, scaled as for a normal law, since one wild node should not decide.
        misses = 1.25 * np.abs(surrogate.misses(fresh, nodes.add(fresh, normal))).mean(axis=0)
        noise, error = max(FIRST_NOISE, misses.mean()), misses.max() / np.sqrt(len(nodes.points) - size)
        surrogate = nodes.surrogate(normal, noise)

    sample, misshapen = _sampled(surrogate, normal, CHEAP_POINTS[1]), MISSHAPEN * noise
    weighed = int(min(WEIGHED / tolerance, WEIGHED_TRADES / refined.whole.sample.sizes.sum()) / tolerance)
    if misshapen > tolerance and weighed > max(WEIGHED / misshapen**2, FEWEST_WEIGHED):
        sample = reweighed(sample, lambda points: refined.whole.values(points) - surrogate(points), weighed)
        return Integral(sample, surrogate, len(nodes.points) + weighed, float(sample.effective**-0.5))
    return Integral(
        sample, surrogate, len(nodes.points), float(max(np.hypot(error, max(nodes.errors)), misshapen))
    )


def _from_star(nodes: Nodes, normal: Normal) -> _Estimate:
    """The search's curvature can be far too sharp, so the surrogate is standardised again by its own."""
    skew = float(np.linalg.norm(nodes.surrogate(normal).skew))
    noise = max(FIRST_NOISE, 3 * skew)
    for _ in range(3):
        before, normal = normal, _laplace(nodes.surrogate(normal, noise), normal)
        if np.all(normal.sd < 1.5 * before.sd):
            break
    strayed = np.abs((normal.mean - nodes.points[0]) / normal.sd).max() > 2 * ARM
    return _Estimate(normal, noise, np.inf if nodes.short or strayed else skew)


def _sampled(surrogate: Surrogate, near: Normal, kept: int) -> WeightedSample:
    def log_density(points: np.ndarray) -> np.ndarray:
        return surrogate(points) + surrogate.space.log_prior(points)

    return importance_sample(log_density, _laplace(surrogate, near), (CHEAP_POINTS[0], kept))


def _laplace(surrogate: Surrogate, near: Normal) -> Normal:
    return _restrained(find_mode(surrogate.objective, surrogate.space, near.mean, 0.1), near)


def _restrained(found: Normal, before: Normal) -> Normal:
    """`found`, but in no direction more than about three times as wide or as narrow as `before`."""
    root = before.root
    values, vectors = np.linalg.eigh(np.linalg.solve(root.T, np.linalg.solve(root.T, found.covariance).T))
    axes = root.T @ vectors
    return Normal(found.mean, axes * np.clip(values, 0.1, 10) @ axes.T)
