import numpy as np
import pandas as pd
import pytest

from nsmm_jax import InputError, volatility

NOISE = np.random.default_rng(0).normal(size=200)
DATES = pd.bdate_range("2020-01-01", periods=200)


@pytest.mark.parametrize("call", [volatility.fit_garch, volatility.fit_leverage, volatility.compare])
@pytest.mark.parametrize(
    ("series", "message"),
    [
        (NOISE[:10], "too short"),
        ([], "too short"),
        (np.full(200, np.nan), "too short"),
        (np.zeros(200), "constant"),
        (np.full(200, 0.1), "constant"),
        (100 * np.exp(NOISE.cumsum() / 100), "look like prices"),
        (1 + NOISE / 100, "look like prices"),
        (NOISE.cumsum() - NOISE.cumsum().mean(), "look like prices"),
        (np.append(NOISE, np.inf), "infinite"),
        (NOISE.reshape(100, 2), "one series"),
        (["a"] * 200, "must be numbers"),
        (pd.Series(NOISE, DATES[::-1]), "oldest first"),
    ],
)
def test_unusable_series_are_refused_with_the_cause(call, series, message):
    with pytest.raises(InputError, match=message):
        call(series)


def test_a_change_across_a_missing_price_or_a_long_gap_is_missing():
    dates = pd.to_datetime(
        ["2020-01-02", "2020-01-03", "2020-01-06", "2020-01-07", "2020-01-08", "2020-03-02"]
    )
    found = volatility.log_returns(pd.Series([1, np.nan, 2, 4, 2, 8], dates))
    np.testing.assert_allclose(found, [np.nan, np.nan, np.log(2), -np.log(2), np.nan])
    assert found.index.equals(dates[1:])


def test_first_look_recovers_a_known_season_despite_a_missing_day():
    season = np.tile([2.0, -1, 0, 1, -2], 40)
    prices = 100 + 0.1 * np.arange(200) + season
    prices[17] = np.nan  # between −1 and 1, so interpolation is exact
    parts = volatility.first_look(prices=pd.Series(prices, DATES)).decomposition()
    np.testing.assert_allclose(parts["seasonal"], season, atol=1e-9)
    np.testing.assert_allclose(parts["remainder"], np.where(np.isnan(prices), np.nan, 0), atol=1e-9)


def test_first_look_gives_the_plain_statistics():
    look = volatility.first_look(NOISE)
    centred = NOISE - NOISE.mean()
    assert look.autocorrelations().loc[3, "returns"] == pytest.approx(
        centred[3:] @ centred[:-3] / (centred @ centred)
    )
    assert look.summary().loc["return", "sd"] == pytest.approx(NOISE.std(ddof=1))
    with pytest.raises(InputError, match="either"):
        volatility.first_look(NOISE, prices=NOISE)
