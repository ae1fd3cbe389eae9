"""The filter and smoother at known parameters, against oracles."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nsmm_jax as nj
from nsmm_jax.lattice.filter import named
from nsmm_jax.lattice.value_filter import ValueFilter
from tests import oracles

TICK = 1 / 16
WEIGHTS = dict(zip(("alpha", "beta", "gamma", "delta"), oracles.CLUSTERING, strict=True))


def fit(seconds, prices, tolerance=0.1, clustering=oracles.CLUSTERING, **fixed):
    trades = oracles.frame(seconds, np.asarray(prices) * TICK)
    return nj.fit(trades, "nsmm", tick=TICK, clustering=clustering, fixed=fixed, tolerance=tolerance)


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def filter_and_node(seconds, prices, weights=WEIGHTS, **params):
    tape = nj.arrays(oracles.frame(seconds, np.asarray(prices) * TICK), tick=TICK)
    node = {name: np.float64(value) for name, value in sorted((weights | params).items())}
    return ValueFilter(tape.model, tape.trades, node), node


def totals(filter, node, cell):
    """The log-likelihood, and its scores."""
    readings, scores = filter.sums({name: value[None] for name, value in node.items()}, cell)
    return readings[0, :, 0].sum(), scores[0].sum(axis=0)


def log_likelihood(seconds, prices, cells, narrow=1.0, **params):
    """Extrapolated from `cells` a tick and half as many, with the windows' margins scaled by `narrow`."""
    filter, node = filter_and_node(seconds, prices, **params)
    filter.slack[:] = narrow
    fine, coarse = (totals(filter, node, cell)[0] for cell in (1 / cells, 2 / cells))
    return fine + (fine - coarse) / 3


def test_every_path_of_four_trades():
    seconds, prices, params = [0, 40, 40, 100], [720, 722, 721, 724], {"mu": 0.0, "sigma": 0.32, "rho": 0.2}
    dense = oracles.Dense(seconds, prices, cells=4, beyond=13)
    kernels, emissions = dense.kernels(0.0, 0.32), dense.emissions(0.2)
    first, tied, last = np.array(list(itertools.product(range(len(dense.value)), repeat=3))).T
    start = emissions[720][0, first] / emissions[720].sum()
    paths = start * kernels[40][first, tied] * emissions[722][0, tied] * emissions[721][0, tied]
    paths *= kernels[60][tied, last] * emissions[724][0, last]

    filter, node = filter_and_node(seconds, prices, **params)
    sums = named(filter.trace(node, 1 / 4)[0])
    # Freezing σx over a gap is an error of about the price's relative change, 4 / 720.
    assert sums.log_likelihood.sum() == pytest.approx(np.log(paths.sum()), abs=4 / 720)
    assert 724 + sums.offset[-1] == pytest.approx(paths @ dense.value[last] / paths.sum(), abs=4 / 720)


@pytest.mark.parametrize("mu", [0.0, 15.0])
def test_a_two_dollar_stock_against_the_exact_lognormal_kernel(mu):
    seconds, prices, _ = oracles.draw(1, 110, 32.3, 1.5, 0.15, [0, 100, 300])
    expected = oracles.dense_log_likelihood(seconds, prices, mu, 1.5, 0.15, cells=16)[0]
    # The kernel leaves out a step's skewness, 3 × 0.9% here. Over n steps that has an sd of skew √(n / 6).
    assert log_likelihood(seconds, prices, 16, mu=mu, sigma=1.5, rho=0.15) == pytest.approx(
        expected, abs=0.027 * np.sqrt(73 / 6)
    )


def test_filtered_and_smoothed_laws_on_a_two_dollar_stock():
    seconds, prices, _ = oracles.draw(2, 60, 32.3, 1.5, 0.15, [0, 100, 300])
    result = fit(seconds, prices, mu=0.0, sigma=1.5, rho=0.15)
    dense = oracles.Dense(seconds, prices, round(1 / result.posterior.accuracy.cell))
    values, laws = result.values(), dense.smooth(0.0, 1.5, 0.15)
    for name, spread, law in zip(("filtered", "smoothed"), ("spread", "spread_smoothed"), laws, strict=True):
        mean = law @ dense.value
        expected = [
            mean,
            np.sqrt(law @ dense.value**2 - mean**2),
            2 * np.sum(law * np.abs(dense.value - prices[:, None]), 1),
        ]
        found = values[[name, f"{name}_sd", spread]].to_numpy().T / TICK
        # The skewness that the kernel leaves out is 0.03, and a spread is twice a distance.
        np.testing.assert_allclose(found, expected, atol=0.03)

    law = result.distribution(30)
    expected = np.interp(law["value"] / TICK, dense.value, laws[0][30], left=0)
    assert np.abs(law["probability"] - expected).sum() < 0.01


@pytest.mark.parametrize("jump", [12, 45])
def test_a_jump_is_explained_by_tails_far_below_1e_minus_30(jump):
    seconds, prices, _ = oracles.draw(3, 60, 7200.0, 0.06, 0.2, [15, 30])
    prices[30:] += jump
    expected = oracles.dense_log_likelihood(seconds, prices, 0.0, 0.06, 0.2, cells=4)[0]
    assert expected < -110 - 2 * jump
    # σx differs by jump / 7200 between the two ends of the jump, and its cost goes as 1 / (σx)².
    tolerance = 0.02 + abs(expected) * jump / 7200 / 10
    assert log_likelihood(seconds, prices, 4, mu=0, sigma=0.06, rho=0.2) == pytest.approx(
        expected, abs=tolerance
    )


def test_a_halt_and_a_bad_print():
    seconds, prices, _ = oracles.draw(4, 60, 720.0, 0.32, 0.2, [0, 30, 60])
    seconds[30:] += 7200
    prices[30:] += 20
    prices[10] -= 41
    expected = oracles.dense_log_likelihood(seconds, prices, 0.0, 0.32, 0.2, cells=8)[0]
    # The halt's step of 2.8% is skewed, which the kernel leaves out.
    assert log_likelihood(seconds, prices, 8, mu=0, sigma=0.32, rho=0.2) == pytest.approx(expected, abs=0.05)


def test_a_print_whose_probability_underflows_costs_exactly_its_distance():
    seconds, prices, _ = oracles.draw(5, 40, 720.0, 0.32, 0.2, [30])
    near, far = prices.copy(), prices.copy()
    near[20], far[20] = 801, 801 + 1600
    results = [log_likelihood(seconds, tape, 8, mu=0, sigma=0.32, rho=0.2) for tape in (near, far)]
    assert results[1] - results[0] == pytest.approx(1600 * np.log(0.2), abs=1e-3)


def test_a_window_that_is_too_narrow_is_widened():
    seconds, prices, _ = oracles.draw(6, 200, 720.0, 0.32, 0.2, [0, 15, 60])
    planned, squeezed = (
        log_likelihood(seconds, prices, 32, narrow, mu=0, sigma=0.32, rho=0.2) for narrow in (1, 0.25)
    )
    # Widening stops once the edges hold 0.03 in all, and a few times that lies beyond them.
    assert squeezed == pytest.approx(planned, abs=0.15)


def test_the_kalman_limit():
    """When a step is far wider than the noise, only the noise's variance matters."""
    sigma, rho, gap = 3.0, 0.3, 100
    seconds, prices, _ = oracles.draw(7, 200, 2400.0, sigma, rho, [gap], weights=(0.0,) * 4)
    noise, mean, expected = 1 / 12 + rho * (1 + rho) / (1 - rho) ** 2, np.log(prices[0]), 0.0
    variance, step = noise / prices[0] ** 2, sigma**2 * gap / oracles.YEAR
    for price in prices[1:]:
        mean, variance = mean - step / 2, variance + step
        total, surprise = variance + noise / price**2, np.log(price) - mean
        expected -= (np.log(2 * np.pi * total) + surprise**2 / total) / 2 + np.log(price)
        mean, variance = mean + variance / total * surprise, variance * (1 - variance / total)
    result = log_likelihood(
        seconds, prices, 2, weights=dict.fromkeys(WEIGHTS, 0.0), mu=0, sigma=sigma, rho=rho
    )
    # With σx frozen midway, each day's total is off by about half its log return.
    assert result == pytest.approx(expected, abs=0.01 + abs(np.log(prices[-1] / prices[0])))


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), split=st.integers(2, 98))
def test_days_are_independent(seed, split):
    seconds, prices, _ = oracles.draw(seed, 100, 720.0, 0.32, 0.2, [0, 5, 30])
    seconds[split:] += 86_400
    prices[split:] += 160
    parts = [slice(None), slice(split), slice(split, None)]
    both, *days = (
        log_likelihood(seconds[part], prices[part], 8, mu=0, sigma=0.32, rho=0.2) for part in parts
    )
    assert both == pytest.approx(sum(days), abs=2e-3)


def test_smoothing_is_calibrated_across_blocks():
    trades = nj.simulate(seed=8, days=1, trades_per_day=12_000, sigma=0.9)
    values = nj.fit(trades, "nsmm", fixed=trades.attrs["truth"]).values()
    for name in ("filtered", "smoothed"):
        scores = (values[name] - trades["value"]) / values[f"{name}_sd"]
        # Some 2,000 independent errors give the mean square an sd of 0.035.
        assert np.mean(scores**2) == pytest.approx(1, abs=0.14)
    assert values["smoothed_sd"].mean() < 0.8 * values["filtered_sd"].mean()


@pytest.mark.parametrize(("price", "size"), [(720.0, 150), (32.3, 150), (720.0, 4500)])
def test_scores_are_the_derivatives(price, size):
    """The longest tape is so slow that it is one run of several pages, with a remote print on the way."""
    sigma = 0.02 if size > 150 else 200 / price
    seconds, prices, _ = oracles.draw(9, size, price, sigma, 0.2, [0, 2, 5])
    prices[100] += 70
    filter, node = filter_and_node(seconds, prices, mu=1.0, sigma=sigma, rho=0.2)
    for name, score in zip(filter.model.parameter_names, totals(filter, node, 1 / 8)[1], strict=True):
        step = 1e-4 * node[name]
        up, down = (totals(filter, node | {name: node[name] + sign * step}, 1 / 8)[0] for sign in (1, -1))
        # The level at which σx is frozen moves with the parameters, by a small part of a tick.
        assert score == pytest.approx((up - down) / (2 * step), rel=2e-3, abs=0.03)


def test_pieces_and_excerpts_read_what_one_pass_reads():
    seconds, prices, _ = oracles.draw(10, 5000, 720.0, 0.5, 0.2, [0, 2, 8])
    filter, node = filter_and_node(seconds, prices, mu=0.0, sigma=0.5, rho=0.2)
    nodes = {name: value[None] for name, value in node.items()}
    running = np.append(0, named(filter.trace(node, 1 / 4)[0]).log_likelihood.cumsum())
    np.testing.assert_allclose(
        filter.log_likelihood(nodes, 1 / 4)[0].cumsum(), running[filter.ends], atol=1e-3
    )
    spans = [(0, 50), (1000, 1100), (4900, 5000)]
    found = filter.excerpt(spans).log_likelihood(nodes, 1 / 4)[0]
    # An excerpt's lead-in is one memory, after which some e^-3 of a fresh start is left.
    np.testing.assert_allclose(found, np.diff(running[spans])[:, 0], atol=0.05)
