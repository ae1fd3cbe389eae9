"""Trades' sizes, and the ranges into which tables sort them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import column
from nsmm_jax.runtime.errors import InputError

SIZE_BUCKETS = (100, 500, 1000, 5000, 10000)  # for shares
Buckets = Sequence[float] | None  # upper limits, or None for some that suit the trades


def sizes(trades: pd.DataFrame) -> np.ndarray:
    """NaN where a trade has none."""
    size = column(trades, "size")
    return np.where(np.isfinite(size) & (size > 0), size, np.nan)


def size_ranges(size: np.ndarray, buckets: Buckets) -> tuple[list[str], np.ndarray]:
    """The labels of the ranges that hold any of these sizes, and each size's place among those."""
    buckets = _suited_to(size) if buckets is None else buckets
    edges = np.array([0, *buckets, np.inf], float)
    if not np.all(np.diff(edges) > 0):
        raise InputError(
            f"The buckets must be positive sizes in rising order, such as (100, 500), not {buckets}."
        )
    labels = [
        f"{low:,.10g} < size" + f" ≤ {high:,.10g}" * bool(high < np.inf) for low, high in pairwise(edges)
    ]
    used, place = np.unique(np.searchsorted(edges, size) - 1, return_inverse=True)
    return [labels[each] for each in used], place


def _suited_to(size: np.ndarray) -> Sequence[float]:
    """SIZE_BUCKETS, unless nearly all sizes lie at one end of them, as coins' and contracts' do."""
    low, high = np.quantile(size, [0.01, 0.99], method="lower") if len(size) else (0, 0)
    if low < high and (high < SIZE_BUCKETS[0] or low > SIZE_BUCKETS[-1]):
        return [10.0**power for power in range(math.ceil(math.log10(low)), math.ceil(math.log10(high)) + 1)]
    return SIZE_BUCKETS
