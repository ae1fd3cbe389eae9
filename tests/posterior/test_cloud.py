"""The samplers for many parameters, against posteriors that are known in closed form."""

import numpy as np
import pytest
from numpyro.distributions import Beta, Normal
from scipy import stats
from scipy.special import betaln, logit

import nsmm_jax as nj
from nsmm_jax.lattice.passes import named
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.models.bidask.model import BidAsk
from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.mixture import sample_mixture
from nsmm_jax.posterior.quadratic import fit_normal
from nsmm_jax.posterior.scores import Sample
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.precision import float64

SHARES = ("clock_power", "continuation", "walk", "round_share", "bad_prints")


def space_of(priors):
    fixed = {name: p.example for name, p in BidAsk.parameters().items() if name not in priors}
    return Space(BidAsk.for_tick(0.01), priors, fixed)


def sample_of(space, log_likelihood, start):
    def evaluate(points):
        readings = np.zeros((len(points), len(Reading._fields)))
        named(readings).log_likelihood[:] = log_likelihood(space.values(points))
        return readings

    return Sample(space, evaluate, start)


@pytest.mark.parametrize(
    ("method", "error"),
    [
        (lambda sample: sample_mixture(sample, 1500), 0.1),  # 4 errors of 1,500 draws
        (lambda sample: fit_normal(sample, 4096), 0.5),  # no normal has the skew of a count of zero
    ],
)
@float64
def test_counts_give_beta_posteriors_and_their_evidence_from_a_poor_start(method, error):
    hits, misses = np.array([0, 300, 2, 0, 0]), np.array([0, 900, 10, 40, 3000])
    space = space_of({name: Beta(1.0, 4.0) for name in SHARES})
    exact = stats.beta(1 + hits, 4 + misses)
    start = Peak(logit(exact.ppf(0.8)), np.diag(2 / (1 + hits)))
    cloud = method(sample_of(space, lambda p: np.log(p) @ hits + np.log1p(-p) @ misses, start))
    values = space.values(cloud.points)
    mean = cloud.weights @ values
    assert (mean - exact.mean()) / exact.std() == pytest.approx(0, abs=error / 2)
    assert np.sqrt(cloud.weights @ (values - mean) ** 2) == pytest.approx(exact.std(), rel=error)
    assert cloud.log_evidence == pytest.approx(sum(betaln(1 + hits, 4 + misses) - betaln(1, 4)), abs=error)


@float64
def test_a_second_mode_gets_its_weight():
    space = space_of({name: Beta(1.0, 1.0) for name in SHARES})

    def two_modes(values):
        near, far = (stats.norm(centre, 0.06).logpdf(values[:, :2]).sum(axis=1) for centre in (0.3, 0.75))
        return np.logaddexp(near + np.log(0.6), far + np.log(0.4))

    start = Peak(logit([0.3, 0.3, 0.5, 0.5, 0.5]), np.diag([0.08, 0.08, 2, 2, 2]))
    cloud = sample_mixture(sample_of(space, two_modes, start), 1500).thinned()
    assert cloud.weights @ (space.values(cloud.points)[:, 0] > 0.52) == pytest.approx(0.4, abs=0.05)
    assert cloud.log_evidence == pytest.approx(0, abs=0.08)


@float64
def test_a_prior_far_narrower_than_its_range_is_kept():
    space = space_of({"walk_growth": Normal(0.3, 1e-4), "walk": Beta(1.0, 1.0)})
    start = Peak(space.points(np.array([0.5, 0.3])), np.diag([2, 1e-8]))
    cloud = fit_normal(sample_of(space, lambda values: 0.0, start), 4096)
    growth = space.values(cloud.points)[:, 1]
    assert (growth.mean(), growth.std()) == pytest.approx((0.3, 1e-4), abs=5e-6)


@pytest.mark.parametrize("count", [1500, 15_000])
def test_a_tape_with_no_bad_print_leaves_their_share_an_exponential_posterior(count):
    trades = nj.simulate(0, model="bidask", days=1, trades_per_day=count, price=50.0, tick=0.01, bad_prints=0)
    found = nj.fit(trades, "bidask").summary().loc["bad_prints"]
    # The prior counts as 300 trades. Some good prints could pass for bad ones, which raises the mean.
    assert 1 < found["mean"] * (len(trades) + 300) < 2.5
    assert found["sd"] / found["mean"] == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("seed", [4, 6])
def test_a_rough_fit_of_the_wrong_model_does_not_gain_evidence_by_extrapolation(seed):
    """The NSMM's trades drive the markup towards zero, where coarse lattices are far off."""
    trades = nj.simulate(seed, days=3, trades_per_day=1500, price=30.0, tick=0.01)
    assert nj.fit(trades, "bidask", tolerance=1.0).log_evidence < nj.fit(trades, "nsmm").log_evidence
