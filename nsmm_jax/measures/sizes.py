"""Trades' sizes, and the ranges into which tables sort them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from nsmm_jax.measures.sampling import column
from nsmm_jax.runtime.errors import InputError

SIZE_BUCKETS = (100, 500, 1000, 5000, 10000)


def sizes(trades: pd.DataFrame) -> np.ndarray:
    """NaN where a trade has none."""
    size = column(trades, "size")
    return np.where(np.isfinite(size) & (size > 0), size, np.nan)


def size_ranges(size: np.ndarray, buckets: Sequence[float]) -> tuple[list[str], np.ndarray]:
    """The labels of the ranges that hold any of these sizes, and each size's place among those."""
    edges = np.array([0, *buckets, np.inf], float)
    if not np.all(np.diff(edges) > 0):
        raise InputError(
            f"The buckets must be positive sizes in rising order, such as (100, 500), not {buckets}."
        )
    labels = [f"{low:,g} < size" + f" ≤ {high:,g}" * bool(high < np.inf) for low, high in pairwise(edges)]
    used, place = np.unique(np.searchsorted(edges, size) - 1, return_inverse=True)
    return [labels[each] for each in used], place
