"""A fitted filter that takes new trades as they come, without redoing the old ones."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.data.frames import checked_frame
from nsmm_jax.data.markets import exchange_time
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.fitting.values import mixable, value_table
from nsmm_jax.intraday.volatility.tables import LiveVolatility
from nsmm_jax.lattice.filter import Reading, named
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.normal import weighted_normal
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.threads import run_in_threads

ARM = 1.0  # sd from the centre to each other node
REMEMBERED = 16  # times the filter's memory: the fitted trades that it starts from, at most


class LiveFilter:
    """Made by `Fit.live`. The result is the same however the trades are split between updates.

    The filter runs at the fitted parameters, and at a step to either side along each axis. The new trades'
    likelihood at those nodes updates a normal approximation to the posterior.
    """

    def __init__(
        self,
        tape: Tape,
        trades: Trades,
        space: Space,
        posterior: Posterior,
        join_days: bool,
        volatility: LiveVolatility,
    ) -> None:
        self._volatility = volatility
        self._space, self._posterior, self._join_days = space, posterior, join_days
        draws = space.straightened(space.points(posterior.draws))[0]
        normal = weighted_normal(draws, np.full(len(draws), 1 / len(draws)))
        self._centre, self._arms = normal.mean, ARM * normal.root
        nodes = space.unstraightened(self._centre + np.vstack([0 * self._centre, self._arms, -self._arms]))
        self._nodes = [space.params(node) for node in nodes]
        self._filter = filter_for(space.model, trades, self._nodes[0])
        self._power = space.model.temper(trades)
        self._states: list[Any] = [None] * len(nodes)
        self._log_likelihood = np.zeros(len(nodes))  # of the new trades
        self.trades_seen = len(tape)
        start = max(np.flatnonzero(trades["opens"])[-1], len(tape) - REMEMBERED * self._filter.memory)
        recent = {name: values[start:].copy() for name, values in trades.items()}
        recent["opens"][0] = True
        self._advance(tape, recent)

    @float64
    def update(self, trades: pd.DataFrame) -> pd.DataFrame:
        """Take in new trades. A row for each: value, spread, volatility and parameters, as known by then."""
        tape = continued(self._tape, trades, self._join_days)
        covariates = self._space.model.covariates(tape, self._last)
        reading = self._advance(tape, {name: values[1:] for name, values in covariates.items()})
        totals = np.cumsum(np.concatenate([self._log_likelihood[None], reading.log_likelihood]), axis=0)[1:]
        self._log_likelihood, self.trades_seen = totals[-1], self.trades_seen + len(totals)

        shift, variance = self._along_arms(totals.T)
        moments = np.moveaxis(mixable(reading), -1, 0)
        slope, bend = _differences(moments)
        # Read each trade at the parameters of its moment, but no further out than the star can tell.
        near = np.clip(shift, -3, 3)[:, None]
        expected = moments[0] + np.sum(slope * near - bend * (near**2 + variance[:, None]) / 2, axis=0)
        return value_table(tape, slice(1, None), expected).assign(
            **self._volatility(tape), **self._estimates(shift, variance)
        )

    def summary(self) -> pd.DataFrame:
        """Each free parameter's mean and sd, given every trade so far."""
        estimates, names = (
            self._estimates(*self._along_arms(self._log_likelihood[:, None])),
            self._space.names,
        )
        rows = [(estimates[name][0], estimates[f"{name}_sd"][0]) for name in names]
        return pd.DataFrame(rows, list(names), ["mean", "sd"])

    def _advance(self, tape: Tape, trades: Trades) -> Reading:
        """[trade, node]. Nothing changes if it fails."""
        cell, done = self._posterior.accuracy.cell, {}

        def advance(node: int) -> Iterator[None]:
            done[node] = self._filter.advance(self._nodes[node], cell, trades, self._states[node])
            yield

        run_in_threads(map(advance, range(len(self._nodes))))
        states, readings = zip(*(done[node] for node in sorted(done)), strict=True)
        self._tape, self._states = tape, list(states)
        self._last = {name: values[-1] for name, values in trades.items()}
        return named(np.stack(readings, axis=1))

    def _along_arms(self, log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[arm, trade]: the posterior's mean and variance in units of each arm."""
        slope, bend = _differences(self._power * log_likelihood)
        precision = ARM**2 + np.maximum(bend, 0)
        return slope / precision, 1 / precision

    def _estimates(self, shift: np.ndarray, variance: np.ndarray) -> dict[str, np.ndarray]:
        """As changes from the fit, whose mean and sd allow for skew."""
        space, fitted = self._space, self._posterior

        def moments(shift: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            centre = self._centre + shift.T @ self._arms
            steps = np.sqrt(variance)[..., None] * self._arms[:, None]
            values = space.values(
                space.unstraightened(np.concatenate([centre[None], centre + steps, centre - steps]))
            )
            slope, bend = _differences(values)
            return values[0] - bend.sum(axis=0) / 2, np.sqrt(np.square(slope).sum(axis=0))

        (mean, sd), (first_mean, first_sd) = (
            moments(shift, variance),
            moments(0 * shift[:, :1], 0 * shift[:, :1] + ARM**-2),
        )
        narrowing = sd / first_sd
        means = np.clip(mean + (fitted.mean - first_mean) * narrowing**2, space.low, space.high)
        columns = zip(space.names, means.T, (fitted.sd * narrowing).T, strict=True)
        return {
            label: column
            for name, *pair in columns
            for label, column in zip((name, f"{name}_sd"), pair, strict=True)
        }


def continued(tape: Tape, trades: pd.DataFrame, join_days: bool) -> Tape:
    """The last trade of `tape`, and then the new `trades`."""
    last = tape.frame.iloc[-1:]
    new = checked_frame(trades, "trades", ["price"])
    new["time"] = exchange_time(new["time"], tape.market)
    if new["time"].min() < last["time"].iloc[0]:
        raise InputError(
            f"A new trade at {new['time'].min()} comes before the last one seen, at "
            f"{last['time'].iloc[0]}. Feed trades in time order."
        )
    joined = pd.concat([last[last.columns.intersection(new.columns)], new])
    return prepare(joined, tick=tape.tick, market=tape.market, join_days=join_days)


def _differences(at_nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[arm, ...]: the slope along each arm, and minus the second derivative."""
    up, down = np.split(at_nodes[1:], 2)
    return (up - down) / 2, 2 * at_nodes[0] - up - down
