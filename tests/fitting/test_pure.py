import jax
import numpy as np
import pytest

import nsmm_jax as nj
from tests import oracles

SECONDS, PRICES, _ = oracles.draw(0, 120, 720.0, 0.32, 0.2, [0, 30, 90])
TAPE = nj.arrays(oracles.frame(SECONDS, PRICES / 16))
PARAMS = {"mu": 2.0, "sigma": 0.3, "rho": 0.25, "alpha": 0.1, "beta": 0.08, "gamma": 0.15, "delta": 0.3}


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def test_it_matches_the_dense_filter():
    expected = oracles.dense_log_likelihood(SECONDS, PRICES, 2.0, 0.3, 0.25, cells=8)[0]
    # Freezing σx over each gap is an error of about the day's return.
    assert float(nj.log_likelihood(PARAMS, TAPE)) == pytest.approx(expected, abs=np.ptp(PRICES) / 720)


def test_the_gradient_matches_finite_differences_under_jit_and_vmap():
    def score(key):
        tape = nj.sample(key, PARAMS, TAPE)[0]
        return jax.grad(nj.log_likelihood)(PARAMS, tape), tape

    gradients, tapes = jax.jit(jax.vmap(score))(jax.random.split(jax.random.key(0), 2))
    tape, step = jax.tree.map(lambda rows: rows[1], tapes), 1e-4
    for name, value in PARAMS.items():
        up, down = (float(nj.log_likelihood(PARAMS | {name: value + sign * step}, tape)) for sign in (1, -1))
        # The gradient holds the level at which σx is frozen still; that moves by under 1 part in 720.
        assert float(gradients[name][1]) == pytest.approx((up - down) / (2 * step), rel=1e-3, abs=0.03)


def test_impossible_parameters_have_no_probability():
    for wrong in ({"sigma": -0.1}, {"rho": 1.2}, {"alpha": 0.9}, {"sigma": np.nan}):
        assert nj.log_likelihood(PARAMS | wrong, TAPE) == -np.inf


@pytest.mark.parametrize(
    ("params", "message"),
    [({"sigma": 0.3}, "rho"), (PARAMS | {"sgima": 1}, "sgima"), (PARAMS | {"rho": np.ones(3)}, "vmap")],
)
def test_malformed_parameters_are_named(params, message):
    with pytest.raises(nj.InputError, match=message):
        nj.log_likelihood(params, TAPE)


def test_single_precision_is_refused():
    with jax.enable_x64(False), pytest.raises(nj.InputError, match="64-bit"):
        jax.jit(lambda sigma: nj.log_likelihood(PARAMS | {"sigma": sigma}, TAPE))(0.3)


def test_a_stock_whose_noise_spans_hundreds_of_ticks_gets_a_window_that_holds_it():
    trades = nj.simulate(days=1, trades_per_day=120, price=2000.0, tick=0.01, sigma=0.05, rho=0.985)
    truth = trades.attrs["truth"]
    expected = nj.fit(trades, "nsmm", tick=0.01, fixed=truth).log_likelihood
    assert float(nj.log_likelihood(truth, nj.arrays(trades, tick=0.01))) == pytest.approx(expected, abs=0.05)


def test_the_gradient_without_noise_is_finite_and_one_sided():
    seconds, prices, _ = oracles.draw(0, 120, 720.0, 0.32, 0.0, [30, 90])
    tape, params = nj.arrays(oracles.frame(seconds, prices / 16)), PARAMS | {"rho": 0.0}
    rise = nj.log_likelihood(params | {"rho": 1e-7}, tape) - nj.log_likelihood(params, tape)
    assert float(jax.grad(nj.log_likelihood)(params, tape)["rho"]) == pytest.approx(
        float(rise) / 1e-7, rel=1e-3
    )
