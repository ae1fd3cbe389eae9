"""Does a fitted model describe its tape? Forecast ranks, and simulated against observed frequencies."""

import functools
from dataclasses import dataclass
from itertools import pairwise

import jax
import numpy as np
import pandas as pd
import scipy  # which loads scipy.stats on first use
from jax import Array

from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.experiments.checks.pit import transforms
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError, require_seed
from nsmm_jax.runtime.precision import float64

STRETCHES, STRETCH = 16, 512
REPLICATES = 19  # a right model's tape falls below them all one time in twenty, and as often above
LAGS = 10
FEWEST_TRADES = 30
ALARM = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Checks(Result):
    """The checks on evenly spaced stretches of a tape, 8,192 trades at most."""

    model: str
    pit: pd.Series  # by position in the tape; NaN at the first trade of a day or a stretch
    price_changes: pd.DataFrame  # by size in ticks: observed share, and the simulations' mean, 5% and 95%
    last_digits: pd.DataFrame  # likewise, by the price in ticks modulo the roundest spacing

    def histogram(self, bins: int = 10) -> pd.Series:
        """The share of ranks in each bin, by its upper edge. A right model gives equal shares."""
        counts, edges = np.histogram(self.pit.dropna(), bins, (0, 1))
        return pd.Series(counts / counts.sum(), pd.Index(edges[1:].round(6), name="up_to"), name="share")

    def autocorrelations(self) -> pd.DataFrame:
        """Of the ranks, for missed drift, and of their distance from ½, for missed volatility."""
        series = {"rank": self.pit, "distance": (self.pit - 0.5).abs()}
        lags = pd.RangeIndex(1, LAGS + 1, name="lag")
        return pd.DataFrame({name: [u.autocorr(lag) for lag in lags] for name, u in series.items()}, lags)

    def tests(self) -> pd.DataFrame:
        """Kolmogorov–Smirnov's distance from uniform, and the root mean square of each autocorrelation."""
        ranks = self.pit.dropna()
        uniform = scipy.stats.kstest(ranks, "uniform")
        rows = {"uniform": (uniform.statistic, uniform.pvalue)}
        for name, squares in np.square(self.autocorrelations()).sum().items():
            rows[f"{name}_independent"] = (
                np.sqrt(squares / LAGS),
                scipy.stats.chi2.sf(len(ranks) * squares, LAGS),
            )
        return pd.DataFrame.from_dict(rows, orient="index", columns=["size", "p_value"])

    def headline(self) -> str:
        return f"Checks of the {self.model} model on {len(self.pit):,} trades"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "rank_tests": self.tests(),
            "rank_histogram": self.histogram().to_frame(),
            "rank_autocorrelations": self.autocorrelations(),
            "price_changes": self.price_changes,
            "last_digits": self.last_digits,
        }

    def notes(self) -> list[str]:
        failed = self.tests().query("p_value < @ALARM").index
        verdict = f"Rejected at {ALARM:.0%}: {', '.join(failed)}." if len(failed) else "No rank test rejects."
        return [f"{verdict} Real tapes reject any small model, so judge by the sizes. Changes are in ticks."]


@float64
def check_model(fit: Fit, seed: int = 0) -> Checks:
    """Check `fit` against the trades that it was fitted to, at its posterior's centre."""
    require_seed(seed)
    if not isinstance(fit, Fit):
        raise InputError(f"check_model takes the result of fit, not {type(fit).__name__}.")
    if np.count_nonzero(~fit.tape.opens) < FEWEST_TRADES:
        raise InputError(
            f"The checks need {FEWEST_TRADES} trades beyond each day's first. Fit a longer tape."
        )
    rows = even_stretches(len(fit.tape), STRETCHES, STRETCH)
    trades = {name: column[rows] for name, column in fit.covariates.items()}
    trades["opens"][:, 0] = True
    pit = transforms(fit, {name: column.ravel() for name, column in trades.items()}, seed)

    simulated = np.asarray(_simulate(fit.model, jax.random.key(seed), fit.params, trades))
    prices = np.concatenate([trades["price"][None], simulated])
    whole = np.isclose(prices[0], prices[0].round(), rtol=0, atol=1e-6)
    whole |= not whole.any()
    within = ~trades["opens"][:, 1:] & whole[:, 1:] & whole[:, :-1]
    sizes = np.abs(np.diff(prices.round()))[:, within]
    edges = _size_edges(sizes[0])
    labels = [f"{low}" if high == low + 1 else f"{low}-{high - 1}" for low, high in pairwise(edges)]
    period = fit.model.hierarchy.period if fit.model.hierarchy.steps else 10
    return Checks(
        fit.model.name,
        pd.Series(pit, pd.Index(rows.ravel(), name="trade"), name="pit"),
        _shares(np.digitize(sizes, edges[1:]), pd.Index([*labels, f"{edges[-1]}+"], name="ticks")),
        _shares(prices.round()[:, whole] % period, pd.RangeIndex(period, name="digit")),
    )


@functools.partial(jax.jit, static_argnums=0)
def _simulate(model: BaseModel, key: Array, params: Params, trades: Trades) -> Array:
    """[replicate, stretch, trade]: prices at the same times, each stretch from its observed first price."""

    def replicates(stretch: tuple[Array, Trades]) -> Array:
        keys, its = stretch
        return jax.vmap(lambda key: model.sample(key, params, its, its["price"][0])[1])(keys)

    keys = jax.random.split(key, (len(trades["price"]), REPLICATES))
    return jax.lax.map(replicates, (keys, trades)).swapaxes(0, 1)


def _size_edges(sizes: np.ndarray) -> list[int]:
    """0, 1, 2, 3, 5, 9, ... as far as the observed changes go."""
    doublings = np.log2(max(np.quantile(sizes, 0.999), 2) if len(sizes) else 2)
    return [0, 1, *(2**power + 1 for power in range(int(doublings) + 1))]


def _shares(classes: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """From [observed then each replicate, trade]."""
    counts = np.array([np.bincount(row.astype(int), minlength=len(index)) for row in classes])
    observed, *simulated = counts / max(classes.shape[1], 1)
    low, high = np.min(simulated, axis=0), np.max(simulated, axis=0)
    return pd.DataFrame(
        {"observed": observed, "simulated": np.mean(simulated, axis=0), "5%": low, "95%": high}, index
    )
