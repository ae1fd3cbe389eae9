"""Cutting a tape into pieces changes nothing, on the cores or on an accelerator."""

import numpy as np
import pytest

import nsmm_jax as nj
from nsmm_jax.lattice import pieces
from nsmm_jax.lattice.course import Course
from nsmm_jax.lattice.passes import Passes, Query
from nsmm_jax.runtime.precision import float64


@float64
def filtered(trades, cell, whole=False):
    """[node, bin, field of Reading] at the true parameters, and the seams that held."""
    tape = nj.arrays(trades, tick=1 / 16)
    nodes = {name: np.full(2, float(value)) for name, value in trades.attrs["truth"].items()}
    passes = Passes(Course.planned(tape.model, tape.trades, nodes))
    passes.seams = passes.seams[: 0 if whole else None]
    return passes([Query(nodes, cell)])[0], passes.seams


@pytest.mark.parametrize(("sigma", "forgets"), [(0.8, True), (0.004, False)])
def test_pieces_are_joined_unless_the_filter_forgets(sigma, forgets):
    trades = nj.simulate(seed=1, days=1, trades_per_day=9000, sigma=sigma)
    found, seams = filtered(trades, 1 / 8)
    assert bool(len(seams)) == forgets
    np.testing.assert_allclose(found, filtered(trades, 1 / 8, whole=True)[0], atol=pieces.SEAM_TOLERANCE)


def test_in_lockstep_the_readings_are_the_same(accelerator, monkeypatch):
    monkeypatch.setattr(pieces, "LANES", 4)
    monkeypatch.setattr(pieces, "FEWEST_LANES", 2)
    monkeypatch.setattr(pieces, "WIDEST", 32)
    calls, filter_pieces = [], pieces.filter_pieces
    monkeypatch.setattr(pieces, "filter_pieces", lambda *given: calls.append(1) or filter_pieces(*given))
    trades = nj.simulate(
        seed=2, days=2, trades_per_day=1300, price=6.0, sigma=2.0, rho=0.05, clustering=(0, 0)
    )
    trades.loc[700:, "price"] += 2.0  # too wide for lockstep, so that piece is left to the cores
    with accelerator():
        found, seams = filtered(trades, 1 / 2)
    assert len(calls) >= 2
    assert len(seams) >= 8
    np.testing.assert_allclose(found, filtered(trades, 1 / 2, whole=True)[0], atol=pieces.SEAM_TOLERANCE)


def test_no_result_depends_on_how_the_pieces_are_dealt_to_the_cores(monkeypatch):
    trades, found = nj.simulate(seed=1, days=2, trades_per_day=5003), []
    for count in (1, 3, 64):
        monkeypatch.setattr(pieces, "cores", lambda count=count: count)
        found.append(filtered(trades, 1 / 2)[0])
    np.testing.assert_array_equal(found[1:], found[:1] * 2)
