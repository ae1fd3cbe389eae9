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
EXP_ERROR = 3e-11  # of the quick exponential in `observation`
ALPHA, BETA, GAMMA, DELTA = oracles.CLUSTERING


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@jax.jit(static_argnums=0)
def _observation(model, params, price, values):
    tables = model.tabulate(params)
    trade = model.annotate(tables, {"grid_price": price[None]})
    stated = model.price(params, {}, values).log_prob(price)
    return model.observation(tables, trade, values[:, None], 0.0)[0, 0, :, 0], stated


def observation(price, values, rho, steps=oracles.SIXTEENTHS, weights=oracles.CLUSTERING):
    model = NSMM(Hierarchy(steps))
    params = {"sigma": 0.3, "rho": rho, **dict(zip(model.clustering_names, weights, strict=True))}
    quick, stated = _observation(model, params, float(price), np.asarray(values, float))
    np.testing.assert_allclose(quick, np.exp(stated), rtol=EXP_ERROR, atol=1e-16)
    return np.asarray(quick)


def test_odd_sixteenths_and_eighths_follow_the_papers_equation_8():
    rho, distance = 0.3, np.arange(121)
    sixteenth = (1 - ALPHA - BETA - GAMMA - DELTA) * (1 - rho) * np.where(distance == 0, 1, rho**distance / 2)
    stays = 1 - ALPHA - BETA - GAMMA
    eighth = (1 - rho) * rho ** (distance - 1.0) * (rho * stays + DELTA * (1 + rho**2)) / 2
    eighth[:2] = (1 - rho) * np.array([stays + DELTA * rho, (rho * stays + DELTA * (2 + rho**2)) / 2])
    np.testing.assert_allclose(observation(721, 721 + distance, rho), sixteenth, rtol=EXP_ERROR)
    np.testing.assert_allclose(observation(722, 722 - distance, rho), eighth, rtol=EXP_ERROR)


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
        observation(price, rounded + 0.49, rho, steps, weights), expected, EXP_ERROR, 1e-16
    )


def test_prices_have_total_probability_one():
    values = 720 + np.linspace(-8, 8, 121)
    total = sum(observation(price, values, 0.4) for price in range(660, 781))
    np.testing.assert_allclose(total, 1, atol=EXP_ERROR)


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
    prices = np.asarray(
        model.sample(
            jax.random.key(0), params, {"gap": np.ones(count), "opens": np.zeros(count, bool)}, 724.8
        )[1],
        int,
    )
    expected = np.array([oracles.price_probability(price, 725, 0.3) for price in range(690, 760)]) * count
    seen, common = np.bincount(prices - 690, minlength=70), expected > 10
    pooled = [np.append(counts[common], count - counts[common].sum()) for counts in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > FALSE_ALARM


def test_value_moves_as_a_geometric_brownian_motion():
    move, law = geometric_brownian(0.4, 0.5, np.full(20_000, 0.25)), stats.norm((0.4 - 0.125) / 4, 0.25)
    steps = np.asarray(move.at(np.random.default_rng(1).normal(size=20_000), 0.5, np.zeros(20_000, int)))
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
