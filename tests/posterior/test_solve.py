"""The engine on a filter that has no hidden state, and whose posterior is known exactly."""

import copy
import functools
from dataclasses import dataclass

import numpy as np
import pytest
from numpyro import distributions as dist
from scipy import special, stats

from nsmm_jax.lattice.filter import Filter, Reading, Sums
from nsmm_jax.models.base import BaseModel, Parameter
from nsmm_jax.posterior import solve as engine
from nsmm_jax.posterior.nodes import cubature
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.precision import float64

solve = float64(engine.solve)


@dataclass(frozen=True)
class Counts(BaseModel):
    """Each trade has a Poisson count, a coin and a normal number, with conjugate priors."""

    name = "counts"

    @staticmethod
    @functools.cache
    def parameters():
        return {
            "rate": Parameter("", 0.0, np.inf, dist.Gamma(2.0, 1.0), 1.0),
            "chance": Parameter("", 0.0, 1.0, dist.Beta(1.0, 1.0), 0.5),
            "level": Parameter("", -np.inf, np.inf, dist.Normal(0.0, 10.0), 0.0),
        }

    def start(self, trades):
        return {}

    def sample(self, key, params, trades, start):
        raise NotImplementedError


class CountsFilter(Filter):
    """With a `bias`, it sees the level shifted by that times the cell squared, as a lattice would."""

    model, memory = Counts(), 0

    def __init__(self, rows, bias=0.0):
        self.rows, self.bias, self.filtered = rows, bias, [0]
        self.ends = np.unique(np.linspace(0, len(rows), max(len(rows) // 50, 30) + 1).astype(int))[1:]

    def cells(self, params):
        return (1.0, 2.0**-10) if self.bias else (0.0, 0.0)

    def sums(self, params, cell):
        rate, chance, level = (params[name][:, None] for name in self.model.parameters())
        count, heads, number = self.rows.T
        miss = number - level + self.bias * cell**2
        terms = (
            stats.poisson.logpmf(count, rate)
            + stats.bernoulli.logpmf(heads, chance)
            + stats.norm.logpdf(miss)
        )
        readings = np.zeros((*terms.shape, len(Reading._fields)))
        readings[..., 0] = terms
        scores = np.stack([count / rate - 1, (heads - chance) / (chance * (1 - chance)), miss], axis=-1)
        self.filtered[0] += terms.size
        return Sums(
            *(np.add.reduceat(part, np.append(0, self.ends[:-1]), axis=1) for part in (readings, scores))
        )

    def log_likelihood(self, params, cell):
        return self.sums(params, cell).readings[..., 0]

    def excerpt(self, spans):
        part = copy.copy(self)
        part.rows, part.ends = np.vstack([self.rows[a:b] for a, b in spans]), np.diff(spans)[:, 0].cumsum()
        return part

    trace = advance = None


def drawn(size, chance, seed=0):
    """Counts are far more scattered than the model says, so their scores' scatter is no guide."""
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [rng.poisson(rng.lognormal(1, 1, size)), rng.random(size) < chance, rng.normal(-3, 1, size)]
    )


def exact(rows, power):
    (count, heads, number), size = power * rows.sum(axis=0), power * len(rows)
    return [
        stats.gamma(2 + count, scale=1 / (1 + size)),
        stats.beta(1 + heads, 1 + size - heads),
        stats.norm(number / (size + 0.01), (size + 0.01) ** -0.5),
    ]


def posterior_of(rows, bias=0.0, power=1.0, tolerance=0.1):
    space, filter = Space(Counts(), {}, {}), CountsFilter(rows, bias)
    return solve(space, filter, space.start({}), tolerance, power), filter


@pytest.mark.parametrize("size", [6, 200, 60_000])
@pytest.mark.parametrize(
    ("chance", "bias", "power"), [(0.3, 0, 1), (0.0, 0, 1), (2e-4, 0.2, 1), (0.3, 0, 0.2)]
)
def test_the_tolerance_means_the_same_at_every_length(size, chance, bias, power):
    rows = drawn(size, chance)
    posterior, laws = posterior_of(rows, bias, power)[0], exact(rows, power)
    mean, sd = np.array([(law.mean(), law.std()) for law in laws]).T
    np.testing.assert_allclose((posterior.mean - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(posterior.sd, sd, rtol=0.12)
    below = [law.cdf(row) for law, row in zip(laws, posterior.quantiles((0.05, 0.95)), strict=True)]
    np.testing.assert_allclose(below, [[0.05, 0.95]] * 3, atol=0.025)
    assert posterior.accuracy.error < 0.2


def test_the_evidence_is_the_likelihood_times_the_prior_over_the_posterior():
    rows = drawn(200, 0.3)
    posterior, filter = posterior_of(rows)
    at = posterior.mean
    params = dict(zip(Counts.parameters(), at[:, None], strict=True))
    prior = stats.gamma(2).logpdf(at[0]) + stats.norm(0, 10).logpdf(at[2])
    density = sum(law.logpdf(value) for law, value in zip(exact(rows, 1), at, strict=True))
    assert posterior.log_evidence == pytest.approx(
        filter.log_likelihood(params, 0).sum() + prior - density, abs=0.1
    )


def test_a_long_tape_is_filtered_only_a_few_times():
    assert posterior_of(drawn(200_000, 0.3))[1].filtered[0] < 5 * 200_000


def test_pareto_smoothing_finds_the_shape_of_a_known_tail():
    from nsmm_jax.posterior.importance import pareto_smoothed

    for shape in (0.2, 0.9):
        log_weights = np.log(stats.genpareto(shape).rvs(100_000, random_state=0))
        smoothed, found = pareto_smoothed(log_weights)
        assert found == pytest.approx(shape, abs=4 * (1 + shape) / np.sqrt(3 * np.sqrt(100_000)))
        assert smoothed.max() <= log_weights.max()
    assert special.logsumexp(smoothed) < special.logsumexp(log_weights) + 0.5


@pytest.mark.parametrize("size", [1, 3, 13])
def test_a_cubature_has_the_moments_of_its_normal(size):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size, size))
    points = cubature(normal := Normal(rng.normal(size=size), root @ root.T + np.eye(size)), np.zeros(size))
    np.testing.assert_allclose(points.mean(axis=0), normal.mean, atol=1e-12)
    np.testing.assert_allclose(np.cov(points.T, ddof=0), normal.covariance, atol=1e-10)
