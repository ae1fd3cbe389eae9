"""The "true price": fractional Brownian motion seen through white noise (Wornell and Oppenheim 1992).

The wavelet coefficients of scale j have variance signal · shape_j(H) + noise, where shape_j grows as
2^((2H + 1) j). Sampling bends that power law at the finest scales, and the bend would pass for noise,
so shape_j is the exact variance for a sampled path.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from nsmm_jax.decomposition import wavelets
from nsmm_jax.decomposition.windows import LEAST_TICKS

HURST_GRID = np.linspace(0.05, 0.95, 37)
NOISE_TO_SIGNAL_GRID = np.append(1e-6, np.geomspace(0.02, 2e4, 63))
EM_STEPS = 30
SHAPE_DEGREE = 6
# Keeps the logarithms of a flat window finite. It is far below the square of any log-price change.
LEAST_VARIANCE = 1e-60


class Model(NamedTuple):
    hurst: Array
    signal: Array  # the true price's variance at the finest scale
    noise: Array  # the white noise's variance


class Prior(NamedTuple):
    hurst_sd: ArrayLike  # H is normal about the random walk's ½
    noise_power: ArrayLike  # the noise variance's density is proportional to this power of it


NO_PRIOR = Prior(np.inf, 0.0)


class Smoothing(NamedTuple):
    model: Model
    noise_evidence: Array  # twice the log-likelihood ratio against a model without noise
    residual: Array  # (window,) the series less its true price: the inventory reference
    kernel: Array  # (2,) the true price's weights on its own tick and on each neighbour


def path_variances(hurst: np.ndarray, window: int) -> np.ndarray:
    """The wavelet variances of sampled paths whose steps have variance 1. Shape (paths, levels).

    A filter with no mean and autocorrelation a gives such a path the variance −½ Σ_k a_k |k|^2H.
    """
    scales = 2.0 ** np.arange(1, wavelets.level_count(window) + 1)
    return -(np.arange(window) ** (2 * hurst[:, None])) @ wavelets.impulse_responses(window).T * scales


def step_sd(model: Model) -> np.ndarray:
    """The standard deviation of the true price's change in one tick, for a batch of fitted models."""
    return np.sqrt(np.asarray(model.signal) / path_variances(np.asarray(model.hurst), 8)[:, 0])


@functools.cache
def shape_polynomials(window: int) -> np.ndarray:
    """log(shape_j / shape_1) as polynomials in H. Shape (SHAPE_DEGREE + 1, levels)."""
    variances = path_variances(HURST_GRID, window)
    return np.polyfit(HURST_GRID, np.log(variances / variances[:, :1]), SHAPE_DEGREE)


def signal_variances(model: Model, window: int) -> Array:
    return model.signal * jnp.exp(jnp.polyval(shape_polynomials(window), model.hurst))


def coefficient_counts(window: int, ticks: Array) -> Array:
    """The independent coefficients of each scale, in a window mirrored out from `ticks` real ticks."""
    counts = jnp.maximum(ticks, LEAST_TICKS) / 2.0 ** np.arange(1, wavelets.level_count(window) + 1)
    return jnp.where(counts >= 4, counts, 0.0)


def best_on_grid(variances: Array, counts: Array, window: int, prior: Prior) -> tuple[Model, Array]:
    """A start for EM, which crawls along the ridge between H and the noise, and the evidence for noise."""
    shapes = np.exp(np.polyval(shape_polynomials(window), HURST_GRID[:, None]))
    totals = shapes[:, None, :] + NOISE_TO_SIGNAL_GRID[:, None]
    signals = (1 / totals) @ (counts * variances) / counts.sum()
    deviances = counts.sum() * jnp.log(signals) + np.log(totals) @ counts
    deviances += ((HURST_GRID[:, None] - 0.5) / prior.hurst_sd) ** 2
    deviances -= 2 * prior.noise_power * np.log(NOISE_TO_SIGNAL_GRID)
    row = jnp.argmin(deviances.min(axis=1))
    column = jnp.argmin(deviances[row])
    signal = signals[row, column]
    model = Model(jnp.asarray(HURST_GRID)[row], signal, signal * jnp.asarray(NOISE_TO_SIGNAL_GRID)[column])
    return model, deviances[:, 0].min() - deviances[row, column]


def em_step(model: Model, variances: Array, counts: Array, window: int, prior: Prior) -> Model:
    """Split each scale's variance into expected signal and noise, and refit the model to the two."""
    signal = signal_variances(model, window)
    share = signal / (signal + model.noise)
    uncertainty = share * model.noise
    signal_power = share**2 * variances + uncertainty
    noise_power = (1 - share) ** 2 * variances + uncertainty

    # One scoring step of the gamma regression of the signal's power on H.
    weights = counts / counts.sum()
    slope = jnp.polyval(shape_polynomials(window)[:-1] * np.arange(SHAPE_DEGREE, 0, -1)[:, None], model.hurst)
    slope = slope - weights @ slope
    excess = signal_power / signal
    pull = 2 / (counts.sum() * prior.hurst_sd**2)
    score = weights @ (slope * excess) / (weights @ excess) - pull * (model.hurst - 0.5)
    step = score / (weights @ slope**2 + pull)
    hurst = jnp.clip(model.hurst + step, HURST_GRID[0], HURST_GRID[-1])
    shape = signal_variances(Model(hurst, jnp.ones(()), model.noise), window)
    noise = counts @ noise_power / (counts.sum() - 2 * prior.noise_power)
    return Model(hurst, weights @ (signal_power / shape), noise)


def smooth(series: Array, ticks: Array, prior: Prior = NO_PRIOR, steps: int = EM_STEPS) -> Smoothing:
    """Fit the model to one window by EM, and shrink each scale by its signal share."""
    window = len(series)
    spectrum = wavelets.mirrored_spectrum(series - series[0])
    variances = wavelets.wavelet_variances(spectrum) + LEAST_VARIANCE
    counts = coefficient_counts(window, ticks)
    start, noise_evidence = best_on_grid(variances, counts, window, prior)
    model = lax.fori_loop(0, steps, lambda _, model: em_step(model, variances, counts, window, prior), start)
    flat = jnp.all(series == series[0])
    model = Model(*jnp.where(flat, np.array([0.5, 0.0, 0.0]), jnp.array(model)))
    noise_share = (
        (counts > 0) * model.noise / (signal_variances(model, window) + model.noise + LEAST_VARIANCE)
    )
    kernel = np.array([1.0, 0.0]) - noise_share @ wavelets.impulse_responses(window)[:, :2]
    return Smoothing(model, ~flat * noise_evidence, wavelets.weighted_details(spectrum, noise_share), kernel)
