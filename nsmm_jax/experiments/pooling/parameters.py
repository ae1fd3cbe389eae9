"""A hierarchy for each of the model's parameters, by expectation propagation (Vehtari and others, 2020).

A group's fit, divided by its prior, is its likelihood for each parameter. The hierarchy turns the other
groups' likelihoods into a new prior for it, and it is fitted again. So every fit is an ordinary one.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from numpyro import distributions as dist

from nsmm_jax.experiments.pooling.hierarchy import Law, solve_hierarchy
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models.book.model import WORTH, Book
from nsmm_jax.posterior.ranges import Ranges
from nsmm_jax.runtime.digits import Z_95
from nsmm_jax.samplers.prior_draws import prior_points

LEAST_SHARE, FARTHEST = 0.01, 2.0  # of a posterior's precision; and from its mean, in the likelihood's sd
QUARTILES = 1.349  # apart, in sd

Priors = dict[str, dist.Distribution]


class Population(NamedTuple):
    """Of one quantity, in its own unit."""

    typical: float
    low: float  # 90% of the groups lie from `low` to `high`
    high: float


def first_priors(fits: dict[Hashable, Fit]) -> dict[str, tuple[Law, Ranges]]:
    """Each parameter's own prior, which becomes that of its population's centre, and its range."""
    found: dict[str, tuple[Law, Ranges]] = {}
    for space in (fit.space for fit in fits.values()):
        if not {*space.names} <= {*found}:
            low, middle, high = prior_points(space, np.outer([0.25, 0.5, 0.75], np.ones(len(space))))
            for axis, name in enumerate(space.names):
                law = Law(middle[axis], (high[axis] - low[axis]) / QUARTILES)
                found.setdefault(name, (law, Ranges(space.low[axis], space.high[axis])))
    return found


def shared_priors(
    fits: dict[Hashable, Fit], likelihoods: dict[Hashable, pd.DataFrame], first: dict[str, tuple[Law, Ranges]]
) -> tuple[dict[Hashable, Priors], dict[str, Population]]:
    """Each group's next priors, and each parameter's population. A parameter of one group alone has none."""
    sites = pd.concat(dict(enumerate(likelihoods[label] for label in fits)))
    labels, populations = list(fits), {}
    priors: dict[Hashable, Priors] = {label: {} for label in labels}
    for name, (prior, ranges) in first.items():
        if len(own := sites.xs(name, level=1)) > 1:
            found = solve_hierarchy(own["estimate"].to_numpy(), own["precision"].to_numpy(), prior)
            for key, mean, sd in zip(own.index, *found.others, strict=True):
                if share := _borrowed_share(fits[labels[key]]):
                    weights = np.array([share / sd**2, (1 - share) / prior.sd**2])
                    centre = weights @ [mean, prior.mean] / weights.sum()
                    priors[labels[key]][name] = _distribution(centre, weights.sum() ** -0.5, ranges)
            ends = ranges.values(found.centre.mean + Z_95 * found.between * np.array([0, -1, 1]))
            populations[name] = Population(ends[0], *sorted(ends[1:]))
    return priors, populations


def _borrowed_share(fit: Fit) -> float:
    """The book model tempers a long tape, so as to keep its priors. Borrowing stops at the same length."""
    tempered = isinstance(fit.model, Book) and fit.model.tempered
    return max(1 - len(fit.tape) / WORTH, 0.0) if tempered else 1.0


def normal_likelihood(fit: Fit) -> pd.DataFrame:
    """On each axis, the normal law that the prior turns into the posterior."""
    space, normal, (nodes, weights) = fit.space, fit.posterior.normal, hermegauss(5)
    derivatives = [space.log_prior.derivatives(normal.mean + node * normal.sd) for node in nodes]
    slope, bend = np.average([(slope, np.diag(bend)) for slope, bend in derivatives], axis=0, weights=weights)
    # A likelihood with a slope and no bend would have its peak infinitely far away.
    least = np.maximum(LEAST_SHARE / normal.sd**2, np.square(slope / FARTHEST))
    precision = np.maximum(normal.sd**-2 - bend, np.minimum(least, normal.sd**-2))
    return pd.DataFrame({"estimate": normal.mean - slope / precision, "precision": precision}, space.names)


def _distribution(mean: float, sd: float, ranges: Ranges) -> dist.Distribution:
    """Normal in the coordinate that this range has."""
    normal, low, high = dist.Normal(mean, sd, validate_args=False), float(ranges.low), float(ranges.high)
    if ranges.free:
        return normal
    if ranges.both:
        support = dist.constraints.interval(low, high)
    else:
        support = dist.constraints.greater_than(low) if np.isfinite(low) else dist.constraints.less_than(high)
    return dist.TransformedDistribution(normal, dist.biject_to(support), validate_args=False)
