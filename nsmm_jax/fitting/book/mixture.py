"""Importance sampling from an adaptive mixture of Student laws, for a curved posterior in many dimensions.

On 200 trades the book model's 18 parameters get three to six times the effective points of a single law.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from nsmm_jax.posterior.importance import WeightedSample, pareto_smoothed
from nsmm_jax.posterior.normal import Normal, weighted_normal

FREEDOM = 12  # degrees, of each part
PARTS, ROUNDS, EM_STEPS = 4, 6, 6

Mixture = list[tuple[float, Normal]]


def mixture_sample(
    log_density: Callable[[np.ndarray], np.ndarray], near: Normal, count: int
) -> WeightedSample:
    """`count` points in all. Each round's mixture is fitted to all the points before it, and each point is
    weighed against the mean of all the rounds' mixtures (Cornuet and others, 2012).
    """
    rng, size = np.random.default_rng(0), len(near.mean)
    mixtures: list[Mixture] = [[(1.0, near._replace(covariance=1.5 * near.covariance))]]
    points, heights = np.zeros((0, size)), np.zeros(0)
    for _ in range(ROUNDS):
        fresh = _draw(rng, mixtures[-1], count // ROUNDS)
        points = np.vstack([points, fresh])
        heights = np.append(heights, np.nan_to_num(log_density(fresh), nan=-1e300, neginf=-1e300))
        every = [(share / len(mixtures), part) for mixture in mixtures for share, part in mixture]
        log_weights = heights - logsumexp(_log_densities(every, points), axis=0)
        smoothed, pareto_k = pareto_smoothed(log_weights)
        mixtures.append(_fitted(rng, points, softmax(0.8 * smoothed)))
    return WeightedSample(
        points, softmax(smoothed), float(logsumexp(smoothed) - np.log(len(points))), pareto_k
    )


def _fitted(rng: np.random.Generator, points: np.ndarray, weights: np.ndarray) -> Mixture:
    """By weighted EM. A part that few points speak for keeps the whole sample's covariance."""
    whole, size = weighted_normal(points, weights), points.shape[1]
    starts = points[rng.choice(len(points), PARTS, p=weights)]
    mixture = [(1 / PARTS, whole._replace(mean=(start + whole.mean) / 2)) for start in starts]
    for _ in range(EM_STEPS):
        shares, mixture = softmax(_log_densities(mixture, points), axis=0) * weights + 1e-300, []
        for share in shares:
            part, effective = weighted_normal(points, share / share.sum()), share.sum() ** 2 / (share @ share)
            own = effective / (effective + 2 * size)
            mixture.append(
                (share.sum(), part._replace(covariance=own * part.covariance + (1 - own) * whole.covariance))
            )
    return mixture


def _draw(rng: np.random.Generator, mixture: Mixture, count: int) -> np.ndarray:
    shares = np.array([share for share, _ in mixture])
    standard = rng.normal(size=(count, len(mixture[0][1].mean))) * np.sqrt(
        FREEDOM / rng.chisquare(FREEDOM, (count, 1))
    )
    groups = np.split(standard, rng.multinomial(count, shares / shares.sum()).cumsum()[:-1])
    return np.vstack(
        [part.mean + group @ part.root for group, (_, part) in zip(groups, mixture, strict=True)]
    )


def _log_densities(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """[part, point], each times its share."""
    size, rows = points.shape[1], []
    constant = gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
    for share, part in mixture:
        root = part.root
        squares = np.square((points - part.mean) @ np.linalg.inv(root)).sum(axis=1)
        scale = np.log(share) + constant - np.linalg.slogdet(root)[1]
        rows.append(scale - (FREEDOM + size) / 2 * np.log1p(squares / FREEDOM))
    return np.array(rows)
