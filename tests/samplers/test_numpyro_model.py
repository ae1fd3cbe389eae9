import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer.util import log_density
from scipy import stats

import nsmm_jax as nj
from tests import oracles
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
