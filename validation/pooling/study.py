"""Pooled against separate fits, on months whose days differ in volatility, noise and number of trades.

The NSMM is given its own trades, and the book model a textbook market. Name either, or none for both.
"""

import sys
import time

import numpy as np
import pandas as pd

import nsmm_jax as nj

DAYS, MONTHS = 20, 4
BETWEEN = 0.15  # the sd between days of log sigma, and of the log of the noise's size
DESIGNS = {"thin": (30, 600), "1,500 a day": (1500, 1500)}


def nsmm_day(seed, sigma, noise):
    return nj.simulate(seed, 1, 1500, sigma=sigma, rho=0.2 * noise)


def textbook_day(seed, sigma, noise):
    """Roll's market in cents, around the same Brownian value."""
    day = nsmm_day(seed, sigma, 1.0)
    sides = np.random.default_rng([seed, 1]).choice([-1, 1], len(day))
    return day.assign(price=(day["value"] + 0.04 * noise * sides).round(2))


MARKETS = {"nsmm": nsmm_day, "book": textbook_day}


def month(model, seed, fewest, most):
    rng, days, truths = np.random.default_rng(seed), [], []
    for number, date in enumerate(pd.bdate_range("1999-07-06", periods=DAYS)):
        sigma, noise = [0.32, 1.0] * np.exp(BETWEEN * rng.standard_normal(2))
        count = round(np.exp(rng.uniform(np.log(fewest), np.log(most))))
        day = MARKETS[model](DAYS * seed + number, sigma, noise)
        truths.append({"sigma": sigma, "spread": 2 * (day["price"] - day["value"]).abs().mean()})
        day = day.sample(count, random_state=rng).sort_index().drop(columns="value")
        days.append(day.assign(time=date + (day["time"] - day["time"].dt.normalize())))
    return pd.concat(days, ignore_index=True), pd.DataFrame(truths)


def errors(table, truths):
    for name, truth in truths.items():
        alone, pooled = (np.log(table[column].to_numpy() / truth) for column in (f"{name}_alone", name))
        covered = truth.between(table[f"{name}_5%"].to_numpy(), table[f"{name}_95%"].to_numpy())
        gap = np.abs(table[f"{name}_alone"].to_numpy() - truth) / table[f"{name}_alone_sd"].to_numpy()
        squares = {"measure": name, "alone": alone**2, "pooled": pooled**2}
        yield pd.DataFrame(squares | {"alone_covers": gap < 1.645, "pooled_covers": covered})


if __name__ == "__main__":
    for model in sys.argv[1:] or MARKETS:
        for design, counts in DESIGNS.items():
            found, seconds = [], []
            for seed in range(MONTHS):
                trades, truths = month(model, seed, *counts)
                start = time.process_time()
                found += errors(nj.pool(trades, model).table, truths)
                seconds.append(round(time.process_time() - start, 1))
            means = pd.concat(found).groupby("measure").mean()
            means[["alone", "pooled"]] **= 0.5
            print(f"{model}, {design}: rms log error, and coverage at 90%. CPU seconds {seconds}")
            print(means.round(3).to_string(), flush=True)
