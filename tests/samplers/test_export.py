import warnings

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.runtime.precision import float64
from nsmm_jax.samplers.arviz_adapter import arviz
from nsmm_jax.samplers.export import pointwise, replicates

GROUPS = "posterior", "prior", "log_prior", "log_likelihood", "posterior_predictive", "observed_data"
TRADES = nj.simulate(seed=0, days=2, trades_per_day=200).drop(columns="value")


@pytest.fixture(scope="module")
def fits():
    return {name: nj.fit(TRADES, name) for name in ("nsmm", "book")}


@pytest.fixture(scope="module")
def exported(fits):
    return {name: fit.to_arviz(400) for name, fit in fits.items()}


def test_the_groups_hold_the_fit_its_prior_and_its_tape(fits, exported):
    for name, data in exported.items():
        assert all(data[group].data_vars for group in GROUPS)
        for row in ("sigma", "spread"):
            mean, sd = fits[name].summary().loc[row, ["mean", "sd"]]
            assert float(data.posterior[row].mean()) == pytest.approx(mean, abs=4 * sd / 20)
            assert float(data.posterior[row].std()) == pytest.approx(sd, rel=0.2)
        np.testing.assert_allclose(data.observed_data["price"], TRADES["price"])
        assert data.posterior_predictive["change"].shape == (4, 100, 400)
    prior = exported["nsmm"].prior
    assert stats.kstest(prior["rho"].values.ravel(), stats.uniform(0, 0.999).cdf).pvalue > 1e-3
    assert stats.kstest(prior["delta"].values.ravel(), stats.beta(1, 4).cdf).pvalue > 1e-3


@float64
def test_stretches_and_trades_sum_to_the_likelihood_of_each_draw(fits):
    fit = fits["nsmm"]
    stretches, trades = (fit.to_arviz(100, by).log_likelihood["price"] for by in ("stretch", "trade"))
    assert (stretches.shape, trades.shape) == ((4, 25, 200), (4, 25, 398))
    np.testing.assert_allclose(stretches.sum("stretch"), trades.sum("trade"), atol=0.02)
    draw = fit.draws(100).iloc[0].to_dict()
    assert float(stretches[0, 0].sum()) == pytest.approx(
        nj.fit(TRADES, "nsmm", fixed=draw).log_likelihood, abs=0.3
    )


@float64
def test_a_long_tapes_expansion_gives_the_exact_totals_and_the_same_loo(fits, monkeypatch):
    fit = fits["nsmm"]
    points, ends = fit.space.points(fit.draws(100).to_numpy()), pointwise.stretch_ends(fit.tape, 50)
    exact = pointwise.by_stretch(fit, points, ends)
    monkeypatch.setattr(pointwise, "EXACT_TRADES", 399)
    expanded = pointwise.by_stretch(fit, points, ends)
    assert (exact - expanded).sum(axis=1).std() < 0.1 * exact.sum(axis=1).std()
    loo = [-np.log(np.exp(-each).mean(axis=0)).sum() for each in (exact, expanded)]
    assert loo[1] == pytest.approx(loo[0], abs=1.5)


def test_a_long_tape_shows_a_bounded_part_of_itself():
    assert len(replicates.shown_trades(10**7)) == 40_000


def test_the_workflow_runs_in_arviz_and_the_true_model_wins(exported):
    az, data = arviz(), exported["nsmm"]
    old = az.__version__.startswith("0.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # ArviZ's own, on a few Pareto k and on its use of other libraries
        assert "sigma" in az.summary(data).index
        loo = az.loo(data)
        assert 3 < (loo.p_loo if old else loo.p) < 12  # there are 7 parameters
        assert list(az.compare(exported).index) == ["nsmm", "book"]
        sensitivity = (az.psens if old else az.psense)(data, **{"component" if old else "group": "prior"})
        assert float(sensitivity["sigma"]) < 0.1
        (az.plot_ppc if old else az.plot_ppc_dist)(
            data, var_names=["change"], **{"num_pp_samples" if old else "num_samples": 5}
        )
    pyplot.close("all")


def test_the_book_is_scored_on_prices_alone_so_that_it_compares():
    trades = nj.simulate(seed=0, model="book", days=1, trades_per_day=400, tick=0.01)
    sided, plain = (
        nj.fit(trades, prices_only=hide).to_arviz(100).log_likelihood["price"] for hide in (False, True)
    )
    assert float(sided.sum("stretch").mean()) == pytest.approx(float(plain.sum("stretch").mean()), abs=15)


@pytest.mark.parametrize("options", [{"draws": 10}, {"by": "day"}, {"seed": -1}])
def test_bad_options_are_refused(fits, options):
    with pytest.raises(nj.InputError, match=next(iter(options))):
        fits["book"].to_arviz(**options)
