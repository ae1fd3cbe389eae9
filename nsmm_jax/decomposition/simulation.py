"""Quotes whose parts are known, to try a decomposition on."""

import numpy as np
import pandas as pd

from nsmm_jax.decomposition.pipeline import moving_average
from nsmm_jax.decomposition.series import MOST_TICKS
from nsmm_jax.runtime.errors import InputError, require_count, require_seed

PRICE = 1.25
HALF_SPREAD = 5e-5


def fractional_steps(generator: np.random.Generator, ticks: int, hurst: float) -> np.ndarray:
    """Steps of fractional Brownian motion with variance 1, exactly, by circulant embedding."""
    covariance = np.diff(np.abs(np.arange(-1, ticks + 2)) ** (2 * hurst), 2) / 2
    power = np.fft.hfft(covariance)[: ticks + 1].clip(0)
    return np.fft.irfft(np.sqrt(power) * np.fft.rfft(generator.standard_normal(2 * ticks)))[:ticks]


def simulate_quotes(
    ticks: int = 8192,
    *,
    seed: int = 0,
    step_sd: float = 1e-5,
    noise_sd: float = 1e-5,
    jump_sd: float = 1.5e-4,
    jump_rate: float = 0.003,
    decay: float = 0.9,
    hurst: float = 0.5,
) -> pd.DataFrame:
    """A quote a second: `time`, `bid`, `ask`, and the true `regular`, `surprise` and `inventory`.

    The log midpoint is fractional Brownian motion, plus normal jumps that come with the probability
    `jump_rate` at each tick and shrink by `decay`, plus white noise.
    """
    require_count("ticks", ticks, 1, MOST_TICKS)
    require_seed(seed)
    if not all(0 <= number < 1 for number in (step_sd, noise_sd, jump_sd, jump_rate, decay, hurst)):
        raise InputError(
            "step_sd, noise_sd, jump_sd, jump_rate, decay and hurst must be at least 0 and under 1."
        )
    generator = np.random.default_rng(seed)
    regular = np.log(PRICE) + step_sd * np.cumsum(fractional_steps(generator, ticks, hurst))
    jumps = np.append(0.0, jump_sd * generator.standard_normal(ticks) * (generator.random(ticks) < jump_rate))
    surprise = moving_average(jumps, decay)[1:] / (1 - decay)
    inventory = noise_sd * generator.standard_normal(ticks)
    middle = np.exp(regular + surprise + inventory)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-02", periods=ticks, freq="s"),
            "bid": middle * (1 - HALF_SPREAD),
            "ask": middle * (1 + HALF_SPREAD),
            "regular": regular,
            "surprise": surprise,
            "inventory": inventory,
        }
    )
