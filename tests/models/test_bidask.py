import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nsmm_jax.data import prepare
from nsmm_jax.models.bidask.history import History, blank_history, histories, traced_histories
from nsmm_jax.models.bidask.model import BidAsk

MODEL = BidAsk.for_tick(0.01)
YEAR = 252 * 23_400
PARAMS = {
    "sigma": 0.3,
    "clock_power": 0.37,
    "opening": 12.0,
    "markup": 1.1,
    "continuation": 0.3,
    "burst_decay": 0.4,
    "bounce": 2.5,
    "persistence": 0.3,
    "walk": 0.25,
    "walk_growth": 0.15,
    "walk_ticks": 0.7,
    "round_share": 0.1,
    "bad_prints": 0.01,
}


@pytest.fixture(autouse=True)
def in_float64():
    with jax.enable_x64(True):
        yield


def bursty_times(count=6000):
    random = np.random.default_rng(0)
    seconds = np.cumsum(random.lognormal(-3, 2.5, count)).round(3)
    return pd.Timestamp("2024-03-04 09:30") + pd.to_timedelta(seconds, unit="s")


def covariates(time, ticks):
    return MODEL.covariates(prepare(pd.DataFrame({"time": time, "price": ticks / 100}), tick=0.01))


def tabulated(trades):
    return MODEL.tabulate({name: np.float64(x) for name, x in (PARAMS | MODEL.constants(trades)).items()})


@jax.jit
def probabilities(params, trade, prices, value, cell=0.0):
    """[price, old side, new side]"""

    def one(price):
        seen = MODEL.annotate(params, trade | {"price": price, "grid_price": price})
        return MODEL.observation(params, seen, value[None, None], cell)[:, :, 0, 0]

    return jax.vmap(one)(prices)


def one_trade(**changes):
    trade = {"gap": 0.2 / YEAR, "opens": np.False_, "midpoint": np.False_, "time_of_day": 0.5}
    return trade | History(5002.0, np.True_, 0.9, 30.0)._asdict() | changes


@pytest.fixture(scope="module")
def params():
    with jax.enable_x64(True):
        return tabulated(covariates(bursty_times(), np.full(6000, 5000.0)))


@given(st.integers(0, 63), st.floats(0, 1.5), st.booleans(), st.sampled_from([0.0, 0.125, 0.5, 1.0, 4.0]))
def test_the_law_of_a_price_sums_to_one(params, index, activity, midpoint, cell):
    value = np.float64(4999.5 + (index + 0.5) * (cell or 0.0731))
    trade = one_trade(activity=activity, midpoint=np.bool_(midpoint))
    total = probabilities(params, trade, np.arange(2000.0, 8000.0) + midpoint / 2, value, cell).sum(
        axis=(0, 2)
    )
    np.testing.assert_allclose(total, 1, atol=1e-6)  # bad prints beyond 3,000 ticks hold 7e-7


def test_the_law_of_a_price_is_the_stated_mixture(params):
    value, prices = np.float64(5000.3), np.arange(4980.0, 5021.0)
    gap = ((0.2 / YEAR + params["tied_gap"]) / params["typical_gap"]).item()
    continues = 1 / (1 + 0.7 / 0.3 * gap**0.4 * 2.5)
    flips, walks = 1 / (1 + (4 / gap) ** 0.3), 1 / (1 + 3 * gap**-0.15)
    markup = stats.gamma(2, scale=1.1).cdf
    bad = np.diff(stats.t(2, 5002, 25.01).cdf(np.arange(4979.5, 5021)))

    def quote(side):
        away = side * (prices - value)
        return 0.9 * (markup(away) - markup(away - 1)) + 0.1 * (prices % 5 == 0) * (
            markup(away) - markup(away - 5)
        )

    def stay(side):
        steps = side * (prices - 5002)
        walk = (1 - walks) * (steps == 0) + walks * stats.geom(1 / 1.7).pmf(steps)
        return 0.99 * (continues * walk + (1 - continues) * (1 - flips) * quote(side)) + 0.01 * bad

    flip = 0.99 * (1 - continues) * flips
    expected = np.transpose([[stay(1), flip * quote(-1)], [flip * quote(1), stay(-1)]], (2, 0, 1))
    np.testing.assert_allclose(probabilities(params, one_trade(), prices, value), expected, rtol=1e-8)


@pytest.mark.parametrize("activity", [0.0, 0.9])
@pytest.mark.parametrize(("low", "cell"), [(5000.0, 0.25), (4999.5, 1.0), (4999.5, 4.0)])
def test_a_cell_is_the_mean_of_its_points(params, activity, low, cell):
    trade, prices = one_trade(activity=activity), np.arange(4995.0, 5006.0)
    points = low + (np.arange(16_000 * cell) + 0.5) / 16_000
    mean = jax.vmap(lambda value: probabilities(params, trade, prices, value))(points).mean(axis=0)
    np.testing.assert_allclose(
        probabilities(params, trade, prices, np.float64(low + cell / 2), cell), mean, atol=1e-8
    )


def test_simulated_prices_follow_the_law():
    """Given the true values, each price's randomised rank is uniform. The false-alarm rate is 0.2%."""
    time, random = bursty_times(), np.random.default_rng(1)
    midpoint = random.random(len(time)) < 0.05
    design = covariates(time, 5000 + midpoint / 2)
    value, price = jax.jit(MODEL.sample)(jax.random.key(0), PARAMS, design, 5000.0)
    trades = covariates(time, np.asarray(price))
    assert (trades["midpoint"] == midpoint).all()
    params, offsets = tabulated(trades), np.arange(-150, 151)
    laws = jax.vmap(lambda trade, y, x: probabilities(params, trade, y + offsets, x))(trades, price, value)
    side, ranks = np.array([0.5, 0.5]), []
    for law in np.asarray(laws):
        by_price = law.sum(axis=2) @ side
        ranks.append(by_price[:150].sum() + random.random() * by_price[150])
        side = side @ law[150] / by_price[150]
    ranks = np.array(ranks)
    assert stats.kstest(ranks, "uniform").pvalue > 0.001
    assert stats.pearsonr(ranks[1:], ranks[:-1]).pvalue > 0.001


@given(st.floats(0, 1), st.floats(0, 1000))
def test_sigma_is_the_whole_volatility_on_any_clock(power, opening):
    trades = covariates(bursty_times(), np.full(6000, 5000.0))
    params = MODEL.tabulate(PARAMS | MODEL.constants(trades) | {"clock_power": power, "opening": opening})
    assert MODEL.move(params, trades, 5000.0).variance.sum() == pytest.approx(
        0.09 * trades["gap"].sum(), rel=1e-3
    )


@given(st.lists(st.tuples(st.integers(97, 103), st.booleans(), st.integers(0, 5)), min_size=20, max_size=20))
def test_a_whole_tapes_histories_are_the_recursions(rows):
    price, midpoint, dice = map(np.array, zip(*rows, strict=True))
    columns = price * 1.0, midpoint, dice == 5
    expected = jax.jit(traced_histories)(*columns)
    np.testing.assert_allclose(histories(blank_history(columns[0][0]), *columns), expected, atol=1e-12)


def test_covariates_resume_from_any_trade():
    time, ticks = bursty_times(200), 5000 + np.random.default_rng(2).integers(0, 12, 200) / 2
    whole = covariates(time, ticks)
    assert whole["last"][0] == blank_history(np.ceil(ticks[0])).last
    for start in range(50, 60):
        tape = prepare(pd.DataFrame({"time": time[start:], "price": ticks[start:] / 100}), tick=0.01)
        rest = MODEL.covariates(tape, {name: column[start] for name, column in whole.items()})
        for name, column in whole.items():
            np.testing.assert_allclose(rest[name][1:], column[start + 1 :], rtol=1e-12, err_msg=name)
