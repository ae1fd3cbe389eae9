"""Wu and Moody's Figure 3, with the band that a random walk plus noise gives through the same pipeline.

Smoothing makes any series trend, so only the distance from that band is evidence of a trend.
"""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from nsmm_jax.decomposition.pipeline import COMPONENTS, Separation, Settings, separate
from nsmm_jax.decomposition.true_price import Prior, smooth, step_sd
from nsmm_jax.decomposition.windows import batched
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count, require_seed
from nsmm_jax.runtime.progress import progress

SERIES = ["price", *COMPONENTS]
COVERAGE = 0.95
MOST_REPLICATES = 10_000
RANDOM_WALK = Prior(hurst_sd=1e-6, noise_power=0.0)


@dataclass(frozen=True, repr=False)
class Autocorrelations(Result):
    """`table` has a row for each series and lag: the `mean` and `sd` over windows of the autocorrelation of
    the series' changes, and the `null` mean with its band, `low` to `high`. `totals` sums over the lags.
    """

    table: pd.DataFrame
    totals: pd.DataFrame
    replicates: int

    def headline(self) -> str:
        return f"Autocorrelations of changes, against {self.replicates} random walks with noise"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"autocorrelations_summed_over_lags": self.totals}

    def notes(self) -> list[str]:
        return [f"A random walk with noise falls between low and high {COVERAGE:.0%} of the time."]


def window_autocorrelations(separation: Separation, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sd over half-overlapping windows, without the flat ones. Each has the shape (4, lags)."""
    summaries = []
    for changes in np.diff([separation.series, *separation.components]):
        size = min(separation.windows.size, len(changes))
        parts = sliding_window_view(changes, size)[:: size // 2]
        length = fft.next_fast_len(size + lags, real=True)
        spectrum = fft.rfft(parts - parts.mean(axis=1, keepdims=True), length)
        covariances = fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[:, : lags + 1]
        moving = covariances[covariances[:, 0] > 0]
        if not len(moving):
            raise InputError("A component never moves, so it has no autocorrelation: give a longer period.")
        correlations = moving[:, 1:] / moving[:, :1]
        summaries.append([correlations.mean(axis=0), correlations.std(axis=0)])
    mean, sd = np.swapaxes(summaries, 0, 1)
    return mean, sd


@batched
def fit_random_walk(series: jax.Array, ticks: jax.Array) -> tuple:
    return smooth(series, ticks, RANDOM_WALK).model


def null_sds(separation: Separation) -> np.ndarray:
    """The sd of the null's steps and of its noise at each tick: the window's own, and more at its events."""
    windows, (jumps, spikes) = separation.windows, np.asarray(separation.events.size)
    calm, lengths = separation.series - np.cumsum(jumps) - spikes, windows.ends - windows.starts
    model = windows.map(lambda k: fit_random_walk((windows.lessons(calm, k), lengths[k])), None)
    sds = np.column_stack([step_sd(model), np.sqrt(model.noise)])
    sds = windows.join(np.broadcast_to(sds[..., None], (*sds.shape, windows.span)), fade=False)
    return np.hypot(sds, [jumps, spikes])


def band(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Student's prediction interval for one more draw."""
    count, mean = len(draws), draws.mean(axis=0).ravel()
    width = (
        special.stdtrit(count - 1, (1 + COVERAGE) / 2)
        * draws.std(axis=0, ddof=1).ravel()
        * np.sqrt(1 + 1 / count)
    )
    return {"null": mean, "low": mean - width, "high": mean + width}


def against_null(
    separation: Separation, settings: Settings, lags: int, replicates: int, seed: int
) -> Autocorrelations:
    require_count("lags", lags, 1, min(separation.windows.size, len(separation.series)) - 2)
    require_count("replicates", replicates, 2, MOST_REPLICATES)
    require_seed(seed)
    mean, sd = window_autocorrelations(separation, lags)
    sds, generator = null_sds(separation), np.random.default_rng(seed)

    def draw() -> np.ndarray:
        steps, noise = sds * generator.standard_normal(sds.shape)
        return window_autocorrelations(separate(np.cumsum(steps) + noise, settings), lags)[0]

    draws = np.array([draw() for _ in progress(range(replicates), "Null band")])
    index = pd.MultiIndex.from_product([SERIES, range(1, lags + 1)], names=["series", "lag"])
    table = pd.DataFrame({"mean": mean.ravel(), "sd": sd.ravel(), **band(draws)}, index=index)
    totals = pd.DataFrame({"sum": mean.sum(axis=1), **band(draws.sum(axis=2))}, index=SERIES)
    outside = [totals["sum"] > totals["high"], totals["sum"] < totals["low"]]
    totals["verdict"] = np.select(outside, ["above the band", "below the band"], "within the band")
    return Autocorrelations(table, totals, replicates)
