"""A polynomial that stands in for the log-likelihood, fitted to its gradients at a few nodes.

In standardised coordinates z it has every linear and quadratic term, the cubic terms z_i² z_j, which are
all that move a posterior's mean, and z_i⁴. See `Space.straightened` for what is standardised.

Far from its nodes a polynomial could rise to anything. So there its higher terms stop growing, and it is
bent downwards.
"""

import numpy as np

from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.space import Space

REACH, WALL = 3.0, 4.5  # sd, beyond which the higher terms stop growing, and the surrogate falls
# The sizes that coefficients are expected to have: of z_i, z_i z_j, z_i² z_j, z_i³ and z_i⁴.
LINEAR, QUADRATIC, MIXED, CUBIC, QUARTIC = 10.0, 3.0, 0.025, 0.15, 0.02


class Surrogate:
    """From the `totals` [node, column] at `nodes`, near a `normal` approximation of the posterior.

    The `noise` is how far its gradient in z is expected to miss. More of it makes for a plainer polynomial.
    """

    def __init__(
        self, space: Space, normal: Normal, nodes: np.ndarray, totals: np.ndarray, noise: float
    ) -> None:
        self.space, size = space, len(space)
        self._centre, slope = space.straightened(normal.mean)
        self._root = normal.root * slope
        self._whitener = np.linalg.inv(self._root)
        # A node far down the posterior must count, but its large errors must not outweigh the rest.
        heights = totals[:, VALUE] + space.log_prior(nodes)
        gradients = self._gradients(nodes, totals)
        depth = np.maximum(heights.max() - heights, np.square(gradients).sum(axis=1) / 2)
        trust = 1 / np.sqrt(np.maximum(depth / (size + 4), 1))

        # A term is one of the left factors times one of the right.
        eye, every = np.eye(size, dtype=bool), np.ones((size, size))
        sizes = np.vstack(
            [np.full(size, LINEAR), np.triu(every) * QUADRATIC, np.where(eye, CUBIC, MIXED), eye * QUARTIC]
        )
        left, axis = np.nonzero(sizes)
        right, terms, z = axis + size * (left > size), np.arange(len(left)), self.standardised(nodes)
        (lefts, rights), (left_slopes, right_slopes) = _factors(z), _factor_slopes(z)
        design = np.zeros((len(z), size, len(left)))
        design[:, axis, terms] = lefts[:, left] * right_slopes[:, right]
        design[:, (left - 1) % size, terms] += left_slopes[:, left] * rights[:, right]
        self._level, self._coefficients = 0.0, np.zeros((len(sizes), 2 * size))
        self._coefficients[left, right] = _ridge_regression(
            design, gradients, trust, noise / sizes[left, axis]
        )
        self._level = float(np.median(totals[:, VALUE] - self(nodes)))
        ridge = np.repeat([0.0, 1e-3, 0.3], [1, size, size])
        self._readings = _ridge_regression(lefts[:, : 1 + 2 * size], totals[:, READINGS], trust, ridge)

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
        to_z = self.space.straightened(point)[1][:, None] * self._whitener
        quadratic = self._coefficients[1 : 1 + len(point), : len(point)]
        values, vectors = np.linalg.eigh(-quadratic - quadratic.T)
        curvature = to_z @ (vectors * np.maximum(values, 0)) @ (to_z @ vectors).T
        return self(point[None])[0], to_z @ self._slopes(self.standardised(point[None]))[0], curvature

    def misses(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """[node, axis]: the error of the gradient in z. A constant one would move the mean as many sd."""
        return self._gradients(nodes, totals) - self._slopes(self.standardised(nodes))

    @property
    def skew(self) -> np.ndarray:
        """[axis]: the coefficient of z_i³."""
        size = len(self.space)
        return np.diag(self._coefficients[1 + size :, size:])

    def _gradients(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return totals[:, SCORES] / self.space.straightened(nodes)[1] @ self._root.T

    def _slopes(self, z: np.ndarray) -> np.ndarray:
        (lefts, rights), (left_slopes, right_slopes) = _factors(z), _factor_slopes(z)
        parts = (
            (left_slopes * (rights @ self._coefficients.T))[:, 1:],
            lefts @ self._coefficients * right_slopes,
        )
        return np.hstack(parts).reshape(len(z), 5, -1).sum(axis=1) - 4 * (z - np.clip(z, -WALL, WALL))


def _factors(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[point, factor]: 1, z, t² and t³ on the left, and z and t on the right, where t is z within REACH."""
    t = np.clip(z, -REACH, REACH)
    return np.hstack([np.ones((len(z), 1)), z, t * t, t * t * t]), np.hstack([z, t])


def _factor_slopes(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inside, ones = 1.0 * (np.abs(z) < REACH), np.ones_like(z)
    return np.hstack([0 * ones[:, :1], ones, 2 * z * inside, 3 * z * z * inside]), np.hstack([ones, inside])


def _ridge_regression(
    design: np.ndarray, targets: np.ndarray, trust: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """`design` is [node, ..., term], and `targets` has its leading axes."""
    weighed = (design.T * trust).T.reshape(-1, len(ridge))
    wanted = (targets.T * trust).T.reshape(len(weighed), *targets.shape[design.ndim - 1 :])
    gram = weighed.T @ weighed
    gram += np.diag(np.square(ridge) + 1e-12 * np.diag(gram))
    return np.linalg.solve(gram, weighed.T @ wanted)
