"""The linear-time algebra against dense matrices."""

import numpy as np
import pytest
from scipy import sparse, stats

from nsmm_jax.intraday.volatility.cells import Cells
from nsmm_jax.intraday.volatility.process import LEVEL_SD, Dynamics, Posterior, Readings
from nsmm_jax.intraday.volatility.residuals import residuals


@pytest.mark.parametrize("lengths", [(9, 1, 14), (12,), (1,)])
def test_the_posterior_is_the_dense_gaussian_process(lengths):
    random, day = np.random.default_rng(0), np.repeat(np.arange(len(lengths)), lengths)
    cells = Cells(np.cumsum(random.uniform(20, 90, len(day) + 1)), day, day >= 0, 60.0)
    shapes, dynamics = random.normal(size=(len(day), 3)), Dynamics(0.4, 0.5, 2.0, 0.8, 200.0, 0.3)
    value, weight = random.normal(size=len(day)), random.exponential(3, len(day))
    apart, days_apart = (np.abs(each - each[:, None]) for each in (cells.middles, day))
    prior = LEVEL_SD**2 + 0.4**2 * shapes @ shapes.T + 0.5**2 * np.exp(-days_apart / 2)
    prior += 0.8**2 * np.exp(-apart / 200) * (days_apart == 0) + 0.3**2 * np.eye(len(day))
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(weight))
    run = np.unique(100 * day + np.arange(len(day)) // 4, return_inverse=True)[1]
    sums = sparse.csr_array((random.uniform(size=len(day)), (run, np.arange(len(day)))))

    posterior = Posterior(cells, shapes, dynamics, Readings(value, weight))

    np.testing.assert_allclose(posterior.mean(), covariance @ (weight * value), atol=1e-9)
    np.testing.assert_allclose(posterior.variance(), np.diag(covariance), atol=1e-9)
    np.testing.assert_allclose(posterior.variance(sums), np.diag(sums @ covariance @ sums.T), atol=1e-9)
    np.testing.assert_allclose(posterior.covariance_with(value), covariance @ value, atol=1e-9)
    density = stats.multivariate_normal(cov=prior + np.diag(1 / weight)).logpdf(value)
    assert posterior.log_evidence == pytest.approx(density + np.log(2 * np.pi / weight).sum() / 2)


def test_residuals_are_generalised_least_squares_without_their_own_extra_variance():
    random, count = np.random.default_rng(1), 12
    change, (steps, noises) = random.normal(size=count), random.exponential(size=(2, count))
    differences, extra = np.eye(count) - np.eye(count, k=-1), 50.0 * (np.arange(count) == 4)
    inverse = np.linalg.inv(np.diag(steps) + differences @ np.diag(noises) @ differences.T)

    step = residuals(change, steps + extra, noises)[0].without(extra)
    price = residuals(change, steps, noises + extra)[1].without(extra)

    for found, effect in ((step, np.eye(count)[4]), (price, differences[:, 4])):
        assert found.precision[4] == pytest.approx(effect @ inverse @ effect)
        assert found.size[4] == pytest.approx(effect @ inverse @ change / (effect @ inverse @ effect))
