"""The shapes from which a day's pattern of volatility is built."""

import numpy as np

from nsmm_jax.data import Market

SETTLING_SECONDS = (300.0, 1800.0)
WAVES = 8


def pattern_shapes(market: Market, since_open: np.ndarray) -> np.ndarray:
    """[time, shape]: bumps after the open, after lunch and before the close, and waves of falling size."""
    length = market.session_seconds
    since_open = np.clip(since_open, 0.0, length)
    distances = [since_open, length - since_open]
    if market.lunch:
        after_lunch = since_open - (market.lunch[0] - market.opens_at)
        distances.append(np.where(after_lunch >= 0, after_lunch, np.inf))
    bumps = [np.exp(-distance / seconds) for distance in distances for seconds in SETTLING_SECONDS]
    waves = [np.cos(np.pi * k * since_open / length) / (2 * k) for k in range(1, WAVES + 1)]
    return np.vstack(bumps + waves).T
