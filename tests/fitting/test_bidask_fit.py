import jax
import numpy as np
import pandas as pd
import pytest
from nsmm_jax.posterior.problem import Problem
from numpyro.distributions import LogNormal

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.data.stretches import even_stretches, tape_rows

DESIGN = {"days": 2, "trades_per_day": 2500, "price": 20.0, "tick": 0.01}


@pytest.fixture(scope="module")
def trades():
    return nj.simulate(seed=0, model="bidask", **DESIGN)


@pytest.fixture(scope="module")
def fit(trades):
    return nj.fit(trades)


def test_auto_takes_the_bidask_model_for_its_own_data_and_says_why(fit):
    assert fit.model.name == "bidask"
    assert (
        "Chose the bidask model: on a sample of 1,536 trades its log Bayes factor over nsmm" in fit.notes()[0]
    )


def test_auto_is_exactly_the_nsmm_on_its_own_data():
    trades = nj.simulate(seed=0, **DESIGN)
    chosen = nj.fit(trades)
    assert "Chose the nsmm model" in chosen.notes()[0]
    pd.testing.assert_frame_equal(chosen.summary(), nj.fit(trades, "nsmm").summary())


def test_auto_takes_the_only_model_with_the_users_parameters(trades):
    assert "only it has rho" in nj.fit(trades[:700], priors={"rho": LogNormal(-1.0, 1.0)}).notes()[0]
    with pytest.raises(nj.InputError, match="no 'kappa'"):
        nj.fit(trades, fixed={"kappa": 1.0})


def test_the_truth_is_recovered(trades, fit):
    """Fourteen estimates within four sds: a false alarm in a thousand."""
    distance = (trades.price - trades.value).abs()
    truth = trades.attrs["truth"] | {"spread": 2 * distance[distance < 0.1].mean()}
    summary = fit.summary().loc[list(truth)]
    assert (np.abs(summary["mean"] - pd.Series(truth)) < 4 * summary[["sd", "robust_sd"]].max(axis=1)).all()
    assert summary["sd"]["sigma"] < 0.05 * truth["sigma"]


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
    cell, model, peak = 1 / 16, fit.model, fit.posterior.normal
    value = np.arange(trades["price"].min() - 12, trades["price"].max() + 12, cell) + cell / 2
    with jax.enable_x64(True):
        found = Problem(fit.space, trades, peak).evaluate([(peak.point[None], cell)])[0][0].sum(axis=0)[0]
        params = model.tabulate(fit.space.params(peak.point[None]))
        laws = jax.jit(
            jax.vmap(lambda row: model.observation(params, model.annotate(params, row), value, cell))
        )
        laws, variances = np.asarray(laws(trades))[..., 0], np.asarray(model.move(params, trades).variance)
    belief, expected = laws[0].sum(axis=0) / laws[0].sum(), 0.0
    for law, variance in zip(laws[1:], variances[1:], strict=True):
        move = np.exp(-np.square(np.log(value / value[:, None]) + variance / 2) / (2 * variance)) / value
        belief = np.einsum("ox,onx->nx", belief @ (move / move.sum(axis=1, keepdims=True)), law)
        expected, belief = expected + np.log(belief.sum()), belief / belief.sum()
    assert found == pytest.approx(expected, abs=0.02)  # the lattice's steps are normal, not lognormal


def test_stretches_open_like_days(trades):
    rows = even_stretches(5000, 3, 100)
    assert rows[:, 0].tolist() == [783, 2450, 4116]
    part = tape_rows(prepare(trades), rows.ravel())
    assert np.flatnonzero(part.opens).tolist() == [0, 100, 150, 200]
    assert not part.seconds[part.opens].any()
    assert even_stretches(70, 3, 100).tolist() == [list(range(70))]


def test_a_long_tape_of_a_frozen_price_gets_the_peak_and_the_sd_of_a_tight_fit(real_data):
    trades = nj.read_trades(real_data / "trades/bac_2013.csv.gz")[:15_000]
    usual, tight = (nj.fit(trades, "bidask", tolerance=each).summary() for each in (0.1, 0.04))
    strong = ["sigma", "continuation", "burst_decay", "bounce"]
    np.testing.assert_array_less((usual["mean"] - tight["mean"]).abs()[strong], 0.35 * tight["sd"][strong])
    np.testing.assert_allclose(usual["sd"][strong], tight["sd"][strong], rtol=0.15)
