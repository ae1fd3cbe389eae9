"""Draws from a space's prior, by inverting its table. That also serves a prior that is cut off."""

import numpy as np

from nsmm_jax.posterior.priors import NODES
from nsmm_jax.posterior.space import Space


def prior_points(space: Space, levels: np.ndarray) -> np.ndarray:
    """[draw, axis]: each axis's quantiles at `levels` [draw, axis], in the space's coordinates."""
    points = np.empty(levels.shape)
    for axis, direction in enumerate(np.eye(len(space))):
        log_density = space.log_prior(np.outer(NODES, direction))
        mass = np.exp(log_density - log_density.max()) * np.gradient(NODES)
        points[:, axis] = np.interp(levels[:, axis], (mass.cumsum() - mass / 2) / mass.sum(), NODES)
    return points
