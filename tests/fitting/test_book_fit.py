"""The default fit, as a user meets it: accuracy, the columns that it takes, live use and saving."""

import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist
from scipy.signal import lfilter

import nsmm_jax as nj
from nsmm_jax.fitting.selection import select
from nsmm_jax.models.book.model import Book

PRICES = ["time", "price", "size"]


def textbook(half, count=4000, price=50.0, seed=0):
    """Roll's market over two days, with a σ of 0.3."""
    rng = np.random.default_rng(seed)
    days = np.sort(rng.uniform(0, 2, count))
    value = price * np.exp(np.cumsum(0.3 * np.sqrt(np.diff(days, prepend=0) / 252) * rng.normal(size=count)))
    bid, ask = np.floor(100 * (value - half)) / 100, np.ceil(100 * (value + half)) / 100
    seconds, side = days // 1 * 86_400 + 34_200 + days % 1 * 23_400, rng.choice([-1, 1], count)
    time = pd.Timestamp("2024-03-05") + pd.to_timedelta(seconds.round(3), unit="s")
    columns = {"price": np.where(side > 0, ask, bid), "size": 100, "side": side, "bid": bid, "ask": ask}
    return pd.DataFrame({"time": time, **columns})


def cost(trades):
    return (2 * trades["price"] - trades["bid"] - trades["ask"]).abs()


def covers(fit, name, truth):
    return fit.summary().at[name, "5%"] < truth < fit.summary().at[name, "95%"]


@pytest.fixture(scope="module")
def trades():
    return nj.simulate(seed=1, model="book", days=3, price=60.0, tick=0.01, bounce=2.0, sigma=0.25)


@pytest.fixture(scope="module")
def fit(trades):
    return nj.fit(trades[PRICES])


@pytest.mark.parametrize(("half", "price"), [(0.005, 50.0), (0.1, 50.0), (400.0, 400_000.0)])
def test_a_textbook_market_comes_out_right(half, price):
    market = textbook(half, price=price)
    fit = nj.fit(market[PRICES])
    assert fit.model.name == "book"
    assert list(fit.summary().index[:2]) == ["spread", "sigma"]
    assert fit.summary().at["spread", "mean"] == pytest.approx(cost(market).mean(), rel=0.1)
    assert covers(fit, "spread", cost(market).mean())
    assert abs(fit.summary().at["sigma", "mean"] - 0.3) < 3 * fit.summary().at["sigma", "sd"] < 0.08


def test_later_trades_sharpen_the_value():
    market = textbook(0.03)
    values = nj.fit(market[PRICES]).values()[["smoothed", "filtered", "price"]]
    assert values.sub((market["bid"] + market["ask"]) / 2, axis=0).std().is_monotonic_increasing


def test_later_trades_do_little_harm_where_the_sides_have_told_all():
    market = textbook(0.005)
    values = nj.fit(market[[*PRICES, "side"]]).values()[["smoothed", "filtered"]]
    errors = values.sub((market["bid"] + market["ask"]) / 2, axis=0).std()
    assert errors["smoothed"] < 1.1 * errors["filtered"]


@pytest.mark.parametrize("stride", [1, 8])
def test_sweeps_of_a_one_tick_book_are_its_cost(stride):
    """Orders walk the book, and the longest take several milliseconds to print."""
    rng, rows, bid, now = np.random.default_rng(0), [], 300_000, 0.0
    for side in rng.choice([-1, 1], 1500):
        now, bid = (
            now + 0.003 + rng.exponential(0.3),
            bid + round(rng.normal(0, 4 * stride)) * (rng.random() < 0.3),
        )
        price = bid + (side > 0)
        for piece in range(1 + min(int(2 * rng.pareto(1.5)), 150)):
            now, price = now + 3e-5, price + side * rng.geometric(1 / stride) * (piece > 2)
            rows.append((round(now, 3), price / 100, rng.lognormal(), bid / 100, (bid + 1) / 100))
        bid = price - (side > 0)
    market = pd.DataFrame(rows, columns=[*PRICES, "bid", "ask"])
    market["time"] = pd.Timestamp("2024-03-05 10:00") + pd.to_timedelta(market["time"], unit="s")
    fit = nj.fit(market[PRICES], market="crypto")
    assert fit.summary().at["spread", "mean"] == pytest.approx(cost(market).mean(), rel=0.15)


def test_sigma_of_the_default_simulation_is_recovered():
    assert nj.fit(nj.simulate()).summary().at["sigma", "mean"] == pytest.approx(0.32, rel=0.07)


def test_a_replicate_keeps_the_spread_and_sigma_of_a_tape_whose_moves_fade():
    market = textbook(0.005)
    flicker = lfilter([1], [1, -0.6], np.random.default_rng(1).normal(0, 0.03, len(market))).round(2)
    fit = nj.fit(market[PRICES].assign(price=(market["price"] + flicker).round(2)))
    again, wanted = fit.simulate(2), fit.summary()["mean"][["spread", "sigma"]]
    assert cost(again).mean() == pytest.approx(wanted["spread"], rel=0.03)
    np.testing.assert_allclose(nj.fit(again[PRICES]).summary()["mean"][:2], wanted, rtol=0.15)


def test_a_long_tape_is_fitted_to_its_own_mode_and_not_a_samples():
    long = nj.simulate(seed=5, model="book", days=8, trades_per_day=5000, price=60.0, tick=0.01)[PRICES]
    assert not any("rough" in note for note in nj.fit(long).notes())
    whole = nj.fit(long, Book(tempered=False))
    assert whole.posterior.accuracy.error < 0.5
    assert ((whole.summary()["mean"] - long.attrs["truth"]["bounce"]) / whole.summary()["sd"]).abs()[
        "bounce"
    ] < 3


def test_its_own_market_is_recovered_from_prices(trades, fit):
    truth, summary = pd.Series(trades.attrs["truth"]), fit.summary()
    assert truth["sigma"] == pytest.approx(0.25, rel=0.1)
    assert ((summary["mean"] - truth).abs() / summary["sd"]).max() < 3
    assert covers(fit, "spread", 2 * (trades["price"] - trades["value"]).abs().mean())
    values = fit.values()
    errors = values[["filtered", "price"]].sub(trades["value"], axis=0)
    assert errors.std().is_monotonic_increasing
    assert (errors["filtered"] / values["filtered_sd"]).std() == pytest.approx(1, abs=0.3)
    assert (values["buy"] - 0.5).corr(trades["side"]) > 0.5
    assert nj.check_model(fit).tests().at["uniform", "p_value"] > 0.001


def test_simulated_quotes_hold_the_value_and_stay_with_the_price(trades):
    np.testing.assert_allclose((trades["bid"] + trades["ask"]) / 2, trades["value"], atol=1e-9)
    assert (trades["bid"] < trades["ask"]).all()
    assert (np.sign((trades["price"] - trades["value"]).round(9)) == trades["side"]).all()
    repeats = (trades["price"].diff() == 0) & (trades["side"].diff() == 0)
    assert (trades["value"].diff()[repeats] == 0).mean() > 0.75


def test_quotes_measure_the_spread_and_one_option_hides_them(trades, fit):
    quoted, hidden = nj.fit(trades), nj.fit(trades, prices_only=True)
    assert quoted.summary().at["spread", "mean"] == pytest.approx(cost(trades).mean(), rel=1e-9)
    np.testing.assert_allclose(quoted.values()["filtered"], trades["value"], atol=1e-9)
    assert any("Used the quotes of all" in note for note in quoted.notes())
    pd.testing.assert_frame_equal(hidden.summary(), fit.summary())


def test_quotes_of_another_stock_are_left_out_with_a_note(trades, fit):
    wrong = nj.fit(trades[PRICES].assign(bid=trades["bid"] + 5, ask=trades["ask"] + 5))
    pd.testing.assert_frame_equal(wrong.summary(), fit.summary())
    assert "Did not use the quotes of all" in wrong.notes()[0]


def test_sides_help_however_they_are_kept(trades, fit):
    def error(fit):
        return (fit.values()["filtered"] - trades["value"]).std()

    def with_sides(side):
        return nj.fit(trades[PRICES].assign(side=side))

    side, rng = trades["side"], np.random.default_rng(0)
    stated, turned = with_sides(side), with_sides(-side)
    pd.testing.assert_frame_equal(turned.summary(), stated.summary())
    assert any("reversed" in note for note in turned.notes())
    for known in (rng.random(len(side)) < 0.5, side.index < len(side) / 2):
        partly = with_sides(side * known)
        assert error(stated) < error(partly) < error(fit)
        assert covers(partly, "spread", cost(trades).mean())
    pd.testing.assert_frame_equal(with_sides(rng.choice([-1, 1], len(side))).summary(), fit.summary())


def test_the_law_is_the_same_upside_down_but_for_the_size_of_returns(trades, fit):
    mirrored = nj.fit(
        trades[PRICES].assign(price=(2 * trades["price"].mean().round() - trades["price"]).round(3))
    )
    np.testing.assert_allclose(mirrored.values()["buy"], 1 - fit.values()["buy"], atol=0.1)


@pytest.mark.parametrize("row", [0, 2000, -1])
def test_a_bad_print_moves_neither_estimate(trades, fit, row):
    spoilt = trades[PRICES].copy()
    spoilt.iloc[row, 1] = np.round(10 * spoilt.iloc[row, 1], 2)
    found = nj.fit(spoilt)
    np.testing.assert_allclose(found.summary()["mean"][:2], fit.summary()["mean"][:2], rtol=0.03)
    assert found.values()["smoothed"].iloc[row] == pytest.approx(trades["value"].iloc[row], rel=0.01)


@pytest.mark.parametrize("rows", [2, 3, 30])
def test_a_few_trades_give_numbers_with_a_wide_interval(trades, rows):
    few = nj.fit(trades[PRICES][:rows], tick=0.01)
    assert np.isfinite(few.summary()).all(axis=None)
    assert np.isfinite(few.values().iloc[:, 1:]).all(axis=None)
    assert few.summary().at["spread", "sd"] > 0.1 * few.summary().at["spread", "mean"]


def test_live_updates_do_not_depend_on_their_split(trades, fit):
    first, rest = nj.fit(trades[PRICES][:3000]), trades[PRICES][3000:]
    at_once, live = first.live().update(rest), first.live()
    parts = [live.update(rest[start:stop]) for start, stop in ((0, 1), (1, 2), (2, 700), (700, None))]
    pd.testing.assert_frame_equal(pd.concat(parts), at_once, rtol=1e-4, atol=1e-6)
    assert (at_once["filtered"] - fit.values()["filtered"]).std() < 0.2 * at_once["filtered_sd"].mean()
    np.testing.assert_allclose(live.summary()["mean"], fit.summary()["mean"][:2], rtol=0.1)


def test_running_estimates_end_at_the_summary(fit):
    last = fit.running().iloc[-1]
    for name in ("spread", "sigma", "bounce"):
        assert [last[name], last[f"{name}_sd"]] == pytest.approx(
            list(fit.summary().loc[name, ["mean", "sd"]])
        )


def test_a_saved_fit_does_not_depend_on_the_learnt_numbers(trades, tmp_path, monkeypatch):
    fit = nj.fit(trades.assign(side=-trades["side"], bid=trades["bid"][::2]))
    fit.save(tmp_path / "fit.nc")
    monkeypatch.delattr("nsmm_jax.models.book.reader.learnt")
    loaded = nj.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.values(), fit.values())
    assert loaded.notes() == fit.notes()


def test_auto_takes_the_best_model_that_has_what_is_named(trades):
    tape = nj.fit(trades[:100], priors={"bounce": dist.LogNormal(1.0, 0.1)}).tape
    chosen = [select(tape, named)[0] for named in ([], ["impact"], ["sigma"], ["rho"], ["clustering"])]
    assert chosen == ["book", "book", "bidask", "nsmm", "nsmm"]


def test_dealers_charged_less_for_more_shares(real_data):
    trades = pd.read_csv(real_data / "trades" / "ibm_1990.csv.gz", parse_dates=["time"])
    estimated, quoted = (nj.fit(trades, prices_only=hide) for hide in (True, False))
    by_size = estimated.spreads()[:5]
    assert by_size["spread"][:4].is_monotonic_decreasing
    assert by_size["spread"].iloc[4] < 0.85 * by_size["spread"].iloc[0]
    assert quoted.spreads()["spread"][:5].between(by_size["5%"], by_size["95%"]).sum() >= 4
    for fit in (estimated, quoted):  # the realized kernel is 0.164
        assert fit.summary().at["sigma", "mean"] == pytest.approx(0.164, rel=0.1)
