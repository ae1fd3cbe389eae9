"""Rows that are not this symbol's trades."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import clean_trades, list_symbols, prepare, read_quotes, read_trades
from nsmm_jax.runtime.errors import InputError


def table(header, *rows):
    """Each row gets a time, a second after the last."""
    return f"time,{header}\n" + "".join(f"2019-05-13 10:00:{at:02d},{row}\n" for at, row in enumerate(rows))


@pytest.mark.parametrize("header", ["type", "Event Type", "tick_type", "side"])
@pytest.mark.parametrize(
    "words",
    [("BID", "ASK", "TRADE"), ("Bid", "Offer", "Last"), ("B", "A", "T"), ("BEST_BID", "BEST_ASK", "Trade")],
)
def test_quote_rows_become_the_quotes_that_trades_met(write, header, words):
    bid, ask, trade = words
    text = table(
        f"{header},price", f"{bid},10.00", f"{ask},10.02", f"{trade},10.02", f"{bid},10.01", f"{trade},10.01"
    )
    frame = pd.read_csv(path := write("a.csv", text))
    for trades in (read_trades(path), clean_trades(frame)):
        assert trades[["price", "bid", "ask"]].to_numpy().tolist() == [
            [10.02, 10, 10.02],
            [10.01, 10.01, 10.02],
        ]
        assert f"2 {bid}, 1 {ask}" in trades.attrs["notes"][0]
    with pytest.raises(InputError, match="not every row is one of the trades"):
        prepare(frame)
    if header != "side":
        assert read_quotes(path)["bid"].tolist() == [10, 10.01]


def test_only_a_books_best_level_is_a_quote(write):
    text = table("type,level,price", "bid,1,10", "bid,2,9.99", "ask,1,10.01", "ask,2,10.02", "trade,0,10")
    assert read_trades(write("a.csv", text))[["bid", "ask"]].to_numpy().tolist() == [[10, 10.01]]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (table("type,price,size", "Trade,1,5", "Trade,2,5", "Cancel,1,5", "Auction,3,5"), [2]),
        (table("type,id,price", "Trade,7,1", "Trade,8,2", "Correction,8,4"), [1]),
        (table("type,price,size", "add,1,5", "trade,1,5", "cancel,1,5"), [1]),
        (table("update,price", ",1", "canceled,2", "incorrect,3", "corrected,4"), [1, 4]),
        (table("type,event,price", "EQUITY,trade,1", "EQUITY,quote,2"), [1]),
        (table("cancelled,price", "N,1", "Y,2", "NA,3"), [1, 3]),
        (table("type,price", "buy,1", "sell,2"), [1, 2]),
    ],
)
def test_what_a_column_says_of_a_row_is_heeded(write, text, kept):
    path = write("a.csv", text)
    assert read_trades(path)["price"].tolist() == clean_trades(pd.read_csv(path))["price"].tolist() == kept


def test_labels_of_unknown_meaning_are_never_passed_over(write):
    path = write("a.csv", table("type,price", "1,10", "2,11", "3,12"))
    with pytest.raises(InputError, match=r"'type'.*1, 2, 3.*trade_kinds"):
        read_trades(path)
    assert read_trades(path, trade_kinds=["2", "3"])["price"].tolist() == [11, 12]
    assert "'type'" in prepare(pd.read_csv(path)).notes[0]


@pytest.mark.parametrize(
    "text",
    [
        table("is_snapshot,side,price,amount", "false,ask,10,5"),
        table("side,level,price,size", "B,1,10,5", "S,1,11,5"),
        table("side,price,size", "bid,10,5", "ask,11,0"),
        table("type,price", "BID,10", "ASK,11"),
        table("last_price,mark_price", "10,10.1"),
    ],
)
def test_a_book_is_not_trades(write, text):
    with pytest.raises(InputError, match=r"no[t]? trades"):
        read_trades(write("a.csv", text))


def test_a_sampled_book_is_stamped_when_it_was_sampled(write):
    text = "ts_recv,ts_event,price,bid_px_00,ask_px_00\n2019-05-13T14:00:01Z,,,10,11\n"
    path = write("a.csv", text + "2019-05-13T14:00:09Z,2019-05-13T14:00:02Z,10,10,12\n")
    assert read_quotes(path)["time"].dt.second.tolist() == [1, 9]
    with pytest.raises(InputError, match="holds quotes, not trades"):
        read_trades(path)


@pytest.mark.parametrize(
    ("header", "firm", "other"),
    [("QU_COND,SYM_ROOT", "R", "N"), ("QU_CANCEL,SYM_ROOT", "NA", "B"), ("MODE,SYMBOL", "12", "9")],
)
def test_a_quote_that_is_not_firm_withdraws_its_venue(write, header, firm, other):
    rows = f"N,10,14,{firm},A", f"P,11,13,{firm},A", f"P,12,13,{other},A"
    assert read_quotes(write("a.csv", table(f"EX,BID,OFR,{header}", *rows)))["bid"].tolist() == [10, 11, 10]


@pytest.mark.parametrize(
    ("header", "rows", "symbols"),
    [
        ("#RIC", ["A.N", "B.N"], ["A.N", "B.N"]),
        ("ISIN", ["US1", "US2"], ["US1", "US2"]),
        ("symbol,expiry", ["ES,201906", "ES,201909"], ["ES:201906", "ES:201909"]),
        ("sym_root,sym_suffix", ["IBM,NA", "NA,NA"], ["IBM", "NA"]),
    ],
)
def test_instruments_are_never_merged(write, header, rows, symbols):
    path = write("a.csv", table(f"{header},price", f"{rows[0]},1", f"{rows[1]},2"))
    assert list_symbols(path) == symbols
    assert read_trades(path, symbol=symbols[1])["price"].tolist() == [2]
    for symbol in (None, "XYZ"):
        with pytest.raises(InputError, match="symbols"):
            read_trades(path, symbol=symbol)
    with pytest.raises(InputError, match=r"symbols|contracts"):
        prepare(pd.read_csv(path, keep_default_na=False))


def test_a_symbol_must_be_in_the_rows_or_the_name(write):
    path = write("ibm_2019.csv", table("price", "1"))
    assert len(read_trades(path, symbol="IBM")) == 1
    with pytest.raises(InputError, match="names no symbol"):
        read_trades(path, symbol="KO")


def test_each_expiry_in_a_lean_archive_is_a_symbol(write):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for expiry, price in (("201906", 2850), ("201909", 2855.25)):
            files.writestr(f"20190513_es_tick_trade_{expiry}.csv", f"50400000,{price},1,,,0\n")
    path = write("20190513_trade.zip", archive.getvalue())
    assert list_symbols(path) == ["ES:201906", "ES:201909"]
    first = read_trades(path, symbol="ES:201906").iloc[0]
    assert (first["time"], first["price"]) == (pd.Timestamp("2019-05-13 09:00"), 2850)
    with pytest.raises(InputError, match="2 symbols"):
        read_trades(path, symbol="ES")


@pytest.mark.parametrize("factor", [0.01, 100])
def test_prints_on_another_scale_go_even_in_a_run_but_a_split_stays(make_tape, factor):
    frame = make_tape(price=2_000, tick=0.5)
    rows = [5, 77, *range(200, 260)]
    frame.loc[rows, "price"] *= factor
    assert clean_trades(frame).index.symmetric_difference(frame.index).tolist() == rows
    split = make_tape(price=450)
    assert len(clean_trades(split.assign(price=(split["price"] / np.repeat([1, 10], 300)).round(2)))) == 600


def test_two_unnamed_instruments_are_refused(make_tape):
    both = pd.concat([make_tape(price=45), make_tape(price=52, seed=1)])
    with pytest.raises(InputError, match="one instrument"):
        clean_trades(both)
