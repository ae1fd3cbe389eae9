from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax import InputError
from nsmm_jax.experiments.panel.inputs import Inputs, input_files, symbol_in_name
from nsmm_jax.experiments.panel.periods import Periods


def tape(*times, **columns):
    return pd.DataFrame({"time": pd.to_datetime(list(times)), "price": 10.0, **columns})


def cells(paths, period=None, names=None, **reading):
    paths = paths if isinstance(paths, pd.DataFrame) else input_files(paths, None)
    found = Inputs(period and Periods(period), None, names, reading).cells(paths)
    return [(cell.symbol, cell.period, cell.error or len(cell.trades)) for cell in found]


def test_a_period_joins_a_symbols_files_and_cuts_them(tmp_path):
    tape("2019-05-31 10:00", "2019-06-03 10:00", "2019-06-03 11:00", symbol=["A", "A", "B"]).to_csv(
        tmp_path / "z.csv"
    )
    tape("2019-06-04 10:00", "2019-06-04 11:00", symbol="A").to_csv(tmp_path / "a.csv")
    assert cells(tmp_path, "month") == [("A", "2019-05", 1), ("A", "2019-06", 3), ("B", "2019-06", 1)]
    named = {"late": ("2019-06-04", "2019-06"), "early": ("2019", "2019-06-03")}
    assert cells(tmp_path, named) == [
        *[("A", "late", 2), ("A", "early", 2)],
        *[("B", "late", "B has no trades in the period late."), ("B", "early", 1)],
    ]


def test_files_that_overlap_are_not_joined(tmp_path):
    for name in ("A_1.csv", "A_2.csv"):
        tape("2019-06-03 10:00", "2019-06-03 11:00").to_csv(tmp_path / name)
    assert "overlap" in cells(tmp_path, "day")[0][2]


def test_an_overnight_session_belongs_to_the_day_it_closes_on():
    trades = tape("2019-06-02 18:00", "2019-06-03 15:00", "2019-06-03 17:30")
    assert cells(trades, "day", market="futures") == [("", "2019-06-03", 2), ("", "2019-06-04", 1)]
    assert cells(trades, "day", market="crypto") == [("", "2019-06-02", 1), ("", "2019-06-03", 2)]


@given(
    st.lists(st.integers(0, 800), min_size=1), st.sampled_from(["day", "week", "month", "quarter", "year"])
)
def test_the_calendars_periods_hold_each_trade_once(days, unit):
    trades = tape(*(pd.Timestamp("2019-01-01 12:00") + pd.to_timedelta(days, "D")))
    expected = trades.groupby(trades["time"].dt.to_period(unit[0].upper())).size()
    assert cells(trades, unit, market="us_stocks") == [
        ("", str(label), size) for label, size in expected.items()
    ]


@pytest.mark.parametrize(
    "ends", [("1994-06", "1994-05"), ("soon", "1994"), "1994", ("1994",), None, ("", "")]
)
def test_a_range_needs_two_days_in_order(ends):
    with pytest.raises(InputError, match="first and last days"):
        Periods({"before": ends})


def test_names_say_what_the_rows_do_not(tmp_path):
    guesses = {
        "AMGN_1994-05.csv.gz": "AMGN",
        "19940527_AMGN.txt": "AMGN",
        "BRK.B.csv": "BRK.B",
        "7203_2019.pq": "7203",
    }
    assert {name: symbol_in_name(Path(name)) for name in guesses} == guesses
    (tmp_path / "7203").mkdir()
    for name in ("trades_before.csv", "other.csv"):
        tape("2019-06-03 10:00").to_csv(tmp_path / "7203" / name)
    other, matched = cells(tmp_path / "*/*", names="{symbol}/*_{period}")
    assert matched == ("7203", "before", 1)
    assert "does not match" in other[2]


def test_a_missing_file_and_a_broken_archive_are_rows(tmp_path):
    (tmp_path / "broken.zip").write_text("PK")
    tape("2019-06-03 10:00").to_csv(tmp_path / "good.csv")
    broken, good, missing = (
        outcome for *_, outcome in cells([tmp_path, tmp_path / "good.csv", tmp_path / "no.csv"])
    )
    assert ("damaged" in broken, good, "No file matches" in missing) == (True, 1, True)


def test_an_earlier_runs_results_are_not_taken_for_trades(tmp_path):
    (tmp_path / "tables").mkdir()
    for name in ("A.csv", "panel.csv", "tables/table_1.csv"):
        tape("2019-06-03 10:00").to_csv(tmp_path / name)

    def found():
        return [file.stem for file in input_files(tmp_path / "**/*.csv", tmp_path)]

    assert found() == ["A", "panel", "table_1"]
    (tmp_path / "panel.csv").write_text("file,symbol,period,error\n")
    assert found() == ["A"]


def test_a_frame_is_split_by_symbol_and_loses_no_row():
    trades = tape(*["2019-06-03 10:00"] * 3, symbol=pd.Categorical(["B", np.nan, "B"]))
    assert cells(trades) == [("", None, 1), ("B", None, 2)]
    assert "no time" in cells(tape("2019-06-03 10:00", None), "day")[0][2]
