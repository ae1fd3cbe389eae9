"""The points at which the filter is run to fit a surrogate. A long tape is filtered there by its sample."""

import numpy as np

from nsmm_jax.posterior.correction import correction
from nsmm_jax.posterior.likelihood import SCORES, Anchored
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.refinement import GROWTH, Refined
from nsmm_jax.posterior.surrogate import Surrogate

TRIAL = 4  # nodes at which a sample is tried
SAMPLING = 1.0  # tolerances: the relative error that it may have in the curvature
BENT = 4.0  # tolerances: the same error for a lattice, past which the nodes start again on a finer one
FARTHEST = 2.5  # from the centre of the first nodes, in the coordinate of a parameter that has a limit


class Nodes:
    """They start as the anchor and a `cubature` of the rough posterior. The sample grows until it serves."""

    def __init__(self, refined: Refined, tolerance: float) -> None:
        self._place(refined, tolerance)

    def _place(self, refined: Refined, tolerance: float) -> None:
        self.refined, (self.sample, self.cell, anchor, _) = refined, refined.likelihood
        # Where the whole tape was last filtered, and where the lattice's error was last worked out.
        self._filtered_at = self._corrected_at = anchor
        self._surprise = 0.0  # by which the anchor's last move shifted the mean, for each sd of the move
        while (excess := self._start(SAMPLING * tolerance) ** 2) > 1:
            trades = min(1.3 * excess, GROWTH) * self.sample.sizes.sum()
            self.sample = refined.whole.sample(trades, refined.limit.table[:, SCORES])

    def _start(self, allowed: float) -> float:
        """The sample's error over what is `allowed`. A poor sample is given up after a few nodes."""
        anchor, near = self._filtered_at, self.refined.normal
        first = cubature(near, ~self.sample.space.ranges.free)
        self.points, self.tables = anchor[None], self.sample.table(anchor, self.cell)[None]
        self.add(first[:TRIAL])
        errors = self.sample.error((self.tables[1:] - self.tables[0])[..., SCORES] @ near.root.T)
        steps = np.linalg.solve(near.root.T, (self.points - anchor).T)
        if (error := np.linalg.norm(errors, axis=0).max() / (np.linalg.norm(steps) + 1e-300)) > allowed:
            return error / allowed
        if len(first) > TRIAL:
            self.add(first[TRIAL:])
        self.likelihood = self._first = self.refined.likelihood._replace(sample=self.sample)
        return self.errors(near)[1] / allowed

    def add(self, points: np.ndarray, tables: np.ndarray | None = None) -> None:
        tables = self.sample.tables(points, self.cell) if tables is None else tables
        self.points, self.tables = np.vstack([self.points, points]), np.vstack([self.tables, tables])

    def move_anchor(self, posterior: Normal, tolerance: float) -> bool:
        """To the `posterior`'s mean, if what was worked out at the old one no longer holds there."""
        point, moved = posterior.mean, np.abs(posterior.mean - self._corrected_at)
        # A lattice's error in a parameter changes about as that parameter does, and a little with others.
        change = 2 * moved + (moved / posterior.sd).max() * 2 / np.sqrt(self.refined.whole.sizes.sum())
        stale = np.any(np.minimum(change, 1) * self.refined.limit.bias(self.cell, posterior) > tolerance)
        unsure, first = self.errors(posterior)[0] > tolerance, self._first
        if not (stale or unsure):
            return False
        # Each move starts from the first anchor, so it redoes whatever an earlier one did.
        before = now = np.zeros_like(first.known)
        if stale or self._corrected_at is not first.point:
            before, now = (correction(self.sample, at, self.cell) for at in (first.point, point))
            self._corrected_at = point
        if unsure or self._filtered_at is not first.point:
            first, self._filtered_at = first._replace(sample=self.refined.whole), point
        known = first._replace(known=first.known - before).at(point) + now
        surprise = posterior.shift((known - self.likelihood.at(point))[SCORES]).max()
        self._surprise = surprise / max(self._distance(posterior), 1)
        self.likelihood = Anchored(self.sample, self.cell, point, known)
        if stale and self._surprise > BENT * tolerance and self.cell / 2 in self.refined.limit.totals:
            finer = self.likelihood._replace(cell=self.cell / 2)
            self._place(self.refined._replace(likelihood=finer, normal=posterior), tolerance)
        else:
            self.add(point[None], self.sample.table(point, self.cell)[None])
        return True

    def _distance(self, posterior: Normal) -> float:
        return np.abs((posterior.mean - self.likelihood.point) / posterior.sd).max()

    def surrogate(self, near: Normal, noise: np.ndarray) -> Surrogate:
        totals = self.likelihood.totals(self.points, self.tables)
        return Surrogate(self.sample.space, near, self.points, totals, noise)

    def errors(self, posterior: Normal) -> tuple[float, float]:
        """The most that the nodes' sums may add to the error of a mean, in sd, and to that of an sd.

        Both come from their curvature. The first grows with the way from the anchor to the mean.
        """
        steps, changes = self.points[1:] - self.points[0], (self.tables[1:] - self.tables[0])[..., SCORES]
        along = posterior.covariance / posterior.sd  # [coordinate, axis]
        by_step = np.linalg.pinv(steps / posterior.sd) / posterior.sd[:, None]
        hessians = np.tensordot(by_step, changes @ along, 1)  # [coordinate, stretch, axis]
        means = self.sample.error(np.tensordot(posterior.mean - self._filtered_at, hessians, 1))
        sds = self.sample.error(np.einsum("ca,csa->sa", along, hessians)) / 2
        return max(means.max(), self._surprise * self._distance(posterior)), sds.max()


def cubature(normal: Normal, limited: np.ndarray) -> np.ndarray:
    """A few more points than axes, with exactly this mean and covariance unless that takes them too far.

    Over such points a quadratic has its true mean. So they give the mean gradient, on which the
    posterior's mean depends, exactly for any cubic log-likelihood.
    """
    size = len(normal.mean)
    draws = np.random.default_rng(0).standard_normal((size + 1 + size // 4, size))
    left, _, right = np.linalg.svd(draws - draws.mean(axis=0), full_matrices=False)
    steps = np.sqrt(len(draws)) * left @ right @ normal.root
    return normal.mean + steps / np.maximum(np.abs(steps * limited).max(axis=0) / FARTHEST, 1)
