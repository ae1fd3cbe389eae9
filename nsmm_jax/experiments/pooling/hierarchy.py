"""One quantity in many groups: θ ~ Normal(μ, τ) in each, with μ normal and τ half-Cauchy.

Each group's likelihood for its θ is normal, so all is in closed form given τ, which is summed over a grid.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

TAU_SCALE = 0.25  # of the prior's sd
TAUS = np.geomspace(1e-3, 30, 120)[:, None]  # in that scale


class Law(NamedTuple):
    """A normal law, or one for each group."""

    mean: np.ndarray
    sd: np.ndarray


class Hierarchy(NamedTuple):
    others: Law  # [group] what the other groups say of this one's θ
    pooled: Law  # [group] θ given every group
    centre: Law  # μ
    between: float  # τ's posterior median


def solve_hierarchy(estimates: np.ndarray, precisions: np.ndarray, prior: Law) -> Hierarchy:
    """From each group's likelihood, whose precision may be 0, and the `prior` of μ."""
    estimates, taus = estimates - prior.mean, TAU_SCALE * prior.sd * TAUS
    weights = precisions / (1 + precisions * taus**2)  # [τ, group], as evidence on μ
    total, pull = weights.sum(axis=1, keepdims=True) + prior.sd**-2, (weights @ estimates)[:, None]
    misfit = np.log1p(precisions * taus**2) + weights * estimates**2
    log_likelihood = (pull**2 / total - np.log(total) - misfit.sum(axis=1, keepdims=True)) / 2
    chances = softmax(log_likelihood + np.log(TAUS / (1 + TAUS**2)))[:, 0]

    def mixed(means: np.ndarray, variances: np.ndarray) -> Law:
        mean = chances @ means
        return Law(prior.mean + mean, np.sqrt(chances @ (variances + np.square(means - mean))))

    mean, variance = (pull - weights * estimates) / (total - weights), 1 / (total - weights) + taus**2
    precision = 1 / variance + precisions
    return Hierarchy(
        others=mixed(mean, variance),
        pooled=mixed((mean / variance + precisions * estimates) / precision, 1 / precision),
        centre=mixed((pull / total)[:, 0], 1 / total[:, 0]),
        between=float(taus[np.searchsorted(chances.cumsum(), 0.5), 0]),
    )
