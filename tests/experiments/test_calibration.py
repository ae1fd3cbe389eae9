import dataclasses

import pytest
from numpyro.distributions import Uniform
from scipy import stats

import nsmm_jax as nj

REPLICATES = 24


@pytest.fixture(scope="module")
def calibration():
    return nj.calibrate(REPLICATES, seed=0, trades_per_day=700, priors={"rho": Uniform(0.1, 0.3)})


def test_truths_come_from_the_priors_and_rank_uniformly(calibration):
    truths = calibration.estimates.query("quantity == 'rho'")["truth"]
    assert stats.kstest(truths, stats.uniform(0.1, 0.2).cdf).pvalue > 0.001
    assert calibration.calibrated is True
    assert {"mu", "sigma", "rho", "alpha", "psi", "value"} <= {*calibration.ranks}


def test_a_posterior_that_is_two_sd_off_is_caught(calibration):
    rows = calibration.estimates
    shifted = stats.norm.cdf(stats.norm.ppf(rows["rank"]) + 2 * (rows["quantity"] == "sigma"))
    broken = dataclasses.replace(calibration, estimates=rows.assign(rank=shifted))
    assert list(broken.uniformity().query("not uniform").index) == ["sigma"]
    assert "NOT uniform" in broken.headline()


def test_the_rank_plot_counts_every_replicate(calibration):
    figure = nj.plots.plot_calibration(calibration, bins=6)
    assert [axes.lines[0].get_ydata()[::2].sum() for axes in figure.axes] == [REPLICATES] * 10


def test_it_takes_one_design():
    with pytest.raises(nj.InputError, match="one design"):
        nj.calibrate(sigma=[0.2, 0.3])
