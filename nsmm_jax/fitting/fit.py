"""Fit a model to trades."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import get_args

import pandas as pd
from numpyro.distributions import Distribution

from nsmm_jax.data import Market, Tape, prepare
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.clustering import Method, from_frequencies, from_posterior
from nsmm_jax.fitting.filters import find_posterior
from nsmm_jax.fitting.limits import check_limits
from nsmm_jax.fitting.result import BEYOND_PRICES, Fit
from nsmm_jax.fitting.selection import select
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.book.model import Book
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64


@dataclasses.dataclass(frozen=True)
class Settings:
    """The arguments of `fit` that any model takes."""

    hierarchy: Sequence[int] | None = None
    clustering: Method | Sequence[float] = "auto"
    priors: Mapping[str, Distribution] = dataclasses.field(default_factory=dict)
    fixed: Mapping[str, float] = dataclasses.field(default_factory=dict)
    join_days: bool = False
    tolerance: float = TOLERANCE
    prices_only: bool = False

    def __post_init__(self) -> None:
        tolerance, clustering = self.tolerance, self.clustering
        if not isinstance(tolerance, int | float) or not 0.001 <= tolerance <= 1:
            raise InputError(f"The tolerance must be from 0.001 to 1, not {tolerance!r}.")
        if isinstance(clustering, str) and clustering not in get_args(Method):
            raise InputError(
                f"clustering must be {', '.join(get_args(Method))} or probabilities, not {clustering!r}."
            )

    def named(self) -> list[str]:
        """The parameters that these settings speak of."""
        default = isinstance(self.clustering, str) and self.clustering == "auto"
        return [*self.priors, *self.fixed, *([] if default else ["clustering"])]


@float64
def fit(
    trades: pd.DataFrame,
    model: str | BaseModel = "auto",
    *,
    tick: float | None = None,
    hierarchy: Sequence[int] | None = None,
    clustering: Method | Sequence[float] = "auto",
    priors: Mapping[str, Distribution] | None = None,
    fixed: Mapping[str, float] | None = None,
    market: str | Market | None = None,
    join_days: bool = False,
    tolerance: float = TOLERANCE,
    prices_only: bool = False,
) -> Fit:
    """The value at each trade, its volatility and the cost of trading, from trade prices alone if need be.

    Args:
        trades: `time` and `price`, and any of `size`, `side`, `bid` and `ask`. Rows are sorted stably,
            and none is dropped.
        model: "book", "nsmm" for the paper's model, or "bidask". "auto" is "book", the nearest to real
            quotes, unless `priors`, `fixed` or `clustering` name what only another model has.
        tick: The price grid; inferred unless given.
        hierarchy: Spacings in ticks of the round prices that attract trades, such as (16, 8, 4, 2).
        clustering: How to estimate α, β, ...: by "likelihood" with the other parameters, which is
            what "auto" does, or from "frequencies" as in the paper. Or give their values.
        priors: A NumPyro distribution for any parameter, in place of its default.
        fixed: A value for any parameter, such as `{"mu": 0}`.
        market: Trading hours and the length of a year; inferred unless given.
        join_days: Lay the days end to end, instead of starting each from a flat prior on the value.
        tolerance: The numerical error to aim for, in posterior standard deviations.
        prices_only: Hide `side`, `bid` and `ask`, which the book model otherwise uses.
    """
    settings = Settings(hierarchy, clustering, priors or {}, fixed or {}, join_days, tolerance, prices_only)
    tape = prepare(trades, tick=tick, market=market, join_days=join_days)

    chosen, remarks = select(tape, settings.named()) if model == "auto" else (model, ())
    return fit_tape(tape, chosen, settings, remarks)


@float64
def fit_tape(tape: Tape, name: str | BaseModel, settings: Settings, remarks: Sequence[str] = ()) -> Fit:
    if settings.prices_only:
        tape = dataclasses.replace(tape, frame=tape.frame.drop(columns=list(BEYOND_PRICES), errors="ignore"))
    tape = tape.on_finest_tick() if isinstance(model_for(name, tape.tick), Book) else tape
    model = model_for(name, tape.tick, settings.hierarchy).for_tape(tape)
    fixed, method = dict(settings.fixed), settings.clustering
    if not isinstance(method, str):
        fixed, method = model.clustering_params(method) | fixed, "auto"
    model.check(fixed)
    if "sigma" not in fixed and not tape.seconds.any():
        raise InputError(
            "No time passes between the trades of any day, so they say nothing of volatility. "
            "Give several trades a day, with their times; daily prices belong to nsmm_jax.volatility."
        )
    trades = model.covariates(tape)
    fixed |= {name: float(value) for name, value in model.constants(trades).items()}
    clustering = None
    if method == "frequencies" and not {*model.clustering_names} <= {*fixed}:
        clustering = from_frequencies(model.hierarchy, trades["grid_price"], fixed)
        fixed |= dict(zip(model.clustering_names, clustering.weights.tolist(), strict=True))
    space = Space(model, settings.priors, fixed)
    posterior = find_posterior(space, trades, settings.tolerance)
    if posterior.accuracy.lost_trades and settings.fixed:
        raise InputError(
            f"With {dict(settings.fixed)} fixed, {posterior.accuracy.lost_trades:,} of the trades are "
            "impossible. Free those parameters, or fix them at values that leave room for noise."
        )
    remarks = (*remarks, *check_limits(space, posterior))
    clustering = clustering or from_posterior(space, posterior)
    result = BookFit if isinstance(model, Book) else Fit
    fitted = result(tape, space, clustering, posterior, settings.join_days, remarks, settings.tolerance)
    vars(fitted)["covariates"] = trades  # a cached property, which need not be worked out again
    return fitted
