import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax.data import audit_trades, clean_trades, match_quotes, read_trades
from nsmm_jax.data.cleaning import rules as cleaning
from nsmm_jax.runtime.errors import InputError


def test_each_rule_counts_its_rows_and_can_be_turned_off(make_tape):
    frame = make_tape().assign(conditions="@ I", correction=0, mine="kept")
    frame["bid"], frame["ask"] = frame["price"] - 0.01, frame["price"] + 0.01
    frame.loc[0, "time"] -= pd.Timedelta(hours=2)
    frame.loc[5, "time"] = pd.NaT
    frame.loc[10, "price"], frame.loc[20, "correction"], frame.loc[30, "conditions"] = 0, 8, "@O"
    frame.loc[[40, 50], "price"] *= 1.03
    frame.loc[50, ["bid", "ask"]] = np.nan
    audit = audit_trades(frame)
    expected = {0: "hours", 20: "corrections", 30: "conditions", 40: "outside_quotes", 50: "outliers"}
    assert audit.removed["rule"].to_dict() == {5: "invalid", 10: "invalid", **expected}
    assert audit.tables()["removed"]["trades"].to_dict() == {
        "invalid": 2,
        **dict.fromkeys(expected.values(), 1),
    }
    pd.testing.assert_frame_equal(audit.trades, frame.drop(audit.removed.index))
    for row, rule in expected.items():
        assert row in clean_trades(frame, **{rule: False, "outliers": False}).index
    assert 30 in clean_trades(frame, conditions="@IO").index


def test_holidays_half_days_and_clock_changes():
    kept = ["2019-11-01 19:59", "2019-11-04 20:59", "2019-11-27 14:30", "2019-11-29 17:59"]
    shut = ["2019-11-01 20:30", "2019-11-04 14:29", "2019-11-28 16:00", "2019-11-29 18:01"]
    frame = pd.DataFrame({"time": pd.to_datetime(kept + shut, utc=True), "price": 45.01})
    assert clean_trades(frame, market="us_stocks").index.tolist() == [0, 1, 2, 3]


def test_another_exchanges_calendar_and_lunch():
    times = pd.to_datetime(["2024-05-13 11:00", "2024-05-13 12:30", "2024-05-13 15:00", "2024-05-15 11:00"])
    assert clean_trades(pd.DataFrame({"time": times, "price": 45.0}), market="XHKG").index.tolist() == [0, 2]


def test_a_rule_that_would_leave_nothing_says_so(make_tape):
    with pytest.raises(InputError, match="conditions=False"):
        clean_trades(make_tape().assign(conditions="T"))
    early = clean_trades(make_tape(hours=(7, 9)), market="us_stocks")
    assert "No row is in the regular hours" in early.attrs["notes"][0]


@given(
    seed=st.integers(0, 999), grid=st.sampled_from([(2.5, 16, 16), (45, 16, 16), (45, 8, 8), (2.5, 100, 10)])
)
def test_heavy_noise_clustering_and_jumps_are_not_bad_prints(make_tape, seed, grid):
    price, per_unit, round_step = grid
    rng, frame = (
        np.random.default_rng(seed),
        make_tape(1_500, price=price, tick=1 / per_unit, step=0.05, seed=seed),
    )
    ticks = frame["price"] * per_unit + (rng.geometric(0.7, 3_000) - 1) * rng.choice([-1, 1], 3_000)
    ticks += 30 * (frame.index > 700) + 60 * (frame.index >= 1_500)
    ticks = np.where(rng.random(3_000) < 0.03, np.rint(ticks / round_step) * round_step, np.rint(ticks))
    assert len(clean_trades(frame.assign(price=ticks / per_unit))) == 3_000


@given(
    rows=st.sets(st.integers(0, 599), min_size=1, max_size=5), move=st.sampled_from([0.95, 0.97, 1.03, 10])
)
def test_bad_prints_are_found_anywhere_in_a_day_or_block(make_tape, rows, move):
    frame = make_tape()
    frame.loc[list(rows), "price"] = (frame["price"] * move).round(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cleaning, "BLOCK", 130)
        assert set(audit_trades(frame).removed.index) == rows


def test_bad_quotes_remove_no_good_trade(make_tape):
    frame = make_tape()
    assert len(clean_trades(frame.assign(bid=frame["price"] + 3, ask=frame["price"] + 3.01))) == 600


def test_a_simulated_file_comes_back_whole_on_any_date(tmp_path, make_tape):
    frame = make_tape(days=4, start="2019-11-26").assign(value=lambda tape: tape["price"] + 0.001)
    frame.to_csv(tmp_path / "simulated.csv", index=False)
    pd.testing.assert_frame_equal(read_trades(tmp_path / "simulated.csv"), frame)


MOMENTS = st.builds(
    lambda day, second: pd.Timestamp(2019, 5, day, 10, 0, second), st.integers(13, 14), st.integers(0, 9)
)


@given(
    quoted=st.lists(
        st.tuples(MOMENTS, st.sampled_from("NPQ"), st.integers(0, 6), st.integers(0, 9)), max_size=25
    ),
    traded=st.lists(MOMENTS, max_size=9),
)
def test_matching_agrees_with_a_replay_of_the_venues(quoted, traded):
    quoted = [(pd.Timestamp("2019-05-13 09:59"), "N", 1, 9), *sorted(quoted, key=lambda quote: quote[0])]
    traded = [pd.Timestamp("2019-05-13 10:00"), *traded]
    expected = []
    for moment in traded:
        standing = {
            venue: (bid, ask) for at, venue, bid, ask in quoted if at < moment and at.day == moment.day
        }
        firm = [(bid, ask) for bid, ask in standing.values() if not bid > ask > 0]
        bids, asks = ([quote[side] for quote in firm if quote[side]] for side in (0, 1))
        expected.append([max(bids, default=np.nan), min(asks, default=np.nan)])
    quotes = pd.DataFrame(quoted, columns=["time", "venue", "bid", "ask"])
    matched = match_quotes(pd.DataFrame({"time": traded, "price": 5.0}), quotes)
    np.testing.assert_array_equal(matched[["bid", "ask"]], expected)


def test_quotes_of_another_day_or_symbol_are_refused(make_tape):
    trades = make_tape().assign(symbol="A")
    with pytest.raises(InputError, match="No trade has a quote"):
        match_quotes(trades, make_tape(start="2019-06-03").assign(bid=1, ask=2))
    with pytest.raises(InputError, match="A's and the quotes B's"):
        match_quotes(trades, trades.assign(bid=1, ask=2, symbol="B"))


def test_a_market_below_zero_is_refused_and_a_stray_sign_is_not(make_tape):
    frame = make_tape()
    with pytest.raises(InputError, match=r"negative.*logarithm"):
        clean_trades(frame.assign(price=(frame["price"] - frame["price"].quantile(0.1)).round(2)))
    frame.loc[[10, 11, 300], "price"] = -1, -1, -45.01
    assert len(clean_trades(frame)) == 597
