"""Guessed markets, each date's own hours, and the time in which a market is closed."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import clean_trades, market_named, prepare


def joined(*frames):
    return pd.concat(frames).sort_values("time", ignore_index=True)


@pytest.mark.parametrize("per_day", [60, 1_500])
@pytest.mark.parametrize(
    "hours", [(10, 18.5), (10, 17), (9, 17.5), (8, 16.5), (9.25, 15.5), (7, 13), (10, 15)]
)
@pytest.mark.parametrize("zone", [None, "UTC+03:00", "Asia/Kolkata"])
def test_a_foreign_day_loses_no_trade_and_no_time(make_tape, per_day, hours, zone):
    frame = make_tape(per_day, 3, "2019-07-03", hours=hours)
    clean = clean_trades(frame.assign(time=frame["time"].dt.tz_localize(zone)))
    assert clean["time"].tolist() == frame["time"].tolist()
    tape = prepare(clean)
    assert tape.opens.sum() == 3
    if per_day > 1_000 and (zone or hours != (10, 15)):  # those hours could be a part of New York's
        assert (tape.market.opens_at / 3_600, tape.market.closes_at / 3_600) == hours


def test_a_day_like_new_yorks_is_not_cut_on_its_holiday(make_tape):
    assert len(clean_trades(make_tape(days=3, start="2019-07-03"))) == 900


@pytest.mark.parametrize(
    ("halves", "name"),
    [
        (((9.5, 12), (13, 16)), "09:30-12:00,13:00-16:00"),
        (((9.5, 11.5), (13, 15)), "09:30-11:30,13:00-15:00"),
        (((9.5, 11.62), (12.37, 16)), "us_stocks"),  # a halt
    ],
)
def test_a_lunch_break_is_found(make_tape, halves, name):
    tape = prepare(joined(*(make_tape(800, 1, hours=half) for half in halves)))
    assert tape.market == market_named(name)
    assert tape.seconds.sum() == pytest.approx(tape.market.session_seconds, rel=0.01)


def test_a_session_across_midnight_on_a_distant_clock(make_tape):
    assert prepare(make_tape(500, 3, "2019-05-14", hours=(-1, 5))).market.name == "23:00-05:00"


@pytest.mark.parametrize(("date", "hours"), [("2024-11-01", 5), ("2024-11-05", 5.5)])
def test_each_date_has_its_own_hours(make_tape, date, hours):
    tape = prepare(make_tape(20, 1, date, hours=(13, 15)), market="XTKS")
    assert tape.market.session_seconds == hours * 3_600


@pytest.mark.parametrize("market", [None, "us_stocks"])
@pytest.mark.parametrize(("start", "close"), [("2019-05-13", 16), ("2019-11-29", 13)])
def test_closed_time_does_not_count(make_tape, market, start, close):
    regular = make_tape(2_000, 1, start, hours=(9.5, close))
    outside = [make_tape(40, 1, start, hours=hours, seed=1) for hours in ((4, 9.5), (close + 0.02, 20))]
    frame = joined(regular, *outside)
    tape = prepare(frame, market=market)
    assert len(tape) == 2_080
    assert tape.seconds.sum() == pytest.approx(prepare(regular).seconds.sum())
    np.testing.assert_array_equal(np.flatnonzero(~tape.opens), np.arange(41, 2_040))
    assert "80 of the trades are outside" in tape.notes[0]
    assert len(clean_trades(frame, market=market, outliers=False)) == 2_000


def test_a_tape_of_the_closed_market_keeps_its_time(make_tape):
    assert prepare(make_tape(300, 1, hours=(7, 9)), market="us_stocks").seconds.sum() > 7_000


def test_an_ordinary_us_tape_needs_no_calendar():
    code = """import sys, pandas as pd; from nsmm_jax.data import prepare, clean_trades
frame = pd.DataFrame({"time": pd.date_range("2019-05-13 09:30", periods=390, freq="min"), "price": 45.01})
prepare(clean_trades(frame)); sys.exit("exchange_calendars" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("days", "hours", "name"),
    [(5, (10, 14.75), "10:00-14:45"), (5, (10, 15.5), "us_stocks"), (1, (10, 14.75), "us_stocks")],
)
def test_short_days_within_new_yorks_are_another_markets_or_get_a_note(days, hours, name):
    offsets = np.add.outer(24 * np.arange(days), np.linspace(*hours, 400)).ravel()
    times = pd.Timestamp("2025-03-03") + pd.to_timedelta(offsets, unit="h")
    tape = prepare(pd.DataFrame({"time": times, "price": 10 + 0.01 * (np.arange(len(times)) % 3)}))
    assert tape.market.name == name
    assert f"suggest the market {name!r}" in tape.notes[-1]
