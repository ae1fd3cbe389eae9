"""A polynomial that stands in for the log-likelihood, fitted to its values and gradients at a few nodes.

In standardised coordinates z it has every linear and quadratic term, the cubic terms z_i² z_j, which are
all that move a posterior's mean, and z_i⁴. See `Space.straightened` for what is standardised.
"""

import numpy as np

from nsmm_jax.posterior.likelihood import READINGS, SCORES, VALUE
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.posterior.space import Space

REACH, WALL = 3.5, 5.0  # sd, beyond which the higher terms stop growing, and the surrogate falls
# Penalties on the squares of the coefficients, against a squared error in a gradient.
RIDGE = 1e-6, 1e-4, 0.03, 0.3  # by degree


class Surrogate:
    """From the `totals` [node, column] at `nodes`, near a `normal` approximation of the posterior."""

    def __init__(self, space: Space, normal: Normal, nodes: np.ndarray, totals: np.ndarray) -> None:
        self.space, size = space, len(space)
        self._centre, slope = space.straightened(normal.mean)
        self._root = normal.root * slope
        self._whitener = np.linalg.inv(self._root)
        z = self.standardised(nodes)
        # A node far down the posterior says little about its bulk.
        heights = totals[:, VALUE] + space.log_prior(nodes)
        trust = 1 / (1 + np.square((heights.max() - heights) / (size + 4)))

        powers, slopes = _powers(z)
        eye = np.eye(size, dtype=bool)
        used = np.concatenate([np.ones((1, size), bool), np.triu(eye | ~eye), eye | ~eye, eye])
        power, axis = np.nonzero(used)
        design = np.zeros((len(z), 1 + size, 1 + len(power)))
        terms = 1 + np.arange(len(power))
        design[:, 0, 0], design[:, 0, 1:] = 1.0, powers[:, power] * z[:, axis]
        design[:, 1 + axis, terms] = powers[:, power]
        design[:, 1 + (power - 1) % size, terms] += slopes[:, power] * z[:, axis]
        targets = np.column_stack([totals[:, VALUE] - totals[0, VALUE], self._gradients(nodes, totals)])
        ridge = np.append(0.0, np.take(RIDGE, (power + size - 1) // size))
        coefficients = _ridge_regression(design, targets, trust, ridge)
        self._level, self._coefficients = totals[0, VALUE] + coefficients[0], np.zeros(used.shape)
        self._coefficients[used] = coefficients[1:]

        ridge = np.repeat([0.0, RIDGE[0], RIDGE[2]], [1, size, size])
        self._readings = _ridge_regression(_squares(z), totals[:, READINGS], trust, ridge)

    def standardised(self, points: np.ndarray) -> np.ndarray:
        return (self.space.straightened(points)[0] - self._centre) @ self._whitener

    def __call__(self, points: np.ndarray) -> np.ndarray:
        z = self.standardised(points)
        polynomial = np.einsum("pi,pi->p", _powers(z, slopes=False)[0] @ self._coefficients, z)
        return self._level + polynomial - np.square(_beyond(z)).sum(axis=1)

    def readings(self, points: np.ndarray) -> np.ndarray:
        """[point, field of Reading], summed over the tape."""
        return _squares(self.standardised(points)) @ self._readings

    def objective(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """As `find_mode` takes it."""
        to_z = self.space.straightened(point)[1][:, None] * self._whitener
        quadratic = self._coefficients[1 : 1 + len(point)]
        values, vectors = np.linalg.eigh(-quadratic - quadratic.T)
        curvature = to_z @ (vectors * np.maximum(values, 0)) @ (to_z @ vectors).T
        return self(point[None])[0], to_z @ self._slopes(self.standardised(point[None]))[0], curvature

    def misses(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """[node, axis]: the error of the gradient in z. A constant one would move the mean as many sd."""
        return self._gradients(nodes, totals) - self._slopes(self.standardised(nodes))

    @property
    def skew(self) -> np.ndarray:
        """[axis]: the coefficient of z_i³."""
        return np.diag(self._coefficients[1 + len(self.space) :])

    def _gradients(self, nodes: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return totals[:, SCORES] / self.space.straightened(nodes)[1] @ self._root.T

    def _slopes(self, z: np.ndarray) -> np.ndarray:
        powers, slopes = _powers(z)
        through_powers = (slopes * (z @ self._coefficients.T))[:, 1:]
        return (
            powers @ self._coefficients + through_powers.reshape(len(z), 3, -1).sum(axis=1) - 4 * _beyond(z)
        )


def _powers(z: np.ndarray, slopes: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """[point, power]: 1, then each z, z² and z³, and their derivatives. A term is one of these times a z."""
    near, ones = np.clip(z, -REACH, REACH), np.ones((len(z), 1))
    powers = np.hstack([ones, z, near * near, near * near * near])
    if not slopes:
        return powers, ones
    inside = near * (near == z)
    return powers, np.hstack([0 * ones, np.ones_like(z), 2 * inside, 3 * inside * inside])


def _beyond(z: np.ndarray) -> np.ndarray:
    """Far from its nodes a polynomial could rise to anything, so it is bent down by the square of this."""
    return 2 * (z - np.clip(z, -WALL, WALL))


def _squares(z: np.ndarray) -> np.ndarray:
    return np.hstack([np.ones((len(z), 1)), z, np.square(np.clip(z, -REACH, REACH))])


def _ridge_regression(
    design: np.ndarray, targets: np.ndarray, trust: np.ndarray, ridge: np.ndarray
) -> np.ndarray:
    """`design` is [node, ..., term], and `targets` has its leading axes."""
    weighed = (design.T * trust).T.reshape(-1, len(ridge))
    wanted = (targets.T * trust).T.reshape(len(weighed), *targets.shape[design.ndim - 1 :])
    gram = weighed.T @ weighed
    gram += np.diag(ridge + 1e-12 * np.diag(gram))
    return np.linalg.solve(gram, weighed.T @ wanted)
