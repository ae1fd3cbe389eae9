import numpy as np
import pytest
from scipy import stats

from nsmm_jax.fitting.book.mixture import mixture_sample
from nsmm_jax.posterior.normal import Normal


def test_a_banana_in_ten_dimensions_has_its_moments_and_its_integral():
    def log_density(points):
        straight = points - np.outer(points[:, 0] ** 2 / 2, np.arange(10) == 1)
        return stats.norm.logpdf(straight).sum(axis=1) + 7

    sample = mixture_sample(log_density, [Normal(np.zeros(10), np.eye(10))], 12_000)
    error = 4 / np.sqrt(sample.effective)
    assert sample.effective > 3000
    assert sample.log_evidence == pytest.approx(7, abs=error)
    np.testing.assert_allclose(sample.normal.mean, [0, 0.5] + [0] * 8, atol=1.3 * error)
    np.testing.assert_allclose(sample.normal.sd, [1, 1.5**0.5] + [1] * 8, atol=1.3 * error)
