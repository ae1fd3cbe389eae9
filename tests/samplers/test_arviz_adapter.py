import numpy as np
import pytest
from scipy import signal, stats

from nsmm_jax.samplers import arviz_adapter

# Unit variance and an autocorrelation of 0.6, so each draw is worth (1 − 0.6) / (1 + 0.6) of one.
DRAWS = signal.lfilter([0.8], [1, -0.6], np.random.default_rng(0).normal(size=(4, 2000, 30)), axis=1)
ESS = 8000 / 4


def test_the_diagnostics_match_an_autoregressions_theory():
    table = arviz_adapter.diagnose(DRAWS)
    assert table["ess"].mean() == pytest.approx(ESS, abs=4 * table["ess"].sem())
    assert table["mcse"].mean() == pytest.approx(ESS**-0.5, abs=4 * table["mcse"].sem())
    assert table["r_hat"].max() < 1.01
    apart = DRAWS[..., :1] + np.array([0, 0, 0, 1.0])[:, None, None]
    assert arviz_adapter.diagnose(apart)["r_hat"].item() > 1.05


def test_every_statistic_errs_by_about_its_stated_error():
    truths = {"mean": 0, "sd": 1, "5%": stats.norm.ppf(0.05), "50%": 0, "95%": stats.norm.ppf(0.95)}
    scatters = {"mean": 1, "sd": 0.5**0.5, "5%": 2.113, "50%": 1.253, "95%": 2.113}  # a normal law's
    low, high = stats.chi2.interval(0.9999, DRAWS.shape[-1])
    for name, found in arviz_adapter.statistics(DRAWS).items():
        assert low < np.square((found.value - truths[name]) / found.mcse).sum() < high
        assert found.scatter.mean() == pytest.approx(scatters[name], rel=0.06)
