"""Whole tapes from the model: trades from the `sampler`, and then their quotes from the law in `midpoint`."""

import jax
import numpy as np

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book import sampler
from nsmm_jax.models.book.history import history
from nsmm_jax.models.book.memory import Memory
from nsmm_jax.models.book.parameters import OF_SIDES, parameters
from nsmm_jax.models.book.reader import Reader
from nsmm_jax.models.book.volatility import variation
from nsmm_jax.runtime.errors import InputError

TRIES, NEAR = 12, 0.02  # at the `news` that gives a wanted σ, and the relative miss that will do

_sample = jax.jit(sampler.sample)


def draw(seed: int, params: Params, trades: Trades, start: float) -> Trades:
    """`price`, `side`, `bid`, `ask` and the midpoint as `value`, at the gaps and sizes of `trades`."""
    rng, path = np.random.default_rng([seed, 1]), _trades(seed, params, trades, start)
    count, side = len(path["price"]), path["side"]
    unquoted = dict.fromkeys(("bid", "ask"), np.full(count, np.nan))
    examples = {name: parameters(True)[name].example for name in OF_SIDES}
    quotes = _quotes(rng, params | examples, trades | path | unquoted)
    wrong, blank = (rng.random(count) < params.get(name, 0.0) for name in ("misstated", "unstated"))
    stated = np.where(side == 0, wrong * rng.choice([-1, 1], count), np.where(wrong, -side, side) * ~blank)
    return {"price": path["price"], "side": stated, **quotes}


def news_for(sigma: float, seed: int, params: Params, trades: Trades, start: float) -> float:
    """The `news` at which this seed's tape has about that volatility. Orders move the midpoint too."""
    misses: dict[float, float] = {}
    low, high = 0.0, 1.5 * sigma
    for _ in range(TRIES):
        news = (low + high) / 2
        path = _trades(seed, params | {"news": news}, trades, start)
        found = variation(np.maximum(path["price"] - path["side"] * params["bounce"], 0.5), trades).sigma()[
            -1
        ]
        misses[news] = abs(found / sigma - 1)
        if misses[news] < NEAR:
            break
        low, high = (news, high) if found < sigma else (low, news)
    if not low and min(misses.values()) > 0.25:
        raise InputError(
            f"Orders alone move this market by more than a sigma of {sigma:g}. "
            "Raise the price or sigma, or lower the tick, the trades a day or the bounce."
        )
    return min(misses, key=misses.__getitem__)


def _trades(seed: int, params: Params, trades: Trades, start: float) -> Trades:
    given = {name: trades[name] for name in sampler.READS}
    of_prices = {name: np.float64(params[name]) for name in parameters(False)}
    path = jax.tree.map(np.asarray, _sample(jax.random.key(seed), of_prices, given, np.float64(start)))
    if not np.all(path["price"] > 4 * params["bounce"]):
        raise InputError("A simulated price fell to zero. Raise the price, or lower the tick or the bounce.")
    return path


def _quotes(rng: np.random.Generator, params: Params, trades: Trades) -> Trades:
    """A trade's distance from the midpoint is a gamma variable of the learnt mean, rounded to half ticks.

    The law reads a tape a little differently with its sides and without, so the level is set half-way.
    The quotes stay as they were while the price does.
    """
    price, side, latest = trades["price"], trades["side"], Memory().latest
    past = history(trades, Memory())
    law = Reader(params).read(trades | past)
    of_prices = {name: params[name] for name in parameters(False)}
    unsigned = Reader(of_prices).read((blind := trades | {"side": 0 * side}) | history(blind, Memory()))
    anew = ~trades["same_quotes"] | (past["change"] != 0)
    mean = np.maximum(law.spread / 2, 0.5)
    scatter = np.clip(law.variance / mean**2, 1e-3, 0.5)
    # No quote is nearer than half a tick, so only the distance beyond that varies.
    wanted = (law.spread.sum() + unsigned.spread.sum()) / 4 - np.abs(side).sum() / 2
    level = max(wanted, 0) / max(latest(mean - 0.5, anew) @ np.abs(side), 1e-9)
    beyond = np.minimum(level * (mean - 0.5) * rng.gamma(1 / scatter, scatter), price / 4)
    distance = latest(0.5 + np.floor(2 * beyond + rng.uniform(size=len(price))) / 2, anew)
    half, value = latest(distance, ~trades["same_quotes"]), price - side * distance
    half = np.where(side == 0, np.ceil(value + half - 0.25) - value, np.minimum(half, distance))
    return {"value": value, "bid": value - half, "ask": value + half}
