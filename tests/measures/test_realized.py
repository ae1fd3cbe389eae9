import numpy as np
import pandas as pd
import pytest
from scipy.signal.windows import parzen
from statsmodels.stats.sandwich_covariance import S_hac_simple

from nsmm_jax.measures.realized import parzen_lags, parzen_variance, realized_variance, two_scale_variance
from nsmm_jax.measures.sampling import Day

VARIANCE, NOISE = 1e-4, 3e-4


def noisy_day(seed, trades=4000, noise=NOISE):
    random = np.random.default_rng(seed)
    seconds = np.append(0, np.sort(random.uniform(0, 23_400, trades - 1)))
    value = np.cumsum(
        np.sqrt(VARIANCE * np.diff(seconds, prepend=0) / seconds[-1]) * random.normal(size=trades)
    )
    return Day(seconds, value + noise * random.normal(size=trades))


def test_realized_variance_is_the_mean_of_pandas_resampled_clocks():
    day = noisy_day(0)
    prices = pd.Series(day.log_price, pd.Timestamp(0) + pd.to_timedelta(day.seconds, unit="s"))
    sums = []
    for offset in range(0, 300, 5):
        sampled = prices.resample("5min", offset=f"{offset}s", closed="right").last().ffill()
        sums.append(np.square(np.diff(sampled, prepend=prices.iloc[0])).sum())
    assert realized_variance(day, 300) == pytest.approx(np.mean(sums))


def test_two_scale_is_the_mean_of_subsampled_variances_less_the_noise():
    day = noisy_day(1, trades=781)
    day = day._replace(seconds=np.linspace(0, 23_400, 781))
    slow = np.mean([np.square(np.diff(day.log_price[first::10])).sum() for first in range(10)])
    published = slow - 77.1 / 780 * np.square(np.diff(day.log_price)).sum()
    assert two_scale_variance(day, 300) == pytest.approx(published * 780 / (9 * 77.1))


def test_kernel_is_the_long_run_variance_of_statsmodels_with_scipys_window():
    day, lags = noisy_day(2), 12
    price = day.log_price
    returns = np.diff([price[:2].mean(), *price[2:-2], price[-2:].mean()])
    # SciPy's window of 2 L points is sampled at the odd multiples of 1 / 2L; average to the even ones.
    fine = parzen(2000 * (lags + 1))[1000 * (lags + 1) - 1 :]
    weights = (fine[:-1:1000] + fine[1::1000]) / 2
    expected = S_hac_simple(returns, nlags=lags, weights_func=lambda _: weights)
    assert parzen_variance(day, lags) == pytest.approx(expected.item(), rel=1e-4)


def test_bandwidth_is_the_published_rule_at_the_true_noise():
    noise = 3e-3  # so large that the value adds nothing to the estimate of it
    day = noisy_day(3, noise=noise)
    signal = VARIANCE + 2 * noise**2 * (23_400 / 1200 + 1)
    assert parzen_lags(day) == pytest.approx(3.5134 * (noise**2 / signal) ** 0.4 * 4000**0.6, rel=0.1)


@pytest.mark.parametrize("estimate", [lambda day: two_scale_variance(day, 300), parzen_variance])
def test_noise_that_is_seven_times_the_signal_leaves_no_bias(estimate):
    found = np.array([estimate(noisy_day(seed)) for seed in range(200)]) / VARIANCE
    assert found.mean() == pytest.approx(1, abs=4 * found.std() / np.sqrt(200))
