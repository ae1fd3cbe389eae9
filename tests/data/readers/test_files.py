"""Files as people save them, several files, several symbols, and damage."""

import argparse
import gzip
import io
import re
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nsmm_jax.cli import reading
from nsmm_jax.data import list_symbols, read_trades
from nsmm_jax.data.readers import blocks
from nsmm_jax.runtime.errors import InputError

HEADER = "time,price,size\n"
ROW = "2019-05-13 10:00:00,45.01,100\n"
SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S.%f",
    "%Y/%m/%d %H:%M:%S.%f",
    "%d/%m/%Y %H:%M:%S.%f",
    "%m/%d/%y %I:%M:%S.%f %p",
    "%d.%m.%Y %H:%M:%S,%f",
    "%d %b %Y %H:%M:%S.%f",
    "%B %d, %Y %H:%M:%S.%f",
    "%d%b%Y:%H:%M:%S.%f",
    "%Y%m%d %H%M%S%f",
]


@pytest.fixture(scope="module")
def tape(make_tape):
    return make_tape(15, 2, "2019-05-10", price=1_234.0)


def assert_same(trades, tape):
    pd.testing.assert_frame_equal(trades[list(tape)], tape, check_exact=True)


@settings(max_examples=80)
@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    spelling=st.sampled_from(SPELLINGS),
    order=st.permutations(["time", "price", "size", "note"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    top=st.sampled_from(
        ["", "\ufeff", "Time and price of trades\n\n", "# exported 2019-05-14, 10:00\nsep=;\n"]
    ),
    gap=st.sampled_from(["", "\n", "  \n", "{0}{0}{0}\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([0, 1]),
    newest_first=st.booleans(),
    block=st.sampled_from([300, 10**6]),
)
def test_any_way_of_saving_gives_the_same_trades(
    tmp_path_factory, tape, marks, spelling, order, case, top, gap, line_end, quoting, newest_first, block
):
    table = tape.assign(note="é")[order].rename(columns=case)[:: -1 if newest_first else 1]
    lines = table.to_csv(sep=marks[0], decimal=marks[1], date_format=spelling, quoting=quoting, index=False)
    lines = lines.splitlines(keepends=True)
    text = top + "".join(lines[:5]) + gap.format(marks[0]) + "".join(lines[5:]) + gap.format(marks[0])
    path = tmp_path_factory.mktemp("saved") / "trades.csv"
    path.write_bytes(text.replace("\n", line_end).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTERS", block)
        assert_same(read_trades(path), tape)


@given(st.lists(st.integers(10**18, 2 * 10**18), min_size=1, max_size=9), st.booleans())
def test_nanoseconds_survive(tmp_path_factory, instants, as_text):
    times = pd.to_datetime(sorted(instants))
    path = tmp_path_factory.mktemp("exact") / "trades.csv"
    pd.DataFrame({"time": times if as_text else times.asi8, "price": 1.5}).to_csv(path)
    assert read_trades(path, market="crypto")["time"].tolist() == times.tolist()


@given(cut=st.integers(60, 900), byte=st.sampled_from([b"", b"\0", b"\xff", b'"', b"x", b",", b"\n"]))
@settings(max_examples=80)
def test_damage_is_named_or_harmless(tmp_path_factory, tape, cut, byte):
    content = tape.to_csv(index=False).encode()
    path = tmp_path_factory.mktemp("damaged") / "trades.csv"
    path.write_bytes(content[:cut] + (byte and byte + content[cut:]))
    try:
        trades, message = read_trades(path), ""
    except InputError as error:
        message = str(error)
    if message:
        line = int(re.search(r"trades\.csv, line (\d+),", message)[1])
        assert line - content[:cut].count(b"\n") in (1, 2)
    else:  # a file cut inside its last figure cannot be told from one that ends there
        assert_same(trades[:-1], tape[: len(trades) - 1])
        assert len(trades) == len(tape) or not byte


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "csv.bz2", "csv.xz", "parquet", "xlsx"])
def test_containers_whole_and_cut_short(tmp_path, tape, suffix):
    path = tmp_path / f"trades.{suffix}"
    save = {"parquet": tape.to_parquet, "xlsx": tape.to_excel}.get(suffix, tape.to_csv)
    save(path, index=False)
    assert_same(read_trades(path), tape)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=rf"trades\.{suffix} is damaged"):
        read_trades(path)


def test_parquet_with_a_zoned_index_lists_and_single_precision(tmp_path, tape):
    table = tape.astype({"price": "float32"}).assign(conditions=[["@", "I"]] * 29 + [["4"]], symbol="A")
    table.set_index(tape["time"].dt.tz_localize("America/New_York").rename(None)).drop(
        columns="time"
    ).to_parquet(tmp_path / "a.parquet")
    assert_same(read_trades(tmp_path / "a.parquet", symbol="A"), tape[:-1])


def test_a_workbook_with_dates_and_times_apart(tmp_path, tape):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [
        ("Date", "Time", "Price"),
        *zip(tape["time"].dt.date, tape["time"].dt.time, tape["price"], strict=True),
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert_same(read_trades(tmp_path / "a.xlsx"), tape[["time", "price"]])


def test_lists_globs_folders_and_archives(tmp_path, write, tape):
    days = [tape[15:].to_csv(index=False), tape[:15].to_csv(index=False, sep=";", decimal=",")]
    paths = [write("a.csv", days[0]), write("b.csv.gz", gzip.compress(days[1].encode()))]
    for given_as in (paths, [*paths, paths[0]], str(tmp_path / "*.csv*"), tmp_path):
        assert_same(read_trades(given_as), tape)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, text in zip(("a.csv", "b.csv", "__MACOSX/._a.csv"), (*days, "\0"), strict=True):
            files.writestr(name, text)
    assert_same(read_trades(write("both.zip", archive.getvalue())), tape)


def test_symbols_are_listed_streamed_and_never_mixed(write, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 100)
    rows = [
        f"{root},{suffix},{ROW}" * count
        for root, suffix, count in [("A", "", 9), ("BRK", "A", 7), ("BRK", "B", 5), ("NA", "", 8)]
    ]
    path = write("all.csv", "sym_root,sym_suffix," + HEADER + "".join(rows))
    assert {symbol: len(read_trades(path, symbol=symbol)) for symbol in list_symbols(path)} == {
        "A": 9,
        "BRK.A": 7,
        "BRK.B": 5,
        "NA": 8,
    }
    with pytest.raises(InputError, match="several symbols"):
        read_trades(path)
    with pytest.raises(InputError, match=r"no rows for 'BRK'. Its symbols are A, BRK\.A"):
        read_trades(path, symbol="BRK")
    with pytest.raises(InputError, match="2 symbols"):
        read_trades([write(f"{name}.csv", f"symbol,{HEADER}{name},{ROW}") for name in "AB"])


@pytest.mark.parametrize("above", [0, 1, 500])
def test_an_endless_line_is_refused_after_a_block(write, monkeypatch, above):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 100)
    content = gzip.compress((HEADER * bool(above) + ROW * above + "1" * 300_000).encode())
    with pytest.raises(InputError, match="a line of over 100,000 characters"):
        read_trades(write("a.csv.gz", content))


def test_day_and_month_are_never_guessed(write):
    path = write("a.csv", HEADER + "05/08/2019 10:00,45.01,100\n")
    with pytest.raises(InputError, match="'05/08/2019' could have the day or the month first"):
        read_trades(path)
    assert [read_trades(path, day_first=first)["time"][0].month for first in (True, False)] == [8, 5]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{0},"1,234.50","1,200"', [1234.5, 1200]),
        ("{0};1.234,50;1.200", [1234.5, 1200]),
        ("{0};105,375;1 200", [105.375, 1200]),
        ("{0};86.655;1200", [86.655, 1200]),
        ("{0}, $45.5 , 1.2e3", [45.5, 1200]),
    ],
)
def test_numbers_as_people_write_them(write, text, expected):
    header = HEADER.replace(",", ";") if ";" in text else HEADER
    assert (
        read_trades(write("a.csv", header + text.format(ROW[:19])))[["price", "size"]].iloc[0].tolist()
        == expected
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ((HEADER + ROW).encode("utf-16"), "give its encoding"),
        (HEADER + ROW + "\n2019-05-13 10:0", "line 4, has 1 fields"),
        (HEADER + ROW + "garbage\n" + ROW, "line 3, has 1 fields"),
        (HEADER + ROW + ROW.replace("45.01", "4x.01"), "line 3, has '4x.01', which is not a number"),
        (HEADER + ROW + ROW.replace("05-13", "02-30"), "line 3, .* not a date"),
        (HEADER + ROW + ROW.replace(" 10:", " 25:"), "line 3, .* not a time"),
        (HEADER + ROW + ",45.01,100\n", "line 3, .* missing time"),
        (HEADER + ROW + ROW.replace(":00,", ":00Z,"), "line 3, .* written like the others"),
        (HEADER + '2019-05-13 10:00,"45,010",100\n', "decimal comma or a thousands mark"),
        (HEADER + "1.55776E+12,45.01,100\n", "with all its digits"),
        (HEADER + "13/05/2019 10:00,1,1\n05/14/2019 10:00,1,1\n", "day first and dates with the month"),
        ("time,price,price\n" + ROW, "two columns named"),
        ("t,amount,cost\n1557756000,100,45.01\n", "no known layout"),
        ("1557756000,oops,1\n1557756001,45.01,1\n", "line 1, has 'oops'"),
    ],
)
def test_faults_name_the_file_and_the_line(write, content, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        read_trades(write("bad.csv", content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zone": "EST"}, "full name"),
        ({"market": "moon"}, "Unknown market"),
        ({"layout": "moon"}, "Unknown layout"),
        ({"simbol": "A"}, "Unknown option"),
        ({"columns": {"price": "Last"}}, "does not have the columns given"),
        ({"outliers": -1}, "outliers must be"),
        ({"encoding": "moon"}, "Unknown encoding"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(InputError, match=message):
        read_trades(write("a.csv", HEADER + ROW), **options)


def test_the_commands_options_reach_the_reader(write):
    path = write(
        "a.csv", "Stamp,Last,cond\n05/08/2019 08:00,4501,\n05/08/2019 10:00,4502,O\n05/08/2019 10:01,0,\n"
    )
    parser = argparse.ArgumentParser()
    reading.add_reading_arguments(parser, "trades")
    assert "--day-first" in parser.format_help()
    flags = "--columns time=Stamp --no-day-first --price-scale 100 --no-hours --conditions off --outliers 9"
    trades = reading.read(parser.parse_args([str(path), *flags.split()]), "trades")
    assert trades["price"].tolist() == [45.01, 45.02]
    assert reading.cleaning_line(trades) == "Cleaning removed 1 of 3 rows: 1 with no time or positive price."
