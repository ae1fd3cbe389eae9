"""Simulated markets with quotes, of random designs. They teach what the real tapes are too few to."""

import math

import numpy as np
import pandas as pd

import nsmm_jax as nj

TICK = 0.01


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def frame(seconds, price, bid, ask, size):
    """`seconds` count through weekday sessions of 6½ hours, and prices are in ticks."""
    day, clock = np.divmod(seconds, 23_400)
    dates = pd.bdate_range("2023-01-03", periods=int(day[-1]) + 1)[day.astype(int)]
    time = dates + pd.to_timedelta(np.rint((34_200 + clock) * 1e6), unit="us")
    prices = {name: np.round(x * TICK, 8) for name, x in {"price": price, "bid": bid, "ask": ask}.items()}
    return pd.DataFrame({"time": time, **prices, "size": size, "side": np.sign(2 * price - bid - ask)})


def textbook(seed, count=3500):
    """Roll's market: a random walk, quotes rounded outwards from it, and a coin for the side."""
    rng = np.random.default_rng([1, seed])
    start, a_day = log_uniform(rng, 800, 50_000 if seed % 7 > 1 else 5e7), log_uniform(rng, 15, 8000)
    seconds = np.cumsum(rng.exponential(23_400 / a_day, count))
    days = seconds / 23_400
    level = [1.0, 0.6 + 2.4 * (2 * (days % 1) - 1) ** 2, np.where(days // 1 % 3 == 1, 2.5, 1.0)][seed % 3]
    sigma = rng.uniform(0.15, 0.6)
    steps = sigma * level * np.sqrt(np.diff(days, prepend=0) / 252) * rng.normal(size=count)
    value = start * np.exp(np.cumsum(steps))
    step = start * sigma / math.sqrt(252 * a_day)
    half = 0.01 + step * log_uniform(rng, 0.3 if seed % 4 else 0.06, 4) * (seed % 5 > 0 or step > 1.5)
    bid, ask = np.floor(value - half), np.ceil(value + half)
    price = np.where(rng.random(count) < 0.5, ask, bid)
    return frame(seconds, price, bid, ask, 100.0 * rng.integers(1, 10, count))


def other_model(seed):
    """The paper's model, or for one seed in three the bid-ask model. The value stands for both quotes."""
    rng = np.random.default_rng([3, seed])
    tick = rng.choice([1 / 8, 1 / 16, 1 / 16, 0.01])
    design = {"tick": tick, "price": tick * log_uniform(rng, 250, 2500), "sigma": rng.uniform(0.15, 0.5)}
    if seed % 3:
        classes = len(nj.simulate(days=1, tick=tick).attrs["truth"]) - 3
        weights = np.array([0.1, 0.08, 0.15, 0.3])[:classes] * min(rng.uniform(0, 2), 1)
        design |= {"rho": rng.uniform(0.05, 0.4), "clustering": weights}
    trades = nj.simulate(seed, 3, 1200, model="nsmm" if seed % 3 else "bidask", **design)
    price, value = trades["price"] * TICK / tick, trades.pop("value") * TICK / tick
    return trades.assign(price=price.round(8), bid=value, ask=value, side=np.sign(price - value))


def order_book(seed, count=3000):
    """Sticky quotes around a value that orders move; orders come in runs, in pieces, and sweep.

    A third of the designs have a spread of a tick and thin depth. In some of the rest, trades print
    inside the quotes, or each piece of an order meets fresh quotes.
    """
    rng = np.random.default_rng([2, seed])
    uniform = rng.uniform
    thin = uniform() < 0.35
    spread = uniform(0.5, 1.1) if thin else log_uniform(rng, 0.8, rng.choice([5, 5, 60, 60, 3000]))
    stride = log_uniform(rng, 1, 15) if thin else max(1, spread * log_uniform(rng, 0.08, 0.4))
    news = stride * log_uniform(rng, 0.3, 3) if thin else spread * log_uniform(rng, 0.15, 0.8)
    more = uniform(0.5, 0.9) if thin else uniform(0.1, 0.65)
    sweep = uniform(0.1, 0.5) if thin or spread > 2 else uniform(0.02, 0.2)
    requotes = not thin and uniform() < 0.5
    inside, by_size = 0 if thin or uniform() < 0.4 else uniform(0, 0.5), uniform(-0.4, 0.8)
    half_ticks, momentum = uniform() < 0.5, uniform(0, 0.7) if thin else 0
    every = int(rng.choice([1, 1, 1, 3]))  # a feed may show only some of the trades
    scatter, same, impact, stand, shape = uniform([0.2, 0.55, 0.1, 0.2, 0.3], [0.9, 0.85, 0.6, 0.8, 0.8])
    stamp = rng.choice([1e-6, 1e-3, 1.0], p=[0.3, 0.7, 0] if thin else [0.35, 0.35, 0.3])
    usual_gap = log_uniform(rng, 0.08, 2) if thin else log_uniform(rng, 0.7, 30)

    rows, now, value = [], 0.0, 20_000 + 500 * spread
    bid, ask, side, mood, width, trend = 0, 1, 1, 0.0, 0.0, 0.0
    while len(rows) < count * every:
        mood = 0.99 * mood + 0.05 * rng.normal()
        activity, gap = math.exp(mood), rng.gamma(shape, 1 / shape)
        now += gap * usual_gap / activity + 2e-4
        trend = momentum * trend + 0.7 * rng.standard_t(4)
        value += news * activity * math.sqrt(gap) * trend
        if not bid <= value <= ask or uniform() > stand ** math.sqrt(gap):
            width = 0.6 * width + 0.8 * rng.normal()
            ticks = max(1, round(spread * activity**0.7 * math.exp(scatter * width)))
            bid = round(value - ticks / 2)
            ask = bid + ticks
        middle, half = (bid + ask) / 2, (ask - bid) / 2
        side = 1 if uniform() < (same if side > 0 else 1 - same) + (value - middle) / half / 4 else -1
        log_size = rng.normal()
        if uniform() < inside * math.exp(by_size * log_size):
            price = middle if uniform() < 0.5 else round(middle + side * uniform() * half)
            rows.append((now, price if half_ticks else round(price + side / 10), bid, ask, log_size))
            continue
        price = first = ask if side > 0 else bid
        met, goes_on = (bid, ask), more if uniform() < 0.85 else 1 - (1 - more) / 3
        rows.append((now, price, *met, log_size))
        while uniform() < goes_on:
            if uniform() < sweep:
                price += side * rng.geometric(1 / max(1, stride * activity))
                if requotes:
                    now, met = now + log_uniform(rng, 5e-5, 2e-2), (bid, price) if side > 0 else (price, ask)
            rows.append((now, price, *met, rng.normal()))
        value += side * impact * half * uniform(0, 2) + (price - first) * (uniform(0.6, 1.1) if thin else 0.5)
        bid, ask = (bid, price) if side > 0 else (price, ask)
        if thin:
            bid, ask = math.floor(value), math.floor(value) + 1
    seconds, *prices, log_size = np.array(rows[::every][:count]).T
    return frame(np.floor(seconds / stamp) * stamp, *prices, np.exp(log_size * uniform(0.7, 2)))


def thin_book(seed, count=3000):
    """A fine tick, and orders that walk the book. Quotes stand until the value is far from them, and jump.

    In most designs the quotes close up to one tick at once, however far they jump. In the rest they stay
    as far apart as the levels behind them, so only the prices' own pattern tells the two kinds apart.
    """
    rng = np.random.default_rng([4, seed])
    uniform = rng.uniform
    stride, usual_gap = log_uniform(rng, 1, 40), log_uniform(rng, 0.05, 5)
    spread = 1.0 if uniform() < 0.75 else stride * log_uniform(rng, 0.7, 3)
    slack = stride * log_uniform(rng, 1, 10) + spread / 2  # how far the value strays before quotes follow
    news, momentum = slack * log_uniform(rng, 0.15, 5), uniform(0, 0.9)
    tail, pieces, deeper = uniform(1.2, 2.5), log_uniform(rng, 0.5, 4), uniform(0.15, 0.7)
    chase, same, follows, loose, hurry = uniform([0.1, 0.5, 0.1, 0, 0], [0.55, 0.75, 0.5, 0.15, 0.2])
    stamp, a_piece = rng.choice([1e-3, 1e-6], p=[0.8, 0.2]), log_uniform(rng, 3e-6, 4e-5)

    rows, now, value = [], 0.0, 20_000 * stride
    bid, ask, side, mood, trend = 0, 1, 1, 0.0, 0.0
    while len(rows) < count:
        mood = 0.98 * mood + 0.1 * rng.normal()
        activity, chases = math.exp(mood), uniform() < chase
        gap = log_uniform(rng, 2e-3, 0.05) if chases else 2e-3 + rng.exponential(usual_gap / activity)
        now += gap
        trend = momentum * trend + 0.7 * math.sqrt(1 - momentum**2) * rng.standard_t(4)
        value += news * activity * math.sqrt(min(gap / usual_gap + hurry, 9)) * trend
        pull = (value - (bid + ask) / 2) / slack
        if abs(pull) > uniform(0.5, 1.5) or ask - bid > 2 * spread * uniform(0.5, 2):
            width = (
                spread * rng.lognormal(0, 0.6) if spread > 1 else 1 + (uniform() < loose) * stride * uniform()
            )
            bid = round(value - width / 2)
            ask = bid + max(round(width), 1)
        lean = follows * np.clip(pull + momentum * trend, -1, 1)  # takers go the way of the value
        side = 1 if uniform() < 0.5 + side * (0.3 if chases else same - 0.5) + lean else -1
        price = first = ask if side > 0 else bid
        at_touch = rng.geometric(1 / (1 + 2 * pieces))
        for piece in range(1 + min(int(pieces * math.sqrt(activity) * rng.pareto(tail)), 300)):
            if piece >= at_touch and uniform() < deeper:
                price += side * rng.geometric(1 / stride)
            now += a_piece
            rows.append((now, price, bid, ask, rng.normal()))
        value += (price - first) * uniform(0.6, 1.3) + side * slack * uniform(0, 0.3)
        bid, ask = (bid, price) if side > 0 else (price, ask)
        if price != first and spread == 1:
            bid, ask = (price - 1, price) if side > 0 else (price, price + 1)
    seconds, *prices, log_size = np.array(rows[:count]).T
    return frame(np.floor(seconds / stamp) * stamp, *prices, np.exp(log_size * uniform(1, 2.5)))
