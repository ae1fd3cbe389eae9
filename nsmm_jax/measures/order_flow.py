"""Regressions of price changes on signed trades, which split the spread into what stays and what reverts.

Changes are in currency and NaN where a day opens; sides are +1, −1 or 0. Spreads are full. Standard errors
are Newey and West's, carried to each figure by the delta method.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from statsmodels.stats.sandwich_covariance import S_hac_simple
from statsmodels.tools.numdiff import approx_fprime

VAR_LAGS = 5
ERROR_LAGS = 20
FEWEST_PER_COEFFICIENT = 5


class Split(NamedTuple):
    spread: float = np.nan
    permanent: float = np.nan
    spread_se: float = np.nan
    permanent_se: float = np.nan


class Regression:
    """Least squares of `left` [trade] on `right` [regressor, trade], by the normal equations."""

    def __init__(self, left: np.ndarray, right: np.ndarray) -> None:
        self.left, self.right, products = left, right, right @ right.T
        self.is_identified = len(left) >= FEWEST_PER_COEFFICIENT * len(right) and np.linalg.matrix_rank(
            products
        ) == len(right)
        self.inverse = np.linalg.inv(products) if self.is_identified else 0 * products
        self.coefficients = self.inverse @ (right @ left)

    def influence(self, slopes: np.ndarray) -> np.ndarray:
        """[figure, trade]: what each trade adds to figures with these slopes in the coefficients."""
        return slopes @ self.inverse @ self.right * (self.left - self.coefficients @ self.right)


def glosten_harris(change: np.ndarray, side: np.ndarray, size: np.ndarray) -> Split:
    """Glosten and Harris (1988): change = c₀ Δside + c₁ Δ(side × size) + z₀ side + z₁ side × size.

    The z's are permanent. The figures are for a trade of the mean size; with no sizes, c₁ = z₁ = 0.
    """
    flows = [side]
    if np.isfinite(size).any() and np.nanstd(size) > 0:
        flows.append(side * np.nan_to_num(size / np.nanmean(size) - 1))
    regressors = [each for flow in flows for each in (flow - _lagged(flow, 1), flow)]
    return _split([(change, regressors)], lambda b: 2 * np.abs(side).mean() * np.array([b[0] + b[1], b[1]]))


def madhavan_richardson_roomans(change: np.ndarray, side: np.ndarray) -> Split:
    """Their 1997 model: change = (φ + θ) side − (φ + ρθ) last side, with ρ the sides' autocorrelation.

    θ is permanent: the value moves by that much for each unit of surprise in the side.
    """
    last = _lagged(side, 1)

    def figures(b: np.ndarray) -> np.ndarray:
        return 2 * np.abs(side).mean() * np.array([b[0], (b[0] + b[1]) / (1 - b[2])])

    return _split([(change, [side, last]), (side, [last])], figures)


def hasbrouck_var(change: np.ndarray, side: np.ndarray) -> Split:
    """Hasbrouck (1991): a vector autoregression of changes and sides, in which a side moves its own price.

    The spread is twice the price's first response to an unexpected buy, and what stays is twice its last.
    """
    past = [_lagged(series, lag) for series in (change, side) for lag in range(1, VAR_LAGS + 1)]

    def figures(b: np.ndarray) -> np.ndarray:
        own, on_sides, on_changes, own_sides = b[1:].reshape(4, VAR_LAGS).sum(axis=1)
        on_sides += b[0]
        lasting = on_sides / ((1 - own) * (1 - own_sides) - on_sides * on_changes)
        return 2 * np.abs(side).mean() * np.array([b[0], lasting])

    return _split([(change, [side, *past]), (side, past)], figures)


def _lagged(series: np.ndarray, lag: int) -> np.ndarray:
    return np.append(np.full(lag, np.nan), series)[: len(series)]


def _split(
    equations: Sequence[tuple[np.ndarray, list[np.ndarray]]], figures: Callable[[np.ndarray], np.ndarray]
) -> Split:
    """Fit each equation on the rows that all of them have. `figures` takes their coefficients, end to end."""
    known = np.all([np.isfinite(each) for left, right in equations for each in (left, *right)], axis=0)
    fits = [Regression(left[known], np.compress(known, right, axis=1)) for left, right in equations]
    if not all(each.is_identified for each in fits):
        return Split()
    estimate = np.concatenate([each.coefficients for each in fits])
    with np.errstate(divide="ignore", invalid="ignore"):  # sides that never change have no surprise
        slopes, values = approx_fprime(estimate, figures), figures(estimate)
        parts = np.split(slopes, np.cumsum([len(right) for _, right in equations])[:-1], axis=1)
        influence = sum(each.influence(part) for each, part in zip(fits, parts, strict=True))
        errors = np.sqrt(np.diag(S_hac_simple(np.transpose(influence), ERROR_LAGS)))
    return Split(*values, *errors) if np.isfinite([values, errors]).all() else Split()
