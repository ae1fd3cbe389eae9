"""A book fit that takes new trades as they come."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nsmm_jax.fitting.book.errors import Estimate
from nsmm_jax.fitting.book.filter import SideFilter
from nsmm_jax.fitting.live import continued
from nsmm_jax.fitting.values import mixable, value_table
from nsmm_jax.lattice.filter import named
from nsmm_jax.models.book.history import columns, history
from nsmm_jax.models.book.memory import Memory
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.book.volatility import RunningVariation
from nsmm_jax.runtime.precision import float64

if TYPE_CHECKING:
    from nsmm_jax.fitting.book.result import BookFit


class LiveBook:
    """Made by `Fit.live`. The result is the same however the trades are split between updates.

    The parameters stay as fitted. The market's habits, by which the trades are read, go on being learnt.
    """

    def __init__(self, fit: "BookFit", fitted: dict[str, Estimate], horizon: float) -> None:
        assert isinstance(fit.model, Book)
        self._tape, self._join_days, self._sides = fit.tape, fit.join_days, fit.model.sides
        self._params, self._filter, self._memory = fit.centre, SideFilter(fit.model, fit.covariates), Memory()
        history(fit.covariates, self._memory)
        self._state, readings = self._filter.advance(self._params, 0.0, fit.covariates, None)
        self._variation = RunningVariation(horizon)
        self._variation.add(fit.covariates["price"] + named(readings).offset, fit.covariates)

        # Each estimate is a total over a count: of spreads over trades, and of variance over years.
        counts = {"spread": float(len(fit.tape)), "sigma": float(fit.covariates["gap"].sum())}
        totals = {"spread": fitted["spread"].mean, "sigma": fitted["sigma"].mean ** 2}
        self._fitted = {name: (fitted[name], count) for name, count in counts.items()}
        self._sums = {name: np.array([totals[name] * count, count]) for name, count in counts.items()}
        self._volatility, self.trades_seen = fit.live_volatility(), len(fit.tape)

    @float64
    def update(self, trades: pd.DataFrame) -> pd.DataFrame:
        """Take in new trades. A row for each: value, spread, volatility; `mean_spread` and `sigma` so far."""
        tape = continued(self._tape, trades, self._join_days)
        new = {name: column[1:] for name, column in columns(tape, self._sides).items()}
        self._tape, self._memory = tape, Memory(self._memory.ends)
        new |= history(new, self._memory)
        self._state, readings = self._filter.advance(self._params, 0.0, new, self._state)
        table = value_table(tape, slice(1, None), mixable(named(readings))).assign(**self._volatility(tape))
        variance = self._variation.add(new["price"] + named(readings).offset, new)
        added = {"spread": [table["spread"], np.ones(len(table))], "sigma": [variance, new["gap"]]}
        self.trades_seen += len(table)
        for name, label in (("spread", "mean_spread"), ("sigma", "sigma")):
            sums = self._sums[name][:, None] + np.cumsum(added[name], axis=1)
            self._sums[name] = sums[:, -1]
            table[label], table[f"{label}_sd"] = self._moments(name, *sums)
        return table

    def summary(self) -> pd.DataFrame:
        """The mean and sd of the mean spread and of σ, given every trade so far."""
        rows = {name: self._moments(name, *sums) for name, sums in self._sums.items()}
        return pd.DataFrame(rows, ["mean", "sd"]).T

    def _moments(self, name: str, total: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted, fitted_count = self._fitted[name]
        mean = np.sqrt(np.maximum(total / count, 0)) if name == "sigma" else total / count
        return mean, mean * np.hypot(fitted.chance * np.sqrt(fitted_count / count), fitted.unidentified)
