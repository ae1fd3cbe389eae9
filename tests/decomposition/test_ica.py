import jax
import numpy as np
import pytest
from sklearn.decomposition import FastICA

from nsmm_jax.decomposition import ica
from nsmm_jax.runtime.precision import float64

TICKS = 2000
compiled = jax.jit(ica.unmix)


@float64
def unmix(inputs, anchor=0.0, steps=200):
    return jax.tree.map(np.asarray, compiled(inputs, np.full(3, anchor), steps))


def sources(generator):
    drawn = np.array([generator.laplace(size=TICKS), generator.random(TICKS), generator.standard_t(5, TICKS)])
    return (drawn - drawn.mean(axis=1, keepdims=True)) / drawn.std(axis=1, keepdims=True)


def leakage(product):
    """The mean share of an output's variance that is not its main source's."""
    return 1 - np.mean(np.max(product**2, axis=1) / np.sum(product**2, axis=1))


def test_it_unmixes_as_well_as_fastica():
    generator, ours, theirs = np.random.default_rng(0), [], []
    for _ in range(40):
        mixing = generator.standard_normal((3, 3))
        mixed = mixing @ sources(generator)
        ours.append(leakage(unmix(mixed).weights @ mixing))
        theirs.append(leakage(FastICA(random_state=0).fit(mixed.T).components_ @ mixing))
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_outputs_keep_the_place_sign_and_units_of_their_inputs():
    units = np.diag([1e3, -1.0, 1e-6])
    mixing = units @ (np.eye(3) + 0.3 * np.roll(np.eye(3), 1, axis=1))
    product = unmix(mixing @ sources(np.random.default_rng(1))).weights @ mixing
    assert np.linalg.solve(units, product) == pytest.approx(np.eye(3), abs=4 / np.sqrt(TICKS))


def test_an_anchor_holds_outputs_near_their_inputs():
    mixed = (np.eye(3) + 0.2) @ sources(np.random.default_rng(2))
    strays = [np.abs(unmix(mixed, anchor).weights - np.eye(3)).max() for anchor in (0.0, 5.0, 1e4)]
    assert strays[0] > strays[1] > 100 * strays[2]


def test_failures_are_reported_and_leave_the_inputs_alone():
    mixed = (np.eye(3) + 0.2) @ sources(np.random.default_rng(3))
    cases = [(mixed, ica.NOT_CONVERGED), (mixed[[0, 0, 1]], ica.DEGENERATE), (0 * mixed, ica.DEGENERATE)]
    for inputs, status in cases:
        network = unmix(inputs, steps=1)
        assert network.status == status
        assert np.array_equal(network.weights, np.eye(3))
