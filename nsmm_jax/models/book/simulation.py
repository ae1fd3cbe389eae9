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
PULLS, ROUNDS, ALIKE = (0.0, 0.03, 0.1, 0.3, 0.8), 3, 0.05  # likewise for a replicate of a fitted tape

_sample = jax.jit(sampler.sample)


def draw(seed: int, params: Params, trades: Trades, start: float) -> Trades:
    """`price`, `side`, `bid`, `ask` and the midpoint as `value`, at the gaps and sizes of `trades`."""
    return _tape(seed, params, trades, _trades(seed, params, trades, start))


def draw_like(
    seed: int, params: Params, trades: Trades, sigma: float, spread: float
) -> tuple[Params, Trades]:
    """As `draw`, for a fitted tape with this volatility and this mean spread in ticks.

    The `bounce` is rescaled until the new prices show that spread, so the parameters come back too.
    """
    # A wild opening can give activity a power over 1, and in a simulation that would feed on itself.
    params = params | {name: min(params[name], 1.0) for name in ("news_activity", "bounce_activity")}
    tried, bounce = [], params["bounce"]
    for _ in range(ROUNDS):
        params = params | {"bounce": bounce}
        path = _tethered(seed, params, trades, sigma)
        ratio = _unsigned_spread(params, trades | path | _no_quotes(trades)) / max(spread, 0.5)
        tried.append((abs(np.log(ratio)), params, path))
        if tried[-1][0] < ALIKE:
            break
        bounce /= np.clip(ratio, 0.6, 1.6)
    _, params, path = min(tried, key=lambda each: each[0])
    return params, _tape(seed, params, trades, path, spread)


def _tethered(seed: int, params: Params, trades: Trades, sigma: float) -> Trades:
    """The law of trades takes each move of the quotes to last, but real moves partly fade, or gather pace.

    So unless the law's own path has this volatility, the quotes are pulled towards a random walk that has,
    as gently as will serve.
    """
    start, years = trades["price"][0], trades["gap"]
    walk = np.cumsum(np.sqrt(years) * np.random.default_rng([seed, 2]).standard_normal(len(years)))
    tried = []
    for pull in PULLS:
        rate = sigma
        for _ in range(ROUNDS if pull else 1):
            path = _trades(seed, params, trades, start * np.exp(rate * walk), pull)
            ratio = (_sigma(path, params, trades) + 1e-9) / (sigma + 1e-9)
            tried.append((abs(np.log(ratio)), path))
            if tried[-1][0] < ALIKE:
                return path
            rate = np.clip(rate / ratio, sigma / 2, 2 * sigma)
    return min(tried, key=lambda each: each[0])[1]


def news_for(sigma: float, seed: int, params: Params, trades: Trades, start: float) -> float:
    """The `news` at which this seed's tape has about that volatility. Orders move the midpoint too."""
    misses: dict[float, float] = {}
    low, high = 0.0, 1.5 * sigma
    for _ in range(TRIES):
        news = (low + high) / 2
        path = _trades(seed, params | {"news": news}, trades, start)
        found = _sigma(path, params, trades)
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


def _sigma(path: Trades, params: Params, trades: Trades) -> float:
    midpoint = np.maximum(path["price"] - path["side"] * params["bounce"], 0.5)
    return variation(midpoint, trades | _no_quotes(trades)).sigma()[-1]


def _unsigned_spread(params: Params, trades: Trades) -> float:
    """The mean spread that the law of the midpoint reads in prices alone."""
    reader, blind = (
        Reader({name: params[name] for name in parameters(False)}),
        trades | {"side": 0 * trades["side"]},
    )
    return reader.read(blind | history(blind, Memory())).spread.mean()


def _no_quotes(trades: Trades) -> Trades:
    return dict.fromkeys(("bid", "ask"), np.full(len(trades["opens"]), np.nan))


def _trades(
    seed: int, params: Params, trades: Trades, anchor: float | np.ndarray, pull: float = 0.0
) -> Trades:
    given = {name: trades[name] for name in sampler.READS}
    of_prices = {name: np.float64(params[name]) for name in parameters(False)}
    anchor = np.broadcast_to(np.float64(anchor), given["opens"].shape)
    return jax.tree.map(np.asarray, _sample(jax.random.key(seed), of_prices, given, anchor, np.float64(pull)))


def _tape(seed: int, params: Params, trades: Trades, path: Trades, spread: float | None = None) -> Trades:
    if not np.all(path["price"] > 4 * params["bounce"]):
        raise InputError("A simulated price fell to zero. Raise the price, or lower the tick or the bounce.")
    rng, count, side = np.random.default_rng([seed, 1]), len(path["price"]), path["side"]
    examples = {name: parameters(True)[name].example for name in OF_SIDES}
    quotes = _quotes(rng, params | examples, trades | path | _no_quotes(trades), spread)
    wrong, blank = (rng.random(count) < params.get(name, 0.0) for name in ("misstated", "unstated"))
    stated = np.where(side == 0, wrong * rng.choice([-1, 1], count), np.where(wrong, -side, side) * ~blank)
    return {"price": path["price"], "side": stated, **quotes}


def _quotes(rng: np.random.Generator, params: Params, trades: Trades, spread: float | None) -> Trades:
    """A trade's distance from the midpoint is a gamma variable of the learnt mean, rounded to half ticks.

    The law reads a tape a little differently with its sides and without, so unless a mean `spread` is given,
    the level is set half-way. The quotes stay as they were while the price does.
    """
    price, side, latest = trades["price"], trades["side"], Memory().latest
    past = history(trades, Memory())
    law = Reader(params).read(trades | past)
    if spread is None:
        spread = (law.spread.mean() + _unsigned_spread(params, trades)) / 2
    anew = ~trades["same_quotes"] | (past["change"] != 0)
    mean = np.maximum(law.spread / 2, 0.5)
    scatter = np.clip(law.variance / mean**2, 1e-3, 0.5)
    # No quote is nearer than half a tick, so only the distance beyond that varies.
    wanted = (spread * len(side) - np.abs(side).sum()) / 2
    level = max(wanted, 0) / max(latest(mean - 0.5, anew) @ np.abs(side), 1e-9)
    beyond = np.minimum(level * (mean - 0.5) * rng.gamma(1 / scatter, scatter), price / 4)
    distance = latest(0.5 + np.floor(2 * beyond + rng.uniform(size=len(price))) / 2, anew)
    half, value = latest(distance, ~trades["same_quotes"]), price - side * distance
    half = np.where(side == 0, np.ceil(value + half - 0.25) - value, np.minimum(half, distance))
    return {"value": value, "bid": value - half, "ask": value + half}
