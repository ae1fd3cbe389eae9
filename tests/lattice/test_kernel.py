import jax
import numpy as np

from nsmm_jax.lattice.kernel import discrete_normal

STEPS = np.arange(-400.0, 401)[:, None]
VARIANCES = np.geomspace(1e-8, 1e3, 400)


@jax.jit
def _taps(mean, variance):
    return discrete_normal(mean, variance)(STEPS)


def taps(mean):
    with jax.enable_x64(True):
        return np.asarray(_taps(mean, VARIANCES))


def test_mass_and_variance_are_exact_from_far_below_one_cell():
    law = taps(0 * VARIANCES)
    np.testing.assert_allclose(law.sum(axis=0), 1, atol=2e-9)
    np.testing.assert_allclose((law * STEPS**2).sum(axis=0), VARIANCES, rtol=1e-6)


def test_the_mean_is_right_to_second_order_in_the_tilt():
    tilt = 0.05
    law = taps(tilt * VARIANCES)
    np.testing.assert_allclose(law.sum(axis=0), 1, atol=2e-9)
    np.testing.assert_allclose((law * STEPS).sum(axis=0), tilt * VARIANCES, rtol=tilt**2 / 3)


def test_a_drift_far_beyond_the_spread_loses_no_mass():
    np.testing.assert_allclose(taps(np.full(400, 0.3)).sum(axis=0), 1, atol=2e-9)


def test_tails_are_normal_down_to_1e_minus_250():
    law, variance = taps(0 * VARIANCES)[:, 340], VARIANCES[340]
    expected = np.exp(-(STEPS[:, 0] ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    np.testing.assert_allclose(law, expected, rtol=1e-9, atol=1e-250)
