"""A textbook market from none of the project's models, and the pre-averaging estimator that is our peer."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

MINUTES, YEAR = 390, 252

DESIGNS = {
    "8,000 trades a day": {"trades": 8000},
    "1,500 trades a day": {"trades": 1500},
    "15,000 a day at $15": {"trades": 15_000, "price": 15.0},
    "4,000 a day at $200, 11 ticks wide": {"trades": 4000, "price": 200.0, "half_spread": 0.05},
    "5,000 a day, half-life 10 minutes": {"trades": 5000, "half_life": 10.0, "log_sd": 0.6},
    "3,000 a day, calm": {"trades": 3000, "half_life": 120.0, "log_sd": 0.2},
}


def simulate(seed, trades, days=3, price=50.0, half_spread=0.005, half_life=30.0, log_sd=0.45):
    """Trades at quotes rounded outwards to a cent, and σ in each minute: a U times a lognormal AR(1)."""
    random, kept = np.random.default_rng(seed), 0.5 ** (1 / half_life)
    shocks = (
        log_sd
        * random.normal(size=days * MINUTES)
        * np.append(1, [(1 - kept**2) ** 0.5] * (days * MINUTES - 1))
    )
    hour = np.arange(0.5, MINUTES) / 60
    shape = 0.8 + 1.2 * np.exp(-hour / 0.6) + 0.5 * np.exp((hour - 6.5) / 0.8)
    sigma = 0.3 * np.exp(lfilter([1], [1, -kept], shocks)) * np.tile(shape, days)
    elapsed = np.sort(random.uniform(0, days, random.poisson(days * trades)))
    variance = np.interp(elapsed * MINUTES, np.arange(len(sigma) + 1), np.append(0, np.cumsum(sigma**2)))
    steps = np.sqrt(np.diff(variance, prepend=0) / MINUTES / YEAR) * random.normal(size=len(elapsed))
    value, side = price * np.exp(steps.cumsum()), random.choice([-1, 1], len(steps))
    dates = pd.bdate_range("2024-03-04", periods=days)[elapsed.astype(int)]
    time = dates + pd.to_timedelta(570 + MINUTES * (elapsed % 1), "min")
    return pd.DataFrame(
        {"time": time, "price": side * np.ceil(100 * (side * value + half_spread)) / 100}
    ), sigma


def log_error(estimate, truth):
    return np.sqrt(np.mean(np.log(estimate / truth) ** 2))


def best_pre_averaging(trades, truth):
    """The least error of pre-averaging, with its window and smoothing chosen by the truth."""
    errors = []
    for window in (2, 3, 4, 6, 10, 16, 24):
        days = [_pre_averaged(day, window) for _, day in trades.groupby(trades["time"].dt.date)]
        for minutes in (1, 2, 3, 5, 8, 12, 20):
            smooth = gaussian_filter1d(days, minutes, axis=1, mode="reflect")
            floored = np.maximum(smooth, smooth.mean(axis=1, keepdims=True) / 30)
            errors.append(log_error(np.sqrt(floored.ravel() * MINUTES * YEAR), truth))
    return min(errors)


def _pre_averaged(day, window):
    """The variance in each minute."""
    returns, tent = np.diff(np.log(day["price"].to_numpy())), np.bartlett(window + 1)
    noise = max(-returns[1:] @ returns[:-1] / len(returns), 0.0)
    squares = np.convolve(returns, tent, "same") ** 2 - noise * np.square(np.diff(tent)).sum()
    minute = (60 * day["time"].dt.hour + day["time"].dt.minute - 570).to_numpy()[1:]
    return np.bincount(minute, squares / (tent @ tent), MINUTES)
