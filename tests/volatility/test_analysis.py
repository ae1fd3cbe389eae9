"""The comparison, and the command and figures built on it, which share its compiled code."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from nsmm_jax import InputError, cli, plots, volatility
from nsmm_jax.volatility.comparison import GARCH_MODELS


@pytest.fixture(scope="module", autouse=True)
def two_garch_models():
    """The simplest and the fullest, since each takes seconds to compile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nsmm_jax.volatility.comparison.GARCH_MODELS", GARCH_MODELS[::3])
        yield


@pytest.fixture(scope="module")
def comparison(returns):
    return volatility.compare(returns[:200])


def test_every_model_sees_the_same_returns(returns, comparison):
    demeaned = returns[:200] - np.nanmean(returns[:200])
    for fit in comparison.fits.values():
        assert np.nansum(fit.log_densities(demeaned)) == pytest.approx(fit.log_likelihood, abs=0.3)
    table = comparison.summary()
    np.testing.assert_allclose(table["bic"], table["parameters"] * np.log(196) - 2 * table["log_likelihood"])
    nested = table.loc[["SV, no leverage", "SV, fixed leverage", "SV, stochastic leverage"], "log_likelihood"]
    assert nested.is_monotonic_increasing


def test_the_score_uses_nothing_from_the_held_out_days(returns, comparison):
    split = comparison.held_out.index[0]
    values = returns[:200] - np.nanmean(returns[:split])
    early = volatility.fit_garch(values[:split], mean="zero")
    first_day = -0.5 * (values[split] / early.forecast(1)["volatility"].item()) ** 2
    first_day -= np.log(early.forecast(1)["volatility"].item() * np.sqrt(2 * np.pi))
    assert comparison.held_out.loc[split, "GARCH(1,1)"] == pytest.approx(first_day)
    assert len(comparison.held_out) == round(0.2 * 196)


@pytest.mark.parametrize("holdout", [-0.1, 0.001, 0.99, 20, float("nan")])
def test_a_useless_holdout_is_refused(returns, holdout):
    with pytest.raises(InputError, match="holdout must be"):
        volatility.compare(returns, holdout)


def test_the_command_analyses_a_price_file(returns, tmp_path, capsys):
    prices = 50 * np.exp(returns[50:200].cumsum())
    pd.DataFrame({"Date": pd.bdate_range("2021-01-04", periods=150), "Close": prices}).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert (
        cli.main(["volatility", str(tmp_path / "a.csv"), "--json", "--holdout", "0", "--out", str(tmp_path)])
        == 0
    )
    printed = json.loads(capsys.readouterr().out)
    expected = volatility.fit_garch(returns[51:200] - returns[51:200].mean(), mean="zero").log_likelihood
    assert printed["comparison"]["GARCH(1,1)"]["log_likelihood"] == pytest.approx(expected)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"first_look", "volatility", "filter"}


def test_search_figures_show_every_search(returns, truth):
    search = volatility.local_search(returns[:50], truth, 3, iterations=2, walk_sd={"phi": 0}, replicates=2)
    traces = plots.plot_traces(search).axes
    assert [len(axes.lines) for axes in traces] == [3] * 7
    points = plots.plot_search_pairs(search).axes[0].lines[0].get_xdata()
    np.testing.assert_array_equal(points, search.summary()["log_likelihood"])


def test_the_command_sets_har_beside_the_daily_models_on_a_file_of_trades(command):
    random, days, count = np.random.default_rng(0), 150, 100
    sigma = 0.3 * np.exp(lfilter([0.2], [1, -0.93], random.normal(size=days)))
    steps = sigma[:, None] / np.sqrt(252 * count) * random.normal(size=(days, count))
    time = np.add.outer(
        pd.date_range("2023-01-02", periods=days).to_numpy(),
        pd.timedelta_range(0, periods=count, freq="864s").to_numpy(),
    )
    trades = pd.DataFrame({"time": time.ravel(), "price": (20 * np.exp(steps.cumsum())).round(2)})
    trades.to_csv("long.csv", index=False)
    trades[: 5 * count].to_csv("short.csv", index=False)

    status, output = command("volatility", "long.csv", "--market", "crypto", "--json", "--out", "figures")
    printed = json.loads(output.out)
    assert (status, printed["day_count"], printed["best_forecast"]) == (0, days, "HAR")
    assert {"GARCH(1,1)", "SV, stochastic leverage"} < printed["out_of_sample"].keys()
    assert printed["volatility_forecast"]["1"]["HAR"] == pytest.approx(sigma[-1] / 252**0.5, rel=0.4)
    assert len(json.loads(command("volatility", "short.csv", "--json")[1].out)["days"]) == 5
