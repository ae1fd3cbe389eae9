"""Estimates of the clustering probabilities α, β, ...

By default they are parameters like any other. The paper solves for them from how often each class of
price occurs, and the filter then takes them as known. That counts every excess of round prices as noise
in single trades. On real tapes most of it is the quotes resting at round prices, which is no such noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.posterior.errors import batch_sd, parameter_influence
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space

Method = Literal["auto", "frequencies", "likelihood"]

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


def clustering_measures(model: BaseModel) -> dict[str, np.ndarray]:
    """Each measure's loadings on the weights: the weights themselves, ψ, and the mean move in ticks.

    ψ = 9/16 α + 1/4 β + 1/8 γ + 1/16 δ, cut short or continued for other hierarchies.
    """
    names = model.clustering_names
    psi = np.array([9 / 16, *0.5 ** np.arange(2, len(names) + 1)])
    measures = {"psi": psi, "displacement": model.hierarchy.mean_move()} if names else {}
    return dict(zip(names, np.eye(len(names)), strict=True)) | measures


def clustering_draws(space: Space, posterior: Posterior) -> np.ndarray:
    """[draw, class]."""
    drawn = space.fixed | dict(zip(space.names, posterior.draws.T, strict=True))
    return np.array(
        [np.broadcast_to(drawn[name], len(posterior.draws)) for name in space.model.clustering_names]
    ).T


def from_posterior(space: Space, posterior: Posterior) -> Clustering:
    """The weights that were fixed, and those that were fitted."""
    names = space.model.clustering_names
    picks = np.reshape([[name == free for free in space.names] for name in names], (len(names), len(space)))
    draws = (posterior.draws - posterior.mean) @ picks.T
    return Clustering(
        "likelihood" if picks.any() else "fixed",
        picks @ posterior.mean + np.array([space.fixed.get(name, 0.0) for name in names]),
        draws.T @ draws / len(draws),
        parameter_influence(space, posterior) @ picks.T,
        posterior.ends,
    )


def from_frequencies(hierarchy: Hierarchy, price: np.ndarray, fixed: Mapping[str, float]) -> Clustering:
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
