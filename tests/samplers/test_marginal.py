from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from nsmm_jax.posterior.normal import Normal
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.marginal.chains import MarginalChains
from nsmm_jax.samplers.marginal.nuts import Place
from nsmm_jax.samplers.marginal.warp import Warp
from nsmm_jax.samplers.samples import sample_until_converged


def target(density, near, guide=None):
    """`density` and `guide` give a log density [point] and its gradient."""
    followed = guide or density
    return SimpleNamespace(
        near=near,
        draws=np.random.default_rng(0).multivariate_normal(*near, 100),
        cell=float(guide is not None),
        space=SimpleNamespace(names=("x", "y")),
        values=lambda z: z,
        guide=lambda z: list(map(Place, z, *followed(z))),
        log_density=lambda z: density(z)[0],
        excess=lambda place: density(place.point[None])[0][0] - place.log_density,
    )


def normal(mean, covariance):
    precision = np.linalg.inv(covariance)
    return lambda z: (-((z - mean) @ precision * (z - mean)).sum(axis=1) / 2, (mean - z) @ precision)


def assert_matches(samples, means, sds):
    assert samples.converged
    found = arviz_adapter.statistics(samples.stacked)
    for name, truth in (("mean", means), ("sd", sds)):
        assert (np.abs(found[name].value - truth) < 4 * found[name].mcse).all()


def test_chains_find_the_posterior_though_the_fit_and_the_guide_are_wrong():
    covariance = np.array([[1.0, 2.7], [2.7, 9.0]])
    wrong_fit, guide = (
        Normal(np.array([20.0, -9.0]), np.diag([0.04, 1.0])),
        normal([0.4, 2.0], 1.3 * covariance),
    )
    chains = MarginalChains(target(normal([0.0, 1.0], covariance), wrong_fit, guide), [0])
    assert_matches(sample_until_converged(chains, 1000, 8000), [0, 1], [1, 3])


def test_chains_leap_between_modes_and_give_each_its_weight():
    def two_modes(z):
        (left, down), (right, up) = (normal([side, 0.0], np.eye(2))(z) for side in (-7.0, 7.0))
        total = np.logaddexp(left, right + np.log(3))
        return total, up + np.exp(left - total)[:, None] * (down - up)

    chains = MarginalChains(target(two_modes, Normal(np.zeros(2), np.eye(2))), [0])
    assert len({np.sign(chain.places[-1].point[0]) for chain in chains.chains}) == 2
    assert_matches(sample_until_converged(chains, 400, 2000), [3.5, 0], [np.sqrt(50 - 3.5**2), 1])


def test_a_warp_removes_skew_and_carries_a_density_with_its_gradient():
    points = np.log(np.random.default_rng(0).exponential(size=(4000, 1)))
    warp = Warp.matching(points)
    assert abs(stats.skew(warp.inverse(points))[0]) < 0.3 * abs(stats.skew(points)[0])
    z = np.linspace(-12, 6, 3601)[:, None]
    x = warp.points(z)
    log_density, gradient = warp.density(z, (x - np.exp(x))[:, 0], 1 - np.exp(x))
    assert np.trapezoid(np.exp(log_density), z[:, 0]) * warp.scale[0] == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(
        np.gradient(log_density, z[:, 0])[1:-1], gradient[1:-1, 0], rtol=1e-4, atol=1e-4
    )
