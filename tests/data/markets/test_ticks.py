import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax.data import clean_trades, prepare
from nsmm_jax.runtime.errors import InputError

GRIDS = [(1 / 8, 45), (1 / 16, 45), (1 / 32, 120), (1 / 64, 120), (0.25, 4_000), (0.05, 30), (0.01, 3)]
GRIDS += [
    (0.01, 2_000),
    (0.01, 40_000),
    (0.005, 8),
    (1e-4, 0.4),
    (1e-5, 1.3),
    (1e-8, 2e-5),
    (1.0, 900),
    (5.0, 30_000),
]


@pytest.mark.parametrize(("tick", "price"), GRIDS)
@pytest.mark.parametrize("start", ["1994-05-09", "1999-05-10", "2019-05-13"])
def test_a_long_tape_shows_its_tick_at_any_date(make_tape, tick, price, start):
    frame = make_tape(1_500, start=start, price=price, tick=tick, step=1.5)
    assert prepare(frame).tick == tick
    assert prepare(frame.astype({"price": np.float32})).tick == tick


@given(seed=st.integers(0, 999), era=st.sampled_from([("1994", 1 / 8), ("1999", 1 / 16), ("2019", 0.01)]))
def test_twenty_calm_trades_get_the_tick_of_their_time(make_tape, seed, era):
    assert prepare(make_tape(20, 1, f"{era[0]}-05-10", tick=era[1], step=0.2, seed=seed)).tick == era[1]


@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([20, 200, 3_000]),
    offsets=st.sampled_from([[50], [50, 1, 99, 37]]),
)
def test_sub_penny_prints_neither_change_the_tick_nor_move(make_tape, seed, rows, offsets):
    rng, frame = np.random.default_rng(seed), make_tape(rows, 1, seed=seed)
    frame["price"] = (frame["price"] + (rng.random(rows) < 0.19) * rng.choice(offsets, rows) / 1e4).round(4)
    tape = prepare(frame)
    assert tape.tick == 0.01
    np.testing.assert_array_equal(tape.price, frame["price"])


@pytest.mark.parametrize("rows", [200, 20_000])
def test_odd_eighths_avoided_are_still_eighths(make_tape, rows):
    frame = make_tape(rows // 2, start="1994-03-07", tick=0.25, price=80, step=0.5)
    frame["price"] += (np.random.default_rng(0).random(rows) < 0.01) / 8
    assert prepare(frame).tick == 1 / 8


@pytest.mark.parametrize("tick", [1 / 8, 1 / 16])
@pytest.mark.parametrize("decimals", [2, 3])
@pytest.mark.parametrize("shorten", [np.floor, np.rint])
def test_lost_decimals_are_restored(make_tape, tick, decimals, shorten):
    frame = make_tape(start="1999-05-10", tick=tick)
    tape = prepare(frame.assign(price=shorten(frame["price"] * 10**decimals) / 10**decimals))
    assert tape.tick == tick
    np.testing.assert_array_equal(tape.price, frame["price"])


@pytest.mark.parametrize(("factor", "decimals"), [(1 / 3, 4), (1 / 7, 6), (0.98731, 6)])
def test_adjusted_prices_are_refused_even_when_rounded(make_tape, factor, decimals):
    frame = make_tape(2_000)
    with pytest.raises(InputError, match="adjusted"):
        prepare(frame.assign(price=(frame["price"] * factor).round(decimals)))


def test_a_change_of_tick_is_noticed_and_dated(make_tape):
    eighths = make_tape(days=3, start="1997-06-19", tick=1 / 8)
    sixteenths = make_tape(days=4, start="1997-06-24", tick=1 / 16)
    tape = prepare(pd.concat([eighths, sixteenths]))
    assert tape.tick == 1 / 16
    assert "from 0.125 to 0.0625 on 1997-06-24" in tape.notes[0]

    both = pd.concat([make_tape(start="2001-01-25", tick=1 / 16), make_tape(start="2001-01-29")])
    assert "from 0.0625 to 0.01 on 2001-01-29" in clean_trades(both).attrs["notes"][0]
    with pytest.raises(InputError, match="Fit the two periods apart"):
        prepare(both)


@pytest.mark.parametrize(
    ("tick", "price"), [(0.5, 2_100), (0.005, 42), (0.02, 17), (0.1, 330), (5.0, 12_000)]
)
@pytest.mark.parametrize("share", [0.01, 0.1])
@pytest.mark.parametrize("where", ["midpoint", "anywhere"])
def test_prints_off_the_grid_leave_the_tick(make_tape, tick, price, share, where):
    rng, frame = np.random.default_rng(0), make_tape(1_000, price=price, tick=tick)
    between = 0.5 if where == "midpoint" else rng.random(2_000)
    frame["price"] = (frame["price"] + (rng.random(2_000) < share) * between * tick).round(4)
    assert prepare(frame).tick == tick


def test_half_pennies_are_midpoints_only_in_new_york(make_tape):
    frame = make_tape(300, 1, tick=0.005, step=0.5)
    assert [prepare(frame, market=market).tick for market in ("us_stocks", "09:00-17:30")] == [0.01, 0.005]


def test_one_busy_price_does_not_set_the_tick(make_tape):
    frame = make_tape(2_000, 1, step=0.6)
    frame.loc[200:, "price"] = 45.0  # held at the day's limit
    assert prepare(frame).tick == 0.01


@pytest.mark.parametrize(("edge", "fine", "coarse"), [(1, 1e-4, 0.01), (50, 0.02, 0.05), (3_000, 1, 5)])
def test_the_tick_may_follow_the_price(make_tape, edge, fine, coarse):
    frame = make_tape(1_000)
    value = edge + coarse * (np.linspace(-8, 8, 2_000) + np.random.default_rng(0).normal(0, 0.7, 2_000))
    ticks = np.where(value >= edge, coarse, fine)
    tape = prepare(frame.assign(price=(np.rint(value / ticks) * ticks).round(4)))
    assert (tape.tick, tape.bands) == (coarse, ((0, fine), (edge, coarse)))
    np.testing.assert_array_equal(tape.tick_at(tape.price), np.where(tape.price >= edge, coarse, fine))
    assert prepare(tape.frame[:700], tick=tape.tick).tick == coarse


@pytest.mark.parametrize("price", [0.7, 400, 60_000])
def test_prices_on_no_practical_grid_are_rounded_and_lose_little(make_tape, price):
    value = price * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 2e-4, 600)))
    frame = make_tape().assign(price=value.round(8))
    tape = prepare(frame)
    assert f"rounded to {tape.tick:g}" in tape.notes[-1]
    assert np.abs(tape.price - frame["price"]).max() <= tape.tick / 2
    assert np.diff(tape.price).std() == pytest.approx(np.diff(value).std(), rel=0.01)
    np.testing.assert_array_equal(prepare(frame, tick=tape.tick).price, tape.price)
