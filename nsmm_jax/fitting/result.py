"""What `fit` returns."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.fitting.clustering import Clustering
from nsmm_jax.fitting.live import LiveFilter
from nsmm_jax.fitting.running import running_estimates
from nsmm_jax.fitting.tables import answer_table, fractions_table, spreads_table, summary_table
from nsmm_jax.fitting.values import Paths
from nsmm_jax.intraday.methods import IntradayMethods
from nsmm_jax.lattice.filter import named
from nsmm_jax.measures.sizes import Buckets
from nsmm_jax.models.base import BaseModel, Trades
from nsmm_jax.models.simulation import replicate
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.precision import float64

BEYOND_PRICES = ("side", "bid", "ask")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(IntradayMethods, Result):
    """A model fitted to a tape. Prices and spreads are in the tape's currency, and rates are annual."""

    tape: Tape
    space: Space
    clustering: Clustering
    posterior: Posterior
    join_days: bool
    remarks: tuple[str, ...] = ()  # such as why this model was chosen
    tolerance: float = TOLERANCE

    @property
    def model(self) -> BaseModel:
        return self.space.model

    @property
    def tick(self) -> float:
        return self.tape.tick

    @property
    def symbol(self) -> str | None:
        """That in the trades' `symbol` column, if they have one."""
        named = self.tape.frame["symbol"].dropna() if "symbol" in self.tape.frame else ()
        return str(next(iter(named), "")) or None

    @property
    def params(self) -> dict[str, float]:
        """Every parameter, at its posterior mean or its fixed value."""
        return self.space.fixed | dict(zip(self.space.names, self.posterior.mean.tolist(), strict=True))

    @property
    def log_evidence(self) -> float:
        """log P(prices | model), given each day's first trade."""
        return self.posterior.log_evidence

    @property
    def log_likelihood(self) -> float:
        """At the posterior's centre."""
        return float(named(self.posterior.binned).log_likelihood.sum())

    @functools.cached_property
    def covariates(self) -> Trades:
        """The tape as the model reads it, in ticks and years."""
        return self.model.covariates(self.tape)

    @functools.cached_property
    def whole_sigma(self) -> np.ndarray | None:
        """The volatility at each of the posterior's draws, if no parameter is that itself."""
        draws = dict(zip(self.space.names, self.posterior.draws.T, strict=True))
        fixed = {name: np.full(len(self.posterior.draws), value) for name, value in self.space.fixed.items()}
        return self.model.whole_sigma(draws | fixed, self.tape)

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """`spread`, `sigma`, then each parameter: its mean, sd, an error robust to dependence, and quantiles.

        `spread` is the mean over trades of E[2 |price − value|] given the trades up to each.
        `spread_plugin` is the paper's 2 |price − E[value]|, which is too low.
        """
        return summary_table(self.space, self.posterior, self.clustering, self.tick, level, self.whole_sigma)

    def marginal(self, name: str) -> pd.Series:
        """A free parameter's posterior density, indexed by its value."""
        if name not in self.space.names:
            raise InputError(
                f"{name!r} has no posterior. The free parameters are {', '.join(self.space.names)}."
            )
        values, density = self.posterior.marginals[self.space.names.index(name)]
        return pd.Series(density, pd.Index(values, name=name), name="density")

    def draws(self, count: int = 4000, seed: int = 0) -> pd.DataFrame:
        """Joint posterior draws of the free parameters, from a pool of 4,000: beyond that they repeat."""
        require_count("count", count, 1, 10_000_000)
        pool = self.posterior.draws
        rows = np.random.default_rng(seed).choice(len(pool), count, replace=count > len(pool))
        return pd.DataFrame(pool[rows], columns=list(self.space.names))

    def values(self) -> pd.DataFrame:
        """A row for each trade, in time order, under the labels that the trades had.

        `filtered` is the value's mean given the trades so far, and `smoothed` given the whole day.
        Both, and the spreads, are averaged over the posterior of the parameters from the whole tape.
        """
        return self._values.copy()

    @float64
    def distribution(self, at: int | Sequence[int]) -> pd.DataFrame:
        """The value's whole filtered law at these positions in `values()`: a row for each lattice cell."""
        trades, size = np.atleast_1d(at), len(self.tape)
        if not len(trades) or trades.dtype.kind not in "iu" or np.any((trades < -size) | (trades >= size)):
            raise InputError(f"Give positions of trades, as whole numbers from 0 to {size - 1:,}.")
        return self._paths.distributions(np.unique(trades % size))

    @float64
    def regimes(self) -> pd.DataFrame:
        """For a model with hidden regimes: each one's probability at each trade, given the trades so far."""
        return self._paths.regimes()

    @float64
    def running(self) -> pd.DataFrame:
        """Each free parameter's mean and sd after some of the trades, indexed by how many had arrived."""
        table = running_estimates(self.space, self.covariates, self.posterior)
        table.insert(0, "time", self.tape.frame["time"].array[table.index - 1])
        return table

    def spreads(self, buckets: Buckets = None, level: float = 0.9) -> pd.DataFrame:
        """Share-weighted spreads by trade size, with intervals; `buckets` are the upper limits.

        Trades without a size are left out. If none has one, the only row weighs all trades equally.
        """
        return spreads_table(self._values, buckets, self._spread_doubt, level)

    @float64
    def fractions(self) -> pd.DataFrame:
        """The relative frequency of each fractional part of the price."""
        return fractions_table(
            self.model.hierarchy, self.tick, self.covariates["grid_price"], self.clustering
        )

    @float64
    def live(self) -> LiveFilter:
        """A filter that goes on from the last trade."""
        return LiveFilter(
            self.tape, self.covariates, self.space, self.posterior, self.join_days, self.live_volatility()
        )

    def simulate(self, seed: int = 0) -> pd.DataFrame:
        """A replicate of the tape at `params`: its own times, sizes and labels, new prices, their `value`.

        Each day starts from its first price.
        """
        return replicate(self.model, self.params, self.tape, self.covariates, seed)

    def to_arviz(self, draws: int = 1000, by: str = "stretch", seed: int = 0) -> Any:
        """An InferenceData under ArviZ 0.23, and a DataTree under 1.x.

        It has `posterior`, `prior`, `log_prior`, `log_likelihood`, `posterior_predictive` and
        `observed_data`. The log-likelihood is `by` "stretch", which is the same for every model, or
        by "trade"; each is given the trades before it.
        """
        from nsmm_jax.samplers.export.groups import to_arviz

        return to_arviz(self, draws, by, seed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one NetCDF file, trades included, that `load` opens in this release and every later one."""
        from nsmm_jax.storage.netcdf import save

        save(self, path)

    @functools.cached_property
    @float64
    def _paths(self) -> Paths:
        return Paths(self.tape, self.covariates, self.space, self.posterior)

    @functools.cached_property
    @float64
    def _values(self) -> pd.DataFrame:
        return self._paths.values()

    def headline(self) -> str:
        first, last = (f"{time:%Y-%m-%d}" for time in self.tape.frame["time"].iloc[[0, -1]])
        days = f"on {first}" if first == last else f"from {first} to {last}"
        trades = f"{len(self.tape):,} trades" + (f" of {self.symbol}" if self.symbol else "")
        return f"Model {self.model.name} on {trades} {days}, with a tick of {self.tick:g}"

    def tables(self) -> dict[str, pd.DataFrame]:
        summary = self.summary()
        answer = answer_table(summary, float(self.tape.price.mean()))
        return {"answer": answer, "summary": summary.assign(unit=pd.Series(summary.attrs["units"]))}

    def facts(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "trades": len(self.tape),
            "days": int(self.tape.day[-1]) + 1,
            "tick": self.tick,
            "market": self.tape.market.name,
            "clustering_method": self.clustering.method,
            "log_likelihood": self.log_likelihood,
            "log_evidence": self.log_evidence,
            "accuracy": self.posterior.accuracy._asdict(),
        }

    def notes(self) -> list[str]:
        units = "Rates are fractions (0.32 is 32%). Spreads are full, not half."
        return [*self.remarks, *self.column_notes(), *self.tape.notes, units, *self.method_notes()]

    def column_notes(self) -> list[str]:
        """What became of the tape's sides and quotes."""
        read = self.model.observes
        unused = [name for name in BEYOND_PRICES if name in self.tape.frame and name not in read]
        return [f"The {self.model.name} model does not use {', '.join(unused)}. The book model does."] * bool(
            unused
        )

    def method_notes(self) -> list[str]:
        accuracy = self.posterior.accuracy
        notes = [
            "robust_sd allows for serial dependence.",
            f"Log evidence {self.log_evidence:,.1f}. Numerical error about {accuracy.error:.2g} posterior "
            f"sd, with cells of {accuracy.cell:g} ticks and {accuracy.nodes} parameter nodes.",
        ]
        if self.clustering.method == "frequencies":
            notes.append(
                "Clustering is the paper's estimate from frequencies, taken as known. Its sd is too small."
            )
        if self.whole_sigma is not None:
            own = " The parameter of that name is sigma_parameter." * ("sigma" in self.params)
            notes.append(f"sigma is the whole volatility that the model's law for the value implies.{own}")
        if accuracy.lost_trades:
            notes.append(
                f"The model gives {accuracy.lost_trades:,} of the trades a probability below 1e-250, "
                "where the filter stops counting. It does not describe this tape's jumps or bad prints."
            )
        return notes
