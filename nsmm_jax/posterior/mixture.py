"""Importance sampling from a mixture of normals, for a posterior in many parameters that is far from normal.

Each round fits the mixture to all the points so far, and draws more from it.
"""

import numpy as np
from scipy.special import softmax

from nsmm_jax.posterior.climb import Peak
from nsmm_jax.posterior.importance import Cloud
from nsmm_jax.posterior.posterior import resample, weighted_normal
from nsmm_jax.posterior.scores import Component, Sample

ROUND, MOST_ROUNDS = 1024, 30  # points in a round, and rounds
COMPONENTS, EM_STEPS = 4, 6
FLATTENING = 0.8  # the mixture is fitted to the weights to this power, so that it reaches into the tails
FEWEST_FITTED = 300  # effective points; the power is lowered until there are this many
PULL = 20.0  # points' worth of the overall scatter in each component's
WIDE_SHARE = 0.15  # of a round, drawn from one wide normal in search of what the mixture has missed


def sample_mixture(sample: Sample, worth: float) -> Cloud:
    """Add to `sample` until it is `worth` that many independent draws."""
    rng, proposal = np.random.default_rng(0), _first_proposal(sample.guess, sample.prior)
    mixture: list[Component] = []
    for _ in range(MOST_ROUNDS):
        counts = rng.multinomial(ROUND, [each.share for each in proposal])
        drawn = [Component(each.normal, n) for each, n in zip(proposal, counts, strict=True) if n]
        sample.add(np.concatenate([rng.multivariate_normal(*normal, int(n)) for normal, n in drawn]), drawn)
        if sample.effective() > worth:
            break
        mixture, overall = _fitted(mixture, sample.scores, sample.flattened(FLATTENING, FEWEST_FITTED), rng)
        proposal = _next_proposal(mixture, overall)
    return sample.cloud()


def _first_proposal(guess: Peak, prior: Peak) -> list[Component]:
    """The guess, the prior, and the guess with an eighth of what it takes from the trades."""
    vague = np.linalg.inv((np.linalg.inv(guess.covariance) + 7 * prior.covariance) / 8)
    near, far = Peak(guess.point, 1.2 * guess.covariance), Peak(guess.point, vague)
    return [Component(near, 0.4), Component(far, 0.4), Component(prior, 0.2)]


def _next_proposal(mixture: list[Component], overall: Peak) -> list[Component]:
    """A little wider than the `mixture`, and kinder to its small components."""
    shares = (1 - WIDE_SHARE) * softmax(0.7 * np.log([each.share for each in mixture]))
    return [
        Component(Peak(overall.point, 2.2 * overall.covariance), WIDE_SHARE),
        *(
            Component(Peak(normal.point, 1.1 * normal.covariance), share)
            for (normal, _), share in zip(mixture, shares, strict=True)
        ),
    ]


def _fitted(
    mixture: list[Component], scores: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[list[Component], Peak]:
    """The `mixture` after some steps of weighted EM, and one normal for all the points."""
    kept = weights > weights.max() / 1000
    scores, weights = scores[kept], weights[kept] / weights[kept].sum()
    overall, pull = weighted_normal(scores, weights), PULL * np.square(weights).sum()
    mixture = mixture or [
        Component(Peak(centre, overall.covariance), 1.0)
        for centre in scores[resample(weights, rng, COMPONENTS)]
    ]

    def component(owned: np.ndarray) -> Component:
        share = owned.sum()
        centre, scatter = weighted_normal(scores, owned / share)
        return Component(Peak(centre, (share * scatter + pull * overall.covariance) / (share + pull)), share)

    for _ in range(EM_STEPS):
        belonging = softmax([each.log_density(scores) for each in mixture], axis=0)
        mixture = [component(owned) for owned in (belonging + 1e-12) * weights]
    return mixture, overall
