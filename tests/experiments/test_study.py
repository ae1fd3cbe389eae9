import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.experiments.study import schedule
from tests import oracles

DESIGN = {"days": 1, "trades_per_day": 700}
REPLICATES = 24


@pytest.fixture(scope="module")
def study():
    return nj.study(REPLICATES, seed=1, **DESIGN)


def test_intervals_cover_and_the_plugin_spread_is_too_low(study):
    summary = study.summary()
    least = stats.binom.ppf(1e-4, REPLICATES, 0.9) / REPLICATES
    assert summary["coverage_90"].drop("spread_plugin").min() >= least
    ratio = (summary["rmse"] / summary["posterior_sd"])[["sigma", "rho", "psi", "value"]]
    assert ratio.between(*np.sqrt(np.array(stats.chi2.interval(0.9998, REPLICATES)) / REPLICATES)).all()
    z = summary["bias"] / summary["bias_mcse"]
    assert z[["sigma", "rho", "value", "spread"]].abs().max() < 4 < -z["spread_plugin"]
    assert summary.notna().all(axis=None)
    assert (study.tracking()["value_rmse"] < study.tracking()["price_rmse"]).all()


def test_the_summary_is_that_of_the_tidy_table(study):
    rows, found = study.estimates.query("quantity == 'rho'"), study.summary().loc["rho"]
    error, inside = rows["mean"] - 0.2, (rows["5%"] < 0.2) & (rows["95%"] > 0.2)
    expected = [
        error.mean(),
        stats.sem(error),
        np.sqrt(np.mean(error**2)),
        inside.mean(),
        stats.sem(inside * 1.0),
    ]
    assert list(found[["bias", "bias_mcse", "rmse", "coverage_90", "coverage_90_mcse"]]) == pytest.approx(
        expected
    )
    assert study.summary(0.5).loc["rho", "coverage_50"] == rows["rank"].between(0.25, 0.75).mean()


def test_a_replicate_is_the_tape_of_its_seed_and_has_the_posterior_of_fit():
    study = nj.study(2, seed=2, fit_clustering="known", **DESIGN)
    ours = study.estimates.query("replicate == 1").set_index("quantity")
    trades = nj.simulate(study.replicates["seed"][1], **DESIGN)
    assert ours.loc["value", "truth"] == pytest.approx(trades["value"].iloc[-1], rel=1e-12)
    assert ours.loc["spread", "truth"] == pytest.approx(2 * (trades["price"] - trades["value"]).abs().mean())
    theirs = nj.fit(trades, "nsmm", clustering=oracles.CLUSTERING).summary().loc[["mu", "sigma", "rho"]]
    columns = ["mean", "sd", "5%", "95%"]
    # The study reads the draws, and the summary their smoothed density.
    assert (ours.loc[theirs.index, columns] - theirs[columns]).div(theirs["sd"], axis=0).abs().max(
        axis=None
    ) < 0.2


def test_a_seed_fixes_the_result_whatever_the_batch_size_and_the_number_of_replicates(study):
    few = nj.study(3, seed=1, batch_size=2, **DESIGN).estimates
    pd.testing.assert_frame_equal(few, study.estimates[: len(few)], check_exact=True)


def test_workers_give_what_threads_give(study, monkeypatch):
    monkeypatch.setattr(schedule, "START_UP", 0.0)
    monkeypatch.setattr(schedule, "cores", lambda: 1)
    few = nj.study(3, seed=1, **DESIGN).estimates
    pd.testing.assert_frame_equal(few, study.estimates[: len(few)], check_exact=True)


def test_replicates_of_several_days_share_a_batch():
    summary = (
        nj.study(4, days=11, trades_per_day=700, fit_clustering="known", tolerance=0.1)
        .summary()
        .loc[["sigma", "rho"]]
    )
    assert (summary["rmse"] < summary["posterior_sd"] * np.sqrt(stats.chi2.ppf(0.9999, 4) / 4)).all()
    assert (summary["posterior_sd"] < 0.01).all()


def test_a_grid_has_every_combination_and_shows_a_wrong_assumption():
    study = nj.study(2, rho=[0.0, 0.4], sigma=np.array([0.3, 0.4]), fixed={"rho": 0.1}, **DESIGN)
    sigma = study.summary().xs("sigma", level="quantity")
    assert list(sigma.index) == [(0, 0.3), (0, 0.4), (0.4, 0.3), (0.4, 0.4)]
    assert list(sigma["truth"]) == pytest.approx([0.3, 0.4, 0.3, 0.4])
    # Noise that the fit may not call noise becomes volatility.
    assert (sigma.loc[0.4, "bias"] > 2 * sigma.loc[0.4, "posterior_sd"]).all()
    line = nj.plots.plot_study(study, ["sigma"]).axes[0].lines[1]
    assert list(line.get_ydata()) == list(sigma.xs(0.3, level="sigma")["bias"])


def test_the_data_may_come_from_another_model():
    study = nj.study(2, model="bidask", fit_model="nsmm", tolerance=0.1, **DESIGN)
    scored = study.summary().dropna().index
    assert list(scored) == ["sigma", "value", "spread", "spread_plugin"]
    assert "has no truth" in repr(study)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 1}, "from 2"),
        ({"replicates": 10**7}, "1,000,000"),
        ({"trades_per_day": 5}, "from 20"),
        ({"sigma": 32}, "0.32, not 32"),
        ({"sigma": []}, "0 designs"),
        ({"sigma": [0.2, 0.2]}, "twice"),
        ({"volatility": 0.3}, "no 'volatility'"),
        ({"fit_model": "auto"}, "auto"),
        ({"fit_clustering": "guess"}, "'joint', 'known'"),
        ({"model": "bidask", "fit_model": "nsmm", "fit_clustering": "known"}, "no clustering weights"),
        ({"batch_size": 0}, "batch_size"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.study(**DESIGN | options)
