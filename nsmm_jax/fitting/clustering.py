"""Estimates of the clustering probabilities α, β, ..., which the filter then takes as known.

The paper solves for them from how often each class of price occurs. That assumes that the value's
fractional part is uniform, which is far from true until it has wandered through a few round prices.
Before that they are estimated from the likelihood, jointly with the other parameters.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpyro.distributions import Distribution, Uniform

from nsmm_jax.lattice.passes import named
from nsmm_jax.models.base import Model, Parameter, Params, Trades
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.posterior.climb import differences, star
from nsmm_jax.posterior.errors import batch_sd
from nsmm_jax.posterior.problem import find_peak
from nsmm_jax.posterior.space import Space

Method = Literal["auto", "frequencies", "likelihood"]

ENOUGH_PERIODS = 1.5  # of the roundest class, for the value to have wandered through
BINS = 200


@dataclass(frozen=True, eq=False)
class Clustering:
    method: str  # "frequencies", "likelihood" or "fixed"
    weights: np.ndarray  # [class], inside the simplex
    covariance: np.ndarray  # [class, class] if trades are independent, or the model is right
    influence: np.ndarray  # [bin, class] each bin's contribution to the estimates
    ends: np.ndarray  # [bin]

    def estimate(self, loading: np.ndarray) -> tuple[float, float, float]:
        """`loading` @ weights, with its plain and robust standard errors."""
        sd = np.sqrt(max(loading @ self.covariance @ loading, 0))
        return loading @ self.weights, sd, float(batch_sd(self.influence @ loading, self.ends))


def clustering_measures(model: Model) -> dict[str, np.ndarray]:
    """Each measure's loadings on the weights: the weights themselves, ψ, and the mean move in ticks.

    ψ = 9/16 α + 1/4 β + 1/8 γ + 1/16 δ, cut short or continued for other hierarchies.
    """
    names = model.clustering_names
    psi = np.array([9 / 16, *0.5 ** np.arange(2, len(names) + 1)])
    measures = {"psi": psi, "displacement": model.hierarchy.mean_move()} if names else {}
    return dict(zip(names, np.eye(len(names)), strict=True)) | measures


def estimate_clustering(
    model: Model,
    trades: Trades,
    method: Method,
    priors: Mapping[str, Distribution],
    fixed: Mapping[str, float],
) -> Clustering:
    """The weights that `fixed` does not give."""
    names, size = model.clustering_names, len(trades["price"])
    if all(name in fixed for name in names):
        weights, zeros = np.array([fixed[name] for name in names], float), np.zeros((2, len(names)))
        return Clustering("fixed", weights, zeros.T @ zeros, zeros, np.array([size // 2, size]))
    if method == "frequencies" or (
        method == "auto" and _periods_covered(model.hierarchy, trades) >= ENOUGH_PERIODS
    ):
        return _from_frequencies(model.hierarchy, trades["grid_price"], fixed)
    return _from_likelihood(JointSpace(model, priors, fixed), trades)


def _periods_covered(hierarchy: Hierarchy, trades: Trades) -> float:
    """The range of the value, from medians of enough prices to hide the noise."""
    price = trades["grid_price"]
    length = min(len(price), 15)
    starts = np.linspace(0, len(price) - length, min(len(price) // length, BINS)).astype(int)
    return float(np.ptp(np.median(price[starts[:, None] + np.arange(length)], axis=1)) / hierarchy.period)


def _from_frequencies(hierarchy: Hierarchy, price: np.ndarray, fixed: Mapping[str, float]) -> Clustering:
    """Solve f_k = u_k (1 − w_0 − ... − w_(k−1)) + w_k (u_(k+1) + ...), u being the uniform shares."""
    classes, size = len(hierarchy.steps), len(price)
    ends = np.unique(np.ceil(np.linspace(0, size, BINS + 1)[1:]).astype(int))
    bins = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    labels = bins * (classes + 1) + hierarchy.classes[price.astype(np.int64) % hierarchy.period]
    counts = np.bincount(labels, minlength=len(ends) * (classes + 1)).reshape(len(ends), -1)[:, :classes]
    uniform = np.bincount(hierarchy.classes)[:classes] / hierarchy.period
    solve = np.linalg.inv(
        np.diag(1 - uniform.cumsum()) - np.tril(np.ones((classes, classes)), -1) * uniform[:, None]
    )
    shares = counts.sum(axis=0) / size
    free = np.array([name not in fixed for name in hierarchy.names])
    given = np.array([fixed.get(name, 0.0) for name in hierarchy.names])
    weights = np.maximum(solve @ (shares - uniform), 0.0) * free
    # Leave a chance of staying, or the finest class could never print.
    room = (1 - given.sum()) * size / (size + 1)
    weights *= room / max(weights.sum(), room, 1e-300)
    solve *= free[:, None]
    covariance = solve @ (np.diag(shares) - np.outer(shares, shares)) @ solve.T / size
    return Clustering("frequencies", weights + given, covariance, counts @ solve.T / size, ends)


class JointSpace(Space):
    """Adds the free clustering weights, each as its share of what the earlier ones leave."""

    def parameters(self, model: Model) -> dict[str, Parameter]:
        share = Parameter("probability", 0.0, 1.0, Uniform(0.0, 1.0, validate_args=False), 0.1)
        return model.parameters() | dict.fromkeys(model.clustering_names, share)

    def guess(self, trades: Trades) -> dict[str, float]:
        return super().guess(trades) | dict.fromkeys(self.model.clustering_names, 0.1)

    def params(self, points: np.ndarray) -> Params:
        params, names = super().params(points), self.model.clustering_names
        left = 1 - sum(self.fixed.get(name, 0.0) for name in names)
        for name in names:
            if name not in self.fixed:
                params[name] = params[name] * left
                left = left - params[name]
        return params


def _from_likelihood(space: JointSpace, trades: Trades) -> Clustering:
    problem, peak = find_peak(space, trades, sds=0.2)
    arms = peak.arms()
    nodes = star(peak.point, arms)
    params = space.params(nodes)
    weights = np.column_stack([params[name] for name in space.model.clustering_names])
    scores = differences(named(problem.evaluate([(nodes, problem.coarse_cell() / 2)])[0]).log_likelihood)[0]
    jacobian, scores = np.linalg.solve(arms, differences(weights)[0]), np.linalg.solve(arms, scores)
    covariance = jacobian.T @ peak.covariance @ jacobian
    influence = scores.T @ peak.covariance @ jacobian
    return Clustering("likelihood", weights[0], covariance, influence, problem.passes.ends)
