"""Finite differences on a star and its corners, against a quadratic whose peak is known."""

import numpy as np
import pytest

from nsmm_jax.posterior.climb import Peak, corners, newton_step, quadratic_through, star


def quadratic(seed, size):
    """A peak, its log density [point, bin] in equal bins, and a star with corners some way off."""
    rng = np.random.default_rng(seed)
    root = np.eye(size) + 0.15 * rng.normal(size=(size, size))
    peak = Peak(rng.normal(size=size), 1e-4 * root @ root.T)

    def binned(points):
        away = points - peak.point
        return np.tile(-np.einsum("pi,ij,pj->p", away, np.linalg.inv(peak.covariance), away) / 20, (10, 1)).T

    start = peak.point + 0.1 * rng.normal(size=size)
    arms = 0.01 * np.linalg.qr(rng.normal(size=(size, size)))[0]
    return peak, binned, arms, np.concatenate([star(start, arms), corners(start, arms)])


@pytest.mark.parametrize("size", [1, 2, 5])
def test_one_newton_step_finds_the_peak_and_its_correlations(size):
    peak, binned, arms, nodes = quadratic(size, size)
    found, _ = newton_step(nodes[0], arms, binned(nodes), np.zeros(2 * size + 1))
    # The least curvature that a step allows is 1e-5 of this one.
    np.testing.assert_allclose(found.point, peak.point, atol=1e-5)
    np.testing.assert_allclose(found.covariance, peak.covariance, atol=1e-8)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_quadratic_is_carried_exactly_to_other_points(size):
    peak, binned, arms, nodes = quadratic(size, size)
    points = star(peak.point, 3 * arms)
    np.testing.assert_allclose(quadratic_through(nodes, binned(nodes), points), binned(points), atol=1e-7)
