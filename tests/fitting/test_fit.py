"""What users do with `fit` and its result."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import distributions

import nsmm_jax as nj
from tests import oracles

TRADES = nj.simulate(seed=1, days=3, trades_per_day=1000)
KNOWN = TRADES.attrs["truth"]


@pytest.fixture(scope="module")
def fit():
    return nj.fit(TRADES, "nsmm")


def test_the_summary_is_numeric_and_its_units_are_shown(fit):
    summary = fit.summary(level=0.8)
    assert list(summary.columns) == ["mean", "sd", "robust_sd", "10%", "50%", "90%"]
    assert np.isfinite(summary.to_numpy()).all()
    assert fit.to_dict()["summary"]["spread"]["unit"] == "currency"
    draws = fit.draws()
    inside = draws["sigma"].between(*summary.loc["sigma", ["10%", "90%"]]).mean()
    assert inside == pytest.approx(0.8, abs=0.02)


def test_the_spread_in_the_summary_is_the_mean_over_trades(fit):
    values = fit.values()
    assert values.index.equals(TRADES.index)
    for name in ("spread", "spread_plugin"):
        assert values[name].mean() == pytest.approx(fit.summary().loc[name, "mean"], rel=0.005)


def test_spreads_by_size_are_share_weighted(fit):
    table, values = fit.spreads(buckets=[200, 1000]), fit.values()
    middle = values[(values["size"] > 200) & (values["size"] <= 1000)]
    assert list(table.index) == ["0 < size ≤ 200", "200 < size ≤ 1,000", "1,000 < size", "all"]
    assert table["spread"].iloc[1] == pytest.approx(np.average(middle["spread"], weights=middle["size"]))
    assert table.loc["all", "spread"] == pytest.approx(np.average(values["spread"], weights=values["size"]))
    with pytest.raises(nj.InputError, match="rising order"):
        fit.spreads([500, 100])


def test_without_sizes_trades_weigh_the_same():
    result = nj.fit(TRADES[["time", "price"]][:300], "nsmm", fixed=KNOWN)
    assert result.spreads().loc["all", "spread"] == pytest.approx(result.values()["spread"].mean())


@pytest.mark.parametrize("slow", [False, True])
def test_running_estimates_are_fits_of_the_trades_so_far(fit, slow):
    trades = nj.simulate(seed=12, days=3, price=20.0, tick=1 / 8, sigma=0.2) if slow else TRADES
    fit = nj.fit(trades, "nsmm") if slow else fit
    running = fit.running()
    assert running.iloc[-1]["sigma"] == fit.params["sigma"]
    for seen in running.index[[1, 4, len(running) // 2, -20, -8]]:
        prefix = nj.fit(trades[:seen], "nsmm", tick=fit.tick).summary()
        assert running.loc[seen, "time"] == trades["time"][seen - 1]
        for name in ("mu", "sigma", "rho"):
            mean, sd = prefix.loc[name, ["mean", "sd"]]
            # The two aim at errors of 0.25 and 0.1 sd, and this is the worst of fifteen.
            assert running.loc[seen, name] == pytest.approx(mean, abs=2 * np.hypot(0.25, 0.1) * sd)
            assert running.loc[seen, f"{name}_sd"] == pytest.approx(sd, rel=0.2)


@pytest.fixture(scope="module")
def early():
    return nj.fit(TRADES[:1900], "nsmm", clustering=(0.1, 0.08, 0.15, 0.3))


@settings(max_examples=3)
@given(cuts=st.sets(st.integers(1901, 2199), min_size=1, max_size=4))
def test_live_updates_do_not_depend_on_how_the_trades_are_split(early, cuts):
    whole, pieces, edges = early.live(), early.live(), [1900, *sorted(cuts), 2200]
    expected = whole.update(TRADES[1900:2200])
    rows = pd.concat(pieces.update(TRADES[start:stop]) for start, stop in pairwise(edges))
    pd.testing.assert_frame_equal(rows, expected, rtol=1e-10)
    pd.testing.assert_frame_equal(pieces.summary(), whole.summary(), rtol=1e-10)


def test_live_updates_agree_with_one_fit_of_all_the_trades(early):
    live, expected = early.live(), nj.fit(TRADES, "nsmm", clustering=early.clustering.weights).summary()
    expected = expected.loc[live.summary().index]
    live.update(TRADES[1900:])
    assert ((live.summary()["mean"] - expected["mean"]).abs() < 0.15 * expected["sd"]).all()
    np.testing.assert_allclose(live.summary()["sd"], expected["sd"], rtol=0.1)


def test_live_values_are_those_of_one_pass_even_across_a_jump():
    trades = TRADES[:400].assign(price=lambda frame: frame["price"] + 1.5 * (frame.index >= 350))
    rows = nj.fit(trades[:300], "nsmm", fixed=KNOWN).live().update(trades[300:])
    expected = nj.fit(trades, "nsmm", fixed=KNOWN).values()[300:]
    ticks = (rows["filtered"] - expected["filtered"]).abs() * 16
    # On a short tape `values` refines the fit's cells, of a quarter tick. Their error is of second order.
    assert ticks[:50].max() < 0.25**2 / 2
    # Not seeing the jump coming, the live filter takes (σx)² up to 6% too low while it lags by 12 ticks.
    assert ticks.max() < 0.06 * 12


def test_a_refused_live_update_changes_nothing(early):
    live = early.live()
    for wrong, message in [(TRADES[5:10], "time order"), (TRADES[1900:1903].assign(price=np.nan), "missing")]:
        with pytest.raises(nj.InputError, match=message):
            live.update(wrong)
    pd.testing.assert_frame_equal(live.update(TRADES[1900:1901]), early.live().update(TRADES[1900:1901]))


def test_unsorted_rows_are_sorted_stably():
    tied = TRADES[:500].assign(time=lambda frame: frame["time"].dt.floor("min"))
    shuffled = tied.sort_values("time", ascending=False, kind="stable")
    pd.testing.assert_frame_equal(
        *(nj.fit(frame, "nsmm", fixed=KNOWN).values() for frame in (shuffled, tied))
    )


def test_joined_days_carry_the_value_overnight():
    apart, joined = (nj.fit(TRADES, "nsmm", fixed=KNOWN, join_days=join).values() for join in (False, True))
    assert joined["filtered_sd"][1000] < apart["filtered_sd"][1000]
    assert joined["filtered"][999] == pytest.approx(apart["filtered"][999], abs=1e-4)


def test_a_few_trades_within_a_second_leave_the_prior_on_sigma():
    trades = oracles.frame(np.arange(5) / 5, [45, 45.0625, 45, 45, 45.125])
    result = nj.fit(trades, "nsmm", tick=1 / 16, clustering=(0, 0), fixed={"mu": 0})
    assert 3 < result.summary().loc["sigma", "sd"] < 6


@pytest.mark.parametrize("prices", [[45.0] * 20, [45.0, 45.0625], [45.0, 45.0625] * 10])
def test_tapes_that_say_almost_nothing_give_finite_answers(prices):
    result = nj.fit(TRADES[: len(prices)].assign(price=prices), "nsmm", tick=1 / 16)
    assert np.isfinite(result.summary().to_numpy()).all()
    assert np.isfinite(result.values().drop(columns="time").to_numpy()).all()


def test_a_tape_of_another_length_compiles_nothing(fit, caplog):
    fit.values()
    longer = nj.simulate(seed=2, days=7, trades_per_day=1000)
    with jax.log_compiles():
        for trades in (longer, longer[:333]):
            nj.fit(trades, "nsmm").values()
    assert "Compiling" not in caplog.text


def test_threads_fit_side_by_side_and_leave_jax_as_it_was(fit):
    with ThreadPoolExecutor(2) as pool:
        for other in pool.map(lambda _: nj.fit(TRADES, "nsmm"), range(2)):
            pd.testing.assert_frame_equal(other.summary(), fit.summary(), check_exact=True)
    assert not jax.config.jax_enable_x64


WILD = np.random.default_rng(0).integers(-30_000, 30_000, 400)


@pytest.mark.parametrize(
    ("trades", "options", "message"),
    [
        (TRADES[:0], {}, "empty"),
        (TRADES[:1], {}, "only one trade"),
        (
            TRADES.assign(price=TRADES["price"].mask(TRADES.index == 7)),
            {},
            "missing .* index 7.*clean_trades",
        ),
        (TRADES.assign(price=TRADES["price"].mask(TRADES.index == 7, 0)), {}, "not positive"),
        (TRADES.assign(price=TRADES["price"] / 1.0371928), {}, "split"),
        (
            TRADES[:400].assign(price=40_000 + WILD / 100),
            {"tick": 0.01, "fixed": {"sigma": 0.3}},
            "too fine.*coarser",
        ),
        (TRADES[:400].assign(price=45 + WILD // 200 / 16), {"fixed": {"rho": 0.1}}, "over 2,000%"),
        (TRADES[:50].assign(time=TRADES["time"][0]), {}, "No time passes"),
        (TRADES, {"fixed": {"rho": 1.5}}, "rho must be"),
        (TRADES, {"fixed": {"sigma": -1}}, "sigma must be"),
        (TRADES, {"fixed": {"kappa": 1}}, "no 'kappa'"),
        (TRADES[:99], {"fixed": dict.fromkeys(KNOWN, 0.0)}, "impossible"),
        (TRADES, {"clustering": (0.6, 0.6, 0, 0)}, "sum to 1.2"),
        (TRADES, {"clustering": "moments"}, "frequencies"),
        (TRADES, {"priors": {"sigma": 0.3}}, "NumPyro distribution"),
        (TRADES, {"priors": {"rho": distributions.Uniform(2.0, 3.0)}}, "must allow"),
        (TRADES, {"priors": {"kappa": distributions.Beta(1.0, 1.0)}}, "can have no prior"),
        (TRADES, {"tolerance": 0}, "tolerance"),
    ],
)
def test_errors_name_the_cause(trades, options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.fit(trades, "nsmm", **options)
