"""Intervals around estimates, as columns of a table."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nsmm_jax.runtime.errors import require_level

BATCHES = 20


def normal_ends(level: float) -> dict[str, float]:
    """The standard normal's quantiles at both ends of an interval, under labels such as "5%"."""
    require_level(level)
    return {f"{100 * share:g}%": float(ndtri(share)) for share in ((1 - level) / 2, (1 + level) / 2)}


def lognormal_band(
    prefix: str, middle: np.ndarray, log_sd: np.ndarray, level: float
) -> dict[str, np.ndarray]:
    return {prefix + label: middle * np.exp(z * log_sd) for label, z in normal_ends(level).items()}


def mean_spreads(spread: np.ndarray, group: np.ndarray, doubt: float, level: float) -> dict[str, np.ndarray]:
    """In groups 0, 1, ... of trades. `doubt` is the relative sd of the whole tape's, which all share."""
    mean, se = ratios(spread, np.ones(len(spread)), group)
    relative = np.hypot(se / np.where(mean > 0, mean, 1.0), doubt)
    return {"spread": mean, **lognormal_band("spread_", mean, relative, level)}


def relative_sd(summary: pd.DataFrame, name: str) -> float:
    """Of a row of a fit's summary, from its 90% interval, which holds all that the fit is unsure of."""
    low, mean, high = summary.loc[name, ["5%", "mean", "95%"]]
    return float((high - low) / (2 * ndtri(0.95) * mean)) if mean > 0 else 0.0


def ratios(above: np.ndarray, below: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Σ above / Σ below in groups 0, 1, ..., and its standard error; NaN where there is nothing to divide by.

    Neighbouring trades are dependent, so the error is from the scatter of batches of them.
    """
    counts, order = np.bincount(group), np.argsort(group, kind="stable")
    rank = np.empty(len(group), int)
    rank[order] = np.arange(len(group)) - (np.cumsum(counts) - counts)[group[order]]
    batch = group * BATCHES + rank * BATCHES // counts[group]
    tops, bottoms = (
        np.bincount(batch, each, len(counts) * BATCHES).reshape(-1, BATCHES) for each in (above, below)
    )
    total, used = bottoms.sum(axis=1), np.minimum(counts, BATCHES)
    total = np.where(total > 0, total, np.nan)
    ratio = tops.sum(axis=1) / total
    scatter = np.square(tops - ratio[:, None] * bottoms).sum(axis=1) * used / np.maximum(used - 1, 1)
    return ratio, np.sqrt(scatter) / total
