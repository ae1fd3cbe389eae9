"""One model that uses the whole interface, so that the filter is compiled once."""

import jax
import numpy as np
import pytest
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.fitting.filters import filter_for
from tests import own_models as oracle
from tests.own_models import PARAMS, Everything, everything_tape

FALSE_ALARM = 1e-3


@pytest.fixture(scope="module")
def fit():
    return nj.fit(everything_tape(), Everything(), tick=1 / 16)


def test_the_filter_and_its_scores_match_a_dense_one(fit):
    """The lattice leaves out a step's lognormal skew: about 1e-3 of each trade's score, in either sign."""
    trades, params = fit.tape.frame, {name: np.float64(PARAMS[name]) for name in sorted(PARAMS)}
    expected, means = oracle.dense_filter(trades, PARAMS)
    slopes = [
        (oracle.dense_filter(trades, PARAMS | {k: x * 1.0001})[0] - expected) / 1e-4
        for k, x in PARAMS.items()
    ]
    with jax.enable_x64(True):
        filter = filter_for(fit.model, fit.covariates, params)
        readings, scores = filter.sums(jax.tree.map(np.atleast_1d, params), 1 / 8)
        offsets = filter.trace(params, 1 / 8)[0][:, 2]
    assert readings[..., 0].sum() == pytest.approx(expected, abs=0.03)
    np.testing.assert_allclose(scores[0].sum(axis=0) * [*PARAMS.values()], slopes, atol=0.03)
    np.testing.assert_allclose(offsets + trades["price"] * 16, means[:, 0], atol=0.005)


def test_the_regimes_are_those_of_the_dense_filter():
    trades = everything_tape()
    found = nj.fit(trades, Everything(), tick=1 / 16, fixed=PARAMS).regimes()
    np.testing.assert_allclose(found[1], oracle.dense_filter(trades, PARAMS)[1][:, 1], atol=0.01)
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_simulated_trades_follow_each_law():
    trades = nj.simulate(2, 4, 1500, model=Everything(), **PARAMS)
    within = (trades["time"].diff().dt.total_seconds().between(1e-6, 3600)).to_numpy()
    regime, value, gap = trades["regime"].to_numpy(), trades["value"].to_numpy() * 16, oracle.gaps(trades)
    before, old, random = np.roll(value, 1), np.roll(regime, 1), np.random.default_rng(0)

    sd = PARAMS["sigma"] * PARAMS["ratio"] ** old * np.sqrt(gap)
    z = ((np.log(value / before) - PARAMS["pull"] * gap * np.log(oracle.LEVEL / before))[within]) / sd[within]
    moves = (1 - PARAMS["jumps"]) * stats.norm.cdf(z) + PARAMS["jumps"] * stats.norm.cdf(z / 4)
    away, scale = trades["price"] * 16 - value, PARAMS["scale"] * (1 + regime) * (trades["size"] / 500) ** 0.2
    prices = random.uniform(*(stats.t.cdf((away + edge) / scale, PARAMS["df"]) for edge in (-0.5, 0.5)))

    def rank(happened, chance):
        return random.uniform(np.where(happened, 0, chance), np.where(happened, chance, 1))

    regimes = rank(regime, oracle.switches(PARAMS)[old, 1])[within]
    sides = rank(trades["side"] * away > 0, stats.logistic.cdf(np.abs(away)))
    for ranks in (moves, prices, regimes, sides):
        assert stats.kstest(ranks, "uniform").pvalue > FALSE_ALARM / 4


def test_sigma_is_the_whole_volatility(fit):
    p, summary, gap = fit.draws(), fit.summary(), oracle.gaps(fit.tape.frame)
    wild = (1 - p["stay"]) / (2 - p["stay"] - p["stay"] ** 2)
    variance = p["sigma"] ** 2 * (1 + 15 * p["jumps"]) * (1 - wild + wild * p["ratio"] ** 2)
    pulled = np.square(gap * np.log(oracle.LEVEL / 16 / fit.tape.price)).sum() / gap.sum() * p["pull"] ** 2
    assert summary.at["sigma", "mean"] == pytest.approx(np.sqrt(variance + pulled).mean(), rel=1e-9)
    assert summary.at["sigma_parameter", "mean"] == fit.params["sigma"]


def test_a_replicate_keeps_the_tapes_design(fit):
    first, again, other = (fit.simulate(seed) for seed in (0, 0, 1))
    assert first.equals(again)
    assert first[["time", "size"]].equals(fit.tape.frame[["time", "size"]])
    assert (first["price"] != other["price"]).mean() > 0.5
    assert first["value"].iloc[0] == fit.tape.price[0]
    assert first["value"][19] == first["value"][21]


def test_a_live_filter_reads_the_models_columns(fit):
    last = fit.tape.frame.tail(1)
    later = last.assign(time=last["time"] + np.timedelta64(20, "s"))
    bought, sold = (fit.live().update(later.assign(side=side))["filtered"].item() for side in (1, -1))
    assert bought < sold
    with pytest.raises(nj.InputError, match="no column named 'size'"):
        fit.live().update(later.drop(columns="size"))


def test_a_saved_fit_opens_without_its_class_and_whole_with_it(fit, tmp_path):
    fit.save(tmp_path / "first.nc")
    bare = nj.load(tmp_path / "first.nc")
    assert bare.summary().equals(fit.summary())
    assert bare.draws().equals(fit.draws())
    assert bare.tape.frame.equals(fit.tape.frame)
    with pytest.raises(nj.InputError, match=r"model=Everything\(\)"):
        bare.values()
    bare.save(tmp_path / "again.nc")
    assert nj.load(tmp_path / "again.nc", model=Everything()).values().equals(fit.values())

    class Edited(Everything):
        def side(self, params, trade, value):
            return super().side(params, trade, value + 0.01)

    with pytest.raises(nj.InputError, match="not those that were fitted"):
        nj.load(tmp_path / "first.nc", model=Edited())


def test_a_panel_takes_the_model_and_refits_when_a_column_changes(fit, tmp_path):
    trades = fit.tape.frame.assign(symbol="A")
    first, again, changed = (
        nj.fit_panel(frame, tmp_path, Everything(), tick=1 / 16)
        for frame in (trades, trades, trades.assign(side=1))
    )
    assert first.at[0, "scale"] == pytest.approx(fit.params["scale"])
    assert [each.attrs["reused"] for each in (first, again, changed)] == [0, 1, 0]
