"""What `fit` returns for the book model."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.fitting.book.errors import Estimate, mean_of
from nsmm_jax.fitting.book.live import LiveBook
from nsmm_jax.fitting.book.textbook import sharpened
from nsmm_jax.fitting.result import Fit
from nsmm_jax.fitting.tables import interval_probabilities, spreads_table
from nsmm_jax.fitting.values import Paths
from nsmm_jax.measures.quoted import stated_sides
from nsmm_jax.measures.sizes import Buckets
from nsmm_jax.models.book.history import numeric
from nsmm_jax.models.book.model import WORTH, Book
from nsmm_jax.models.book.reader import has_quotes, unidentified
from nsmm_jax.models.book.simulation import draw_like
from nsmm_jax.models.book.volatility import Variation, variation
from nsmm_jax.models.simulation import replicate_frame
from nsmm_jax.runtime.errors import require_seed
from nsmm_jax.runtime.precision import float64

SLOPE_DOUBT = 0.04  # of the log spread on the log size, which prices show poorly and markets differ in


class Readout(NamedTuple):
    """All that rests on the learnt numbers. A saved fit keeps it, as a later release may learn others."""

    values: pd.DataFrame
    unidentified: float


@dataclass(frozen=True, eq=False, repr=False)
class BookFit(Fit):
    """The value is the midpoint that each trade met. `spread` and `sigma` are read off its path."""

    saved: Readout | None = None

    @property
    def centre(self) -> dict[str, float]:
        """The parameters at the posterior's mode, where the trades are read."""
        return {name: float(value) for name, value in self.space.params(self.posterior.normal.mean).items()}

    @functools.cached_property
    @float64
    def readout(self) -> Readout:
        if self.saved:
            return self.saved
        values = Paths(self.tape, self.covariates, self.space, self.posterior, most_nodes=1).table(0.0)
        bounce = self.posterior.draws[:, [name == "bounce" for name in self.space.names]]
        bounce_sd = float(np.log(bounce).std()) if bounce.size else 0.0
        return Readout(
            values, unidentified(values["spread"].to_numpy() / self.tick, self.covariates, bounce_sd)
        )

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        table = super().summary(level)
        for name, estimate in self.estimates.items():
            table.loc[name] = estimate.row(interval_probabilities(level))
        table.attrs["units"]["sigma"] = "annual rate"
        return table.loc[["spread", "sigma", *table.index.drop(["spread", "sigma"])]]

    def spreads(self, buckets: Buckets = None, level: float = 0.9) -> pd.DataFrame:
        slope_doubt = SLOPE_DOUBT * np.mean(~has_quotes(self.covariates))
        return spreads_table(self._values, buckets, self._spread_doubt, level, float(slope_doubt))

    def running(self) -> pd.DataFrame:
        """`spread` and `sigma` are those of the trades so far, as the whole tape's parameters read them."""
        table = super().running()
        return pd.concat([table[["time"]], self.running_readout(table.index), table.iloc[:, 1:]], axis=1)

    def running_readout(self, trades: Sequence[int] | None = None) -> pd.DataFrame:
        """Those two alone, which need no further fit, after so many `trades`: by default 200 counts."""
        size, variation = len(self.tape), self._variation
        seen = np.unique(np.linspace(size / 64, size, 200).clip(2).astype(int) if trades is None else trades)
        years = np.cumsum(self.covariates["gap"])[seen - 1]
        sigmas = variation.sigma()
        sigmas *= self.estimates["sigma"].mean / sigmas[-1] if sigmas[-1] else 1.0
        means = {
            "spread": self._values["spread"].to_numpy().cumsum()[seen - 1] / seen,
            "sigma": np.interp(years, variation.years, sigmas),
        }
        columns: dict[str, np.ndarray] = {}
        for name, mean in means.items():
            whole = self.estimates[name]
            error = np.hypot(whole.chance * np.sqrt(size / seen), whole.unidentified)
            columns |= {name: mean, f"{name}_sd": mean * error}
        return pd.DataFrame(columns, pd.Index(seen, name="trades"))

    @float64
    def simulate(self, seed: int = 0) -> pd.DataFrame:
        """A replicate of the tape, with its times, sizes and labels, and about its spread and σ.

        Prices run on from the tape's first. Sides, quotes and their midpoint, `value`, are new too.
        """
        require_seed(seed)
        sigma, spread = self.estimates["sigma"].mean, self.estimates["spread"].mean / self.tick
        params, drawn = draw_like(seed, self.centre, self.covariates, sigma, spread)
        return replicate_frame(self.model, params, self.tape, drawn)

    @float64
    def live(self) -> LiveBook:  # type: ignore[override]
        return LiveBook(self, self.estimates, self._variation.horizon)

    @property
    def _values(self) -> pd.DataFrame:
        return self.readout.values

    @functools.cached_property
    def _variation(self) -> Variation:
        value, sd = self._values[["filtered", "filtered_sd"]].to_numpy().T / self.tick
        return variation(value, self.covariates, float(np.median(sd)) ** 2)

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The spreads and σ, each with the two parts of its error."""
        values, doubt = self.readout
        spreads = {name: mean_of(values[name].to_numpy(), doubt) for name in ("spread", "spread_plugin")}
        two_scale = Estimate(self._variation.sigma()[-1], self._variation.relative_error())
        return spreads | {"sigma": sharpened(two_scale, self.tape)}

    def column_notes(self) -> list[str]:
        assert isinstance(self.model, Book)
        quoted, stated = has_quotes(self.covariates).mean(), np.mean(stated_sides(self.tape) != 0)
        given = np.mean((numeric(self.tape.frame, "bid") > 0) & (numeric(self.tape.frame, "ask") > 0))
        sides, far = self.model.sides, given - quoted
        notes = {
            f"Used the quotes of {_share(quoted)} trades: they measure the spread and the value.": quoted,
            f"Did not use the quotes of {_share(far)} trades: their day's prices are far from them.": far,
            f"Used the stated side of {_share(stated)} trades.": sides,
            "The sides were reversed: their buys lower the price, as resting orders' do.": sides < 0,
            "Did not use the side column: its buys and sales move the price alike.": stated and not sides,
            "To do without sides and quotes, give prices_only=True or --prices-only.": quoted or sides,
        }
        return [note for note, applies in notes.items() if applies]

    def method_notes(self) -> list[str]:
        doubt = ", and for errors such as the model made on tapes that it had not seen" * bool(
            self.readout.unidentified
        )
        tempered = f" The parameters are held no surer than {WORTH:,} trades would make them."
        return [
            f"The spread's interval allows for serial dependence{doubt}.",
            f"Log evidence {self.log_evidence:,.1f}.{tempered * (self.model.temper(self.covariates) < 1)}",
        ]


def _share(share: float) -> str:
    return "all" if share == 1 else f"{min(max(share, 0.001), 0.999):.1%} of the"
