import jax
import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nsmm_jax import InputError, volatility
from nsmm_jax.volatility.garch.likelihood import Orders, by_day


def plain_garch(y, mu, omega, alpha, gamma, beta, nu=None):
    """Variances and log densities, with `alpha`, `gamma` and `beta` by lag."""
    before = np.nanmean((y - mu) ** 2)
    squares, falls, variances = [before] * 3, [before / 2] * 3, [before] * 3
    for e in y - mu:
        parts = zip((alpha, gamma, beta), (squares, falls, variances), strict=True)
        h = omega + sum(
            c * past[-lag] for coefficients, past in parts for lag, c in enumerate(coefficients, 1)
        )
        variances.append(h)
        squares.append(h if np.isnan(e) else e**2)
        falls.append(h / 2 if np.isnan(e) else e**2 * (e < 0))
    h = np.array(variances[3:])
    law = stats.norm(mu, h**0.5) if nu is None else stats.t(nu, mu, (h * (nu - 2) / nu) ** 0.5)
    return h, law.logpdf(y)


def test_derivatives_match_finite_differences_of_the_plain_recursion(returns):
    y = returns[:60]
    y = (y - np.nanmean(y)) / np.nanstd(y)
    theta = np.array([0.1, 0.1, 0.05, 0.03, 0.1, -0.02, 0.4, 0.3, 1 / 6])

    def plain(x):
        return np.nansum(plain_garch(y, x[0], x[1], x[2:4], x[4:6], x[6:8], 1 / x[8])[1])

    with jax.enable_x64(True):
        daily = jax.device_get(
            jax.jit(by_day, static_argnums=0)(Orders(2, 2, True, True), theta[:, None], y[:, None])[1]
        )
    step = 1e-4  # central differences are then good to about 1e-6 of the size
    axes = step * np.eye(len(theta))
    gradient = [(plain(theta + a) - plain(theta - a)) / (2 * step) for a in axes]
    hessian = [
        [
            sum(s * t * plain(theta + s * a + t * b) for s in (1, -1) for t in (1, -1)) / (4 * step**2)
            for a in axes
        ]
        for b in axes
    ]
    assert daily.value.sum() == pytest.approx(plain(theta), abs=1e-10)
    np.testing.assert_allclose(daily.gradient.sum(axis=0)[:, 0], gradient, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(daily.hessian.sum(axis=0)[..., 0], hessian, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("errors", "asymmetric"), [("normal", False), ("t", True)])
def test_estimates_errors_and_forecasts_agree_with_arch(returns, errors, asymmetric):
    y = 100 * returns[~np.isnan(returns)]
    fit = volatility.fit_garch(y, errors=errors, asymmetric=asymmetric, mean="zero")
    model = arch_model(y, mean="Zero", o=int(asymmetric), dist=errors, rescale=False)
    peer = model.fit(disp="off", backcast=np.mean(y**2), tol=1e-12)
    assert fit.log_likelihood == pytest.approx(peer.loglikelihood, abs=1e-5)
    np.testing.assert_allclose(fit.summary()["estimate"], peer.params, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(fit.volatility(), peer.conditional_volatility, rtol=1e-3)
    np.testing.assert_allclose(
        fit.forecast(5)["volatility"] ** 2, peer.forecast(horizon=5).variance.iloc[-1], rtol=1e-3
    )
    if not asymmetric:  # arch differentiates numerically, and knows no boundary
        np.testing.assert_allclose(fit.summary()["robust_std_error"], peer.std_err, rtol=0.01)


def test_missing_days_add_nothing_and_pass_on_their_expected_variance(returns):
    fit = volatility.fit_garch(returns)
    mu, omega, alpha, beta = fit.params.values()
    variances, densities = plain_garch(returns, mu, omega, [alpha], [], [beta])
    assert fit.log_likelihood == pytest.approx(np.nansum(densities), abs=1e-5)
    np.testing.assert_allclose(fit.volatility() ** 2, variances, rtol=1e-10)


@given(st.floats(-12, 12), st.floats(-0.5, 0.5))
def test_the_answer_does_not_depend_on_scale_or_centre(returns, log_scale, shift):
    scale = 10**log_scale
    base, moved = volatility.fit_garch(returns), volatility.fit_garch(scale * (returns + shift / 100))
    assert moved.log_likelihood + base.returns.observed * np.log(scale) == pytest.approx(
        base.log_likelihood, abs=1e-6
    )
    assert moved.params["beta_1"] == pytest.approx(base.params["beta_1"], abs=1e-6)
    assert moved.params["omega"] / scale**2 == pytest.approx(base.params["omega"], rel=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([2.5, 5, 100]))
def test_noise_gets_an_admissible_fit_no_worse_than_a_constant_variance(seed, nu):
    y = np.random.default_rng(seed).standard_t(nu, 150)
    fit = volatility.fit_garch(y)
    assert fit.log_likelihood >= stats.norm.logpdf(y, y.mean(), y.std()).sum() - 0.005
    assert min(fit.params["alpha_1"], fit.params["beta_1"]) >= 0
    assert fit.persistence <= 1
    assert fit.summary()["std_error"].notna().all() or "No standard error" in fit.notes()[-1]


def test_a_batch_equals_single_fits_and_reports_bad_series(returns):
    noise = np.random.default_rng(0).normal(size=(6, 300))
    series = {**{n: returns[n:] for n in range(0, 200, 20)}, **{f"noise {i}": y for i, y in enumerate(noise)}}
    batch = volatility.fit_garch_batch({**series, "flat": np.zeros(100)})
    singles = [volatility.fit_garch(y).log_likelihood for y in series.values()]
    np.testing.assert_allclose(batch.summary()["log_likelihood"].iloc[:-1], singles, atol=1e-6)
    assert batch.summary()["error"].notna().tolist() == [False] * len(series) + [True]
    with pytest.raises(InputError, match="constant"):
        batch["flat"]
    with pytest.raises(InputError, match="one in each column"):
        volatility.fit_garch_batch(pd.DataFrame(noise))


@pytest.mark.parametrize(
    "settings", [{"p": 0}, {"q": 99}, {"errors": "laplace"}, {"mean": "ar"}, {"start": ""}]
)
def test_bad_settings_are_refused(returns, settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        volatility.fit_garch(returns, **settings)


def test_the_dem_gbp_benchmark(real_data):
    fit = volatility.fit_garch(np.loadtxt(real_data / "daily/dem2gbp.csv", skiprows=1))
    np.testing.assert_allclose(
        list(fit.params.values()), [-0.00619041, 0.0107613, 0.153134, 0.805974], rtol=1e-5
    )
    assert fit.log_likelihood == pytest.approx(-1106.60788, abs=1e-5)
