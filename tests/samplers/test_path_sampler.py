import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.samplers.path.regimes import accepted, log_total, sample_states
from tests import oracles
from tests.windows import SECONDS, SIZE, TICKS, WINDOW, checked

MATRICES, OTHERS = np.random.default_rng(0).uniform(0.05, 1, (2, 4, 2, 2))
ERRORS = 4.5  # Monte Carlo errors: one false alarm in 2,000 over 64 comparisons


@pytest.fixture(autouse=True)
def _in_float64():
    with jax.enable_x64(True):
        yield


def regime_paths(matrices):
    """The weight of every sequence of regimes, the one before the first trade included."""
    paths = np.array(list(itertools.product([0, 1], repeat=len(matrices) + 1)))
    return paths, matrices[np.arange(len(matrices)), paths[:, :-1], paths[:, 1:]].prod(axis=1) / 2


def test_the_draws_match_a_dense_numpy_posterior():
    """Filter and sampler share their laws, so only an outside oracle can show a fault in those."""
    dense = oracles.Dense(SECONDS[:SIZE], TICKS[:SIZE], cells=8, beyond=4)
    sigmas, rhos = np.arange(0.1, 1.31, 0.06), np.arange(0.01, 0.6, 0.02)
    logs = np.array([dense.filter(0.0, sigma, rhos)[0] for sigma in sigmas])
    weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    table = checked().window().samples.table
    for name, values, marginal in [
        ("sigma", sigmas, weights.sum(axis=1)),
        ("rho", rhos, weights.sum(axis=0)),
    ]:
        mean, row = marginal @ values, table.loc[name]
        assert marginal[-1] < 1e-3
        assert row["mean"] == pytest.approx(mean, abs=ERRORS * row["mcse"])
        sd = np.sqrt(marginal @ (values - mean) ** 2)
        assert row["sd"] == pytest.approx(sd, rel=ERRORS / np.sqrt(row["ess"]))


def test_trades_with_one_stamp_share_a_value():
    steps, tied = np.diff(checked().window().samples.value), np.diff(SECONDS[:SIZE]) == 0
    assert np.abs(steps[..., tied]).max() < 1e-9 < np.abs(steps[..., ~tied]).min()


def test_the_regimes_are_summed_out_with_their_gradient():
    paths, weights = regime_paths(MATRICES)
    total, gradient = jax.jit(jax.value_and_grad(log_total))(MATRICES)
    assert total == pytest.approx(np.log(weights.sum()), abs=1e-12)
    through = weights[(paths[:, 2] == 1) & (paths[:, 3] == 0)].sum()
    assert gradient[2, 1, 0] == pytest.approx(through / MATRICES[2, 1, 0] / weights.sum(), rel=1e-12)


def test_states_are_drawn_with_their_joint_probabilities():
    weights, uniform = (
        regime_paths(MATRICES)[1].reshape(2, -1).sum(axis=0),
        np.random.default_rng(1).random((8000, 5)),
    )
    states = jax.lax.map(lambda row: sample_states(jnp.asarray(MATRICES), row), uniform)
    counts = np.bincount(np.asarray(states) @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(counts, 8000 * weights / weights.sum()).pvalue > 0.001


def test_each_block_is_accepted_given_the_ones_before():
    ends, decide = np.array([False, True, True, True]), jax.jit(accepted)
    for margin in np.random.default_rng(2).normal(0, 0.5, (30, 4)):
        current, expected = MATRICES, [False]
        for block in (slice(0, 2), slice(2, 3), slice(3, 4)):
            tried = current.copy()
            tried[block] = OTHERS[block]
            gain = np.log(regime_paths(tried)[1].sum() / regime_paths(current)[1].sum())
            expected.append(gain + margin[block.stop - 1] > 0)
            current = tried if expected[-1] else current
        assert decide(MATRICES, OTHERS, margin, ends).tolist() == expected


def test_the_kernel_refuses_models_that_it_would_sample_wrongly():
    tape = nj.arrays(WINDOW, tick=1 / 16)

    def without_a_path():
        numpyro.sample("x", dist.Normal())

    def with_a_later_site():
        nj.path_model(tape)
        numpyro.sample("quote", dist.Normal(), obs=0.0)

    for model, message in [
        (without_a_path, "use NumPyro's NUTS"),
        (with_a_later_site, "Sample quote before"),
    ]:
        with pytest.raises(nj.InputError, match=message):
            nj.PathNUTS(model).init(jax.random.key(0), 10, None, (), {})


def test_a_step_of_the_bidask_model_takes_a_plain_tape_and_keeps_the_states_types():
    """Traced only. Compiling it takes too long here, so validation/crosscheck/bid_ask.py runs it."""
    kernel, args = nj.PathNUTS(nj.path_model), (nj.arrays(WINDOW, "bidask", tick=1 / 16),)
    first = jax.eval_shape(lambda key: kernel.init(key, 10, None, args, {}), jax.random.key(0))
    assert jax.eval_shape(lambda state: kernel.sample(state, args, {}), first) == first
    assert first.stretchers.shape == (13,)
