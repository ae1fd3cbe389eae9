"""Sums from a sample of the tape, against the filter on all of it."""

import numpy as np
import pytest

import nsmm_jax as nj
from nsmm_jax.lattice.course import Course
from nsmm_jax.lattice.passes import Passes, Query, named
from nsmm_jax.lattice.pieces import SEAM_TOLERANCE
from nsmm_jax.lattice.subsample import can_subsample, subsampled
from nsmm_jax.runtime.precision import float64

SIGMAS = np.array([1, 0.88, 1.12])  # as multiples of the true one


@float64
def prepared(trades):
    """The passes, a query on a fine lattice, and its sums there and on a coarse one."""
    tape = nj.arrays(trades)
    nodes = {name: np.full(3, value) for name, value in trades.attrs["truth"].items()}
    nodes["sigma"] *= SIGMAS
    passes = Passes(Course.planned(tape.model, tape.trades, {name: at[[0, 2]] for name, at in nodes.items()}))
    return passes, Query(nodes, 1 / 4), *passes([Query(nodes, 1 / 4), Query(nodes, 1 / 2)])


@pytest.fixture(scope="module")
def plain():
    return prepared(nj.simulate(seed=3, days=20, trades_per_day=1499))


def estimate(passes, query, coarse, tolerance):
    """The error of the first node's log-likelihood is what counts."""
    signs = named(coarse - coarse[0]).log_likelihood
    return float64(subsampled)(
        passes, [query], coarse, signs, lambda errors: np.linalg.norm(errors[0]), tolerance
    )


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_chosen_bins_read_what_the_whole_tape_reads(plain, share):
    passes, query, fine, _ = plain
    chosen = np.random.default_rng(0).random(len(passes.ends)) < share
    chosen[[0, -1]] = True
    (found,) = float64(passes.at_bins)([query], chosen)
    np.testing.assert_allclose(found, fine[:, chosen], atol=4 * SEAM_TOLERANCE)


@pytest.mark.parametrize("tolerance", [100.0, 8.0, 0.01])
def test_the_error_is_as_reported_and_within_the_tolerance(plain, tolerance):
    passes, query, fine, coarse = plain
    found, error = estimate(passes, query, coarse, tolerance)
    assert (error > 0) == (tolerance > 1)
    assert error <= tolerance
    assert abs(named(found - fine).log_likelihood[0].sum()) < 3.5 * error + 0.01


def test_a_jump_is_never_left_to_the_sample():
    trades = nj.simulate(seed=3, days=20)
    trades.loc[12_345:, "price"] += 2.0
    passes, query, fine, coarse = prepared(trades)
    jump = np.searchsorted(passes.ends, 12_345)
    np.testing.assert_allclose(estimate(passes, query, coarse, np.inf)[0][:, jump], fine[:, jump], atol=0.01)


def test_a_filter_that_remembers_is_not_sampled(plain):
    assert can_subsample(plain[0])
    assert not can_subsample(
        prepared(nj.simulate(seed=1, days=1, trades_per_day=13_000, sigma=0.02, rho=0.6))[0]
    )


def test_only_the_nodes_that_matter_get_the_whole_tape(plain):
    passes, query, fine, coarse = plain
    many = query._replace(params={name: np.tile(values, 4) for name, values in query.params.items()})
    found, error = estimate(passes, many, np.tile(coarse, (4, 1, 1)), 0.01)
    exact = np.abs(found - np.tile(fine, (4, 1, 1))).max(axis=(1, 2)) < 4 * SEAM_TOLERANCE
    assert (error, exact[0], exact.sum()) == (0, True, 8)
