"""Realized variances of one day's log prices, over the span from its first trade to its last."""

import numpy as np
from scipy.signal import correlate

from nsmm_jax.measures.sampling import Day, at_times

PARZEN_CONSTANT = 3.5134  # (144 / 0.269)^(1/5), from the kernel's shape
OFFSETS = 60


def realized_variance(day: Day, seconds: float) -> float:
    """Squared returns over `seconds`, summed, and averaged over evenly spaced starts of the clock.

    Each clock begins and ends with a short interval, so that all of them cover the whole day.
    """
    step = seconds / OFFSETS
    times = np.arange(-OFFSETS, day.seconds[-1] / step + OFFSETS + 1) * step
    price = np.where(times < 0, day.log_price[0], at_times(day, times))
    return float(np.square(price[OFFSETS:] - price[:-OFFSETS]).sum() / OFFSETS)


def two_scale_variance(day: Day, seconds: float) -> float:
    """Zhang, Mykland and Aït-Sahalia (2005): returns over K trades, less the noise that single ones show.

    K is the number of trades in `seconds`, on average, and at most a tenth of the day's.
    """
    price, count = day.log_price, len(day.log_price) - 1
    if count < 3:
        return float(np.square(np.diff(price)).sum())
    slow = max(round(count * seconds / max(day.seconds[-1], 10 * seconds)), 2)
    share = (count - slow + 1) / (slow * count)
    variance = np.square(price[slow:] - price[:-slow]).sum() / slow - share * np.square(np.diff(price)).sum()
    # The exact expectation: the slow returns miss the day's ends, and the fast ones hold signal too.
    return float(variance / (share * (slow - 1)))


def parzen_variance(day: Day, lags: int | None = None) -> float:
    """The realized kernel of Barndorff-Nielsen, Hansen, Lunde and Shephard (2009). It is never negative."""
    price = day.log_price
    if len(price) > 4:  # averaging two prices at each end tames their noise
        price = np.concatenate([[price[:2].mean()], price[2:-2], [price[-2:].mean()]])
    returns = np.diff(price)
    if not returns.any():
        return 0.0
    lags = min(parzen_lags(day) if lags is None else lags, len(returns) - 1)
    covariances = correlate(returns, returns)[len(returns) - 1 :][: lags + 1]
    x = np.arange(1, lags + 1) / (lags + 1)
    weights = np.where(x <= 0.5, 1 - 6 * x**2 + 6 * x**3, 2 * (1 - x) ** 3)
    return float(max(covariances[0] + 2 * weights @ covariances[1:], 0.0))


def parzen_lags(day: Day) -> int:
    """Their bandwidth, from the noise in two-minute returns and the variance in twenty-minute ones."""
    count = len(day.log_price) - 1
    skip = max(round(count * 120 / max(day.seconds[-1], 1200)), 1)
    dense = day.log_price[skip:] - day.log_price[:-skip]
    noise = np.square(dense).sum() / (2 * max(int(np.count_nonzero(dense)), 1))
    signal = realized_variance(day, 1200.0)
    return int(np.ceil(PARZEN_CONSTANT * (noise / signal) ** 0.4 * count**0.6)) if signal > 0 else count
