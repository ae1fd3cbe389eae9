"""How many planted jumps of 0.5% are found, and how often bad prints, sweeps or nothing pass for one."""

import numpy as np
import pandas as pd

import nsmm_jax as nj
from validation.intraday.market import DESIGNS, simulate

DAYS, SIZE, EACH_DAY = 10, 0.005, 2
NEAR = 6  # trades
SHAPES = {"jump": None, "bad print": [1], "three bad prints": [1, 1, 1], "sweep": [0.25, 0.5, 0.75, 1]}


def score(trades, random):
    price, count = trades["price"].to_numpy().copy(), DAYS * EACH_DAY * len(SHAPES)
    places = random.permutation(
        ((np.arange(count) + random.uniform(0.2, 0.8, count)) * len(price) / count).astype(int)
    )
    planted = dict(zip(SHAPES, places.reshape(len(SHAPES), -1), strict=True))
    for name, rows in planted.items():
        for row in rows:
            shape = np.array(SHAPES[name] or np.ones(len(price) - row))
            price[row : row + len(shape)] += (random.choice([-1, 1]) * SIZE * price[row] * shape).round(2)
    found = nj.fit(trades.assign(price=price.round(2))).jumps().index.to_numpy()
    shares = {
        name: (np.abs(rows[:, None] - found) <= NEAR).any(axis=1).mean() for name, rows in planted.items()
    }
    return shares | {"false alarms in five days": 5 * len(nj.fit(trades).jumps()) / DAYS}


rows = {
    name: score(simulate([number, 100], days=DAYS, **design)[0], np.random.default_rng(number))
    for number, (name, design) in enumerate(DESIGNS.items())
}
table = pd.DataFrame(rows)
print(table.assign(all=table.mean(axis=1)).T.round(2).to_string())
