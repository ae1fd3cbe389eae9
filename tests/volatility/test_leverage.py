import jax
import numpy as np
import pytest
from scipy import optimize, stats

from nsmm_jax import InputError, volatility
from nsmm_jax.volatility.leverage.quadrature import Rule, predict


def dense_log_likelihood(y, sigma_nu, mu_h, phi, sigma_eta, g_0, h_0):
    """Fixed leverage, on a wide and fine grid that never moves."""
    assert sigma_nu == 0
    grid, s = np.linspace(mu_h - 6, mu_h + 6, 121), sigma_eta * np.sqrt(1 - phi**2)
    h, probability, previous, total = np.array([h_0]), np.ones(1), np.nan, 0.0
    for value in y:
        r = 0.0 if np.isnan(previous) else np.tanh(g_0)
        mean = mu_h * (1 - phi) + phi * h + s * r * np.nan_to_num(previous) * np.exp(-h / 2)
        probability = np.exp(-((grid[:, None] - mean) ** 2) / (2 * s**2 * (1 - r**2))) @ probability
        probability /= probability.sum()
        if not np.isnan(value):
            probability *= np.exp(-grid / 2 - value**2 * np.exp(-grid) / 2) / np.sqrt(2 * np.pi)
            total += np.log(probability.sum())
        h, previous = grid, value
    return total


def quadrature(y, params, g_nodes=1):
    with jax.enable_x64(True):
        return predict(y, params, Rule(64 if g_nodes == 1 else 32, g_nodes)).log_density.sum()


@pytest.fixture(scope="module")
def fit(returns):
    return volatility.fit_leverage(returns, "fixed")


def test_simulated_shocks_have_the_models_law(truth):
    days = volatility.simulate_leverage({**truth, "sigma_nu": 0.05}, 400, seed=2)
    before, now = days.shift().iloc[1:], days.iloc[1:]
    s = truth["sigma_eta"] * np.sqrt(1 - truth["phi"] ** 2)
    eta = (now["h"] - truth["mu_h"] * (1 - truth["phi"]) - truth["phi"] * before["h"]) / s
    epsilon = before["return"] * np.exp(-before["h"] / 2)
    shocks = [
        epsilon,
        (eta - now["leverage"] * epsilon) / np.sqrt(1 - now["leverage"] ** 2),
        (now["g"] - before["g"]) / 0.05,
    ]
    assert min(stats.kstest(shock, "norm").pvalue for shock in shocks) > 1e-3
    assert np.abs(np.corrcoef(shocks) - np.eye(3)).max() < 4 / 400**0.5


def test_quadrature_and_filter_agree_with_a_dense_grid(returns, truth):
    exact = dense_log_likelihood(returns, **truth)
    assert quadrature(returns, truth) == pytest.approx(exact, abs=1e-4)
    found = volatility.leverage_filter(returns, truth)
    assert found.log_likelihood == pytest.approx(exact, abs=4 * found.monte_carlo_error)
    single = volatility.leverage_log_likelihood(returns, truth, seed=1)
    assert single == pytest.approx(exact, abs=4 * found.replicates.std())
    assert single == volatility.leverage_log_likelihood(returns, truth, seed=1)


def test_quadrature_follows_the_filter_when_leverage_moves(returns, truth):
    moving = {**truth, "sigma_nu": 0.05, "g_0": 0.5}
    found = volatility.leverage_filter(returns, moving)
    assert found.log_likelihood > quadrature(returns, {**moving, "sigma_nu": 0.0}) + 5
    # Taking G as normal given H costs up to 0.2 at this sigma_nu.
    assert quadrature(returns, moving, 5) == pytest.approx(
        found.log_likelihood, abs=0.2 + 4 * found.monte_carlo_error
    )


def test_nuts_agrees_with_the_filter(returns, truth):
    check = volatility.crosscheck_filter(returns[:12], {**truth, "sigma_nu": 0.2}, draws=500)
    assert check.agrees
    assert list(check.table.index) == ["h", "volatility", "leverage", "last_density"]


def test_the_fit_is_a_maximum_of_the_dense_grid(returns, fit):
    top = dense_log_likelihood(returns, **fit.params)
    assert fit.log_likelihood == pytest.approx(top, abs=1e-3)
    for name, error in fit.summary()["std_error"].items():
        nudged = [{**fit.params, name: fit.params[name] + side * error / 10} for side in (-1, 1)]
        assert max(dense_log_likelihood(returns, **params) for params in nudged) < top


def test_the_fit_does_not_depend_on_scale(returns, fit):
    percent = volatility.fit_leverage(100 * returns, "fixed")
    assert percent.log_likelihood + fit.returns.observed * np.log(100) == pytest.approx(
        fit.log_likelihood, abs=1e-3
    )
    np.testing.assert_allclose(percent.forecast(), 100 * fit.forecast(), rtol=1e-2)


def test_forecasts_end_at_the_stationary_variance(fit):
    stationary = np.exp(fit.params["mu_h"] + fit.params["sigma_eta"] ** 2 / 2)
    assert fit.forecast(300)["volatility"].iloc[-1] ** 2 == pytest.approx(stationary, rel=1e-4)


def test_profile_intervals_end_where_the_likelihood_has_dropped_enough(returns, truth, fit):
    intervals = fit.intervals()
    assert (intervals["open"] == "").all()
    held = {**fit.params, "g_0": intervals.loc["g_0", "upper"]}
    others = ["mu_h", "phi", "sigma_eta", "h_0"]
    best = optimize.minimize(
        lambda x: -quadrature(returns, {**held, **dict(zip(others, x, strict=True))}),
        [held[name] for name in others],
        bounds=[(-12, -6), (0.7, 0.99), (0.3, 2), (-12, -5)],
    )
    assert fit.log_likelihood + best.fun == pytest.approx(stats.chi2.ppf(0.95, 1) / 2, abs=0.03)
    assert fit.profile("g_0", [held["g_0"]]).item() == pytest.approx(-best.fun, abs=0.01)


def test_moving_leverage_is_found(truth):
    moving = {**truth, "sigma_nu": 0.15, "g_0": -1.5, "sigma_eta": 1.2}
    y = volatility.simulate_leverage(moving, 400, seed=5)["return"]
    found = volatility.fit_leverage(y)
    assert found.params["sigma_nu"] > 0.03
    assert found.log_likelihood > volatility.leverage_filter(y, moving).log_likelihood


def test_noise_is_reported_as_telling_nothing():
    found = volatility.fit_leverage(np.random.default_rng(1).uniform(-1, 1, 100), "none")
    assert found.summary().loc[["phi", "sigma_eta"], "status"].isin(["boundary", "not identified"]).all()
    assert "sigma_eta" in " ".join(found.notes())


def test_if2_improves_a_poor_start_and_holds_what_is_fixed(returns, truth, fit):
    start = {**truth, "mu_h": -7.0, "g_0": 0.3, "sigma_eta": 0.4}
    found = volatility.iterated_filter(returns, start, iterations=20, walk_sd={"phi": 0}).params
    assert (found["sigma_nu"], found["phi"]) == (0, truth["phi"])
    assert quadrature(returns, start) < fit.log_likelihood - 30
    assert quadrature(returns, found) > fit.log_likelihood - 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"phi": 1.0}, "between"),
        ({"sigma_eta": -1}, "negative"),
        ({"h_0": np.nan}, "finite"),
        ({"mu": 0}, "not sigma"),
    ],
)
def test_bad_parameters_are_refused(returns, truth, change, message):
    with pytest.raises(InputError, match=message):
        volatility.leverage_log_likelihood(returns, {**truth, **change})


def test_stale_prices_are_noted_and_then_refused(returns):
    some = volatility.fit_leverage(np.where(np.arange(400) % 10, returns, 0), "none")
    assert some.params["sigma_eta"] < 2
    assert "10% of the returns are one value" in some.notes()[-1]
    with pytest.raises(InputError, match="without trading"):
        volatility.fit_leverage(np.where(np.arange(400) % 3, returns, 0))


def test_the_apple_maximum(real_data):
    y = volatility.log_returns(np.loadtxt(real_data / "daily/aapl.csv", delimiter=",", skiprows=1, usecols=5))
    found = volatility.fit_leverage(y - y.mean())
    assert found.log_likelihood == pytest.approx(937.20, abs=0.005)
    assert found.summary().loc["sigma_nu", "status"] == "boundary"
