"""Trades from a model, as a DataFrame."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd

from nsmm_jax.data import prepare
from nsmm_jax.data.markets import US_STOCKS
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.book.parameters import OF_SIDES
from nsmm_jax.models.book.simulation import draw, news_for
from nsmm_jax.models.book.volatility import variation
from nsmm_jax.runtime.errors import InputError, require_count, require_seed
from nsmm_jax.runtime.precision import float64

EXAMPLE_CLUSTERING = (0.1, 0.08, 0.15, 0.3)
FIRST_DAY = "1999-07-06"
MOST_DAYS, MOST_TRADES_A_DAY, MOST_TRADES = 10_000, 2_000_000, 50_000_000


@float64
def simulate(
    seed: int = 0,
    days: int = 22,
    trades_per_day: int = 1500,
    price: float = 45.0,
    tick: float = 1 / 16,
    *,
    model: str | BaseModel = "nsmm",
    clustering: Sequence[float] | None = None,
    hierarchy: Sequence[int] | None = None,
    **params: float,
) -> pd.DataFrame:
    """Trades with `time`, `price`, `size` and the true `value`, at uniform times in US trading hours.

    `params` are the model's: for the NSMM `mu` (0), `sigma` (0.32) and `rho` (0.2). `clustering` gives
    α, β, ..., by default (0.1, 0.08, 0.15, 0.3) as far as the hierarchy goes. The true parameters are
    in the result's `attrs["truth"]`.

    The book model also gives `side`, `bid` and `ask`, and its value is their midpoint. Its true `sigma`
    is the one that this midpoint realized; give one, and `news` is set to come near it.
    """
    require_design(seed, days, trades_per_day, price, tick)
    chosen = model_for(model, tick, hierarchy)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"time": trade_times(rng, days, trades_per_day), "price": price})
    frame["size"] = 100 * np.ceil(rng.lognormal(1.2, 1.3, len(frame))).astype(int)
    if isinstance(chosen, Book):
        return _with_book(frame, seed, tick, *book_truth(chosen, clustering, params))
    truth = true_params(chosen, clustering, params)
    trades = clock_covariates(chosen, frame["time"])
    keys, value, parts = jax.random.split(jax.random.key(seed), days), price / tick, []
    for day, key in enumerate(keys):
        rows = {
            name: column[day * trades_per_day : (day + 1) * trades_per_day] for name, column in trades.items()
        }
        parts.append(np.asarray(_sample(chosen, key, truth, rows, np.float64(value))))
        value = parts[-1][0, -1]
    values, prices = np.concatenate(parts, axis=1)
    if not np.all(prices > 0):
        raise InputError(
            "The noise took a simulated price to zero. Raise the price, or lower the tick or the noise."
        )
    frame["price"] = np.round(prices * tick, 12)
    frame["value"] = values * tick
    frame.attrs["truth"] = truth
    return frame


def book_truth(model: Book, clustering: Sequence[float] | None, given: Params) -> tuple[Params, float | None]:
    """The book model's parameters, and any `sigma` that is to set its `news`."""
    sigma, others = given.get("sigma"), {name: value for name, value in given.items() if name != "sigma"}
    if sigma is not None and not (isinstance(sigma, int | float | np.number) and 0 < sigma <= 10):
        raise InputError(f"sigma must be a number from 0 to 10, not {sigma!r}. Give 0.32, not 32.")
    stated = dataclasses.replace(model, sides=int(any(name in given for name in OF_SIDES)))
    return true_params(stated, clustering, others), None if sigma is None else float(sigma)


def _with_book(
    frame: pd.DataFrame, seed: int, tick: float, truth: Params, sigma: float | None
) -> pd.DataFrame:
    start = frame["price"].iloc[0] / tick
    trades = Book().covariates(prepare(frame.assign(price=1.0), tick=1.0, market=US_STOCKS))
    if sigma is not None:
        truth = truth | {"news": news_for(sigma, seed, truth, trades, start)}
    drawn = draw(seed, truth, trades, start)
    prices = {name: np.round(drawn[name] * tick, 12) for name in ("price", "bid", "ask", "value")}
    frame = frame.assign(side=drawn["side"].astype(np.int8), **prices)
    frame.attrs["truth"] = truth | {"sigma": float(variation(drawn["value"], trades).sigma()[-1])}
    return frame


def require_design(seed: int, days: int, trades_per_day: int, price: float, tick: float) -> None:
    require_seed(seed)
    require_count("days", days, 1, MOST_DAYS)
    require_count("trades_per_day", trades_per_day, 2, min(MOST_TRADES_A_DAY, MOST_TRADES // days))
    if not (0 < tick < price < np.inf and price / tick < 1e12):
        raise InputError(
            f"The tick must be positive and below the price, not {tick!r} for a price of {price!r}."
        )


def true_params(model: BaseModel, clustering: Sequence[float] | None, given: Params) -> dict[str, float]:
    """All of the model's parameters: those `given`, and examples for the rest."""
    weights = EXAMPLE_CLUSTERING[: len(model.clustering_names)] if clustering is None else clustering
    truth = {name: parameter.example for name, parameter in model.parameters().items()}
    truth |= model.clustering_params(weights) | given
    model.check(truth)
    return {name: float(value) for name, value in truth.items()}


def trade_times(rng: np.random.Generator, days: int, trades_per_day: int) -> pd.DatetimeIndex:
    """Uniform over the session, to the millisecond, on consecutive weekdays."""
    opens = pd.bdate_range(FIRST_DAY, periods=days) + pd.Timedelta(seconds=US_STOCKS.opens_at)
    milliseconds = np.sort(rng.integers(0, round(1000 * US_STOCKS.session_seconds), (days, trades_per_day)))
    return opens.repeat(trades_per_day) + pd.to_timedelta(milliseconds.ravel(), unit="ms")


def clock_covariates(model: BaseModel, times: pd.Series | pd.DatetimeIndex) -> Trades:
    """The covariates of trades at these times, whose prices are yet to be drawn."""
    return model.covariates(prepare(pd.DataFrame({"time": times, "price": 1.0}), tick=1.0, market=US_STOCKS))


@functools.partial(jax.jit, static_argnums=0)
def _sample(model: BaseModel, key: jax.Array, params: Params, trades: Trades, start: jax.Array) -> tuple:
    return model.sample(key, params, trades, start)
