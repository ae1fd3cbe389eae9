"""The stationary Daubechies wavelet transform of a window, taken in the frequency domain.

Shrinking an orthogonal transform's scales gives a result that depends on where the window starts.
Averaged over every shift it is one zero-phase filter, Σ_j gain_j |Ψ_j(ω)|², so only the wavelets'
squared gains are needed. A window is mirrored at its ends, since wrapping it round would put a jump there.
"""

from math import comb

import jax.numpy as jnp
import numpy as np
from jax import Array

VANISHING_MOMENTS = 2


def level_count(window: int) -> int:
    """The scales that have at least four orthogonal coefficients in a window."""
    return int(window).bit_length() - 3


def squared_gains(window: int) -> np.ndarray:
    """|Ψ_j(ω)|² / 2^j at ω = πk / window, k = 0..window, finest scale first. Shape (levels, window + 1)."""
    frequency = np.pi * np.arange(window + 1) / window
    passed = np.ones(window + 1)
    bands = []
    for level in range(level_count(window)):
        sine = np.sin(2**level * frequency / 2) ** 2
        low_pass = (1 - sine) ** VANISHING_MOMENTS * sum(
            comb(VANISHING_MOMENTS - 1 + k, k) * sine**k for k in range(VANISHING_MOMENTS)
        )
        bands.append(passed * (1 - low_pass))
        passed = passed * low_pass
    return np.array(bands)


def mirrored_spectrum(series: Array) -> Array:
    """The Fourier transform of a window followed by its mirror image."""
    return jnp.fft.rfft(jnp.concatenate([series, series[::-1]]))


def power(spectrum: Array) -> Array:
    return spectrum.real**2 + spectrum.imag**2


def wavelet_variances(spectrum: Array) -> Array:
    """The mean square of each scale's orthonormal wavelet coefficients, over every shift."""
    window = len(spectrum) - 1
    # Parseval's sum. Its end terms vanish: a wavelet has no mean, and a mirrored series no Nyquist term.
    weights = squared_gains(window) * 2.0 ** np.arange(1, level_count(window) + 1)[:, None]
    return weights @ power(spectrum) / (2 * window**2)


def weighted_details(spectrum: Array, weights: Array) -> Array:
    """The inverse transform of the wavelet coefficients, each multiplied by its scale's weight."""
    window = len(spectrum) - 1
    return jnp.fft.irfft(spectrum * (weights @ squared_gains(window)))[:window]


def impulse_responses(window: int) -> np.ndarray:
    """Each scale's detail of a unit impulse, at lags 0..window − 1. Shape (levels, window)."""
    return np.fft.irfft(squared_gains(window))[:, :window]
