import numpy as np
import pytest
from arch.univariate import HARX
from scipy.signal import lfilter

from nsmm_jax import InputError, volatility


@pytest.fixture(scope="module")
def variances():
    random = np.random.default_rng(0)
    return np.exp(-9 + lfilter([0.3], [1, -0.9], random.normal(size=400)) + random.normal(0, 0.3, 400))


def test_the_fit_and_its_forecasts_are_those_of_arch(variances):
    fit, theirs = (
        volatility.fit_har(variances[:300]),
        HARX(np.log(variances), lags=[1, 5, 22]).fit(last_obs=300),
    )
    assert list(fit.params.values()) == pytest.approx(theirs.params.iloc[:4].tolist())
    forecast = theirs.forecast(horizon=10, start=299)
    expected = np.exp(forecast.mean + forecast.variance / 2).to_numpy()
    np.testing.assert_allclose(fit.forecast(10)["volatility"] ** 2, expected[0])
    np.testing.assert_allclose(fit.variances(variances)[300:], expected[:-1, 0])


def test_a_short_series_leaves_out_the_month_and_a_trend_does_not_explode(variances):
    fit = volatility.fit_har(variances[:40] * np.exp(1.15 ** np.arange(40) / 20))
    assert list(fit.params) == ["constant", "day", "week"]
    assert np.isfinite(fit.forecast(1000).to_numpy()).all()


@pytest.mark.parametrize(
    "series", [np.ones(50), np.arange(50.0), np.arange(1.0, 20), [np.nan, *range(1, 50)]]
)
def test_useless_variances_are_refused(series):
    with pytest.raises(InputError, match="HAR needs"):
        volatility.fit_har(series)
