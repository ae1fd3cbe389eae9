import json

import numpy as np
import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax.cli import main
from nsmm_jax.data import prepare
from nsmm_jax.experiments.checks.cleaning import cleaning_sensitivity
from nsmm_jax.experiments.checks.predictive import check_model
from nsmm_jax.experiments.compare import compare
from nsmm_jax.experiments.held_out import held_out_scores, log_scores, split
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.models.book.model import Book
from nsmm_jax.report.figures.checks import plot_checks
from nsmm_jax.samplers.export.pointwise import on_grid


@pytest.fixture(scope="module")
def trades():
    trades = nj.simulate(seed=1, model="bidask", days=3, trades_per_day=700, price=20.0, tick=0.01, sigma=0.2)
    return trades.assign(bid=trades.value - 0.01, ask=trades.value + 0.01).drop(columns="value")


@pytest.fixture(scope="module")
def table(trades):
    return compare(trades)


@pytest.fixture(scope="module")
def fit(trades):
    return nj.fit(trades[["time", "price"]], "bidask")


def test_the_true_model_wins_by_evidence_and_by_prediction(table):
    models = table.dropna(subset="log_evidence")
    assert models.index[0] == "bidask"
    assert set(models.index) == {"book", "bidask", "nsmm", "nsmm_unclustered"}
    assert models.log_bayes_factor.iloc[0] == 0
    assert (models.log_bayes_factor.iloc[1:] < -3 * models.log_bayes_factor_se.iloc[1:]).all()
    gaps = models.held_out_score["bidask"] - models.held_out_score
    assert (gaps > 3 * models.held_out_se).iloc[1:].all()


def test_a_models_row_is_its_fit_with_the_quotes_hidden(table, fit):
    assert (
        table.loc["bidask", ["sigma", "spread"]].tolist()
        == fit.summary()["mean"][["sigma", "spread"]].tolist()
    )
    assert table.log_evidence["bidask"] == fit.log_evidence
    assert abs(table.spread_error["bidask"]) < 0.1
    assert table.kind.value_counts().to_dict() == {"classical": 12, "quotes": 5, "model": 5}


def test_evidence_is_untempered_and_over_prices_on_the_grid(trades, table):
    tape = on_grid(prepare(trades[["time", "price", "size"]]))
    assert table.log_evidence["book"] == fit_tape(tape, Book(tempered=False), Settings()).log_evidence
    assert np.isnan(table.log_evidence["book_with_quotes"])
    assert table.spread_error["book_with_quotes"] == pytest.approx(0, abs=0.02)


def test_only_models_that_observe_the_same_columns_are_compared(trades):
    sided = trades[:700].assign(side=np.sign(trades.price - trades.bid - 0.01))
    table = compare(sided, [Book(), "book", "nsmm", "nsmm"], held_out=False)
    assert table.observes.dropna().to_dict() == {"book": "price and side"} | dict.fromkeys(
        ["book_2", "nsmm", "nsmm_2"], "price"
    )
    assert np.isnan(table.log_bayes_factor["book"])
    assert table.log_bayes_factor["book_2"] == 0
    assert table.log_bayes_factor["nsmm"] == table.log_bayes_factor["nsmm_2"] < 0


@pytest.mark.parametrize("models", ["nsmm", [], ["roll"], [Book], {"roll": "book"}])
def test_a_bad_list_of_models_is_refused(trades, models):
    with pytest.raises(nj.InputError):
        compare(trades[:50], models)


def test_the_score_of_the_fitted_tape_is_its_log_likelihood(fit):
    total = log_scores(fit, fit.tape, fit.posterior.normal.mean).mean() * (len(fit.tape) - 3)
    assert total == pytest.approx(fit.log_likelihood, abs=1.0)  # the fit's is carried along a slope


def test_held_out_scores_are_those_of_a_fit_that_never_saw_the_later_trades(trades):
    tape = prepare(
        trades[["time", "price"]].assign(
            price=trades.price + 0.02 * (trades.index % 2) * (trades.index > 1400)
        )
    )
    earlier, later = split(tape)
    whole, blind = (fit_tape(each, Book(tempered=False), Settings()) for each in (tape, earlier))
    honest, leaked = (log_scores(each, later, each.posterior.normal.mean).mean() for each in (blind, whole))
    assert abs(held_out_scores(whole).mean() - honest) < 0.1 * (leaked - honest)


def test_whole_days_are_held_out_where_there_are_several(trades):
    assert [len(part) for part in split(prepare(trades))] == [1400, 700]
    earlier, later = split(prepare(trades[:600]))
    assert (len(earlier), len(later), later.opens[0]) == (400, 200, True)


def test_the_command_prints_the_table_as_json(trades, table, tmp_path, capsys):
    trades[["time", "price"]].to_csv(tmp_path / "trades.csv", index=False)
    assert main(["compare", str(tmp_path / "trades.csv"), "--no-held-out", "--no-clean", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)["comparison"]
    assert printed["bidask"]["sigma"] == pytest.approx(table.sigma["bidask"])
    assert printed["roll"]["sigma"] is None
    assert "effective_spread" not in printed


def test_the_true_model_passes_its_checks(fit):
    checks = check_model(fit)
    assert (checks.tests().p_value > 0.001).all()
    assert checks.pit.isna().sum() == 6  # four stretches, and two mornings inside them
    for shares in (checks.price_changes, checks.last_digits):
        np.testing.assert_allclose(shares[["observed", "simulated"]].sum(), 1)
        # 5% to 95% is 3.3 sds.
        assert (
            (shares.observed - shares.simulated).abs() < 1.3 * (shares["95%"] - shares["5%"]) + 1e-3
        ).all()
    unchanged = (fit.tape.frame["price"].diff() == 0).mean()
    assert checks.price_changes.observed["0"] == pytest.approx(unchanged, abs=0.01)
    assert len(plot_checks(checks).axes) == 4
    assert json.dumps(checks.to_dict(), allow_nan=False)


def test_a_wrong_model_fails_them(trades, fit):
    wrong = {name: fit.params[name] for name in fit.space.names} | {"continuation": 0.01, "sigma": 0.6}
    checks = check_model(nj.fit(trades, "bidask", fixed=wrong))
    assert checks.tests().p_value["uniform"] < 1e-6
    assert checks.price_changes.observed["0"] > checks.price_changes["95%"]["0"]


def test_checks_refuse_what_is_not_a_fit(trades):
    with pytest.raises(nj.InputError, match="takes the result of fit"):
        check_model(trades)


def test_cleaning_sensitivity_shows_what_bad_prints_do_to_the_nsmm():
    trades = nj.simulate(seed=2, days=1, trades_per_day=1500, price=20.0, tick=0.01).drop(columns="value")
    trades.loc[[300, 700, 1100], "price"] += 0.8
    table = cleaning_sensitivity(trades, "nsmm")
    assert table.trades[["as_given", "no_hours_rule", "no_outliers_rule"]].tolist() == [1497, 1497, 1500]
    assert table.spread_shift["no_hours_rule"] == 0
    assert table.spread_shift["no_outliers_rule"] > 3
    pd.testing.assert_series_equal(table.loc["no_rules"], table.loc["no_outliers_rule"], check_names=False)
