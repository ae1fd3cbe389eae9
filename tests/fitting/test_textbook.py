import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import prepare
from nsmm_jax.fitting.book.errors import Estimate
from nsmm_jax.fitting.book.textbook import sharpened

COUNT, ROUGH = 8000, Estimate(0.33, 0.05)


def tape(by_the_clock=True, repeats=1):
    random = np.random.default_rng(0)
    seconds = np.sort(random.uniform(0, 23_400, COUNT))
    days = np.diff(seconds, prepend=0) / 23_400 if by_the_clock else 1 / COUNT
    value = 100 * np.exp(np.cumsum(0.3 * np.sqrt(days / 252) * random.normal(size=COUNT)))
    time = pd.Timestamp("2024-03-04 09:30") + pd.to_timedelta(seconds, "s")
    trades = pd.DataFrame({"time": time, "price": (value + random.choice([-0.01, 0.01], COUNT)).round(2)})
    return prepare(trades.loc[trades.index.repeat(repeats)])


def test_a_brownian_value_gets_the_kalman_estimate():
    sharp = sharpened(ROUGH, tape())
    assert sharp.mean == pytest.approx(0.3, rel=0.05)  # 3 standard errors


def test_any_other_tape_keeps_its_estimate():
    assert sharpened(ROUGH, tape(by_the_clock=False)) == ROUGH
    assert sharpened(ROUGH, tape(repeats=3)) == ROUGH
    assert sharpened(Estimate(0.5, 0.05), tape()) == (0.5, 0.05, 0.0)
