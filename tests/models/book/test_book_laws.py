"""The law of trades against SciPy's distributions, every path of a tiny tape, and its own sampler."""

import itertools

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from nsmm_jax.models.book import forward, laws, sampler
from nsmm_jax.models.book.history import history
from nsmm_jax.models.book.memory import Memory
from nsmm_jax.models.book.parameters import parameters
from nsmm_jax.models.book.passes import BLOCK, filter_sides

PARAMS = {name: each.example for name, each in parameters(True).items()}
PARAMS |= {
    "bounce": 1.4,
    "bounce_size": -0.1,
    "inside": 0.15,
    "sweep": 0.3,
    "off_grid": 0.05,
    "unstated": 0.3,
    "misstated": 0.1,
}
OF_PRICES = {name: PARAMS[name] for name in parameters(False)}


@pytest.fixture(autouse=True)
def in_float64():
    with jax.enable_x64(True):
        yield


def covariates(price, side=0.0, seed=0, day=10**9):
    rng, count = np.random.default_rng(seed), len(price)
    opens = np.arange(count) % day == 0
    gap = rng.exponential(3e-6, count) * (rng.random(count) < 0.7) * ~opens
    trades = {"price": np.array(price, float), "gap": gap, "opens": opens, "size": rng.lognormal(5, 1, count)}
    trades["side"] = np.broadcast_to(side, count).astype(float)
    return trades | history(trades, Memory())


def chance(p, trade, old, new):
    """One trade's probability, told as a story and with SciPy's laws."""
    stated = {0: 1 - p["misstated"], 1: p["misstated"] / 2, -1: p["misstated"] / 2}
    if new:
        stated = {0: p["unstated"], new: 1 - p["misstated"], -new: p["misstated"]}
        stated = {side: x * (1 - p["unstated"]) if side else x for side, x in stated.items()}
    if trade["opens"]:
        return stated[trade["side"]] * ((1 - p["inside"]) / 2 if new else p["inside"])
    gap, change, activity = trade["log_gap"], trade["change"], trade["activity"]
    half = p["bounce"] * np.exp(p["bounce_activity"] * activity + p["bounce_size"] * trade["log_size"])
    burst, still = expit(logit(p["burst"]) - 0.55 * gap), expit(logit(p["still"]) - 0.25 * gap)
    goes_on = 0.0
    if new == old and change == 0:
        goes_on = 1 - p["sweep"] * abs(new)
    elif new == old and new * change > 0 and change % 1 == 0:
        goes_on = p["sweep"] * np.diff(stats.lomax(3, scale=p["stride"] * half).cdf(abs(change) - [1, 0]))[0]
    inside = expit(logit(p["inside"]) + 0.8 * (old == 0))
    side = (1 - inside) * {1: p["same_side"], 0: 0.5, -1: 1 - p["same_side"]}[old * new] if new else inside
    sticks, target = still, 0.0
    if new != old:
        sticks, target = still * p["revisit"] * ((new - old) * trade["way_back"] > 0), trade["way_back"]
    news = p["news"] * trade["before"] * np.sqrt(trade["usual_gap"]) / stats.logistic.std()
    news *= np.exp(p["news_gap"] * gap + p["news_activity"] * activity)
    scale = np.sqrt(news**2 + (p["scatter"] * half) ** 2 * (0.1 if new == old else 1) + 0.003)
    edges = change - half * (new - (1 - p["impact"]) * old) + np.array([-0.5, 0.5])
    below = (1 - p["fat_tail"]) * stats.logistic.cdf(edges / scale)
    below += p["fat_tail"] * stats.t.cdf(edges / scale / 3, 4)
    between = p["off_grid"] if new else p["off_grid_inside"]
    moved = np.diff(below)[0] * (between if trade["between"] else 1 - between)
    fresh = side * (sticks * (change == target) + (1 - sticks) * moved)
    return stated[trade["side"]] * (burst * goes_on + (1 - burst) * fresh)


def test_the_filter_matches_a_sum_over_every_path_of_sides():
    trades = covariates([900, 903, 900, 900, 898, 899.5, 931, 930], [1, 0, -1, 0, -1, 0, 1, 1], day=6)
    rows = [{name: column[t] for name, column in trades.items()} for t in range(8)]
    table = np.array([[[chance(PARAMS, row, a, b) for b in (1, 0, -1)] for a in (1, 0, -1)] for row in rows])
    paths = np.array(list(itertools.product(range(3), repeat=9)))
    weights = np.cumprod(table[np.arange(8), paths[:, :-1], paths[:, 1:]], axis=1) / 3
    found = filter_sides(PARAMS, trades)
    assert found.log_likelihood.sum() == pytest.approx(np.log(weights[:, -1].sum()), abs=1e-9)
    for t in range(8):
        sides = np.bincount(paths[:, t + 1], weights[:, t]) / weights[:, t].sum()
        np.testing.assert_allclose(found.sides[t].sum(0), sides, atol=1e-10)


def test_scores_are_the_likelihoods_derivatives():
    rng = np.random.default_rng(1)
    trades = covariates(900 + rng.integers(-3, 4, 300).cumsum() / 2, rng.integers(-1, 2, 300), day=100)
    scores = filter_sides(PARAMS, trades).scores.sum(0)
    for score, (name, value) in zip(scores, PARAMS.items(), strict=True):
        up, down = (
            filter_sides(PARAMS | {name: value + h}, trades).log_likelihood.sum() for h in (1e-6, -1e-6)
        )
        assert score == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-5), name


def test_blocks_join_exactly_and_a_bad_print_keeps_a_finite_likelihood():
    price = 900 + np.random.default_rng(2).integers(-2, 3, BLOCK + 300).cumsum()
    price[500] *= 1000
    trades = covariates(price, 1.0)
    found = filter_sides(PARAMS, trades)
    assert np.isfinite(found.scores).all()
    whole = float(jax.jit(forward.log_likelihood)(PARAMS, trades))
    assert found.log_likelihood.sum() == pytest.approx(whole, rel=1e-12)


def test_the_sampler_draws_from_the_density():
    """Ranks of each drawn (side, change) in its own law are uniform. False alarms: 1 in 1,000."""
    count = 4000
    clock = covariates(np.ones(count), day=1000)
    path = jax.jit(sampler.sample)(jax.random.key(0), OF_PRICES, clock, 900.0)
    trades = covariates(path["price"], day=1000)
    changes = np.arange(-60, 60.5, 0.5)

    def at(change):
        between = (trades["before"] + change) % 1 != 0
        return laws.transitions(
            OF_PRICES, trades | {"change": change + 0 * trades["change"], "between": between}
        )

    index = (1 - np.asarray(path["side"])).astype(int)
    law = np.asarray(jax.jit(jax.vmap(at))(changes))[:, np.roll(index, 1), :, np.arange(count)]
    follows = ~trades["opens"]
    np.testing.assert_allclose(law.sum((1, 2))[follows], 1, atol=2e-3)  # the tails beyond 60 ticks
    rng, change = np.random.default_rng(0), np.searchsorted(changes, trades["change"].clip(-60, 60))
    by_change, by_side = (law, 3 * change + index), (law.transpose(0, 2, 1), len(changes) * index + change)
    for cells, drawn in (by_change, by_side):
        cells = cells.reshape(count, -1)
        ranks = (cells.cumsum(1) - rng.random((count, 1)) * cells)[np.arange(count), drawn]
        assert stats.kstest(ranks[follows], "uniform").pvalue > 5e-4
