"""From two lattices to a cell of zero. A lattice's error falls as the square of its cell."""

from typing import Any

import numpy as np

from nsmm_jax.lattice.filter import Filter
from nsmm_jax.models.base import Params


def limit(coarse: Any, fine: Any) -> Any:
    """Richardson's, from results at some cell and at half of it."""
    return fine + (fine - coarse) / 3


def guarded_limit(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """The same for [stretch, column], whose first column is the log-likelihood.

    A stretch that only the coarse lattice finds all but impossible would become a gain, so it is left alone.
    """
    apart = np.abs(fine - coarse)[:, :1] > 0.1 * np.abs(fine[:, :1]) + 3
    return np.where(apart, fine, limit(coarse, fine))


def extrapolated(filter: Filter, params: Params, cell: float) -> np.ndarray:
    """[node, stretch]: the log-likelihood, from `cell` and twice that. An exact filter's cell is 0."""
    fine = filter.log_likelihood(params, cell)
    coarse = filter.log_likelihood(params, 2 * cell) if cell else fine
    return guarded_limit(coarse.reshape(-1, 1), fine.reshape(-1, 1)).reshape(fine.shape)
