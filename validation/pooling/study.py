"""Pooled against separate fits, on months whose days differ in volatility, noise and number of trades.

Name the models, or none for nsmm and book. Each model's days are its own simulations.
"""

import sys
import time

import numpy as np
import pandas as pd

import nsmm_jax as nj

DAYS, MONTHS = 20, 4
BETWEEN = 0.15  # the sd between days of log sigma, and of the log of the noise's parameter
NOISE = {"nsmm": ("rho", 0.2), "book": ("bounce", 0.7)}
TICKS = {"nsmm": 1 / 16, "book": 0.01}
DESIGNS = {"thin": (30, 600), "1,500 a day": (1500, 1500)}


def month(model, seed, fewest, most):
    rng, days, truths = np.random.default_rng(seed), [], []
    for number, date in enumerate(pd.bdate_range("1999-07-06", periods=DAYS)):
        (noise, usual), (wild, noisy) = NOISE[model], np.exp(BETWEEN * rng.standard_normal(2))
        count = round(np.exp(rng.uniform(np.log(fewest), np.log(most))))
        params = {"sigma": 0.32 * wild, noise: usual * noisy}
        # Every day is drawn at full length and then thinned, so that one compilation serves.
        day = nj.simulate(DAYS * seed + number, 1, 1500, tick=TICKS[model], model=model, **params)
        day = day.sample(count, random_state=rng).sort_index()
        truths.append({"sigma": params["sigma"], "spread": 2 * (day["price"] - day["value"]).abs().mean()})
        days.append(
            day.assign(time=date + (day["time"] - day["time"].dt.normalize()))[["time", "price", "size"]]
        )
    return pd.concat(days, ignore_index=True), pd.DataFrame(truths)


def errors(table, truths):
    for name, truth in truths.items():
        alone, pooled = (np.log(table[column].to_numpy() / truth) for column in (f"{name}_alone", name))
        covered = truth.between(table[f"{name}_5%"].to_numpy(), table[f"{name}_95%"].to_numpy())
        yield pd.DataFrame({"measure": name, "alone": alone**2, "pooled": pooled**2, "covered": covered})


if __name__ == "__main__":
    for model in sys.argv[1:] or NOISE:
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
