import json

import numpy as np
import pandas as pd
import pytest
from numpyro import distributions as dist
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.cli import main
from nsmm_jax.experiments.pooling import hierarchy
from nsmm_jax.experiments.pooling.hierarchy import Law, solve_hierarchy
from nsmm_jax.experiments.pooling.parameters import normal_likelihood
from nsmm_jax.runtime.precision import float64

WHOLE = nj.simulate(seed=0, days=5, trades_per_day=400).drop(columns="value")
TRADES = pd.concat([WHOLE[:1600], WHOLE[1600:1625]])  # the last day is thin
NSMM = {"model": "nsmm", "fixed": {"mu": 0.0}, "clustering": (0.1, 0.08, 0.15, 0.3)}


def test_the_hierarchy_matches_dense_normal_algebra():
    estimates, sds, prior = np.array([0.3, -0.5, 0.9, 0.1]), np.array([0.1, 0.4, 0.8, 0.05]), Law(0.2, 1.5)
    weights, means, squares = [], [], []
    for tau in hierarchy.TAU_SCALE * prior.sd * hierarchy.TAUS[:, 0]:
        shared = prior.sd**2 + tau**2 * np.eye(4)
        gain = shared @ np.linalg.inv(total := shared + np.diag(sds**2))
        likelihood = stats.multivariate_normal(np.full(4, prior.mean), total).pdf(estimates)
        weights.append(likelihood * tau * stats.halfcauchy(scale=hierarchy.TAU_SCALE * prior.sd).pdf(tau))
        means.append(prior.mean + gain @ (estimates - prior.mean))
        squares.append(means[-1] ** 2 + np.diag(shared - gain @ shared))
    mean, square = (np.average(each, axis=0, weights=weights) for each in (means, squares))
    np.testing.assert_allclose(
        solve_hierarchy(estimates, sds**-2, prior).pooled, [mean, np.sqrt(square - mean**2)]
    )


def test_a_well_measured_outlier_keeps_its_value_and_an_unmeasured_group_takes_the_others():
    found = solve_hierarchy(np.array([0.0] * 18 + [1.2, 5.0]), np.array([400.0] * 19 + [0.0]), Law(0.0, 2.0))
    assert found.pooled.mean[-2:] == pytest.approx([1.2, 1.2 / 19], abs=0.06)


@float64
def test_a_likelihood_is_the_same_whatever_prior_it_was_fitted_under():
    fits = [nj.fit(TRADES[:400], priors={"sigma": dist.LogNormal(at, 0.15)}, **NSMM) for at in (-0.9, -1.4)]
    one, other = (normal_likelihood(fit).loc["sigma"] for fit in fits)
    assert abs(fits[0].posterior.normal.mean[0] - fits[1].posterior.normal.mean[0]) > 0.08
    assert one.estimate == pytest.approx(other.estimate, abs=0.03)


@pytest.mark.parametrize("options", [NSMM, {}])
def test_a_thin_day_borrows_strength(options):
    pooled = nj.pool(TRADES, **options)
    thin, rest = pooled.table.iloc[-1], pooled.table["sigma"].iloc[:-1].mean()
    assert pooled.table["trades"].tolist() == [400] * 4 + [25]
    assert thin.sigma_sd / thin.sigma < 0.7 * thin.sigma_alone_sd / thin.sigma_alone
    assert abs(thin.sigma - rest) < abs(thin.sigma_alone - rest)
    assert pooled.population.loc["sigma", "low"] < rest < pooled.population.loc["sigma", "high"]
    assert len(nj.plots.plot_pooling(pooled).axes) == 3


def test_symbols_of_different_prices_pool_from_a_column_or_a_dict():
    frames = {"A": TRADES[:400], "B": TRADES[400:800].assign(price=TRADES["price"] * 2)}
    pooled = nj.pool(pd.concat([frame.assign(symbol=name) for name, frame in frames.items()]))
    pd.testing.assert_frame_equal(pooled.table, nj.pool(frames).table)
    assert pooled.table.spread["B"] / pooled.table.spread["A"] == pytest.approx(2, rel=0.2)


def test_a_day_that_cannot_be_fitted_is_named():
    pooled = nj.pool(TRADES[:801])
    assert len(pooled.table) == 2
    assert "Left out 1999-07-08" in pooled.notes()[-2]


@pytest.mark.parametrize(
    ("trades", "options", "message"),
    [
        (TRADES[:400], {}, "two days"),
        (TRADES, {"by": "week"}, "by must"),
        (TRADES, {"by": "symbol"}, "several"),
        (TRADES, {"rounds": 1}, "rounds"),
        ({"A": TRADES[:1]}, {}, "A: "),
    ],
)
def test_what_cannot_be_pooled_is_refused(trades, options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.pool(trades, **options)


def test_the_command_pools_symbols_and_writes_their_names_as_text(tmp_path, capsys):
    TRADES[:800].assign(symbol=["=A"] * 400 + ["B"] * 400).to_csv(tmp_path / "both.csv", index=False)
    assert (
        main(
            [
                "pool",
                str(tmp_path / "both.csv"),
                "--by",
                "symbol",
                "--table",
                str(tmp_path / "t.csv"),
                "--json",
            ]
        )
        == 0
    )
    assert set(json.loads(capsys.readouterr().out)["groups"]) == {"=A", "B"}
    assert "\n=A" not in (tmp_path / "t.csv").read_text()
