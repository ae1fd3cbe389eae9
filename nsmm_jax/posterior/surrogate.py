"""A polynomial that stands in for the log-likelihood, fitted to its gradients at a few nodes.

In standardised coordinates z it has every linear and quadratic term, the cubic terms z_i² z_j, which are
all that move a posterior's mean, and z_i⁴. See `Space.straightened` for what is standardised. The fit is
a Bayesian regression, so it also says how unsure it is.

Far from its nodes a polynomial could rise to anything. So there its higher terms stop growing, and it is
bent downwards.
"""

import functools

import numpy as np

from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.space import Space

REACH, WALL = 3.0, 4.5  # sd, beyond which the higher terms stop growing, and the surrogate falls
# The sizes that coefficients are expected to have: of z_i, z_i z_j, z_i² z_j, z_i³ and z_i⁴.
LINEAR, QUADRATIC, MIXED, CUBIC, QUARTIC = 10.0, 3.0, 0.025, 0.15, 0.02
WIDE = 0.5  # the sd, in coordinates, from which the higher terms are that large
LEAST_NOISE = 0.03
MISSING_TERMS = 1.5  # true errors over the regression's, which takes the terms that it lacks for noise


class Surrogate:
    """From the `totals` [node, column] at `nodes`, near a `normal` approximation of the posterior.

    `noise` [axis] is how far its gradient in z misses, for want of other terms. It starts from a guess.
    """

    def __init__(
        self, space: Space, normal: Normal, nodes: np.ndarray, totals: np.ndarray, noise: np.ndarray
    ) -> None:
        self.space, size = space, len(space)
        self._centre, slope = space.straightened(normal.mean)
        self._root = normal.root * slope
        self._whitener = np.linalg.inv(self._root)
        # A node far down the posterior must count, but its large errors must not outweigh the rest.
        heights, z = totals[:, VALUE] + space.log_prior(nodes), self.standardised(nodes)
        gradients = totals[:, SCORES] / space.straightened(nodes)[1] @ self._root.T
        depth = np.maximum(heights.max() - heights, np.square(gradients).sum(axis=1) / 2)
        trust = np.sqrt(max(depth.min(), size + 4) / np.maximum(depth, size + 4))

        found, self._covariance, self.noise = _regression(
            _design(z) * trust[:, None, None], gradients * trust[:, None], _expected_sizes(normal.sd), noise
        )
        self._level, self._coefficients = 0.0, np.zeros((1 + 3 * size, 2 * size))
        self._coefficients[_terms(size)[:2]] = found
        self._level = float(np.median(totals[:, VALUE] - self(nodes)))

        rows = _factors(z)[0][:, : 1 + 2 * size] * trust[:, None]
        inverse = _inverse(rows, np.repeat([1e12, 1e3, 3.0], [1, size, size]))
        self._readings = inverse @ (rows.T * trust @ totals[:, READINGS])

    def standardised(self, points: np.ndarray) -> np.ndarray:
        return (self.space.straightened(points)[0] - self._centre) @ self._whitener

    def __call__(self, points: np.ndarray) -> np.ndarray:
        lefts, rights = _factors(z := self.standardised(points))
        polynomial = np.einsum("pi,pi->p", lefts @ self._coefficients, rights)
        return self._level + polynomial - 2 * np.square(z - np.clip(z, -WALL, WALL)).sum(axis=1)

    def readings(self, points: np.ndarray) -> np.ndarray:
        """[point, field of Reading], summed over the tape."""
        return _factors(self.standardised(points))[0][:, : len(self._readings)] @ self._readings

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """As `find_mode` takes it."""
        to_z, z = self.space.straightened(point)[1][:, None] * self._whitener, self.standardised(point[None])
        quadratic = self._coefficients[1 : 1 + len(point), : len(point)]
        values, vectors = np.linalg.eigh(-quadratic - quadratic.T)
        curvature = to_z @ (vectors * np.maximum(values, 0)) @ (to_z @ vectors).T
        slopes = _design(z)[0] @ self._coefficients[_terms(len(point))[:2]]
        return self(point[None])[0], to_z @ (slopes - 4 * (z - np.clip(z, -WALL, WALL))[0]), curvature

    def error(self, draws: np.ndarray) -> float:
        """The largest standard error of a mean, in sd, or of an sd, for the posterior of these `draws`.

        A change in the log density moves an expectation by its covariance with the thing expected.
        """
        z = (draws - draws.mean(axis=0)) / (draws.std(axis=0) + 1e-300)
        # By Stein's identity those covariances are mean gradients, which few draws estimate well.
        standard = self.standardised(draws)
        along = z.T @ standard / len(z) @ _design(standard)  # [draw, axis, term]
        effects = np.vstack([along.mean(axis=0), np.einsum("da,dat->at", z, along) / (2 * len(z))])
        return MISSING_TERMS * float(np.sqrt(np.sum(effects @ self._covariance * effects, axis=1).max()))


def _expected_sizes(sd: np.ndarray) -> np.ndarray:
    """[term]. A log-likelihood bends over a unit or so of a coordinate: a narrow posterior sees little."""
    (left, right, sizes), width = _terms(len(sd)), np.clip(sd / WIDE, 0.1, 1)
    beyond_quadratic, left_axis = np.divmod(np.maximum(left - 1, 0), len(sd))
    return sizes * np.maximum(width[left_axis], width[right % len(sd)]) ** beyond_quadratic


def _regression(
    design: np.ndarray, gradients: np.ndarray, sizes: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, their covariance, and the noise that the residuals show."""
    for _ in range(2):
        rows, used = (design / noise[:, None]).reshape(-1, len(sizes)), noise
        covariance = _inverse(rows, sizes)
        found = covariance @ (rows.T @ (gradients / used).ravel())
        spare = 1 - np.sum(1 - np.diag(covariance) / sizes**2) / len(rows)
        misses = np.square(gradients - design @ found).mean(axis=0) / spare
        # Each axis has few residuals, so it borrows from the others.
        noise = np.maximum(np.sqrt(0.8 * misses + 0.2 * misses.mean()), LEAST_NOISE)
        if np.all(np.abs(np.log(noise / used)) < 0.5):
            break
    return found, covariance, noise


def _inverse(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The covariance of a regression's coefficients, given their prior `sizes` and noise of one."""
    gram = rows.T @ rows
    return np.linalg.inv(gram + np.diag(sizes**-2.0 + 1e-12 * np.diag(gram)))


@functools.cache
def _terms(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[term]: its left factor, its right one, and the size that its coefficient is expected to have."""
    eye, every = np.eye(size, dtype=bool), np.ones((size, size))
    sizes = np.vstack(
        [np.full(size, LINEAR), np.triu(every) * QUADRATIC, np.where(eye, CUBIC, MIXED), eye * QUARTIC]
    )
    left, axis = np.nonzero(sizes)
    return left, axis + size * (left > size), sizes[left, axis]


def _factors(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[point, factor]: 1, z, t² and t³ on the left, and z and t on the right, where t is z within REACH."""
    t = np.clip(z, -REACH, REACH)
    return np.hstack([np.ones((len(z), 1)), z, t * t, t * t * t]), np.hstack([z, t])


def _design(z: np.ndarray) -> np.ndarray:
    """[point, axis, term]: each term's gradient."""
    size, inside, ones = z.shape[1], 1.0 * (np.abs(z) < REACH), np.ones_like(z)
    (left, right, _), (lefts, rights) = _terms(size), _factors(z)
    left_slopes = np.hstack([0 * ones[:, :1], ones, 2 * z * inside, 3 * z * z * inside])
    design, terms = np.zeros((len(z), size, len(left))), np.arange(len(left))
    design[:, right % size, terms] = lefts[:, left] * np.hstack([ones, inside])[:, right]
    design[:, (left - 1) % size, terms] += left_slopes[:, left] * rights[:, right]
    return design
