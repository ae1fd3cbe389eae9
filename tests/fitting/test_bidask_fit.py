import jax
import numpy as np
import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.data.stretches import even_stretches, tape_rows
from nsmm_jax.lattice.value_filter import ValueFilter

DESIGN = {"days": 2, "trades_per_day": 1500, "price": 20.0, "tick": 0.01}


@pytest.fixture(scope="module")
def trades():
    return nj.simulate(seed=0, model="bidask", **DESIGN)


@pytest.fixture(scope="module")
def fit(trades):
    return nj.fit(trades, "bidask")


def test_the_truth_is_recovered(trades, fit):
    """Fourteen estimates within four sds: a false alarm in a thousand."""
    distance = (trades.price - trades.value).abs()
    truth = trades.attrs["truth"] | {"spread": 2 * distance[distance < 0.1].mean()}
    summary = fit.summary().loc[list(truth)]
    assert (np.abs(summary["mean"] - pd.Series(truth)) < 4 * summary[["sd", "robust_sd"]].max(axis=1)).all()
    assert summary["sd"]["sigma"] < 0.07 * truth["sigma"]


def test_smoothing_is_calibrated_and_beats_filtering(trades, fit):
    values = fit.values()
    errors = {name: values[name] - trades.value for name in ("filtered", "smoothed")}
    assert errors["smoothed"].std() < 0.9 * errors["filtered"].std()
    for name, error in errors.items():
        assert np.sqrt(np.mean(error**2) / np.mean(values[f"{name}_sd"] ** 2)) == pytest.approx(1, abs=0.08)


def test_live_use_remembers_earlier_prices_across_updates(trades):
    fit, later = nj.fit(trades[:1000], "bidask"), trades[1000:1040]
    live = fit.live()
    in_parts = pd.concat([live.update(later[:1]), live.update(later[1:17]), live.update(later[17:])])
    pd.testing.assert_frame_equal(in_parts, fit.live().update(later), rtol=1e-9)


def test_the_lattice_agrees_with_a_dense_filter(fit):
    """A transition matrix over the whole range, with the lognormal density and values as points."""
    trades = {name: column[:80] for name, column in fit.covariates.items()}
    cell, model, params = 1 / 16, fit.model, fit.space.params(fit.posterior.normal.mean)
    value = np.arange(trades["price"].min() - 12, trades["price"].max() + 12, cell) + cell / 2
    with jax.enable_x64(True):
        found = ValueFilter(model, trades, params).trace(params, cell)[0][:, 0].sum()
        params = model.tabulate(params)
        laws = jax.jit(
            lambda rows: model.observation(params, model.annotate(params, rows), value[:, None], cell)
        )
        laws = np.moveaxis(np.asarray(laws(trades)), -1, 0)
        variances = np.asarray(model.move(params, trades, trades["price"]).variance)
    belief, expected = laws[0].sum(axis=0) / laws[0].sum(), 0.0
    for law, variance in zip(laws[1:], variances[1:], strict=True):
        move = np.exp(-np.square(np.log(value / value[:, None]) + variance / 2) / (2 * variance)) / value
        belief = np.einsum("ox,onx->nx", belief @ (move / move.sum(axis=1, keepdims=True)), law)
        expected, belief = expected + np.log(belief.sum()), belief / belief.sum()
    assert found == pytest.approx(expected, abs=0.02)  # the lattice's steps are normal, not lognormal


def test_stretches_open_like_days(trades):
    rows = even_stretches(3000, 3, 100)
    assert rows[:, 0].tolist() == [450, 1450, 2450]
    part = tape_rows(prepare(trades), rows.ravel())
    assert np.flatnonzero(part.opens).tolist() == [0, 100, 150, 200]
    assert not part.seconds[part.opens].any()
    assert even_stretches(70, 3, 100).tolist() == [list(range(70))]
