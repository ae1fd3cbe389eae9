"""Moment estimators of the full spread from prices alone.

Each gives 0 where its moment has the wrong sign, and NaN where there are too few prices to form it.
Those on bars give a fraction of the price.
"""

import bidask
import numpy as np

from nsmm_jax.measures.sampling import Bars


def roll(changes: np.ndarray) -> float:
    """Roll (1984): twice the root of minus the covariance of successive price changes."""
    centred = changes - _mean(changes)
    return 2 * _root(-_mean(centred[1:] * centred[:-1]))


def edge(bars: Bars) -> float:
    """EDGE of Ardia, Guidotti and Kroencke (2024), by their own library."""
    return float(np.maximum(bidask.edge(*bars, sign=True), 0.0))


def corwin_schultz(bars: Bars) -> float:
    """Corwin and Schultz (2012): variance grows from one bar's range to two bars', and the spread does not.

    As they advise, a bar that lies clear of the previous close is shifted to touch it, and negative
    estimates count as zero in the mean.
    """
    high, low, close = np.log([bars.high, bars.low, bars.close])
    shift = close[:-1] - np.clip(close[:-1], low[1:], high[1:])
    beta = (high - low)[1:] ** 2 + (high - low)[:-1] ** 2
    gamma = (np.maximum(high[:-1], high[1:] + shift) - np.minimum(low[:-1], low[1:] + shift)) ** 2
    alpha = (1 + np.sqrt(2)) * (np.sqrt(beta) - np.sqrt(gamma))
    return _mean(np.maximum(2 * np.tanh(alpha / 2), 0.0))


def abdi_ranaldo(bars: Bars) -> float:
    """Abdi and Ranaldo (2017): the close against the middles of the ranges on either side of it."""
    close, middle = np.log(bars.close), np.log(bars.high * bars.low) / 2
    return 2 * _root(_mean((close - middle)[:-1] * (close[:-1] - middle[1:])))


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _root(square: float) -> float:
    return float(np.sqrt(np.maximum(square, 0.0)))
