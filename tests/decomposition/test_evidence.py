import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.stattools import acf

from nsmm_jax import InputError
from nsmm_jax.decomposition import decompose, simulate_quotes
from nsmm_jax.decomposition.independence import dependence

CALM = simulate_quotes(16 * 1024, seed=21, jump_rate=0)


def test_cross_cumulants_follow_from_multilinearity():
    """Mixtures of a sign (fourth cumulant −2) and a normal-like variable (0), over their exact joint law."""
    sign, flat = np.array(np.meshgrid([-1, 1], np.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1]))).reshape(2, -1)
    found = dependence(np.array([2 * sign + flat, 3 * sign, flat]), standardise=False)
    assert found[0] == pytest.approx([2 / np.sqrt(5), -2 * 2 * 27, -2 * 4 * 9, -2 * 8 * 3])
    assert found[2] == pytest.approx(np.zeros(4), abs=1e-12)


def test_table_1_shows_that_whitening_flatters_in_sample():
    table = decompose(CALM, method="paper").independence().xs("rho", level="statistic")
    assert (table["after"] < table["out_of_sample"]).all()
    assert (table["after"] < table["before"] / 3).all()


def test_table_1_as_published_is_in_log_price_units():
    result = decompose(CALM[:1024])
    x, y = (result.references[name] - result.references[name].mean() for name in ("surprise", "inventory"))
    table = result.independence(as_published=True)
    expected = (x * y**3).mean() - 3 * (y**2).mean() * (x * y).mean()
    assert table.loc[("surprise ~ inventory", "gamma_13"), "before"] == pytest.approx(
        expected, rel=1e-9, abs=0
    )
    assert "out_of_sample" not in table


def test_autocorrelations_agree_with_statsmodels():
    result = decompose(CALM[:2049])
    changes = np.diff(result.components["regular"])
    expected = np.mean([acf(changes[start : start + 1024], nlags=50)[1:] for start in (0, 512, 1024)], axis=0)
    found = result.autocorrelations(replicates=2).table.loc["regular", "mean"]
    assert found.to_numpy() == pytest.approx(expected, abs=1e-9)


def test_the_band_tells_a_trend_from_smoothing():
    smoothed = decompose(CALM).autocorrelations(replicates=20)
    assert smoothed.table.loc[("regular", 1), "low"] > 0.1
    assert smoothed.totals.loc["regular", "verdict"] == "within the band"
    trending = decompose(simulate_quotes(16 * 1024, seed=22, jump_rate=0, hurst=0.7)).autocorrelations(
        replicates=20
    )
    assert trending.totals.loc["regular", "verdict"] == "above the band"


def test_news_and_outliers_are_told_apart():
    shift = np.zeros(len(CALM))
    shift[3072:] += 3e-4
    shift[9000] -= 3e-4
    events = decompose(CALM.assign(price=CALM["bid"] * np.exp(shift))).events()
    assert events["kind"].to_dict() == {3072: "news", 9000: "outlier"}
    assert events["size_bp"].to_numpy() == pytest.approx([3, -3], abs=0.5)  # three sds of 0.15
    assert events["time"].tolist() == CALM["time"][[3072, 9000]].tolist()


def test_devolatilised_changes_have_one_size_in_calm_and_storm():
    storm = np.arange(len(CALM)) >= 8192
    steps = np.random.default_rng(23).standard_normal(len(CALM)) * np.where(storm, 1e-4, 1e-5)
    found = decompose(np.exp(np.cumsum(steps))).devolatilised().groupby(storm)
    assert found["change"].std().to_numpy() == pytest.approx([1, 1], abs=0.05)
    assert found["volatility"].median().to_numpy() == pytest.approx([1e-5, 1e-4], rel=0.2)


def test_distance_from_a_value_is_measured_on_the_same_trades_only():
    result = decompose(CALM["bid"])
    value = np.exp(result.components["regular"] + 1e-4)
    values = pd.DataFrame({"price": CALM["bid"], "smoothed": value, "smoothed_sd": 0.6e-4 * value})
    assert result.compare_with_value(values).loc["regular"].to_numpy() == pytest.approx(np.ones(5))
    with pytest.raises(InputError, match="same trades"):
        result.compare_with_value(values[::-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.independence(), "No window"),
        (lambda result: result.autocorrelations(), "never moves"),
        (lambda result: result.autocorrelations(lags=500), "lags"),
        (lambda result: result.events(threshold=2), "at least 5"),
        (lambda result: result.devolatilised(halflife=0), "halflife"),
    ],
)
def test_evidence_that_cannot_be_had_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(decompose(np.ones(200)))
