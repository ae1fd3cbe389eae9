import numpy as np
import pytest
import pywt
from scipy import linalg, optimize

from nsmm_jax.decomposition import decompose, simulate_quotes, true_price

SPAN = 1152


def wavelet_variances(series):
    details = pywt.swt(np.append(series, series[::-1]), "db2", 8, trim_approx=True)[:0:-1]
    return np.mean(np.square(details), axis=1)


@pytest.mark.parametrize("hurst", [0.2, 0.5, 0.85])
def test_path_variances_follow_from_the_covariance_of_fractional_steps(hurst):
    covariance = linalg.toeplitz(np.diff(np.abs(np.arange(-1, 65)) ** (2 * hurst), 2) / 2)
    zeros = pywt.wavedec(np.zeros(64), "db2", "periodization", 3)
    for level in (1, 2, 3):
        coefficients = [np.zeros_like(part) for part in zeros]
        coefficients[-level][len(zeros[-level]) // 2] = 1
        on_steps = np.cumsum(pywt.waverec(coefficients, "db2", "periodization"))
        found = true_price.path_variances(np.array([hurst]), 64)[0, level - 1]
        assert found == pytest.approx(on_steps @ covariance @ on_steps, rel=1e-9)


@pytest.mark.parametrize("hurst", [0.3, 0.5, 0.7])
def test_em_recovers_the_hurst_exponent_and_both_sds(hurst):
    quotes = simulate_quotes(100 * 1024, seed=1, hurst=hurst, noise_sd=0.8e-5, jump_rate=0)
    fits = decompose(quotes, method="references").windows
    # The median H of 100 windows has an sd of 0.008: allow three of those, and the small-sample bias.
    assert fits["hurst"].median() == pytest.approx(hurst, abs=0.035)
    assert fits["noise_sd"].median() == pytest.approx(0.8e-5, rel=0.08)
    assert fits["step_sd"].median() == pytest.approx(1e-5, rel=0.1)


@pytest.mark.parametrize("noise", [0.0, 0.5, 2.0, 10.0])
def test_em_reaches_the_likelihood_that_an_optimiser_finds(noise):
    result = decompose(simulate_quotes(SPAN, seed=2, noise_sd=noise * 1e-5, jump_rate=0))
    variances = wavelet_variances(1e5 * result.components["log_price"].to_numpy())
    counts = SPAN / 2.0 ** np.arange(1, 9)

    def deviance(point):
        totals = point[1] ** 2 * true_price.path_variances(point[:1], SPAN)[0] + point[2] ** 2
        return counts @ (np.log(totals) + variances / totals)

    fitted = result.windows.loc[0, ["hurst", "step_sd", "noise_sd"]].to_numpy(float) * [1, 1e5, 1e5]
    best = optimize.minimize(deviance, [0.5, 1, 1], bounds=[(0.05, 0.95), (1e-3, None), (0, None)])
    assert deviance(fitted) - best.fun < 0.1  # a third of a standard error


def test_noise_is_called_measurable_only_where_there_is_some():
    def share(noise_sd):
        quotes = simulate_quotes(60 * 1024, seed=3, noise_sd=noise_sd, jump_rate=0)
        return decompose(quotes, method="references").windows["measurable_noise"].mean()

    assert share(0.0) < 0.15
    assert share(2e-5) > 0.95


def test_simulated_steps_have_the_stated_law():
    steps = np.diff(simulate_quotes(200_000, hurst=0.3)["regular"]) / 1e-5
    assert [np.mean(steps**2), np.mean(steps[1:] * steps[:-1])] == pytest.approx([1, 2**-0.4 - 1], abs=0.015)
