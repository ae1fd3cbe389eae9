"""The same pipeline on PyWavelets and scikit-learn, which the other scripts compare with."""

import warnings

import numpy as np
import pywt
from scipy.signal import lfilter
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

WINDOW, LEVELS, DECAY = 1024, 8, 0.9
SCALES = np.arange(LEVELS)[::-1]
EM_STEPS = 100


def signal_shares(variances, counts):
    """Wornell and Oppenheim's EM for a power law in white noise, for all the windows at once."""
    weights = counts / counts.sum()
    centred = SCALES - weights @ SCALES
    slope, noise = np.full((len(variances), 1), 2 * np.log(2)), variances[:, -1:] / 2
    signal = noise * np.exp(slope * SCALES)
    for _ in range(EM_STEPS):
        share = signal / (signal + noise)
        power = share**2 * variances + share * noise
        noise = (((1 - share) ** 2 * variances + share * noise) @ weights)[:, None]
        excess = power / signal
        slope += ((excess * centred) @ weights / (excess @ weights) / (weights @ centred**2))[:, None]
        shape = np.exp(slope * SCALES)
        signal = ((power / shape) @ weights)[:, None] * shape
    return signal / (signal + noise)


def references(log_price):
    """(r1, r2, r3) of separate windows, each without its chord. Shape (windows, 3, WINDOW)."""
    windows = log_price[: len(log_price) // WINDOW * WINDOW].reshape(-1, WINDOW)
    chord = np.linspace(windows[:, 0], windows[:, -1], WINDOW, axis=1)
    coarse, *details = pywt.wavedec(windows - chord, "db2", "periodization", LEVELS)
    variances = np.column_stack([np.mean(detail**2, axis=1) for detail in details])
    shares = signal_shares(variances, np.array([detail.shape[1] for detail in details]))
    shrunk = [detail * share[:, None] for detail, share in zip(details, shares.T, strict=True)]
    true_price = pywt.waverec([coarse, *shrunk], "db2", "periodization") + chord
    surprise = lfilter([DECAY, -DECAY], [1, -DECAY], true_price - true_price[:, :1])
    return np.stack([true_price, surprise, windows - true_price], axis=1)


def fast_ica(inputs):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(whiten="unit-variance", random_state=0).fit(inputs.T)


def decompose(log_price):
    return np.stack([fast_ica(window).transform(window.T).T for window in references(log_price)])
