import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import nsmm_jax as nj
from nsmm_jax.decomposition import decompose, news, pipeline, simulate_quotes
from nsmm_jax.decomposition.windows import Windows, batched

METHODS = ["sharpened", "paper", "references"]
PARTS = ["regular", "surprise", "inventory"]
QUOTES = simulate_quotes(5000, seed=7)


def assert_sound(result):
    components = result.components
    for frame in (
        components,
        result.references,
        result.devolatilised(),
        result.windows.select_dtypes("number"),
    ):
        assert np.isfinite(frame.to_numpy(float)).all()
    assert np.abs(components[PARTS].sum(axis=1) - components["log_price"]).max() < 1e-13
    assert components[PARTS[1:]].abs().max().max() <= 3 * np.ptp(components["log_price"])


@given(st.integers(33, 4000), st.sampled_from(METHODS), st.booleans(), st.sampled_from([0.0, 1e-5, 1e-3]))
def test_components_cover_every_tick_and_add_up(ticks, method, causal, noise_sd):
    quotes = simulate_quotes(ticks, seed=ticks, noise_sd=noise_sd).set_axis(np.arange(ticks) * 3)
    result = decompose(quotes, method=method, causal=causal)
    assert result.components.index.equals(quotes.index)
    assert np.allclose(
        np.exp(result.components["log_price"]), (quotes["bid"] + quotes["ask"]) / 2, rtol=1e-14
    )
    assert_sound(result)


@given(st.integers(33, 3000), st.integers(32, 700), st.sampled_from([Windows.centred, Windows.trailing]))
def test_cutting_and_joining_gives_the_series_back(ticks, size, layout):
    windows, series = layout(ticks, size), np.sqrt(np.arange(ticks))
    assert np.array_equal(windows.join(windows.served(series, np.arange(len(windows.starts)))), series)


@pytest.mark.parametrize("noise", [0.4, 1.0, 2.5, 6.0])
@pytest.mark.parametrize(("jump", "decay"), [(12, 0.9), (40, 0.7)])
def test_the_default_recovers_known_parts_better_than_the_references(noise, jump, decay):
    quotes = simulate_quotes(30 * 1024, seed=11, noise_sd=noise * 1e-5, jump_sd=jump * 1e-5, decay=decay)
    result = decompose(quotes)
    for part in ("inventory", "surprise"):
        ours, reference = result.components[part], result.references[part]
        assert ours.corr(quotes[part]) > reference.corr(quotes[part])
        assert (ours - quotes[part]).std() < (reference - quotes[part]).std()


@pytest.mark.parametrize(("causal", "share"), [(False, 1 - 1 / np.sqrt(17)), (True, (9 - np.sqrt(17)) / 8)])
def test_inventory_comes_close_to_the_kalman_bound(causal, share):
    """For noise of twice a step's sd, `share` is the part of its variance that the best estimate explains."""
    quotes = simulate_quotes(60 * 1024, seed=12, noise_sd=2e-5, jump_rate=0)
    found = decompose(quotes, causal=causal).components["inventory"]
    assert found.corr(quotes["inventory"]) ** 2 == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_names_and_signs_hold_in_every_window(method):
    result = decompose(simulate_quotes(30 * 1024, seed=13, noise_sd=2e-5), method=method)
    window = np.arange(30 * 1024) // 1024
    for part in ("inventory", "surprise"):
        assert result.components[part].groupby(window).corr(result.references[part]).min() > 0


@pytest.mark.parametrize("causal", [False, True])
def test_errors_are_no_larger_at_the_seams(causal):
    quotes = simulate_quotes(200 * 1024, seed=14, noise_sd=3e-5, jump_rate=0)
    error = decompose(quotes, causal=causal).components["regular"] - quotes["regular"]
    for series in (error, error.diff()):
        by_place = (series[2048:] ** 2).groupby(np.arange(198 * 1024) % 1024 // 16).mean()
        assert by_place.max() < 1.25 * by_place.median()  # five standard errors


def test_references_are_the_papers():
    result = decompose(QUOTES, method="references", decay=0.8)
    true_price = result.references["true_price"].to_numpy()
    average = true_price[0] + lfilter([0.2], [1, -0.8], true_price - true_price[0])
    assert np.allclose(result.references["surprise"], true_price - average, rtol=0, atol=1e-14)
    assert np.allclose(result.components["regular"], average, rtol=0, atol=1e-14)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("known", [33, 100, 1024, 1025, 1100, 3333])
def test_the_causal_mode_uses_no_later_tick(method, known):
    def outputs(quotes):
        result = decompose(quotes, method=method, causal=True)
        frames = [result.components, result.references, result.devolatilised(), result.events()]
        return [frame.loc[: known - 1] for frame in frames]

    other_future = pd.concat([QUOTES[:known], simulate_quotes(20_000, seed=8, noise_sd=1e-3)[known:]])
    for changed in (QUOTES[:known], other_future):
        for ours, theirs in zip(outputs(QUOTES), outputs(changed), strict=True):
            pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_the_default_does_look_ahead():
    assert decompose(QUOTES[:3000]).components.iloc[-1].ne(decompose(QUOTES).components.iloc[2999]).any()


def awkward_prices():
    generator, ticks = np.random.default_rng(15), np.arange(4000)
    walk = np.exp(1e-4 * np.cumsum(generator.standard_normal(4000)))
    return {
        "flat": np.ones(4000),
        "flat stretch": np.where((ticks > 700) & (ticks < 3300), walk[700], walk),
        "no noise": walk,
        "ramp": np.exp(1e-5 * ticks),
        "one step": 1 + 0.01 * (ticks > 2000),
        "bounce": 1 + 0.01 * (ticks % 2),
        "rare moves": 20 + 0.01 * np.cumsum(generator.choice([-1, 0, 1], 4000, p=[0.01, 0.98, 0.01])),
        "misplaced point": np.where(ticks == 1500, 100, 1) * walk,
        "sudden noise": walk * np.exp(1e-2 * generator.standard_normal(4000) * (ticks > 2100)),
    }


@pytest.mark.parametrize("name", awkward_prices())
@pytest.mark.parametrize("causal", [False, True])
def test_awkward_series_give_finite_answers(name, causal):
    for method in METHODS:
        result = decompose(awkward_prices()[name], method=method, causal=causal)
        assert_sound(result)
        assert not any(table.isna().any().any() for table in result.tables().values())


def test_a_flat_series_is_all_regular():
    result = decompose(np.full(100, 2.0))
    assert not result.components[["surprise", "inventory"]].any().any()
    assert "too flat" in str(result)


def test_a_weekend_move_is_regular_and_changes_nothing_else():
    def after_weekend(factor):
        quotes = QUOTES.copy()
        quotes.loc[2500:, "time"] += pd.Timedelta(days=2)
        quotes.loc[2500:, ["bid", "ask"]] *= factor
        return decompose(quotes).components[["surprise", "inventory"]]

    assert np.allclose(after_weekend(1.0), after_weekend(1.05), rtol=0, atol=1e-10)


def test_crossed_quotes_and_unconverged_windows_are_reported():
    result = decompose(QUOTES.rename(columns={"bid": "ask", "ask": "bid"}), ica_steps=1)
    assert result.to_dict()["not_converged"] == [0, 1, 2, 3, 4]
    assert "did not converge" in str(result)
    assert "Crossed quotes, whose midpoints were used: 5,000" in str(result)


@pytest.mark.parametrize(
    ("quotes", "options", "message"),
    [
        (QUOTES[:31], {}, "longer period"),
        (QUOTES.assign(bid=QUOTES["bid"].mask(QUOTES.index == 9, 0)), {}, "position 9"),
        (QUOTES.assign(ask=np.nan), {}, "positive number"),
        (QUOTES[:32], {"causal": True}, "longer period"),
        (QUOTES[::-1], {}, "out of order"),
        (QUOTES.assign(time=1), {}, "to_datetime"),
        (QUOTES.drop(columns="ask"), {}, "Name the columns"),
        (QUOTES.assign(symbol=QUOTES.index % 2), {}, "one symbol"),
        ("quotes.csv", {}, "read_quotes"),
        (QUOTES, {"max_gap": "1ms"}, "raise it"),
        (QUOTES, {"max_gap": "soon"}, "duration"),
        (QUOTES, {"method": "fastica"}, "'paper' or"),
        (QUOTES, {"window": 8}, "window"),
        (QUOTES, {"decay": -0.9}, "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(quotes, options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.decompose(quotes, **options)


def test_the_payrolls_release_is_the_largest_news_in_real_quotes(real_data):
    result = decompose(nj.read_quotes(real_data / "fx/eurusd_2014.csv.gz"))
    assert_sound(result)
    largest = result.events().nlargest(1, "score").iloc[0]
    assert (largest["kind"], f"{largest['time']:%m-%d %H:%M}") == ("news", "05-02 12:30")


def test_windows_in_step_as_on_an_accelerator_give_the_same_answer(monkeypatch, accelerator):
    expected = decompose(QUOTES).components
    monkeypatch.setattr(pipeline, "analyse", batched(news.analyse))
    with accelerator():
        pd.testing.assert_frame_equal(decompose(QUOTES).components, expected, rtol=0, atol=1e-12)
