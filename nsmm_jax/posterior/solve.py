"""From a filter and a space of parameters to their posterior.

`refine` finds the mode. Nodes around it then give a surrogate for the log-likelihood, whose posterior is
sampled by importance. Unless the likelihood is plainly a parabola, draws from that posterior test the
surrogate and then join its nodes. If it keeps failing, the filter itself weighs the sample.
"""

from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.filter import Filter, named
from nsmm_jax.posterior.importance import WeightedSample, importance_sample, reweighed
from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE, Likelihood
from nsmm_jax.posterior.mode import find_mode
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.posterior import Accuracy, Posterior, summarised
from nsmm_jax.posterior.refinement import Refined, polished, refine
from nsmm_jax.posterior.space import Space
from nsmm_jax.posterior.surrogate import Surrogate
from nsmm_jax.runtime.blas import one_blas_thread

TOLERANCE = 0.1
FAILED = 0.3  # an error, in sd, at which the search is taken to have stopped short
ARM, LONGEST_ARM = 1.5, 2.5  # from the centre to a node: in sd, and in coordinates
CHEAP_POINTS = 768, 4096  # to adapt, and to keep, where the surrogate weighs them
MOST_ROUNDS = 4
NODE_TRADES = 1500  # filtered for all the nodes, at a tolerance of 1, after which no more are added
FIRST_NOISE = 0.03  # see `Surrogate`
SAMPLING = 0.8  # the relative error in an sd that a sample may cause, over the tolerance
WIDE = 0.3  # an arm, in coordinates, along which a likelihood is seldom a parabola
MISSHAPEN = 0.35  # a surrogate's error in sd, over its gradient's, however many nodes it has
WEIGHED, WEIGHED_TRADES = 6, 40_000  # points that the filter weighs, and trades in all, at a tolerance of 1


class Integral(NamedTuple):
    sample: WeightedSample
    surrogate: Surrogate
    nodes: int
    error: float  # in sd


@one_blas_thread()
def solve(space: Space, filter: Filter, start: np.ndarray, tolerance: float, power: float = 1.0) -> Posterior:
    """The posterior, for the likelihood to this `power`, with an error of about `tolerance` of its sd."""
    whole = Likelihood(space, filter, power)
    refined = refine(whole, start, tolerance)
    integral = _integrate(refined, tolerance) if len(space) else None
    if integral and integral.error > max(FAILED, tolerance):
        refined = refine(whole, polished(refined), tolerance)
        integral = _integrate(refined, tolerance)
    anchored, table = refined.likelihood, refined.table.copy()
    if integral:
        sample, surrogate, nodes, error = integral
        readings, arms = surrogate.readings(sample.points), np.diag(sample.normal.sd)
        ends = surrogate.readings(sample.normal.mean + np.stack([arms, -arms]).reshape(-1, len(space)))
        slopes = np.subtract(*np.split(ends, 2)) / (2 * sample.normal.sd[:, None])
    else:
        sample, nodes, error = (
            WeightedSample(np.zeros((1, 0)), np.ones(1), anchored.known[VALUE], 0.0),
            1,
            0.0,
        )
        readings, slopes = anchored.known[None, READINGS], np.zeros((0, len(named(table[:, READINGS]))))
    # The stretches' sums move from the anchor to the posterior's centre, each by its share of the trades.
    centre = surrogate.readings(sample.normal.mean[None])[0] if len(space) else readings[0]
    centre[VALUE] = surrogate(sample.normal.mean[None])[0] if len(space) else centre[VALUE]
    shares = np.diff(filter.ends, prepend=0) / filter.ends[-1]
    lost = round(named(refined.table[:, READINGS]).lost.sum())
    table[:, READINGS] += np.outer(shares, centre - table[:, READINGS].sum(axis=0))
    table[:, VALUE] /= power

    part = anchored.sample
    variance = part.weights @ part.filter.cost_variance(space.params(sample.normal.mean), anchored.cell)
    accuracy = Accuracy(
        refined.correction.finest,
        nodes,
        refined.correction.error,
        error,
        filter.window_loss,
        lost,
        sample.pareto_k,
    )
    return summarised(
        space, sample, readings, variance, filter.ends, table[:, READINGS], table[:, SCORES], slopes, accuracy
    )


class Nodes:
    """Points with the whole tape's sums at each: from the sample, unless that is too unsure of them."""

    def __init__(self, refined: Refined, tolerance: float) -> None:
        self.refined, self.allowed = refined, SAMPLING * tolerance
        self.points, self.totals = refined.likelihood.point[None], refined.likelihood.known[None]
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

    def surrogate(self, near: Normal, noise: float = FIRST_NOISE) -> Surrogate:
        return Surrogate(self.refined.whole.sample.space, near, self.points, self.totals, noise)


def _integrate(refined: Refined, tolerance: float) -> Integral:
    nodes, normal, anchor = Nodes(refined, tolerance), refined.normal, refined.likelihood.point
    space, short = refined.whole.sample.space, refined.likelihood.sample is refined.whole.sample
    arms = ARM * normal.root
    arms /= np.maximum(np.abs(arms * ~space.ranges.free).max(axis=1) / LONGEST_ARM, 1)[:, None]
    first, totals = nodes.totals[0], nodes.add(anchor + arms, normal)
    (near, near_slope), (far, far_slope) = space.straightened(anchor), space.straightened(anchor + arms)
    # A parabola rises by the mean of the slopes at its ends. A cubic term c z³ misses that by c z³ / 2.
    rise = np.sum((first[SCORES] / near_slope + totals[:, SCORES] / far_slope) * (far - near), axis=1) / 2
    cubic = 2 * np.abs(rise - totals[:, VALUE] + first[VALUE]) / ARM**3
    if (skewed := (cubic > tolerance / 6) | (short & (np.abs(arms).max(axis=1) > WIDE))).any():
        nodes.add(anchor - arms[skewed], normal)
    surrogate = nodes.surrogate(normal)
    error = float(np.linalg.norm(surrogate.skew))
    noise = max(FIRST_NOISE, 3 * error)
    for _ in range(3):
        before, normal = normal, _laplace(nodes.surrogate(normal, noise), normal)
        if np.all(normal.sd < 1.5 * before.sd):
            break
    surrogate = nodes.surrogate(normal, noise)
    if short or np.abs((normal.mean - anchor) / normal.sd).max() > 2 * ARM:
        error = np.inf
    budget = NODE_TRADES / tolerance**2
    for seed in range(MOST_ROUNDS):
        count = (len(anchor) + 3) * 2 ** max(seed - 1, 0)
        if error < tolerance or (nodes.filtered > budget and (seed or np.isfinite(error))):
            break
        sample = _sampled(surrogate, normal, CHEAP_POINTS[0])
        fresh = sample.resampled(count, seed)
        normal = _restrained(sample.normal, normal)
        misses = np.abs(surrogate.misses(fresh, nodes.add(fresh, normal)))
        # The mean size, scaled as for a normal law, since one wild node should not decide.
        typical = 1.25 * misses.mean(axis=0)
        noise = max(FIRST_NOISE, float(typical.mean()))
        surrogate = nodes.surrogate(normal, noise)
        error = float(typical.max() / np.sqrt(len(nodes.points) - len(anchor)))
    sample, count = _sampled(surrogate, normal, CHEAP_POINTS[1]), len(nodes.points)
    error = float(np.hypot(error, max(nodes.errors)))
    weighed = int(
        min(WEIGHED / tolerance**2, WEIGHED_TRADES / refined.whole.sample.filter.ends[-1] / tolerance)
    )
    if (misshapen := MISSHAPEN * noise) > tolerance and weighed > max(misshapen**-2 * 6, 100):
        sample = reweighed(sample, lambda points: refined.whole.values(points) - surrogate(points), weighed)
        return Integral(sample, surrogate, count + weighed, sample.effective**-0.5)
    return Integral(sample, surrogate, count, max(error, misshapen))


def _sampled(surrogate: Surrogate, near: Normal, kept: int) -> WeightedSample:
    def log_density(points: np.ndarray) -> np.ndarray:
        return surrogate(points) + surrogate.space.log_prior(points)

    return importance_sample(log_density, _laplace(surrogate, near), (CHEAP_POINTS[0], kept))


def _laplace(surrogate: Surrogate, near: Normal) -> Normal:
    return _restrained(find_mode(surrogate.objective, surrogate.space, near.mean, 0.1), near)


def _restrained(found: Normal, before: Normal) -> Normal:
    """`found`, but in no direction more than about three times as wide or as narrow as `before`."""
    root = before.root
    values, vectors = np.linalg.eigh(np.linalg.solve(root.T, np.linalg.solve(root.T, found.covariance).T))
    axes = root.T @ vectors
    return Normal(found.mean, axes * np.clip(values, 0.1, 10) @ axes.T)
