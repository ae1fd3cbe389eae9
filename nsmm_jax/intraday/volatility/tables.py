"""The tables of volatility: by interval, by day and by jump. All are scaled to add up to the fit's σ."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.intraday.bands import lognormal_band
from nsmm_jax.intraday.sessions import time_labels
from nsmm_jax.intraday.volatility.causal import CausalFilter
from nsmm_jax.intraday.volatility.path import estimate_path
from nsmm_jax.intraday.volatility.scaling import scaling
from nsmm_jax.runtime.errors import InputError

LIVE_LEVEL = 0.9
REMEMBERED = 20_000  # trades: a live filter starts the day before these, as earlier days would add nothing
LIKELY = 0.5  # a jump with this probability counts in the tables of variance

# From a tape of the last trade seen and some new ones, to the columns of σ and its band at the new ones.
LiveVolatility = Callable[[Tape], dict[str, np.ndarray]]


class Volatility:
    def __init__(self, tape: Tape, summary: pd.DataFrame) -> None:
        self.tape, self.path = tape, estimate_path(tape)
        self.sessions, self.cells = self.path.sessions, self.path.cells
        self.likely = self.path.jumps[self.path.jumps["probability"] >= LIKELY]
        self.scaling = scaling(self.path, tape.market, float(np.square(self.likely["size"]).sum()), summary)
        self.pace = self.scaling.shape * self.path.exposure / self.cells.widths
        self.rates = self.pace * self.path.volatility.expected()

    def intervals(self, seconds: float, causal: bool, level: float) -> pd.DataFrame:
        edges = self.sessions.divided(seconds)
        interval = self._interval(edges)
        if causal:
            table = self._columns("sigma", "", *self._causal(edges), level)
        else:
            parts = self._parts(self.cells.overlaps(edges[:-1], edges[1:]), interval)
            table = self._columns("sigma", "", *parts["sigma"], level)
            table["continuous"] = np.sqrt(self.scaling.annual * parts["continuous"][0])
        trades = np.bincount(interval, minlength=len(edges) - 1)
        return pd.DataFrame(table | {"trades": trades}, self.sessions.times(edges[:-1]))

    def days(self, level: float) -> pd.DataFrame:
        table = {"trades": np.bincount(self.tape.day)}
        parts = self._parts(self._days, self.tape.day)
        for name, part in parts.items():
            table |= self._columns(name, f"{name}_", *part, level)
        table["jumps"] = np.bincount(self.tape.day[self.likely["row"]], minlength=len(self.sessions.dates))
        alone = self._days @ (self.pace * self.path.volatility.expected_alone()) / self._days.sum(axis=1)
        table["sigma_alone"] = np.sqrt(self.scaling.annual * (alone + parts["jump"][0]))
        dates = self.sessions.dates.astype("datetime64[D]").astype("datetime64[ns]")
        return pd.DataFrame(table, pd.DatetimeIndex(dates, name="date"))

    def time_of_day(self, seconds: float, level: float) -> tuple[pd.DataFrame, np.ndarray]:
        """A row for each time of day with trades, over the days that cover it, and each trade's row."""
        edges = self.sessions.divided(seconds)
        interval, spans = self._interval(edges), self.cells.overlaps(edges[:-1], edges[1:])
        spans.data *= np.where(self.cells.covered, 1.0, 1e-9)[spans.indices]
        rate, doubt = self._parts(spans, interval)["sigma"]
        slot = np.rint(self.sessions.since_open(edges[:-1]) / seconds).astype(int)
        traded, row = np.unique(slot[interval], return_inverse=True)
        covered = spans.sum(axis=1)
        sums = covered, covered * rate, (covered * rate) ** 2 * doubt
        length, variance, error = (np.bincount(slot, each)[traded] for each in sums)
        sigma = self._columns("sigma", "sigma_", variance / length, error / variance**2, level)
        labels = time_labels(self.sessions.market, traded * seconds, seconds).rename("time")
        return pd.DataFrame({"trades": np.bincount(row), "minutes": length / 60, **sigma}, labels), row

    def jumps(self, probability: float) -> pd.DataFrame:
        if not 0 <= probability <= 1:
            raise InputError(f"The least probability must be from 0 to 1, not {probability!r}.")
        jumps = self.path.jumps[self.path.jumps["probability"] >= probability]
        trades = self.tape.frame.iloc[jumps["row"]]
        return trades[["time"]].assign(
            **{name: jumps[name].to_numpy() for name in ("size", "sd", "probability")}
        )

    def live(self) -> LiveVolatility:
        causal, day = CausalFilter(self.path), self.tape.day
        first = np.searchsorted(day, day[max(len(day) - REMEMBERED, 0)] - 1)
        causal.advance(tape_rows(self.tape, np.arange(first, len(day))))

        def update(tape: Tape) -> dict[str, np.ndarray]:
            rate, doubt = causal.at_new_trades(tape)
            return self._columns(
                "volatility", "volatility_", self.scaling.mean_shape * rate, doubt, LIVE_LEVEL
            )

        return update

    def _interval(self, edges: np.ndarray) -> np.ndarray:
        return np.searchsorted(edges, self.sessions.clock, side="right") - 1

    def _columns(
        self, name: str, prefix: str, rate: np.ndarray, doubt: np.ndarray, level: float
    ) -> dict[str, np.ndarray]:
        """σ and its band, from the mean of a variance a second and the variance of its log."""
        sigma = np.sqrt(self.scaling.annual * rate)
        band = lognormal_band(
            prefix, sigma * np.exp(-doubt / 4), np.sqrt(doubt + self.scaling.doubt) / 2, level
        )
        return {name: sigma, **band}

    @functools.cached_property
    def _days(self) -> sparse.csr_array:
        """[day, cell]: the seconds that the tape covers."""
        cell = np.flatnonzero(self.cells.covered)
        return sparse.csr_array(
            (self.cells.widths[cell], (self.cells.day[cell], cell)),
            (len(self.sessions.dates), len(self.cells)),
        )

    def _continuous(self, seconds: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The variance in each span, given its seconds in each cell, and the variance of its log."""
        each = seconds.data * self.rates[seconds.indices]
        weights = sparse.csr_array((each, seconds.indices, seconds.indptr), seconds.shape)
        variance = weights.sum(axis=1)
        return variance, self.path.volatility.posterior.variance(weights) / variance**2

    def _parts(self, seconds: sparse.csr_array, span: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each part's variance a second in each span, and the variance of its log. `span` is [trade]."""
        continuous, doubt = self._continuous(seconds)
        square, sd, probability = self.likely["size"] ** 2, self.likely["sd"], self.likely["probability"]
        errors = 4 * square * sd**2 + probability * (1 - probability) * square**2
        jump, error = (np.bincount(span[self.likely["row"]], each, len(doubt)) for each in (square, errors))
        total, length = continuous + jump, seconds.sum(axis=1)
        return {
            "sigma": (total / length, (continuous**2 * doubt + error) / total**2),
            "continuous": (continuous / length, doubt),
            "jump": (jump / length, error / np.where(jump > 0, jump**2, 1.0)),
        }

    def _causal(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, over each interval, of the filter's estimate at the end of each cell or part of one."""
        causal, pieces = CausalFilter(self.path), np.union1d(edges, self.cells.edges)
        rows, spots = causal.advance(self.tape)
        clock, ends, widths = self.sessions.clock[rows], pieces[1:], np.diff(pieces)
        latest = np.searchsorted(clock, ends)
        waited = ends - np.append(0.0, clock)[latest]
        since_open = self.sessions.since_open(ends - widths / 2)
        rate, doubt = causal.variance(spots.at(latest), waited, since_open)
        starts = np.searchsorted(pieces, edges[:-1])
        rate, doubt = (np.add.reduceat(each * widths, starts) / np.diff(edges) for each in (rate, doubt))
        return self.scaling.mean_shape * rate, doubt
