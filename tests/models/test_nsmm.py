import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nsmm_jax as nj
from nsmm_jax.models import NSMM
from nsmm_jax.models.base import nearest_tick
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.value import geometric_brownian
from tests import oracles

FALSE_ALARM = 1e-4
ALPHA, BETA, GAMMA, DELTA = oracles.CLUSTERING


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@jax.jit(static_argnums=0)
def _observation(model, params, price, values):
    tables = model.tabulate(params)
    return model.observation(tables, model.annotate(tables, {"grid_price": price}), values, 0.0)[0, 0, :, 0]


def observation(price, values, rho, steps=oracles.SIXTEENTHS, weights=oracles.CLUSTERING):
    model = NSMM(Hierarchy(steps))
    params = {"sigma": 0.3, "rho": rho, **dict(zip(model.clustering_names, weights, strict=True))}
    params = {name: np.array([value], float) for name, value in params.items()}
    return np.asarray(_observation(model, params, float(price), np.asarray(values, float)))


def test_odd_sixteenths_and_eighths_follow_the_papers_equation_8():
    rho, distance = 0.3, np.arange(121)
    sixteenth = (1 - ALPHA - BETA - GAMMA - DELTA) * (1 - rho) * np.where(distance == 0, 1, rho**distance / 2)
    stays = 1 - ALPHA - BETA - GAMMA
    eighth = (1 - rho) * rho ** (distance - 1.0) * (rho * stays + DELTA * (1 + rho**2)) / 2
    eighth[:2] = (1 - rho) * np.array([stays + DELTA * rho, (rho * stays + DELTA * (2 + rho**2)) / 2])
    np.testing.assert_allclose(observation(721, 721 + distance, rho), sixteenth, rtol=1e-12)
    np.testing.assert_allclose(observation(722, 722 - distance, rho), eighth, rtol=1e-12)


@given(
    steps=st.sampled_from([(16, 8, 4, 2), (10, 5), (25, 5), ()]),
    price=st.integers(1000, 1100),
    rho=st.sampled_from([0.0, 0.05, 0.5, 0.95]),
    shares=st.lists(st.floats(0, 0.25), min_size=4, max_size=4),
)
def test_observation_is_noise_then_clustering_on_any_hierarchy(steps, price, rho, shares):
    weights, rounded = tuple(shares[: len(steps)]), price + np.arange(-60, 61)
    expected = oracles.price_probability(price, rounded, rho, steps, weights)
    np.testing.assert_allclose(
        observation(price, rounded + 0.49, rho, steps, weights), expected, 1e-11, 1e-16
    )


def test_prices_have_total_probability_one():
    values = 720 + np.linspace(-8, 8, 121)
    total = sum(observation(price, values, 0.4) for price in range(660, 781))
    np.testing.assert_allclose(total, 1, atol=1e-12)


def test_sampled_prices_follow_the_density():
    model, count = NSMM.for_tick(1 / 16), 100_000
    params = {
        "mu": 0.0,
        "sigma": 0.0,
        "rho": 0.3,
        "alpha": ALPHA,
        "beta": BETA,
        "gamma": GAMMA,
        "delta": DELTA,
    }
    prices = np.asarray(model.sample(jax.random.key(0), params, {"gap": np.ones(count)}, 724.8)[1], int)
    expected = np.array([oracles.price_probability(price, 725, 0.3) for price in range(690, 760)]) * count
    seen, common = np.bincount(prices - 690, minlength=70), expected > 10
    pooled = [np.append(counts[common], count - counts[common].sum()) for counts in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > FALSE_ALARM


def test_value_moves_as_a_geometric_brownian_motion():
    move, law = geometric_brownian(0.4, 0.5, np.full(20_000, 0.25)), stats.norm((0.4 - 0.125) / 4, 0.25)
    steps = np.asarray(move.sample(jax.random.key(1)))
    assert stats.kstest(steps, law.cdf).pvalue > FALSE_ALARM
    np.testing.assert_allclose(move.log_prob(steps), law.logpdf(steps), atol=1e-12)


@pytest.mark.parametrize(
    ("tick", "steps"),
    [(1 / 16, (16, 8, 4, 2)), (1 / 8, (8, 4, 2)), (0.01, (10, 5)), (1e-4, (10, 5)), (0.05, (2,)), (0.03, ())],
)
def test_default_hierarchies(tick, steps):
    assert Hierarchy.for_tick(tick).steps == steps


def test_mean_displacement_on_sixteenths():
    np.testing.assert_allclose(Hierarchy.for_tick(1 / 16).mean_move(), [4, 3.5, 1.5, 0.5])


def test_half_ticks_round_either_way_whatever_their_parity():
    clock = np.random.default_rng(0).uniform(size=4000)
    for half in (100.5, 101.5):
        ups = int(np.sum(nearest_tick(np.full(4000, half), clock) > half))
        assert stats.binomtest(ups, 4000).pvalue > FALSE_ALARM


def test_simulation_is_seeded_and_on_the_grid():
    first, again, other = (nj.simulate(seed, days=2, tick=0.01, clustering=(0.1, 0.2)) for seed in (3, 3, 4))
    assert first.equals(again)
    assert not first["price"].equals(other["price"])
    assert first["price"].equals(first["price"].round(2))
    assert first["time"].is_monotonic_increasing
    assert first.attrs["truth"] == {"mu": 0, "sigma": 0.32, "rho": 0.2, "alpha": 0.1, "beta": 0.2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sigma": 32}, "fractions"),
        ({"sigma": float("nan")}, "sigma must be"),
        ({"rho": 1.0}, "rho must be"),
        ({"clustering": (0.5, 0.4, 0.3, 0.2)}, "sum to 1.4"),
        ({"clustering": (-0.1, 0, 0, 0)}, "alpha must be"),
        ({"tick": 0.01, "clustering": oracles.CLUSTERING}, "takes 2 clustering"),
        ({"hierarchy": (10, 4)}, "multiple of the next"),
        ({"volatility": 0.3}, "no 'volatility'"),
        ({"days": 0}, "days must be"),
        ({"days": 5000, "trades_per_day": 10**6}, "trades_per_day must be"),
        ({"price": -1}, "below the price"),
        ({"days": 1, "price": 0.25}, "to zero"),
        ({"model": "roll"}, "no model 'roll'"),
    ],
)
def test_impossible_simulations_are_refused(arguments, message):
    with pytest.raises(nj.InputError, match=message):
        nj.simulate(**arguments)


@pytest.mark.parametrize(("rho", "cell"), [(0.3, 2), (0.3, 8), (0.99, 4)])
def test_a_cell_of_several_ticks_has_their_mean_probability(rho, cell):
    model, ticks = NSMM.for_tick(1 / 16), np.arange(512.0, 1024)
    params = model.clustering_params(oracles.CLUSTERING) | {"rho": rho}
    with jax.enable_x64(True):
        tables = model.tabulate({name: np.array([value]) for name, value in params.items()})
        trade = model.annotate(tables, {"grid_price": 724.0})
        found = model.observation(tables, trade, ticks.reshape(-1, cell).mean(axis=1), np.array(cell, float))
    expected = observation(724, ticks, rho).reshape(-1, cell).mean(axis=1)
    np.testing.assert_allclose(np.ravel(found), expected, rtol=1e-10)
