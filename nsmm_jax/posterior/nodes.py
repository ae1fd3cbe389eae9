"""The points at which the filter is run to fit a surrogate."""

import numpy as np

from nsmm_jax.posterior.likelihood import SCORES, VALUE
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.refinement import Refined
from nsmm_jax.posterior.surrogate import Surrogate

ARM, LONGEST_ARM = 1.5, 2.5  # from the anchor to a node of the star: in sd, and in coordinates
WIDE = 0.3  # an arm, in coordinates, along which a likelihood is seldom a parabola
SAMPLING = 0.8  # the relative error in an sd that a sample may cause, over the tolerance
FIRST_NOISE = 0.03  # see `Surrogate`


class Nodes:
    """Points with the whole tape's sums at each: from the sample, unless that is too unsure of them."""

    def __init__(self, refined: Refined, tolerance: float) -> None:
        self.refined, self.allowed = refined, SAMPLING * tolerance
        self.points, self.totals = refined.likelihood.point[None], refined.likelihood.known[None]
        self.space = refined.whole.sample.space
        self.short = refined.likelihood.sample is refined.whole.sample  # too short a tape to sample
        self.errors = [0.0]  # of the sample
        self.filtered = 0  # trades

    def add(self, points: np.ndarray, near: Normal) -> np.ndarray:
        """The sums at these new `points`."""
        likelihood, whole = self.refined.likelihood, self.refined.whole
        tables = likelihood.sample.tables(points, likelihood.cell)
        changes = tables - likelihood.sample.table(likelihood.point, likelihood.cell)
        steps = np.linalg.solve(near.root.T, (points - likelihood.point).T).T
        # Along its step, a node's gradient measures the curvature, and so the square of an sd.
        slopes = changes[..., SCORES] @ (points - likelihood.point)[..., None]
        errors = likelihood.sample.error(slopes)[:, 0] / (2 * np.linalg.norm(steps, axis=1) * ARM)
        totals = likelihood.totals(points, tables)
        if (unsure := errors > self.allowed).any():
            totals[unsure] = whole.totals(points[unsure], whole.sample.tables(points[unsure], whole.cell))
        self.points, self.totals = np.vstack([self.points, points]), np.vstack([self.totals, totals])
        self.filtered += len(points) * likelihood.sample.sizes.sum() + unsure.sum() * whole.sample.sizes.sum()
        self.errors += errors[~unsure].tolist()
        return totals

    def add_star(self, near: Normal, tolerance: float) -> None:
        """A step along each axis, and the opposite one too where the likelihood may not be a parabola."""
        space, anchor, first = self.space, self.points[0], self.totals[0]
        arms = ARM * near.root
        arms /= np.maximum(np.abs(arms * ~space.ranges.free).max(axis=1) / LONGEST_ARM, 1)[:, None]
        totals = self.add(anchor + arms, near)
        (start, start_slope), (end, end_slope) = space.straightened(anchor), space.straightened(anchor + arms)
        # A parabola rises by the mean of the slopes at its ends. A cubic term c z³ misses that by c z³ / 2.
        rise = (
            np.sum((first[SCORES] / start_slope + totals[:, SCORES] / end_slope) * (end - start), axis=1) / 2
        )
        cubic = 2 * np.abs(rise - totals[:, VALUE] + first[VALUE]) / ARM**3
        if (skewed := (cubic > tolerance / 6) | (self.short & (np.abs(arms).max(axis=1) > WIDE))).any():
            self.add(anchor - arms[skewed], near)

    def surrogate(self, near: Normal, noise: float = FIRST_NOISE) -> Surrogate:
        return Surrogate(self.space, near, self.points, self.totals, noise)
