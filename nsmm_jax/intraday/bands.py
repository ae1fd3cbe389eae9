"""Intervals around estimates, as columns of a table."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nsmm_jax.runtime.digits import Z_95
from nsmm_jax.runtime.errors import require_level

BATCHES = 20


def normal_band(prefix: str, middle: np.ndarray, sd: np.ndarray, level: float) -> dict[str, np.ndarray]:
    """Both ends of an interval, under labels such as "spread_5%"."""
    require_level(level)
    shares = (1 - level) / 2, (1 + level) / 2
    return {f"{prefix}{100 * share:g}%": middle + ndtri(share) * sd for share in shares}


def lognormal_band(
    prefix: str, middle: np.ndarray, log_sd: np.ndarray, level: float
) -> dict[str, np.ndarray]:
    ends = normal_band(prefix, np.zeros(()), log_sd, level)
    return {label: middle * np.exp(end) for label, end in ends.items()}


def mean_spreads(spread: np.ndarray, group: np.ndarray, doubt: float, level: float) -> dict[str, np.ndarray]:
    """In groups 0, 1, ... of trades. `doubt` is the relative sd that all of them share."""
    mean, se = Groups(group).ratios(spread, np.ones(len(spread)))
    relative = np.hypot(se / np.where(mean > 0, mean, 1.0), doubt)
    return {"spread": mean, **lognormal_band("spread_", mean, relative, level)}


def relative_sd(summary: pd.DataFrame, name: str) -> float:
    """Of a row of a fit's summary, from its 90% interval, which holds all that the fit is unsure of."""
    low, mean, high = summary.loc[name, ["5%", "mean", "95%"]]
    return float((high - low) / (2 * Z_95 * mean)) if mean > 0 else 0.0


def shared_doubt(summary: pd.DataFrame, spread: np.ndarray) -> float:
    """The relative sd of the spread that all groups of trades share: the fit's, less the trades' scatter."""
    mean, scatter = Groups(np.zeros(len(spread), int)).ratios(spread, np.ones(len(spread)))
    own = scatter.item() / mean.item() if mean > 0 else 0.0
    return max(relative_sd(summary, "spread") ** 2 - own**2, 0.0) ** 0.5


class Groups:
    """Trades in groups 0, 1, .... Neighbours are dependent, so errors are from the scatter of batches."""

    def __init__(self, group: np.ndarray) -> None:
        self.counts, order = np.bincount(group), np.argsort(group, kind="stable")
        rank = np.empty(len(group), int)
        rank[order] = np.arange(len(group)) - (np.cumsum(self.counts) - self.counts)[group[order]]
        self.batch = group * BATCHES + rank * BATCHES // self.counts[group]

    def ratios(self, above: np.ndarray, below: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Σ above / Σ below in each, and its standard error; NaN where there is nothing to divide by."""
        tops, bottoms = (
            np.bincount(self.batch, each, len(self.counts) * BATCHES).reshape(-1, BATCHES)
            for each in (above, below)
        )
        total, used = bottoms.sum(axis=1), np.minimum(self.counts, BATCHES)
        total = np.where(total > 0, total, np.nan)
        ratio = tops.sum(axis=1) / total
        scatter = np.square(tops - ratio[:, None] * bottoms).sum(axis=1) * used / np.maximum(used - 1, 1)
        return ratio, np.sqrt(scatter) / total
