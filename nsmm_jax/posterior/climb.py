"""Newton's method for the posterior's peak, with derivatives from one pass over a star of nodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LONGEST_ARM = 0.4  # finite differences stay this local, in coordinates
LONGEST_STEP = 1.5
WIDEST_SD = 3.0
WEAKEST = 0.1  # the least curvature in any direction, as a share of that along the arms
MOST_STEPS = 60


class Peak(NamedTuple):
    """A normal approximation, in coordinates."""

    point: np.ndarray
    covariance: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    def arms(self, sds: float = 1.0, longest: float = LONGEST_ARM) -> np.ndarray:
        """[arm, axis]: `sds` standard deviations along each principal axis."""
        variances, axes = np.linalg.eigh(self.covariance)
        axes[np.abs(axes) < 1e-9] = 0.0
        return (axes * np.minimum(sds * np.sqrt(variances), longest)).T


def star(point: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """The centre, each arm added, then each arm subtracted."""
    return np.concatenate([point[None], point + arms, point - arms])


def corners(point: np.ndarray, arms: np.ndarray, apart: np.ndarray | bool = False) -> np.ndarray:
    """[node, axis]: the sum of each pair of arms that interact."""
    one, other = _pairs(arms, apart)
    return point + arms[one] + arms[other]


def _pairs(arms: np.ndarray, apart: np.ndarray | bool) -> tuple[np.ndarray, ...]:
    coupled = _coupled(arms, apart)
    return np.nonzero(np.triu(np.outer(coupled, coupled), 1))


def _coupled(arms: np.ndarray, apart: np.ndarray | bool) -> np.ndarray:
    return ~np.any((arms != 0) & apart, axis=1)


def differences(at_star: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[arm, ...]: the slope and the downward curvature along each arm, from values at a `star`."""
    up, down = np.split(at_star[1:], 2)
    return (up - down) / 2, 2 * at_star[0] - up - down


def quadratic_through(nodes: np.ndarray, values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[point, ...] from `values` [node, ...] at a `star` and its `corners`. Other arms do not interact."""
    size = nodes.shape[1]
    along = np.linalg.solve((nodes[1 : size + 1] - nodes[0]).T, (np.vstack([nodes, points]) - nodes[0]).T)
    along = np.vstack([np.ones(along.shape[1]), along])
    terms = (along[:, None] * along)[np.triu_indices(size + 1)].T
    weights = terms[len(nodes) :] @ np.linalg.pinv(terms[: len(nodes)])
    return np.einsum("pn,n...->p...", weights, values)


def newton_step(
    point: np.ndarray,
    arms: np.ndarray,
    binned: np.ndarray,
    log_prior: np.ndarray,
    apart: np.ndarray | bool = False,
) -> tuple[Peak, float]:
    """The peak of the local quadratic, and its distance in standard deviations.

    `binned` is the log-likelihood [star node, bin of trades]. A star measures curvature along its
    arms only; how they interact comes from the correlation of the bins' scores, unless more rows hold
    their `corners`. The axes that are `apart` interact so little that this would only add noise.
    """
    binned, at_corners = np.split(binned, [2 * len(arms) + 1])
    scores, bends = differences(binned)
    prior_slope, prior_bend = differences(log_prior)
    centred = scores - scores.mean(axis=1, keepdims=True)
    # A few bins with jumps must not decide the correlation.
    most = 4 * np.quantile(np.abs(centred), 0.8, axis=1, keepdims=True) + 1e-12
    centred /= np.maximum(np.abs(centred / most).max(axis=0), 1)
    information = centred @ centred.T + 1e-12 * np.eye(len(arms))
    coupled = _coupled(arms, apart)
    information *= np.outer(coupled, coupled) | np.eye(len(arms), dtype=bool)
    spread = np.diag(information)
    bend = np.maximum(bends.sum(axis=1), 0.02 * spread)
    trust = binned.shape[1] / (binned.shape[1] + len(arms))
    correlation = trust * information / np.sqrt(np.outer(spread, spread)) + (1 - trust) * np.eye(len(arms))
    if len(at_corners):
        (one, other), heights = _pairs(arms, apart), binned.sum(axis=1)
        twists = heights[1 + one] + heights[1 + other] - heights[0] - at_corners.sum(axis=1)
        correlation[one, other] = correlation[other, one] = twists / np.sqrt(bend[one] * bend[other])
        strengths, axes = np.linalg.eigh(correlation)
        correlation = axes * np.maximum(strengths, WEAKEST) @ axes.T
    least = np.square(arms).sum(axis=1) / WIDEST_SD**2
    hessian = correlation * np.sqrt(np.outer(bend, bend)) + np.diag(np.maximum(prior_bend, least))
    slope, inverse = scores.sum(axis=1) + prior_slope, np.linalg.inv(hessian)
    return Peak(point + arms.T @ inverse @ slope, arms.T @ inverse @ arms), float(
        np.sqrt(slope @ inverse @ slope)
    )


def climb(
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    log_prior: Callable[[np.ndarray], np.ndarray],
    start: Peak,
    sds: float,
    coordinates: float = 0.0,
    apart: np.ndarray | bool = False,
    cornered: bool = False,
) -> Peak:
    """Climb until the next step is under `sds` standard deviations or `coordinates` on every axis."""
    point, best, best_height, peak = start.point, start, -np.inf, start
    for _ in range(MOST_STEPS if len(point) else 0):
        arms = peak.arms()
        nodes = star(point, arms)
        binned = log_likelihood(np.concatenate([nodes, corners(point, arms, apart)]) if cornered else nodes)
        prior = log_prior(nodes)
        height = binned[0].sum() + prior[0]
        if height < best_height - 0.1:
            point = (best.point + point) / 2
            if np.all(np.abs(point - best.point) < sds * best.sd):
                return best
            continue
        peak, distance = newton_step(point, arms, binned, prior, apart)
        best, best_height, step = Peak(point, peak.covariance), height, peak.point - point
        near = distance < sds or np.all(
            np.abs(step) < np.maximum(coordinates, np.where(apart, 3, sds) * peak.sd) * (coordinates > 0)
        )
        if near and np.abs(step).max() < LONGEST_STEP:
            return peak
        point = point + np.where(
            apart, np.clip(step, -LONGEST_STEP, LONGEST_STEP), step * _within_reach(step * ~np.asarray(apart))
        )
    return best


def _within_reach(step: np.ndarray) -> float:
    return LONGEST_STEP / max(np.abs(step).max(), LONGEST_STEP)
