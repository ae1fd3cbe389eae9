import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax.data import frames, market_named, prepare
from nsmm_jax.runtime.errors import InputError


def trades(*times, **columns):
    return pd.DataFrame({"time": pd.to_datetime(list(times), format="ISO8601"), "price": 45.01, **columns})


def test_days_restart_and_no_row_is_dropped():
    tape = prepare(trades("2019-05-13 09:30", "2019-05-13 12:45", "2019-05-13 16:00", "2019-05-14 09:30:01"))
    assert tape.seconds.tolist() == [0, 11_700, 11_700, 0]
    assert tape.opens.tolist() == [True, False, False, True]
    assert tape.day.tolist() == [0, 0, 0, 1]
    assert tape.time_of_day.tolist() == pytest.approx([0, 0.5, 1, 1 / 23_400])
    assert tape.market.year_seconds == 252 * 23_400


def test_joined_days_cut_out_nights_weekends_and_the_rest_of_a_half_day():
    tape = prepare(
        trades("2019-11-27 15:59", "2019-11-29 09:31", "2019-11-29 12:58", "2019-12-02 09:30:05"),
        join_days=True,
    )
    assert tape.seconds.tolist() == [0, 120, 12_420, 125]
    assert tape.opens.tolist() == [True, False, False, False]


def test_sorting_is_stable_and_leaves_the_users_frame_alone():
    frame = trades("2019-05-13 11:00", "2019-05-13 10:00", "2019-05-13 11:00", note=list("abc")).set_axis(
        [7, 8, 7]
    )
    before = frame.copy()
    tape = prepare(frame)
    assert list(zip(tape.frame.index, tape.frame["note"], strict=True)) == [(8, "b"), (7, "a"), (7, "c")]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_zoned_times_reach_exchange_time_across_a_clock_change(unit):
    frame = trades("2019-03-08 20:59Z", "2019-03-11 19:59Z", "2019-03-11 19:59:30Z")
    tape = prepare(frame.assign(time=frame["time"].dt.as_unit(unit)))
    assert tape.frame["time"].dt.strftime("%H:%M").tolist() == ["15:59"] * 3
    assert tape.seconds.tolist() == [0, 0, 30]


def test_a_futures_day_runs_through_midnight():
    tape = prepare(trades("2013-09-03 17:00", "2013-09-04 01:00", "2013-09-04 15:00", "2013-09-04 17:01"))
    assert (tape.market.name, tape.day.tolist()) == ("futures", [0, 0, 0, 1])
    assert tape.seconds[1] == 8 * 3_600
    assert "futures" in tape.notes[0]


def test_a_lunch_break_is_not_trading_time():
    tape = prepare(trades("2024-05-13 11:59", "2024-05-13 13:01"), market="XHKG")
    assert (tape.seconds[1], tape.market.session_seconds) == (120, 5.5 * 3_600)


@pytest.mark.parametrize(
    ("hours", "days", "name"),
    [
        ((9.5, 16), 1, "us_stocks"),
        ((4, 20), 2, "us_stocks"),
        ((8, 16.5), 2, "08:00-16:30"),
        ((8.5, 15.25), 1, "08:30-15:15"),
        ((14.5, 21), 2, "14:30-21:00"),
        ((-7, 16), 3, "futures"),
        ((0, 24), 7, "fx"),
        ((0, 24), 2, "crypto"),
    ],
)
def test_the_market_is_read_off_the_times(make_tape, hours, days, name):
    assert prepare(make_tape(1_000, days, hours=hours)).market.name == name


@pytest.mark.parametrize(
    "name", ["us_stocks", "futures", "fx", "crypto", "XLON", "18:00-17:00 America/New_York 250"]
)
def test_a_market_comes_back_from_its_name_and_from_a_pickle(name):
    market = market_named(name)
    assert market_named(market.name) == market == pickle.loads(pickle.dumps(market))


@given(cut=st.integers(1, 58), join_days=st.booleans())
def test_a_batch_gives_what_one_pass_gives(make_tape, cut, join_days):
    frame = make_tape(20, 3, hours=(15.2, 16))
    whole, batch = (
        prepare(rows, tick=0.01, market="us_stocks", join_days=join_days) for rows in (frame, frame[cut:])
    )
    for name in ("price", "seconds", "opens", "time_of_day"):
        np.testing.assert_array_equal(getattr(batch, name)[1:], getattr(whole, name)[cut + 1 :])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame["price"], "must be a pandas DataFrame"),
        (lambda frame: frame.drop(columns="price"), "one column named price"),
        (lambda frame: frame[:0], "empty"),
        (lambda frame: frame[:1], "only one trade"),
        (lambda frame: frame.assign(time=frame["time"].shift()), "missing time"),
        (lambda frame: frame.assign(time=1.0), "not datetimes"),
        (lambda frame: frame.assign(price=frame["price"].shift()), "missing or infinite price"),
        (lambda frame: frame.assign(price=0), "not positive"),
        (lambda frame: frame.assign(price="cheap"), "must hold numbers"),
        (lambda frame: frame.assign(symbol=["A", "B"] * 300), "2 symbols"),
        (lambda frame: frame.assign(price=frame["price"] * 0.98731234), "no tick grid"),
    ],
)
def test_bad_frames_are_refused(make_tape, spoil, message):
    with pytest.raises(InputError, match=message):
        prepare(spoil(make_tape()))


@pytest.mark.parametrize("tick", [0, -1, np.nan, np.inf, 100.0, "0.01", 1 / 16])
def test_impossible_and_plainly_wrong_ticks_are_refused(make_tape, tick):
    with pytest.raises(InputError, match="tick"):
        prepare(make_tape(), tick=tick)


def test_the_size_limit(make_tape, monkeypatch):
    monkeypatch.setattr(frames, "MOST_ROWS", 100)
    with pytest.raises(InputError, match="more than 100 rows"):
        prepare(make_tape())
