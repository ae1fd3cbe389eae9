"""The posterior's density on the fit's lattice, and a cheaper one for trajectories to follow.

A coarse lattice's error is nearly straight in the parameters, so with a tilt it guides NUTS well. The end of
each trajectory is then accepted or not by what is left of that error, so the chains keep the fine posterior.
"""

import numpy as np

from nsmm_jax.lattice.extrapolation import extrapolated, guarded_limit
from nsmm_jax.posterior.likelihood import SCORES, VALUE, Likelihood
from nsmm_jax.posterior.normal import Normal, balanced_normals
from nsmm_jax.samplers.marginal.nuts import Place
from nsmm_jax.samplers.marginal.warp import Warp

PROBES = 16
ROUGHNESS = 0.25  # the sd of what is left, in log density. About one trajectory in seven is then refused


class Target:
    """The prior times the `likelihood`, from `cell` and twice that, in the coordinates of a `Warp`.

    `draws` [draw, parameter] say roughly where it lies. They affect the cost of sampling it, and no more.
    """

    def __init__(self, likelihood: Likelihood, cell: float, draws: np.ndarray) -> None:
        self.likelihood, self.space, self.cell = likelihood, likelihood.space, cell
        self.warp, size = Warp.matching(points := self.space.points(draws)), len(self.space)
        self.draws = z = self.warp.inverse(points)
        self.near = Normal(z.mean(axis=0), np.cov(z.T) + 1e-3 * np.eye(size))
        self.coarse, self.tilt = cell, np.zeros(size)
        if cell:
            self._choose_lattice()

    def values(self, z: np.ndarray) -> np.ndarray:
        return self.space.values(self.warp.points(z))

    def guide(self, z: np.ndarray) -> list[Place]:
        """The density that trajectories follow."""
        points, prior = self.warp.points(z), self.space.log_prior
        sums = self.likelihood.tables(points, self.coarse).sum(axis=1)
        slopes = sums[:, SCORES] + self.tilt + [prior.derivatives(point)[0] for point in points]
        densities, gradients = self.warp.density(
            z, sums[:, VALUE] + points @ self.tilt + prior(points), slopes
        )
        return list(map(Place, z, densities.tolist(), gradients))

    def excess(self, place: Place) -> float:
        """The log of the posterior's density over the guide's."""
        return float(self.log_density(place.point[None])[0]) - place.log_density if self.cell else 0.0

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """[point]: the posterior's own."""
        points = self.warp.points(z)
        stretches = extrapolated(self.likelihood.filter, self.space.params(points), self.cell)
        return self.warp.density(z, stretches.sum(axis=1) + self.space.log_prior(points), self.tilt)[0]

    def _choose_lattice(self) -> None:
        centre, table = self.warp.points(self.near.mean), self.likelihood.table
        slope = guarded_limit(table(centre, 2 * self.cell), table(centre, self.cell))[:, SCORES].sum(axis=0)
        probes = self.near.mean + balanced_normals(PROBES, len(self.space)) @ self.near.root
        fine = self.log_density(probes)
        self.coarse = max(self.likelihood.filter.cells(self.space.params(centre))[0], 2 * self.cell)
        while True:
            self.tilt = slope - table(centre, self.coarse)[:, SCORES].sum(axis=0)
            left = fine - [place.log_density for place in self.guide(probes)]
            if left.std() < ROUGHNESS or self.coarse <= self.cell:
                return
            self.coarse /= 2
