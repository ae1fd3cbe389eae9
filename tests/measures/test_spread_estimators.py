import itertools

import bidask
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.tsa.statespace.structural import UnobservedComponents
from statsmodels.tsa.stattools import acovf

from nsmm_jax.data import prepare
from nsmm_jax.measures.classical import classical_estimates
from nsmm_jax.measures.gibbs import COST_PRIOR_SD, hasbrouck
from nsmm_jax.measures.local_level import local_level
from nsmm_jax.measures.sampling import Bars, bars, changes
from nsmm_jax.measures.spread_estimators import abdi_ranaldo, corwin_schultz, edge, roll

SIGMA, SPREAD = 0.3, 0.1


def roll_tape(days=2, trades=8000, seed=0):
    """Roll's model itself, on a tick too fine to matter, with a gap of 5% each night."""
    random = np.random.default_rng(seed)
    seconds = np.sort(random.uniform(0, 23_400, (days, trades)))
    steps = SIGMA * np.sqrt(np.diff(seconds, prepend=0) / (252 * 23_400)) * random.normal(size=seconds.shape)
    value = 50 * np.exp(steps.cumsum(axis=1) + 0.05 * np.arange(days)[:, None])
    price = value + SPREAD / 2 * random.choice([-1, 1], seconds.shape)
    since = pd.to_timedelta((seconds + 86_400 * np.arange(days)[:, None]).ravel(), unit="s")
    frame = pd.DataFrame({"time": pd.Timestamp("2024-03-04 09:30") + since, "price": price.ravel().round(4)})
    return prepare(frame, tick=1e-4)


@pytest.fixture(scope="module")
def tape():
    return roll_tape()


def test_every_estimator_recovers_rolls_model(tape):
    table = classical_estimates(tape)
    # Over seeds, the trade-by-trade spreads have an sd of 1% and those from 780 bars of 5%.
    assert table.spread[["roll", "hasbrouck_gibbs", "local_level"]].tolist() == pytest.approx(
        [SPREAD] * 3, rel=0.03
    )
    assert table.spread[["edge", "abdi_ranaldo"]].tolist() == pytest.approx([SPREAD] * 2, rel=0.15)
    assert table.sigma[["hasbrouck_gibbs", "local_level"]].tolist() == pytest.approx([SIGMA] * 2, rel=0.08)
    # 156 five-minute returns give an sd of 5%.
    assert table.sigma[["two_scale", "realized_kernel"]].tolist() == pytest.approx([SIGMA] * 2, rel=0.15)


def test_roll_is_the_autocovariance_of_statsmodels(tape):
    change = changes(tape, tape.price)
    expected = 2 * np.sqrt(-acovf(change, missing="conservative", nlag=1)[1])
    assert roll(change) == pytest.approx(expected, rel=1e-3)  # they divide by the changes, not the pairs


def test_a_trend_has_no_spread():
    assert roll(np.array([np.nan, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0])) == 0


def test_bars_are_those_of_pandas_and_edge_is_the_librarys():
    tape = roll_tape(days=1, trades=600)
    expected = tape.frame.set_index("time").price.resample("1min").ohlc().dropna()
    np.testing.assert_allclose(np.transpose(bars(tape, 60)), expected)
    assert edge(bars(tape, 60)) == pytest.approx(bidask.edge(*expected.to_numpy().T))


def test_no_pair_of_bars_spans_a_night(tape):
    close = bars(tape, 60).close
    assert np.isnan(close).sum() == 1
    assert np.nanmax(np.abs(np.diff(np.log(close)))) < 0.02


def test_corwin_schultz_solves_the_papers_two_equations():
    """The closed form ignores Jensen's inequality, which leaves β = 2(v + α)² and γ = (√2 v + α)²."""
    volatility, spread = 0.02, 0.01
    alpha = np.log((2 + spread) / (2 - spread))
    width, both = volatility + alpha, np.sqrt(2) * volatility + alpha
    low = np.exp([0.0, both - width])
    high = low * np.exp(width)
    assert corwin_schultz(Bars(low, high, low, high)) == pytest.approx(spread)


def test_corwin_schultz_closes_a_gap_between_bars():
    low, high = np.array([10.0, 10.2]), np.array([10.2, 10.3])
    jump = np.array([1.0, 1.5])
    touching = corwin_schultz(Bars(low, high, low, np.array([10.2, 10.3])))
    assert corwin_schultz(Bars(low * jump, high * jump, low * jump, high * jump)) == pytest.approx(touching)


def test_abdi_ranaldo_is_exact_for_a_still_value():
    close = np.exp(np.array([1, -1, -1, 1]) * 0.005)
    high, low = np.full(4, np.exp(0.005)), np.full(4, np.exp(-0.005))
    assert abdi_ranaldo(Bars(close, high, low, close)) == pytest.approx(0.01)


def test_gibbs_matches_the_posterior_summed_over_every_path_of_sides():
    change = np.array([np.nan, 2.1, -1.7, 0.4, 2.5, -2.2, np.nan, -1.9, 0.9, 1.2]) / 100
    known = ~np.isnan(change)
    bounces = np.diff(np.array(list(itertools.product([-1, 1], repeat=len(change)))), prepend=0)[:, known]
    cost = np.linspace(0, 0.05, 1001)[1:] - 2.5e-5
    squares = np.square(change[known] - cost[:, None, None] * bounces).sum(axis=-1)
    density = (squares ** (-known.sum() / 2)).sum(axis=1) * stats.norm.pdf(cost, scale=COST_PRIOR_SD)
    draws = hasbrouck(change, sweeps=10_000).half_spread
    error = draws.reshape(20, -1).mean(axis=1).std(ddof=1) / np.sqrt(20)
    assert draws.mean() == pytest.approx(np.average(cost, weights=density), abs=4 * error)


def test_local_level_matches_the_kalman_filter_of_statsmodels():
    random = np.random.default_rng(1)
    level = random.normal(size=500).cumsum() + 2 * random.normal(size=500)
    expected = UnobservedComponents(level, "llevel", use_exact_diffuse=True).fit(disp=False).params
    found = local_level(np.diff(level, prepend=np.nan), np.full(500, 2.0))
    assert [found.noise_variance, 2 * found.variance_rate] == pytest.approx(expected, rel=1e-3)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 400, 86_400]), st.integers(-2, 2)), min_size=2, max_size=30))
def test_tiny_tapes_give_no_negative_figure_and_no_warning(rows):
    seconds, ticks = np.cumsum(rows, axis=0).T
    time = pd.Timestamp("2024-03-04 09:30") + pd.to_timedelta(seconds, unit="s")
    tape = prepare(pd.DataFrame({"time": time, "price": 20 + ticks / 100}), tick=0.01, market="us_stocks")
    table = classical_estimates(tape)
    assert ((table >= 0) & np.isfinite(table) | table.isna()).all(axis=None)
