"""From two lattices to a cell of zero. A lattice's error falls as the square of its cell."""

from typing import TypeVar

import jax
import numpy as np

from nsmm_jax.lattice.passes import named

T = TypeVar("T")


def limit(coarse: T, fine: T) -> T:
    """Richardson's, for every array in results at some cell and at half of it."""
    return jax.tree.map(lambda far, near: near + (near - far) / 3, coarse, fine)


def guarded_limit(coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """The same for [point, ..., field of Reading], except at points where the lattices are too far apart."""
    far, near = (named(sums).log_likelihood.reshape(len(sums), -1).sum(axis=1) for sums in (coarse, fine))
    apart = np.abs(near - far) > 0.02 * np.abs(near) + 3
    return np.where(apart, fine.T, limit(coarse, fine).T).T
