"""A textbook market, and a stand-in for a fit that knows its truth, so that no test here needs a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import Tape, prepare
from nsmm_jax.intraday.methods import IntradayMethods

MINUTES = 390


@dataclass(frozen=True, eq=False)
class Known(IntradayMethods):
    tape: Tape
    sigma: float
    columns: dict

    def summary(self):
        figures = np.outer([self.sigma, self.values()["spread"].mean()], [0.99, 1, 1.01])
        return pd.DataFrame(figures, ["sigma", "spread"], ["5%", "mean", "95%"])

    def values(self):
        price = self.tape.price
        known = {"filtered": price, "smoothed": price, "filtered_sd": 0.01, "spread": 0.02} | self.columns
        return self.tape.frame.assign(**known)


@pytest.fixture(scope="session")
def known():
    def make(trades, sigma=0.3, market="us_stocks", join_days=False, tick=0.01, **columns):
        return Known(prepare(trades, tick=tick, market=market, join_days=join_days), sigma, columns)

    return make


@pytest.fixture(scope="session")
def market():
    def make(seed, days=2, trades=4000, price=50.0, log_sd=0.45):
        """Trades at quotes that are rounded outwards, and σ in each minute: a U and an AR(1) in logs."""
        random, wander = np.random.default_rng(seed), np.zeros(days * MINUTES)
        for minute in range(1, len(wander)):
            wander[minute] = 0.98 * wander[minute - 1] + 0.2 * log_sd * random.normal()
        sigma = 0.25 * np.exp(wander) * np.tile(1 + np.linspace(-1, 0.7, MINUTES) ** 4, days)
        elapsed = np.sort(random.uniform(0, days, days * trades))
        steps = sigma[(elapsed * MINUTES).astype(int)] * np.sqrt(np.diff(elapsed, prepend=0) / 252)
        value = price * np.exp(np.cumsum(steps * random.normal(size=len(steps))))
        side = random.choice([-1, 1], len(steps))
        dates = pd.bdate_range("2024-03-04", periods=days)[elapsed.astype(int)]
        time = dates + pd.to_timedelta(34_200 + 23_400 * (elapsed % 1), "s")
        return pd.DataFrame({"time": time, "price": (value + 0.01 * side).round(2)}), sigma

    return make
