import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

import nsmm_jax as nj
from nsmm_jax.models.stated.priors import parameters_from
from nsmm_jax.models.stated.returns import as_normals
from nsmm_jax.models.stated.student import student_tail

PRICES = 720.0 + np.array([-900, -30, -7, -2, -1, 0, 1, 2, 3, 7, 30, 900])
VALUE = 720.3


@pytest.fixture(autouse=True)
def _in_float64():
    with jax.enable_x64(True):
        yield


def between(law):
    """From whichever tail does not cancel."""
    low, high = PRICES - 0.5, PRICES + 0.5
    return np.where(low > law.median(), law.sf(low) - law.sf(high), law.cdf(high) - law.cdf(low))


def halves():
    return dist.Categorical(jnp.array([0.25, 0.75]))


@pytest.mark.parametrize(
    ("ours", "theirs", "error"),
    [
        (lambda s: dist.Normal(VALUE, s), lambda s: [stats.norm(VALUE, s)], 1e-11),
        (lambda s: dist.Logistic(VALUE, s / 9), lambda s: [stats.logistic(VALUE, s / 9)], 1e-11),
        (lambda s: dist.Laplace(VALUE, s), lambda s: [stats.laplace(VALUE, s)], 1e-11),
        (lambda s: dist.Cauchy(VALUE, s), lambda s: [stats.cauchy(VALUE, s)], 1e-5),
        (lambda s: dist.StudentT(3 * s, VALUE, s / 9), lambda s: [stats.t(3 * s, VALUE, s / 9)], 1e-6),
        (lambda s: dist.Gumbel(VALUE, 20 * s), lambda s: [stats.gumbel_r(VALUE, 20 * s)], 1e-8),
        (
            lambda s: dist.TransformedDistribution(
                dist.Gamma(3 * s), dist.transforms.AffineTransform(VALUE, s)
            ),
            lambda s: [stats.gamma(3 * s, VALUE, s)],
            1e-8,
        ),
        (
            lambda s: dist.MixtureSameFamily(halves(), dist.Normal(VALUE, jnp.array([s, 40 * s]))),
            lambda s: [stats.norm(VALUE, s), *[stats.norm(VALUE, 40 * s)] * 3],
            1e-11,
        ),
    ],
    ids=["normal", "logistic", "laplace", "cauchy", "student", "gumbel", "markup", "mixture"],
)
def test_probabilities_and_their_slopes_hold_far_into_both_tails(ours, theirs, error):
    found, slope = jax.jit(
        lambda s: jax.jvp(lambda at: nj.Rounded(ours(at)).probability(PRICES), (s,), (1.0,))
    )(1.3)
    below, expected, above = (
        np.mean([*map(between, theirs(1.3 + step))], axis=0) for step in (-1e-6, 0, 1e-6)
    )
    np.testing.assert_allclose(found, expected, rtol=error, atol=1e-250)
    np.testing.assert_allclose(slope, (above - below) / 2e-6, rtol=1e-3, atol=1e-250)


def test_students_tail_has_the_stated_error():
    z, df = np.append(0, np.geomspace(1e-3, 1e4, 80))[:, None], np.geomspace(1, 1e5, 30)
    np.testing.assert_allclose(jax.jit(student_tail)(z, df), stats.t.sf(z, df), rtol=1e-7, atol=1e-250)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *[(dist.StudentT(df), stats.t(df)) for df in (2.0, 4.0, 10.0, 300.0)],
        (dist.Laplace(), stats.laplace()),
    ],
)
def test_a_fat_tailed_return_is_within_5_percent_of_its_law_out_to_one_in_a_thousand(ours, theirs):
    _, variance, weight = map(np.asarray, jax.jit(as_normals)(ours))
    chances = np.geomspace(5e-4, 0.5, 30)
    found = special.ndtr(theirs.ppf(chances)[:, None] / np.sqrt(variance)) @ weight
    np.testing.assert_allclose(found, chances, rtol=0.05)


def test_a_parameters_range_and_typical_value_come_from_its_prior():
    priors = {"a": dist.Gamma(2.0, 1e-3), "b": dist.Normal(720.0, 0.01), "c": dist.Beta(0.5, 300.0)}
    a, b, c = parameters_from(priors, "Mine").values()
    assert [(each.low, each.high) for each in (a, b, c)] == [(0, np.inf), (-np.inf, np.inf), (0, 1)]
    laws = stats.gamma(2, scale=1e3), stats.norm(720, 0.01), stats.beta(0.5, 300)
    np.testing.assert_allclose(
        [law.cdf(p.example) for law, p in zip(laws, (a, b, c), strict=True)], 0.5, atol=0.01
    )
