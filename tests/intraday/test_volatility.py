import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nsmm_jax as nj
from nsmm_jax import InputError
from nsmm_jax.data import prepare
from nsmm_jax.data.markets import US_STOCKS
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.intraday.volatility.orders import Sampling


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def case(market, known):
    trades, truth = market(0)
    return known(trades, rms(truth)), truth


@pytest.mark.parametrize(("causal", "most"), [(False, 0.17), (True, 0.23)])
def test_the_path_follows_the_truth_inside_its_band(case, causal, most):
    fit, truth = case
    path = fit.volatility(causal=causal)
    assert rms(np.log(path["sigma"] / truth)) < most < np.log(truth).std() / 1.5
    assert 0.8 < np.mean((path["5%"] < truth) & (truth < path["95%"])) < 0.98


@pytest.mark.parametrize("every", ["10s", "1min", "30min", "1D"])
def test_any_intervals_add_up_to_the_fits_sigma(case, every):
    fit, truth = case
    path = fit.volatility(every)
    assert rms(path["sigma"]) == pytest.approx(rms(truth))
    assert path["trades"].sum() == len(fit.tape)
    assert path.index[0] == pd.Timestamp("2024-03-04 09:30")


def test_days_and_times_of_day_regroup_the_path(case):
    fit, _ = case
    path = fit.volatility("30min")["sigma"]
    np.testing.assert_allclose(fit.days()["sigma"], path.groupby(path.index.date).agg(rms))
    np.testing.assert_allclose(fit.days()["sigma_alone"], fit.days()["sigma"], rtol=0.01)
    by_time = fit.time_of_day()
    np.testing.assert_allclose(by_time["sigma"], path.groupby(path.index.time).agg(rms))
    assert by_time.index[[0, -1]].tolist() == ["09:30", "15:30"]


def test_spreads_are_means_over_trades_with_intervals_about_them(market, known):
    trades, _ = market(1, trades=300)
    spread = np.random.default_rng(0).exponential(0.02, len(trades))
    fit, time = known(trades, spread=spread), trades["time"].dt
    for table, groups in ((fit.days(), time.date), (fit.time_of_day("30min"), time.floor("30min").dt.time)):
        grouped = pd.Series(spread).groupby(groups)
        np.testing.assert_allclose(table["spread"], grouped.mean())
        half_width = np.log(table["spread_95%"] / table["spread"]).to_numpy()
        assert np.mean(half_width / (1.645 * grouped.sem() / grouped.mean())) == pytest.approx(1, abs=0.3)


def test_a_jump_is_told_from_a_bad_print_and_a_sweep(market, known):
    trades, truth = market(2, log_sd=0.2)
    price = trades["price"].to_numpy().copy()
    price[1500:] -= 0.25
    price[3000] += 0.25
    price[5000:5003] -= 0.25
    price[6500:6504] += [0.06, 0.12, 0.19, 0.25]
    price[-1] += 0.25
    fit = known(trades.assign(price=price.round(2)), np.sqrt(rms(truth) ** 2 + 126 * 0.005**2))
    jumps, days = fit.jumps(), fit.days()
    assert jumps.index.tolist() == [1500]
    assert jumps["time"].item() == trades["time"][1500]
    assert abs(jumps["size"].item() - np.log1p(-0.25 / price[1499])) < 4 * jumps["sd"].item()
    assert days["jumps"].tolist() == [1, 0]
    np.testing.assert_allclose(days["sigma"] ** 2, days["continuous"] ** 2 + days["jump"] ** 2)
    assert days["jump"].iloc[0] == pytest.approx(252**0.5 * abs(jumps["size"].item()), rel=0.1)
    assert np.abs(np.log(fit.volatility()["continuous"] / truth)).max() < 0.5
    # Until it has been undone, a sweep cannot be told from a burst of volatility.
    assert np.abs(np.log(fit.volatility(causal=True)["sigma"] / truth))[:600].max() < 0.6


def test_changing_volatility_alone_has_no_jumps(case):
    assert case[0].jumps().empty
    assert case[0].jumps().columns.tolist() == ["time", "size", "sd", "probability"]


def test_clusters_are_read_once_and_poisson_arrivals_in_full(market):
    trades, _ = market(3)
    assert Sampling.of(prepare(trades), US_STOCKS).pause == 0
    assert Sampling.of(prepare(trades.loc[trades.index.repeat(4)]), US_STOCKS).pause > 2


def test_quotes_sharpen_the_path_even_if_some_are_missing(market, known):
    trades, truth = market(4)
    random = np.random.default_rng(0)
    middle = trades["price"].where(random.uniform(size=len(trades)) > 0.1)
    noisy = trades.assign(price=(trades["price"] + random.integers(-8, 9, len(trades)) / 100).round(2))
    errors = [
        rms(np.log(known(each, rms(truth)).volatility()["sigma"] / truth))
        for each in (noisy, noisy.assign(bid=middle - 0.1, ask=middle + 0.1))
    ]
    assert errors[1] < 0.8 * errors[0]


def test_sides_are_read_either_way_round_and_ignored_if_meaningless(market, known):
    trades, _ = market(8, days=1, trades=1000)
    side, coin = np.random.default_rng(0).choice([-1, 1], (2, len(trades)))
    trades["price"] = (trades["price"] + 0.05 * side).round(2)
    paths = [known(trades.assign(side=each)).volatility()["sigma"] for each in (side, -side, coin)]
    assert paths[0].equals(paths[1])
    assert paths[2].equals(known(trades).volatility()["sigma"])
    assert not paths[0].equals(paths[2])


def test_live_volatility_is_the_same_however_the_trades_are_split(market, known):
    trades, truth = market(5, trades=1000)
    trades = trades.loc[trades.index.repeat(3)].reset_index(drop=True)
    fit, whole = known(trades[:2500], rms(truth[:325])), prepare(trades)
    results = []
    for cuts in ([2500, 6000], [2500, 2501, 2502, 2503, 2800, 3100, 3101, 6000]):
        update = fit.live_volatility()
        parts = [update(tape_rows(whole, np.arange(a - 1, b))) for a, b in itertools.pairwise(cuts)]
        results.append(pd.concat(map(pd.DataFrame, parts), ignore_index=True))
    pd.testing.assert_frame_equal(*results, rtol=1e-4)
    minute = (390 * (whole.day + whole.time_of_day)).astype(int)[2500:]
    assert rms(np.log(results[0]["volatility"] / truth[minute])) < 0.4


def test_lunch_half_days_and_cut_tapes_have_their_own_rows(market, known):
    trades, _ = market(6, days=1, trades=600)
    since_open = trades["time"] - pd.Timestamp("2024-03-04 09:30")
    half_day = known(trades.assign(time=pd.Timestamp("2024-11-29 09:30") + since_open * 210 / 390))
    assert len(half_day.volatility()) == 210
    morning = known(trades[:200])
    assert len(morning.volatility()) == 390
    assert morning.days()["sigma"].item() == pytest.approx(0.3)
    since_open = since_open * 240 / 390
    time = pd.Timestamp("2024-03-04 09:30") + since_open + pd.to_timedelta(90 * (since_open > "2h"), "min")
    hours = known(trades.assign(time=time), market="XSHG").volatility("1h").index.strftime("%H:%M")
    assert hours.tolist() == ["09:30", "10:30", "13:00", "14:00"]


def test_trades_outside_the_hours_count_only_if_the_tape_counts_their_time(market, known):
    trades, truth = market(7, days=1)
    late = known(trades.assign(time=trades["time"] + pd.Timedelta("7h")), rms(truth)).volatility()
    assert rms(np.log(late["sigma"].iloc[-390:] / truth)) < 0.2
    early = trades[:50].assign(time=trades["time"][:50] - pd.Timedelta("2h"), price=55.0)
    fit = known(pd.concat([early, trades]), rms(truth))
    assert rms(np.log(fit.volatility()["sigma"] / truth)) < 0.2
    assert fit.jumps().empty


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1e-3, 7, 3000, 86_400]), st.sampled_from([0, 0, 1, -1, 400])),
        max_size=30,
    ),
    st.booleans(),
)
def test_any_small_tape_gives_finite_tables(known, moves, join_days):
    gaps, changes = np.transpose([(0, 0), (5, 0), *moves])
    time = pd.Timestamp("2024-03-04 10:00") + pd.to_timedelta(np.cumsum(gaps), "s")
    fit = known(pd.DataFrame({"time": time, "price": 20 + np.cumsum(changes) / 100}), join_days=join_days)
    for table in (fit.volatility("1h"), fit.volatility("1h", causal=True), fit.days(), fit.time_of_day()):
        assert np.isfinite(table.to_numpy(float)).all()
    assert fit.jumps(0)["probability"].between(0, 1).all()


@pytest.mark.parametrize("every", ["soon", 5, "5", "-1min", None, "1ms"])
def test_an_interval_must_be_a_length_of_time(case, every):
    with pytest.raises(InputError, match="every must be"):
        case[0].volatility(every)


def test_the_fall_of_ibm_stands_out(real_data, known):
    trades = pd.read_csv(real_data / "trades" / "ibm_1999.csv.gz", parse_dates=["time"])
    day = trades[trades["time"].between("1999-12-09 09:30", "1999-12-09 16:00")]
    fit = known(day, tick=1 / 16)
    sigma = fit.volatility()["sigma"].between_time("10:00", "16:00")
    assert f"{sigma.idxmax():%H:%M}" in ("14:18", "14:19", "14:20")
    assert sigma.max() > 3 * sigma.median()


def test_the_default_fit_goes_on_live_where_its_causal_path_ends(market):
    trades, truth = market(9)
    fit = nj.fit(trades[:6000])
    rows = fit.live().update(trades[6000:])
    causal = fit.volatility("1s", causal=True)["sigma"]
    assert rows["volatility"].iloc[0] == pytest.approx(causal.asof(rows["time"].iloc[0]), rel=0.2)
    tape = prepare(trades)
    later = truth[(390 * (tape.day + tape.time_of_day)).astype(int)[6000:]]
    assert np.mean((rows["volatility_5%"] < later) & (later < rows["volatility_95%"])) > 0.75
