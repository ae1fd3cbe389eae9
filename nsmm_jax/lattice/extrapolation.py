"""From two lattices to a cell of zero. A lattice's error falls as the square of its cell."""

from typing import Any

import numpy as np


def limit(coarse: Any, fine: Any) -> Any:
    """Richardson's, from results at some cell and at half of it."""
    return fine + (fine - coarse) / 3


def guarded_limit(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """The same for [stretch, column], whose first column is the log-likelihood.

    A stretch that only the coarse lattice finds all but impossible would become a gain, so it is left alone.
    """
    apart = np.abs(fine - coarse)[:, :1] > 0.1 * np.abs(fine[:, :1]) + 3
    return np.where(apart, fine, limit(coarse, fine))
