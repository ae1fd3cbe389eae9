"""The filter and IF2 on a user's own model, a noisy AR(1), for which the Kalman filter is exact."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from nsmm_jax import InputError, volatility
from nsmm_jax.volatility.particles import noise
from nsmm_jax.volatility.particles.bootstrap import systematic_resample

AR = volatility.StateSpaceModel(
    initial=lambda params, noise: {"x": jax.random.normal(noise.key, noise.normals.shape[1:])},
    step=lambda state, params, previous, noise: {
        "x": params["a"] * state["x"] + params["s"] * noise.normals[0]
    },
    log_density=lambda y, state, params: jax.scipy.stats.norm.logpdf(y, state["x"]),
    shocks=1,
    positive=("s",),
    fractions=("a",),
)
TRUTH = {"a": 0.8, "s": 0.7}


def kalman(y, a, s):
    mean, variance, total, means = 0.0, 1.0, 0.0, []
    for value in y:
        mean, variance = a * mean, a * a * variance + s * s
        if not np.isnan(value):
            total -= (np.log(2 * np.pi * (variance + 1)) + (value - mean) ** 2 / (variance + 1)) / 2
            mean, variance = mean + variance / (variance + 1) * (value - mean), variance / (variance + 1)
        means.append(mean)
    return total, np.array(means), variance


@pytest.fixture(scope="module")
def observed():
    """Longer than a block, so that the joins are tested."""
    shocks, errors = np.random.default_rng(3).normal(size=(2, 600))
    y = np.convolve(0.7 * shocks, 0.8 ** np.arange(100))[:600] + errors
    y[[0, 20, 21, 511]] = np.nan
    return y


def test_the_filter_agrees_with_kalman(observed):
    found = volatility.particle_filter(AR, observed, TRUTH, particles=1001, replicates=18)
    exact, means, variance = kalman(observed, **TRUTH)
    assert found.log_likelihood == pytest.approx(exact, abs=4 * found.monte_carlo_error)
    assert found.monte_carlo_error == pytest.approx(found.replicates.std() / 18**0.5, rel=0.5)
    assert found.paths["log_density"].sum() == pytest.approx(found.log_likelihood)
    errors = (found.paths["x"] - means) / (found.paths["x_sd"] / np.sqrt(18 * found.paths["ess"]))
    assert np.sqrt(np.mean(errors**2)) < 1.5
    assert found.paths["x_sd"].iloc[-1] == pytest.approx(variance**0.5, rel=0.03)


def test_impossible_observations_are_named(observed):
    with pytest.raises(InputError, match="at 7 a finite density"):
        volatility.particle_filter(AR, np.append(observed[:7], np.inf), TRUTH, particles=1001, replicates=18)


def test_if2_climbs_to_the_kalman_maximum(observed):
    y = observed[:200]
    box = {"a": (0.1, 0.4), "s": (1.5, 2.5)}
    search = volatility.global_search(y, box, 5, model=AR, particles=300, iterations=30, cooling=0.05)
    best = -optimize.minimize(lambda x: -kalman(y, *x)[0], [0.8, 0.7]).fun
    assert (
        max(kalman(y, *start)[0] for start in search.traces.xs(0, level=1)[["a", "s"]].to_numpy()) < best - 20
    )
    assert min(kalman(y, **end)[0] for _, end in search.ends.iterrows()) > best - 1


@given(
    st.lists(st.sampled_from([0.0, 1e-30, 0.1, 1.0, 7.0]), min_size=12, max_size=12), st.floats(0.001, 0.999)
)
def test_resampling_gives_each_particle_its_share_to_within_one(weights, offset):
    weights = np.array([*weights, 0.3, 0.0])
    with jax.enable_x64(True):
        children = np.bincount(np.asarray(jax.jit(systematic_resample)(weights, offset)), minlength=14)
    assert (np.abs(children - 14 * weights / weights.sum()) < 1 + 1e-9).all()
    assert not children[weights == 0].any()


def test_the_generator_is_splitmix64_and_its_normals_are_independent():
    state, expected = 1234567, []
    for _ in range(3):
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(z ^ z >> 31)
    with jax.enable_x64(True):
        assert jax.jit(noise.random_bits)(np.uint64(1234567), np.arange(3)).tolist() == expected
        draw = jax.jit(lambda day: noise.draw(np.uint64(5), day, 2, 100_000, jnp.float32).normals)
        normals = np.array([draw(0), draw(1)], dtype=float).reshape(4, -1)
    assert stats.kstest(normals.ravel(), "norm").pvalue > 1e-3
    assert np.abs(np.corrcoef(normals) - np.eye(4)).max() < 4 / 50_000**0.5
