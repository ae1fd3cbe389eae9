import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats

import nsmm_jax as nj
from tests import oracles, own_models
from tests.windows import SECONDS, SIZE, TICKS, WINDOW

WEIGHTS = dict(zip(["alpha", "beta", "gamma", "delta"], oracles.CLUSTERING, strict=True))
GAPS = np.diff(SECONDS[:SIZE]) / oracles.YEAR


@pytest.fixture(autouse=True)
def _in_float64():
    with jax.enable_x64(True):
        yield


def density_by_hand(path, mu, sigma, rho):
    """Up to a constant. The first value is flat, and trades with one stamp share a value."""
    variance = sigma**2 * GAPS[GAPS > 0]
    steps = stats.norm.logpdf(np.diff(path)[GAPS > 0], mu * GAPS[GAPS > 0] - variance / 2, variance**0.5)
    rounded = np.rint(np.exp(path))
    prices = [oracles.price_probability(int(y), k, rho) for y, k in zip(TICKS, rounded, strict=False)]
    return path[0] + steps.sum() + np.log(prices).sum()


def test_the_path_model_has_the_papers_density():
    tape, rng = nj.arrays(WINDOW, tick=1 / 16), np.random.default_rng(0)
    density = jax.jit(lambda sites: log_density(nj.path_model, (tape, None, WEIGHTS, 1), {}, sites)[0])
    gaps = []
    for mu, sigma, rho in [(0.0, 0.32, 0.2), (5.0, 0.6, 0.05), (-9.0, 0.2, 0.6)]:
        path = np.log(720 + rng.normal()) + np.append(0, np.cumsum(rng.normal(0, 0.2 * GAPS**0.5)))
        ours = density({"mu": mu, "sigma": sigma, "rho": rho, "log_value": path})
        gaps.append(ours - density_by_hand(path, mu, sigma, rho))
    # The first price's own probability is summed over ticks 18% apart in the noise's tail: 0.18² / 12.
    assert np.ptp(gaps) < 0.003


def test_free_clustering_weights_are_flat_on_what_the_fixed_ones_leave():
    tape = nj.arrays(WINDOW, tick=1 / 16)
    sites = numpyro.handlers.trace(numpyro.handlers.seed(nj.sample_params, 0))
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    found = numpyro.handlers.substitute(sites, {"clustering": shares, "mu": 0.0, "sigma": 0.3, "rho": 0.2})
    params = found(tape, fixed={"beta": 0.5})
    assert [params[name] for name in WEIGHTS] == pytest.approx([0.05, 0.5, 0.1, 0.15])
    np.testing.assert_array_equal(sites.trace["clustering"]["fn"].concentration, np.ones(4))


def test_a_prior_is_cut_to_its_parameters_range():
    tape, prior = nj.arrays(WINDOW, "bidask", tick=1 / 16), dist.Normal(0.3, 1.0)
    values = {name: parameter.example for name, parameter in tape.model.parameters().items()}
    model = numpyro.handlers.substitute(nj.sample_params, values)
    law = numpyro.handlers.trace(model).get_trace(tape, {"sigma": prior})["sigma"]["fn"]
    assert (law.support.lower_bound, law.support.upper_bound) == (0, 20)
    assert law.log_prob(0.5) == pytest.approx(stats.norm.logpdf(0.5, 0.3))


def test_the_models_refuse_single_precision():
    tape = nj.arrays(WINDOW, tick=1 / 16)
    for model in (nj.path_model, nj.lattice_model):
        with jax.enable_x64(False), pytest.raises(nj.InputError, match="64-bit"):
            model(tape)


def test_the_path_model_has_the_density_of_a_model_of_ones_own():
    trades, rng = own_models.everything_tape(30), np.random.default_rng(0)
    tape, gaps = nj.arrays(trades, own_models.Everything(), tick=1 / 16), own_models.gaps(trades)
    params = own_models.PARAMS
    density = jax.jit(
        lambda path: log_density(nj.path_model, (tape, None, params, 1), {}, {"log_value": path})[0]
    )
    misses = []
    for path in np.log(720) + np.cumsum(rng.normal(0, 0.6 * gaps**0.5, (3, 30)), axis=1):
        mass = np.ones(2)
        for k, trade in enumerate(trades.itertuples()):
            moved = [
                own_models.move_density(params, gaps[k], r, *path[k - 1 : k + 1]) if gaps[k] else 1
                for r in (0, 1)
            ]
            mass = (
                mass
                * moved
                @ own_models.switches(params)
                * own_models.seen(params, trade, np.exp(path[k]))[:, 0]
            )
        misses.append(density(path) - path[0] - np.log(mass.sum()))
    assert np.ptp(misses) < 1e-5  # 30 of Student's tails


@pytest.mark.parametrize("program", [nj.path_model, nj.lattice_model])
def test_predictive_simulates(program):
    tape, params = nj.arrays(WINDOW, tick=1 / 16), dict.fromkeys(WEIGHTS, 0.0) | {"mu": 0.0, "rho": 0.3}
    predict = Predictive(program, {"sigma": np.full(400, 0.5)}, parallel=True)
    drawn = jax.jit(lambda key: predict(key, tape, fixed=params))(jax.random.key(0))
    returns = np.log(drawn["value"][:, -1] / WINDOW["price"].iloc[0])
    assert stats.kstest(returns / (0.5 * GAPS.sum() ** 0.5), "norm").pvalue > 0.001
    unmoved = np.asarray(drawn["prices"] * 16 == np.rint(drawn["value"] * 16))
    assert stats.binomtest(unmoved.sum(), unmoved.size, 0.7).pvalue > 0.001


def test_predictive_keeps_a_path_that_it_is_given():
    tape, params = nj.arrays(WINDOW, tick=1 / 16), dict.fromkeys(WEIGHTS, 0.0) | {"mu": 0.0, "sigma": 0.3}
    predict = Predictive(nj.path_model, {"rho": np.zeros(1), "log_value": np.full((1, SIZE), np.log(800.2))})
    assert (jax.jit(lambda key: predict(key, tape, fixed=params))(jax.random.key(0))["prices"] == 50).all()
