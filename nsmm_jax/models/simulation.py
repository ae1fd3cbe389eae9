"""Trades from a model, as a DataFrame."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.data.markets import US_STOCKS
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.book.parameters import OF_SIDES
from nsmm_jax.models.book.simulation import draw, news_for
from nsmm_jax.models.book.volatility import variation
from nsmm_jax.models.stated.checks import try_laws
from nsmm_jax.models.stated.columns import IN_TICKS, frame_columns
from nsmm_jax.runtime.errors import InputError, require_count, require_seed
from nsmm_jax.runtime.precision import float64

Columns = Mapping[str, Any]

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
    columns: Columns | None = None,
    **params: float,
) -> pd.DataFrame:
    """Trades with `time`, `price`, `size` and the true `value`, at uniform times in US trading hours.

    `params` are the model's: for the NSMM `mu` (0), `sigma` (0.32) and `rho` (0.2). `clustering` gives
    α, β, ..., by default (0.1, 0.08, 0.15, 0.3) as far as the hierarchy goes. The true parameters are
    in the result's `attrs["truth"]`. `**fit.params` gives those of a fit.

    `columns` are for a model that reads others than `size`, or to set the sizes: for each a number, an
    array with an entry for every trade, or a function of a NumPy generator and the number of trades.

    The book model also gives `side`, `bid` and `ask`, and its value is their midpoint. Its true `sigma`
    is the one that this midpoint realized; give one, and `news` is set to come near it.
    """
    require_design(seed, days, trades_per_day, price, tick)
    chosen = model_for(model, tick, hierarchy)
    tape = blank_tape(chosen, seed, days, trades_per_day, price, tick, columns)
    if isinstance(chosen, Book):
        return _with_book(tape.frame, seed, tick, *book_truth(chosen, clustering, params))
    truth, trades = true_params(chosen, clustering, params), blank_covariates(chosen, tape)
    keys, value, parts = jax.random.split(jax.random.key(seed), days), price / tick, []
    for day, key in enumerate(keys):
        rows = {
            name: column[day * trades_per_day : (day + 1) * trades_per_day] for name, column in trades.items()
        }
        parts.append(jax.device_get(_sample(chosen, key, truth, rows, np.float64(value))))
        value = parts[-1]["value"][-1]
    frame = with_drawn(tape.frame, jax.tree.map(lambda *each: np.concatenate(each), *parts), tick)
    frame.attrs["truth"] = truth
    return frame


@float64
def replicate(model: BaseModel, params: Params, tape: Tape, trades: Trades, seed: int) -> pd.DataFrame:
    """The tape's frame, with what the model explains drawn anew. `trades` are its covariates."""
    require_seed(seed)
    drawn = jax.device_get(_sample(model, jax.random.key(seed), params, trades, trades["price"]))
    return replicate_frame(model, params, tape, drawn)


def replicate_frame(model: BaseModel, params: Params, tape: Tape, drawn: Trades) -> pd.DataFrame:
    # Sides and quotes of the real trades would contradict the new prices.
    stale = {"side", "bid", "ask"} - {*frame_columns(model)}
    frame = with_drawn(tape.frame.drop(columns=list(stale), errors="ignore"), drawn, tape.tick)
    frame.attrs = {"truth": dict(params), "market": tape.market}
    return frame


def blank_tape(
    model: BaseModel, seed: int, days: int, a_day: int, price: float, tick: float, columns: Columns | None
) -> Tape:
    """Times, sizes and the other columns that the model reads, with stand-ins for those that it explains."""
    rng, count = np.random.default_rng(seed), days * a_day
    frame = pd.DataFrame({"time": trade_times(rng, days, a_day), "price": 1.0})
    frame["size"] = 100 * np.ceil(rng.lognormal(1.2, 1.3, count)).astype(int)
    if not isinstance(columns := columns or {}, Mapping) or {*columns} & {"time", "value", *model.observes}:
        raise InputError(
            "columns must be a dict of others than the time, the value and what the model draws."
        )
    for name, given in columns.items():
        column = np.asarray(given(rng, count) if callable(given) else given)
        if column.shape not in ((), (count,)):
            raise InputError(f"columns[{name!r}] has shape {column.shape}. Give one entry, or {count:,}.")
        frame[name] = np.broadcast_to(column, count)
    for name in frame_columns(model):
        if name in model.observes:
            frame[name] = 1
        elif name == "side" and name not in frame:
            frame[name] = rng.choice([-1, 1], count)
        elif name not in frame:
            raise InputError(
                f"{model.name} reads the column {name!r}, which a simulated tape lacks. Give it, as in "
                f"columns={{{name!r}: lambda rng, count: rng.normal(size=count)}}, or use a fit's simulate()."
            )
    tape = prepare(frame[["time", "price"]], tick=1.0, market=US_STOCKS)
    return dataclasses.replace(tape, frame=frame.assign(price=price), price=np.full(count, price), tick=tick)


def blank_covariates(model: BaseModel, tape: Tape) -> Trades:
    """The covariates of a `blank_tape`, on which any laws of the model's own have been tried."""
    trades = model.covariates(dataclasses.replace(tape, price=np.rint(tape.price / tape.tick) * tape.tick))
    if getattr(model, "statement", None):
        try_laws(model, trades, observed=False)
    return trades


def with_drawn(frame: pd.DataFrame, drawn: Trades, tick: float) -> pd.DataFrame:
    """`frame` with these columns, in its currency."""
    if not np.all(np.isfinite(drawn["price"])):
        raise InputError("A simulated price is not a number: the model's laws fail at these parameters.")
    if not np.all(drawn["price"] > 0):
        raise InputError(
            "The noise took a simulated price to zero. Raise the price, or lower the tick or the noise."
        )
    columns = {name: np.round(each * tick, 12) if name in IN_TICKS else each for name, each in drawn.items()}
    return frame.assign(**columns).astype({"side": np.int8} if "side" in drawn else {})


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
    frame = with_drawn(frame, drawn, tick)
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
    # A fit's `params` include constants, which hold for its own tape's times alone.
    given = {name: value for name, value in given.items() if name not in model.constant_names}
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


@functools.partial(jax.jit, static_argnums=0)
def _sample(model: BaseModel, key: jax.Array, params: Params, trades: Trades, start: jax.Array) -> Trades:
    return model.sample_columns(key, params, trades, start)
