"""Sweeps and runs of bad prints: a few prices that go far out and come straight back.

Step by step, a sweep looks like a burst of volatility. A running median shows it whole, and follows a jump.
"""

import numpy as np
from scipy.ndimage import binary_propagation, median_filter, uniform_filter1d

LONGEST = 5  # orders in an excursion
NEIGHBOURS = 101  # orders, whose mean absolute change is the yardstick
PEAK, FLANK = 7.0, 2.0  # yardsticks from the median, at an excursion's furthest and all through it
LEAST_YARDSTICK = 0.5  # ticks
DISCOUNT = 3.0  # the sd of such a price's noise, over its distance from the median


def excursion_noise(change: np.ndarray) -> np.ndarray:
    """[order]: extra noise variance, in ticks, which sets the prices of excursions aside."""
    level = np.cumsum(change)
    distance = np.abs(level - median_filter(level, 2 * LONGEST + 1, mode="mirror"))
    yardstick = np.maximum(uniform_filter1d(np.abs(change), NEIGHBOURS), LEAST_YARDSTICK)
    is_out = binary_propagation(distance > PEAK * yardstick, mask=distance > FLANK * yardstick)
    return is_out * (DISCOUNT * distance) ** 2
