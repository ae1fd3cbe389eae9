import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nsmm_jax.models import NSMM
from nsmm_jax.posterior import stretches
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.precision import float64

SPACE = Space(NSMM.for_tick(1 / 16), {}, {"beta": 0.2})
POINTS = st.lists(st.floats(-4, 2), min_size=len(SPACE), max_size=len(SPACE)).map(np.array)


@given(point=POINTS)
def test_coordinates_go_there_and_back_with_the_right_derivatives(point):
    values, steps = SPACE.values(point), 1e-6 * np.eye(len(point))
    assert values[3:].sum() < 0.8
    np.testing.assert_allclose(SPACE.points(values), point, atol=1e-8)
    np.testing.assert_allclose(SPACE.unstraightened(SPACE.straightened(point)[0]), point, atol=1e-8)
    slopes = (SPACE.values(point + steps) - SPACE.values(point - steps)).T / 2e-6
    np.testing.assert_allclose(SPACE.jacobian(point), slopes, atol=1e-7)


@given(point=POINTS)
def test_the_default_prior_is_flat_on_the_ranges_and_the_simplex(point):
    density = float64(lambda: SPACE.log_prior(point))() - np.linalg.slogdet(SPACE.jacobian(point))[1]
    assert density == pytest.approx(np.log(6 / 0.8**3 / (40 * 19.999 * 0.999)), abs=1e-5)


def test_a_calibrated_sample_is_unbiased_and_knows_its_error():
    rng, errors = np.random.default_rng(0), []
    for _ in range(200):
        known = rng.standard_t(3, (1000, 2))
        values = 5 + known @ [[2.0], [-1.0]] + rng.normal(size=(1000, 1))
        chosen, weights = stretches.choose(1e-3 + stretches.leverage(known), 80)
        weights = stretches.calibrated(chosen, weights, np.ones(1000), known)
        error = stretches.sampling_error(weights, known[chosen], values[chosen])
        errors.append((weights @ values[chosen] - values.sum()) / error)
    assert stats.kstest(np.ravel(errors), stats.t(77).cdf).pvalue > 1e-3
