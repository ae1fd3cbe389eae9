"""The parameters' posterior, against brute force on the dense filter and against the truth."""

import numpy as np
import pandas as pd
import pytest
from numpyro import distributions
from scipy import stats
from scipy.interpolate import CubicSpline

import nsmm_jax as nj
from nsmm_jax.posterior import likelihood as likelihood_module
from nsmm_jax.posterior.errors import batch_sd
from tests import oracles

SECONDS, PRICES, _ = oracles.draw(1, 150, 720.0, 0.4, 0.25, [0, 60, 120])
TRADES = oracles.frame(SECONDS, PRICES / 16)
SIGMAS, RHOS = np.linspace(0.2, 0.85, 27), np.linspace(0.02, 0.5, 25)
# The default numerical error is a tenth of a posterior sd.
MEAN_TOLERANCE, SD_TOLERANCE = 0.1, 0.1


@pytest.fixture(scope="module")
def likelihood():
    """[sigma, rho] at μ = 0."""
    return np.exp(
        [oracles.dense_log_likelihood(SECONDS, PRICES, 0.0, sigma, RHOS, cells=4) for sigma in SIGMAS]
    )


def fit(**options):
    return nj.fit(TRADES, "nsmm", clustering=oracles.CLUSTERING, **{"fixed": {"mu": 0}} | options)


def assert_matches(posterior, density):
    for axis, nodes in enumerate((SIGMAS, RHOS)):
        marginal = density.sum(axis=1 - axis) / density.sum()
        mean = marginal @ nodes
        sd = np.sqrt(marginal @ (nodes - mean) ** 2)
        assert posterior.mean[axis] == pytest.approx(mean, abs=MEAN_TOLERANCE * sd)
        assert posterior.sd[axis] == pytest.approx(sd, rel=SD_TOLERANCE)
        assert posterior.draws[:, axis].mean() == pytest.approx(mean, abs=MEAN_TOLERANCE * sd)
        between = np.linspace(nodes[0], nodes[-1], 2001)
        smooth = np.exp(CubicSpline(nodes, np.log(marginal))(between))
        quantiles = np.interp([0.05, 0.95], smooth.cumsum() / smooth.sum(), between)
        np.testing.assert_allclose(
            posterior.quantiles((0.05, 0.95))[axis], quantiles, atol=2 * MEAN_TOLERANCE * sd
        )
    evidence = np.log(density.sum() * np.diff(SIGMAS)[0] * np.diff(RHOS)[0])
    assert posterior.log_evidence == pytest.approx(evidence, abs=0.15)


def test_flat_priors(likelihood):
    assert_matches(fit().posterior, likelihood / (19.999 * 0.999))


def test_a_users_priors(likelihood):
    result = fit(priors={"sigma": distributions.LogNormal(-1.2, 0.15), "rho": distributions.Beta(6.0, 30.0)})
    prior = np.outer(stats.lognorm(0.15, scale=np.exp(-1.2)).pdf(SIGMAS), stats.beta(6, 30).pdf(RHOS))
    assert_matches(result.posterior, likelihood * prior)


def test_the_drift_alone():
    drifts = np.linspace(-20, 20, 21)
    density = np.exp(
        [oracles.dense_log_likelihood(SECONDS, PRICES, mu, 0.4, 0.25, cells=4)[0] for mu in drifts]
    )
    marginal = fit(fixed={"sigma": 0.4, "rho": 0.25}).marginal("mu")
    # A kernel estimate from some 2,000 independent draws errs by about 3% at each point.
    expected = density / np.trapezoid(density, drifts)
    np.testing.assert_allclose(
        np.interp(drifts, marginal.index, marginal)[1:-1], expected[1:-1], atol=0.08 * expected.max()
    )


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"rho": 0.0},
        {"price": 2.0, "sigma": 1.0},
        {"price": 2.0, "tick": 0.01},
        {"price": 2000.0, "tick": 0.01, "sigma": 0.02, "rho": 0.7},
        {"clustering": (0.4, 0.3, 0.2, 0.1)},
    ],
    ids=str,
)
def test_the_truth_is_recovered(design):
    trades = nj.simulate(seed=11, days=3, **design)
    result = nj.fit(trades, "nsmm", tick=design.get("tick", 1 / 16))
    summary, truth = result.summary(), pd.Series(trades.attrs["truth"])
    truth["spread"] = 2 * (trades["price"] - trades["value"]).abs().mean()
    errors = (summary["mean"] - truth).dropna() / summary[["sd", "robust_sd"]].max(axis=1)
    assert errors.abs().max() < 4, errors
    assert result.posterior.accuracy.error < 0.2
    assert summary.loc["spread_plugin", "mean"] < truth["spread"]


def test_clustering_comes_from_the_papers_moment_formulas():
    trades = nj.simulate(seed=5, days=4, sigma=0.8)
    result = nj.fit(trades, "nsmm", clustering="frequencies", fixed={"mu": 0, "sigma": 0.8, "rho": 0.2})
    classes = [oracles.price_class(round(16 * price), oracles.SIXTEENTHS) for price in trades["price"]]
    shares = np.bincount(classes) / len(classes)

    def estimates(f):
        alpha = (16 * f[0] - 1) / 15
        beta = (16 * f[1] - 1 + alpha) / 14
        gamma = (8 * f[2] - 1 + alpha + beta) / 6
        delta = (4 * f[3] - 1 + alpha + beta + gamma) / 2
        psi = 9 / 16 * alpha + beta / 4 + gamma / 8 + delta / 16
        return np.array([alpha, beta, gamma, delta, psi, 4 * alpha + 3.5 * beta + 1.5 * gamma + delta / 2])

    table = result.summary().loc["alpha":"displacement"]
    np.testing.assert_allclose(table["mean"], estimates(shares), rtol=1e-10)
    resampled = np.random.default_rng(0).multinomial(len(classes), shares, 20_000).T / len(classes)
    np.testing.assert_allclose(table["sd"], estimates(resampled).std(axis=1), rtol=4 / np.sqrt(2 * 20_000))
    assert result.fractions().loc["1/2", "frequency"] == shares[1]
    assert result.fractions().loc["1/2", "model"] == pytest.approx(shares[1])


def test_a_price_that_hardly_moves_does_not_pass_for_clustering():
    trades = nj.simulate(seed=2, days=2, price=2.0, clustering=(0, 0, 0, 0))
    by_frequency = nj.fit(trades, "nsmm", tick=1 / 16, clustering="frequencies")
    assert by_frequency.params["alpha"] > 0.2
    assert nj.fit(trades, "nsmm", tick=1 / 16).params["alpha"] < 0.02


def test_robust_errors_see_serial_dependence():
    """For an AR(1) with coefficient 0.8 the sum's sd is 3 times that of independent terms."""
    noise = np.random.default_rng(0).normal(size=(4000, 300)) * 0.6
    for row in range(1, len(noise)):
        noise[row] += 0.8 * noise[row - 1]
    ratio = np.sqrt(np.mean(batch_sd(noise, np.arange(1, 4001)) ** 2) / 4000)
    assert ratio == pytest.approx(3, rel=0.05)


def test_robust_errors_match_the_posterior_when_the_model_is_true():
    table = nj.fit(nj.simulate(seed=6, days=6), "nsmm").summary().loc[["mu", "sigma", "rho"]]
    # 20 batches estimate an sd to 16%.
    np.testing.assert_allclose(table["robust_sd"], table["sd"], rtol=3.5 * 0.16)


@pytest.mark.parametrize(
    ("name", "sigma", "rho", "spreads"),
    [
        ("simulated", (0.32705, 0.00416), (0.19586, 0.00362), (0.16678, 0.15209)),
        ("ibm_1999", (0.32480, 0.00177), (0.28840, 0.00130), (0.08526, 0.06617)),
        ("ibm_1990", (0.17040, 0.00125), (0.09843, 0.00153), (0.09627, 0.06351)),
    ],
)
def test_reference_tapes(real_data, name, sigma, rho, spreads):
    trades = pd.read_csv(real_data / "trades" / f"{name}.csv.gz", parse_dates=["time"])
    summary = nj.fit(trades, "nsmm", clustering="frequencies").summary()
    for row, (mean, sd) in {"sigma": sigma, "rho": rho}.items():
        assert summary.loc[row, "mean"] == pytest.approx(mean, abs=0.25 * sd)
        assert summary.loc[row, "sd"] == pytest.approx(sd, rel=0.15)
    np.testing.assert_allclose(summary.loc[["spread", "spread_plugin"], "mean"], spreads, rtol=0.005)


@pytest.mark.parametrize("design", [{}, {"rho": 0.0}], ids=str)
def test_a_long_tape_loses_no_accuracy_to_its_samples(design, monkeypatch):
    trades = nj.simulate(seed=3, days=14, **design)
    found = nj.fit(trades, "nsmm").posterior
    monkeypatch.setattr(likelihood_module, "LARGEST_SHARE", 0.0)
    exact = nj.fit(trades, "nsmm", tolerance=0.05).posterior
    np.testing.assert_allclose((found.mean - exact.mean) / exact.sd, 0, atol=2 * MEAN_TOLERANCE)
    np.testing.assert_allclose(found.sd, exact.sd, rtol=0.15)


def test_a_search_climbs_out_of_trades_that_its_start_finds_impossible():
    """Sweeps never reverse, so a guess from reversals alone would see no noise."""
    rng = np.random.default_rng(0)
    sweep = np.tile(np.arange(5), 60) * np.repeat(rng.choice([0, 0, 150], 60), 5)
    trades = oracles.frame(np.repeat(np.arange(60) * 5, 5), 60_000 + sweep.cumsum() / 100)
    posterior = nj.fit(trades, "nsmm", tick=0.01, hierarchy=()).posterior
    assert posterior.accuracy.lost_trades == 0
    assert posterior.mean[2] > 0.95
    assert posterior.sd[2] > 1e-5


def test_a_wide_spread_on_a_short_tape_is_fitted(real_data):
    trades = nj.read_trades(real_data.parent / "cases" / "wpo_2007.csv")
    assert nj.fit(trades, "nsmm").posterior.accuracy.error < 0.2


def test_the_lattice_is_refined_however_far_that_moves_the_peak(real_data):
    """Bursts at one price pin BAC's value to a hundredth of a tick, and coarse cells are 40 sd off."""
    trades = pd.read_csv(real_data / "trades" / "bac_2013.csv.gz", parse_dates=["time"], nrows=6000)
    assert nj.fit(trades, "nsmm").posterior.accuracy.error < 0.2


@pytest.mark.parametrize("price", [2.0, 8.0, 100.0])
def test_the_spreads_sd_is_its_error_however_slowly_the_value_moves(price):
    """At $2 hundreds of trades share one error, and the sd is 8 times that of independent ones."""
    errors = []
    for seed in range(24):
        trades = nj.simulate(seed, days=1, price=price)
        spread = nj.fit(trades, "nsmm", tick=1 / 16, fixed=trades.attrs["truth"]).summary().loc["spread"]
        errors.append((spread["mean"] - 2 * (trades["price"] - trades["value"]).abs().mean()) / spread["sd"])
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=3.5 / np.sqrt(2 * 24))


def test_a_posterior_against_zero_keeps_its_shape_on_the_finest_lattice():
    trades = nj.simulate(seed=2, days=2, rho=0.0)
    usual, tight = (nj.fit(trades, "nsmm", fixed={"mu": 0}, tolerance=each).posterior for each in (0.1, 0.04))
    np.testing.assert_array_less(np.abs(usual.mean - tight.mean), 0.15 * tight.sd)
    np.testing.assert_allclose(usual.sd, tight.sd, rtol=0.1)
