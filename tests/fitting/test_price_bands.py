import numpy as np
import pytest

import nsmm_jax as nj


@pytest.fixture(scope="module")
def trades():
    """Quotes one tick apart, of a stock that spends half its time under a dollar."""
    trades = nj.simulate(seed=0, days=2, trades_per_day=1500)
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.normal(0, 0.002, len(trades)))
    value = np.exp(walk - np.median(walk))
    tick = np.where(value >= 1, 0.01, 0.001)
    price = (np.floor(value / tick) + rng.integers(0, 2, len(trades))) * tick
    return trades[["time"]].assign(price=price.round(3), spread=tick)


def test_the_default_model_counts_in_the_finest_tick(trades, tmp_path):
    fit = nj.fit(trades[["time", "price"]])
    assert fit.tick == 0.001
    assert not [note for note in fit.notes() if "between ticks" in note]
    # In the coarser tick it would be nearly twice this.
    assert fit.summary().at["spread", "mean"] == pytest.approx(trades["spread"].mean(), rel=0.25)
    fit.save(tmp_path / "fit.nc")
    assert nj.load(tmp_path / "fit.nc").tape.bands == ((0, 0.001), (1, 0.01))


def test_evidences_are_compared_in_one_tick(trades):
    prices = trades[["time", "price"]]
    banded, coarse = (nj.compare(prices, ["book"], held_out=False, tick=tick) for tick in (None, 0.01))
    assert banded.at["book", "log_evidence"] == coarse.at["book", "log_evidence"]
    assert banded.at["book", "spread"] == nj.fit(prices).summary().at["spread", "mean"]
