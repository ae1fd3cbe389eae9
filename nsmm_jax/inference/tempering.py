"""Sequential Monte Carlo, for a posterior in many parameters that is far from normal.

Particles start from a rough guess q and pass through q^(1 − β) π^β as β rises to 1. At each stage they
are weighed, resampled, and moved by Metropolis steps that are fitted to their own scatter.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from nsmm_jax.inference.climb import Peak
from nsmm_jax.inference.importance import Cloud
from nsmm_jax.inference.posterior import resample, weighted_normal
from nsmm_jax.inference.space import Space
from nsmm_jax.lattice.passes import named

FREEDOM = 8.0  # of q, a Student's t twice as wide as the guess, since particles are slow to find tails
ACCEPTANCE = 0.35
MOST_STAGES, MOST_MOVES, KEPT_MOVES = 20, 8, 10


class Swarm(NamedTuple):
    points: np.ndarray  # [particle, axis]
    readings: np.ndarray  # [particle, field of Reading]
    log_start: np.ndarray  # log q
    log_ratio: np.ndarray  # log π − log q


def tempered(
    space: Space, evaluate: Callable[[np.ndarray], np.ndarray], start: Peak, particles: int
) -> tuple[Cloud, int]:
    """The posterior, and how many points were filtered. `evaluate` gives [point, field of Reading]."""
    from scipy.stats import multivariate_t  # slow to import

    rng, guess = np.random.default_rng(0), multivariate_t(start.point, 4 * start.covariance, FREEDOM)
    filtered, stride, power, log_evidence = 0, 0.7, 0.0, 0.0

    def swarm_at(points: np.ndarray) -> Swarm:
        nonlocal filtered
        filtered += len(points)
        readings, log_start = evaluate(points), guess.logpdf(points)
        log_posterior = named(readings).log_likelihood + space.log_prior(points)
        return Swarm(points, readings, log_start, log_posterior - log_start)

    def move(old: Swarm) -> tuple[Swarm, float]:
        """A step that would leave a normal with the swarm's scatter as it is, and the memory it wipes."""
        nonlocal stride
        normal = weighted_normal(old.points, np.full(particles, 1 / particles))
        root = np.linalg.cholesky(1.1 * normal.covariance + 0.01 * start.covariance)
        white = np.linalg.solve(root, (old.points - normal.point).T).T
        shaken = np.sqrt(1 - stride**2) * white + stride * rng.standard_normal(white.shape)
        new = swarm_at(normal.point + shaken @ root.T)
        gain = new.log_start - old.log_start + power * (new.log_ratio - old.log_ratio)
        taken = np.log(rng.random(particles)) < gain + np.sum(shaken**2 - white**2, axis=1) / 2
        wiped = taken.mean() * (1 - np.sqrt(1 - stride**2))
        stride = min(stride * np.exp(taken.mean() - ACCEPTANCE), 1.0)
        return Swarm(*(np.where(taken, a.T, b.T).T for a, b in zip(new, old, strict=True))), wiped

    swarm = swarm_at(guess.rvs(particles, rng).reshape(particles, -1))
    for stage in range(1, MOST_STAGES + 1):
        rise = _rise(swarm.log_ratio, 1 - power) if stage < MOST_STAGES else 1 - power
        log_evidence += logsumexp(rise * swarm.log_ratio) - np.log(particles)
        chosen = resample(softmax(rise * swarm.log_ratio), rng, particles)
        swarm, last, power, wiped = (
            Swarm(*(part[chosen] for part in swarm)),
            rise == 1 - power,
            power + rise,
            0.0,
        )
        for _ in range(MOST_MOVES):
            swarm, more = move(swarm)
            if (wiped := wiped + more) > 0.35:
                break
        if last:
            break
    kept = [swarm := move(swarm)[0] for _ in range(KEPT_MOVES)]
    points, readings, *_ = map(np.concatenate, zip(*kept, strict=True))
    return Cloud(points, np.full(len(points), 1 / len(points)), readings, log_evidence), filtered


def _rise(log_ratio: np.ndarray, left: float) -> float:
    """The rise in β, at most what is `left`, that halves the effective number of particles."""

    def excess(rise: float) -> float:
        return 1 / np.square(softmax(rise * log_ratio)).sum() - len(log_ratio) / 2

    return left if excess(left) >= 0 else brentq(excess, 0, left)
