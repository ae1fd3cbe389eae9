import dataclasses

import numpy as np
import pytest

import nsmm_jax as nj
from nsmm_jax.experiments.crosscheck.controls import CONTROLS
from nsmm_jax.experiments.crosscheck.result import CrossCheck
from nsmm_jax.runtime.precision import float64
from nsmm_jax.samplers.arviz_adapter import arviz
from nsmm_jax.samplers.path.chains import PathChains
from tests.windows import OPTIONS, SIZE, TAPE, WINDOW, checked


def with_samples(**changes):
    compared = checked().window()
    return dataclasses.replace(compared, samples=dataclasses.replace(compared.samples, **changes))


def test_filter_and_mcmc_agree_on_converged_chains():
    check = checked()
    assert check.agrees is True
    assert list(check.table.index) == ["sigma", "rho"]
    assert {"filter_mean", "filter_sd", "mcmc_mean", "mcmc_sd", "mcse", "ess", "r_hat"} <= {*check.table}
    for table in (check.table, check.values):
        assert table[["ess", "ess_tail"]].min(axis=None) >= 400
        assert table["r_hat"].max() < 1.01
        assert table.notna().all(axis=None)
    assert check.count == 2 * 5 + SIZE


@pytest.mark.parametrize("control", CONTROLS)
def test_a_filter_that_is_wrong_on_purpose_fails(control):
    compared = checked().window()
    broken = dataclasses.replace(compared, fit=float64(CONTROLS[control])(compared.fit))
    assert CrossCheck((broken,)).verdict == "disagree"


def test_half_a_standard_deviation_in_one_parameter_is_seen():
    draws = checked().window().samples.draws
    shifted = with_samples(draws=draws | {"rho": draws["rho"] + draws["rho"].std() / 2})
    assert CrossCheck((checked().window(), shifted)).verdict == "disagree"


def test_stuck_or_diverging_chains_never_agree():
    samples = checked().window().samples
    stuck = with_samples(draws=samples.draws | {"rho": np.full_like(samples.draws["rho"], 0.2)})
    for compared in (stuck, with_samples(divergences=samples.divergences + 1)):
        assert CrossCheck((checked().window(), compared)).verdict == "not converged"


def test_windows_are_spread_over_the_tape_and_too_few_draws_are_no_agreement():
    check = nj.crosscheck(TAPE, windows=2, length=SIZE, most_draws=25, tolerance=0.3, **OPTIONS)
    assert (check.verdict, check.agrees) == ("not converged", False)
    assert list(check.windows.index) == [0, SIZE]
    assert list(check.values.loc[SIZE, "price"]) == list(TAPE["price"][SIZE:])
    assert check.limit > checked().limit
    assert "most_draws" in repr(check)


def test_a_seed_fixes_the_draws():
    ours = checked().window().samples.draws["sigma"][:, :32]
    same, other = (
        nj.mcmc(WINDOW, method="path", seed=seed, most_draws=32, tolerance=0.3, **OPTIONS) for seed in (0, 1)
    )
    np.testing.assert_array_equal(same.draws["sigma"], ours)
    assert not np.isin(other.draws["sigma"], ours).any()


@float64
def test_thinning_keeps_evenly_spaced_draws_of_the_same_chains():
    compared = checked().window()
    chains = PathChains(nj.arrays(WINDOW, tick=1 / 16), compared.fit.space, [0, 0])
    chains.extend(32, least_kept=32)
    thinned = chains.extend(128, least_kept=32)
    np.testing.assert_array_equal(thinned["value"], compared.samples.value[:, 3:128:4])


def test_the_default_model_is_checked_on_its_likelihood_and_each_window_is_reported():
    lines = []
    check = nj.crosscheck(TAPE, windows=2, length=SIZE, most_draws=25, tolerance=0.3, report=lines.append)
    assert check.window().samples.method == "lattice"
    assert [line.split(",")[0] for line in lines] == ["Window 1 of 2", "Window 2 of 2"]
    assert all("not converged" in line for line in lines)
    with pytest.raises(nj.InputError, match="no continuous path"):
        nj.crosscheck(TAPE, method="path")


def test_nuts_on_the_lattice_finds_the_posterior_of_the_path():
    ours, theirs = nj.mcmc(WINDOW, most_draws=48, **OPTIONS), checked().window().samples.table
    assert ((ours.table["mean"] - theirs["mean"]).abs() < 4 * np.hypot(ours.table.mcse, theirs.mcse)).all()


def test_both_posteriors_are_arviz_objects():
    both = checked().to_arviz()
    assert both["mcmc"].posterior["value"].sizes["trade"] == SIZE
    assert both["mcmc"].sample_stats["diverging"].dtype == bool
    for side, data in both.items():
        summary, row = arviz().summary(data, var_names=["sigma"], kind="stats"), checked().table.loc["sigma"]
        assert float(summary["mean"].item()) == pytest.approx(row[f"{side}_mean"], abs=0.01)  # it rounds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gibbs"}, "'path' or 'lattice'"),
        ({"control": "none"}, "'coarse_lattice' or 'wrong_clock'"),
        ({"ess": 100}, "from 400"),
        ({"ess": 1_000_000}, "memory"),
        ({"seed": -1}, "seed"),
        ({"windows": 3, "length": SIZE}, "from 1 to 2"),
        ({"length": 2}, "3 to"),
        ({"model": "roll"}, "roll"),
        ({"chains": 8}, "chains"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.crosscheck(TAPE, **OPTIONS | options)
