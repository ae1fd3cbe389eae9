"""A limit order book, order by order, of random design.

Nothing sets its spread. That comes of limit orders that better the quotes, often by one tick, and of the
cancellations and market orders that undo them, so its prices cross the spread in the steps that real ones do.
"""

import bisect
import math
import random

import numpy as np

from validation.book.markets import frame, log_uniform


def queued_book(seed, count=3000):
    rng = random.Random(seed)
    uniform, chance = rng.uniform, rng.random
    scale = log_uniform(rng, 0.3, rng.choice([3, 10, 10, 100]))  # of limit orders' distances, in ticks
    news, usual_gap = scale * log_uniform(rng, 0.03, 0.3), log_uniform(rng, 0.05, 5)
    takes, depth, betters = uniform(0.06, 0.3), log_uniform(rng, 5, 25), uniform(0.1, 0.6)
    same, informed, impact = uniform(0.55, 0.8), uniform(0, 0.3), uniform(0, 0.5)
    appetite, sweeps, picky = log_uniform(rng, 0.4, 2), uniform(0, 0.6), uniform(0, 1)
    fragmented = chance() < 0.5  # prints inside the quotes, and prints that are reported late
    inside, late = (uniform(0, 0.5), uniform(0, 0.15)) if fragmented else (0, 0)
    at_midpoint, half_ticks, requotes = uniform(0.2, 0.7), chance() < 0.6, chance() < 0.4
    stamp = rng.choice([1e-6, 1e-3, 1.0])
    every = rng.choice([3, 6, 12]) if seed % 5 == 0 else 1  # a feed may show only some of the trades
    count = count if every == 1 else count * every // 2

    value = 5000 + 2000 * scale
    # By the taker's side, the prices that it would meet, times that side: so the best comes first.
    book = {side: [math.ceil(side * value + scale * k) for k in range(1, 9)] for side in (1, -1)}
    rows, delayed, now, mood, side, usual = [], [], 0.0, 0.0, 1, scale
    while len(rows) < count:
        mood = 0.998 * mood + 0.02 * rng.gauss()
        gap, reach = rng.gammavariate(0.4, 2.5), scale * math.exp(mood)
        now += gap * usual_gap * math.exp(-mood)
        value += news * math.exp(mood) * math.sqrt(gap) * rng.gauss() * (3 if chance() < 0.05 else 1)
        for its, queue in book.items():
            if chance() < 0.5:
                price = math.ceil(its * value + reach * rng.gammavariate(2, 1))
                if chance() < betters and queue[0] - 1 > its * value:
                    price = queue[0] - (chance() < 0.6)
                bisect.insort(queue, max(price, 1 - book[-its][0]))
            if len(queue) > 2 and chance() < 0.4 * len(queue) / depth:
                del queue[rng.randrange(len(queue))]
            while len(queue) > 2 and queue[0] < its * value and chance() < 0.5:
                del queue[0]
        bid, ask = -book[-1][0], book[1][0]
        middle, half = (bid + ask) / 2, (ask - bid) / 2
        usual += (half - usual) / 200
        if chance() > takes * (usual / half) ** picky:
            continue
        lean = informed * max(min((value - middle) / half, 1), -1)
        side = 1 if chance() < 0.5 + side * (same - 0.5) + lean else -1
        log_size, queue, prices = rng.gauss(), book[side], []
        if chance() < inside:
            price = middle + side * half * chance() * (chance() > at_midpoint)
            prices = [price if half_ticks and chance() < 0.7 else round(price + side / 10)]
        else:
            limit = math.inf if chance() < sweeps else queue[0]
            while len(queue) > 1 and queue[0] <= limit and len(prices) < appetite * math.exp(log_size):
                prices.append(side * queue.pop(0))
            value += side * impact * reach * math.sqrt(len(prices)) * uniform(0, 2)
        for price in prices:
            if requotes and side * price > side * (ask if side > 0 else bid):
                bid, ask = (bid, price) if side > 0 else (price, ask)
            now += log_uniform(rng, 1e-6, 1e-2 if requotes else 2e-5)
            size = math.exp(log_size / len(prices) + 0.7 * rng.gauss())
            if chance() < late:
                delayed.append((price, size))
            else:
                rows.append((now, price, bid, ask, size))
            if delayed and chance() < 0.5:
                price, size = delayed.pop(0)
                rows.append((now, price, bid, ask, size))
    seconds, *others = np.array(rows[:count:every]).T
    return frame(np.floor(seconds / stamp) * stamp, *others)
