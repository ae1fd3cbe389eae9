"""Fit a model to trades."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import get_args

import pandas as pd
from numpyro.distributions import Distribution

from nsmm_jax.data import Market, Tape, prepare
from nsmm_jax.fitting.clustering import Method, estimate_clustering
from nsmm_jax.fitting.result import Fit
from nsmm_jax.fitting.selection import select
from nsmm_jax.models import model_named
from nsmm_jax.posterior.solve import TOLERANCE, solve
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

PRESSED = 0.001  # a posterior within this share of a limit would lie beyond it if it could


@dataclasses.dataclass(frozen=True)
class Settings:
    """The arguments of `fit` that any model takes."""

    hierarchy: Sequence[int] | None = None
    clustering: Method | Sequence[float] = "auto"
    priors: Mapping[str, Distribution] = dataclasses.field(default_factory=dict)
    fixed: Mapping[str, float] = dataclasses.field(default_factory=dict)
    join_days: bool = False
    tolerance: float = TOLERANCE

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
    model: str = "auto",
    *,
    tick: float | None = None,
    hierarchy: Sequence[int] | None = None,
    clustering: Method | Sequence[float] = "auto",
    priors: Mapping[str, Distribution] | None = None,
    fixed: Mapping[str, float] | None = None,
    market: str | Market | None = None,
    join_days: bool = False,
    tolerance: float = TOLERANCE,
) -> Fit:
    """The posterior of the value, its volatility and the trading noise, from trade prices alone.

    Args:
        trades: `time` and `price`, and `size` if known. Rows are sorted stably, and none is dropped.
        model: "nsmm" for the paper's model, "bidask", or "auto" for the one that the data supports.
        tick: The price grid; inferred unless given.
        hierarchy: Spacings in ticks of the round prices that attract trades, such as (16, 8, 4, 2).
        clustering: How to estimate α, β, ...: "frequencies" as in the paper, "likelihood", or "auto"
            for the first unless the price ranged too little for it. Or give their values.
        priors: A NumPyro distribution for any parameter, in place of its default.
        fixed: A value for any parameter, such as `{"mu": 0}`.
        market: Trading hours and the length of a year; inferred unless given.
        join_days: Lay the days end to end, instead of starting each from a flat prior on the value.
        tolerance: The numerical error to aim for, in posterior standard deviations.
    """
    settings = Settings(hierarchy, clustering, priors or {}, fixed or {}, join_days, tolerance)
    tape = prepare(trades, tick=tick, market=market, join_days=join_days)

    def fit_model(tape: Tape, name: str, tolerance: float = tolerance) -> Fit:
        return fit_tape(tape, name, dataclasses.replace(settings, tolerance=tolerance))

    return select(tape, fit_model, settings.named()) if model == "auto" else fit_model(tape, model)


@float64
def fit_tape(tape: Tape, name: str, settings: Settings) -> Fit:
    model = model_named(name).for_tick(tape.tick, settings.hierarchy)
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
    clustering = estimate_clustering(model, trades, method, settings.priors, fixed)
    space = Space(
        model,
        settings.priors,
        fixed | dict(zip(model.clustering_names, clustering.weights.tolist(), strict=True)),
    )
    posterior = solve(space, trades, settings.tolerance)
    for name, mean, sd in zip(space.names, posterior.mean, posterior.sd, strict=True):
        parameter = model.parameters()[name]
        if parameter.too_high and parameter.high - mean < 3 * sd < PRESSED * parameter.high:
            raise InputError(parameter.too_high)
    if posterior.accuracy.lost_trades and settings.fixed:
        raise InputError(
            f"With {dict(settings.fixed)} fixed, {posterior.accuracy.lost_trades:,} of the trades are "
            "impossible. Free those parameters, or fix them at values that leave room for noise."
        )
    return Fit(tape, space, clustering, posterior, settings.join_days, tolerance=settings.tolerance)
