"""Zones that a header, an offset or a column states; times in parts; and the order of ties."""

import pandas as pd
import pytest

from nsmm_jax.data import read_quotes, read_trades
from nsmm_jax.runtime.errors import InputError


@pytest.mark.parametrize(
    ("header", "clock"),
    [
        *((header, "14:00") for header in ("Time (UTC)", "timestamp_utc", "GMT Time", "Date-Time[G]")),
        ("Time (ET)", "10:00"),
        ("Time (CET)", "16:00"),
        ("Time (UTC+5:30)", "19:30"),
        ("time [America/Chicago]", "09:00"),
        ("Timestamp (London)", "15:00"),
    ],
)
def test_a_zone_in_the_header(write, header, clock):
    path = write("a.csv", f"{header},Price\n2019-05-13 {clock}:00,10\n")
    assert read_trades(path, market="us_stocks")["time"][0] == pd.Timestamp("2019-05-13 10:00")


def test_a_zone_that_could_be_several_is_asked_for(write):
    path = write("a.csv", "Time (IST),Price\n2019-05-13 10:00:00,10\n")
    with pytest.raises(InputError, match="Give zone"):
        read_trades(path)
    assert read_trades(path, zone="Asia/Kolkata")["time"][0].hour == 10


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Sydney", "Asia/Kolkata"])
@pytest.mark.parametrize("form", ["offset", "column", "files", "parquet", "json"])
def test_a_stated_clock_is_kept_across_its_change(tmp_path, make_tape, zone, form):
    tape = pd.concat([make_tape(100, 1, day, hours=(8, 16.5)) for day in ("2019-01-14", "2019-07-15")])
    zoned, path = tape.assign(time=tape["time"].dt.tz_localize(zone)), tmp_path / "a.csv"
    if form == "column":
        utc = zoned["time"].dt.tz_convert("UTC")
        hours = (tape["time"] - utc.dt.tz_localize(None)).dt.total_seconds() / 3_600
        zoned = zoned.assign(time=utc, gmt_offset=hours)
    if form == "files":
        zoned[:100].to_csv(tmp_path / "b.csv", index=False)
        zoned = zoned[100:]
    if form == "parquet":
        zoned.to_parquet(tmp_path / "a.parquet")
    elif form == "json":
        zoned.astype({"time": str}).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    else:
        zoned.to_csv(path, index=False)
    assert read_trades(tmp_path, outliers=False)["time"].tolist() == tape["time"].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "date hr min sec price\n20190513 10 1 2.5 10\n",
        "year,month,day,hour,minute,second,ms,price\n2019,5,13,10,1,2,500,10\n",
        "TradingDay,UpdateTime,UpdateMillisec,LastPrice\n20190513,10:01:02,500,10\n",
        "time,price\n2019.05.13D10:01:02.500000000,10\n",
        "date,time,price\n2019.05.13,0D10:01:02.500000000,10\n",
        "Date[G],Time[G],GMT Offset,Price\n13-MAY-2019,14:01:02.5,-4,10\n",
    ],
)
def test_a_time_in_parts(write, text):
    assert read_trades(write("a.txt", text))["time"][0] == pd.Timestamp("2019-05-13 10:01:02.5")


def test_an_hour_alone_is_no_time(write):
    with pytest.raises(InputError, match="no minutes"):
        read_trades(write("a.txt", "date hour mnt price\n20190513 10 1 10\n"))


def test_lean_keeps_each_broker_on_its_own_clock(tmp_path):
    for broker, hour in (("oanda", 10), ("fxcm", 15)):
        (path := tmp_path / broker / "20190513_eurusd_tick_quote.csv").parent.mkdir()
        path.write_text("50400000,1.1,1.2\n")
        assert read_quotes(path)["time"][0].hour == hour


@pytest.mark.parametrize(("ids", "prices"), [([1, 3, 2, 4], [1, 3, 2, 4]), ([9, 3, 2, 1], [1, 2, 3, 4])])
def test_ties_follow_their_ids_if_the_ids_follow_time(write, ids, prices):
    rows = [
        f"2019-05-13 10:00:0{at},{price},{id}\n" for at, price, id in zip("0112", "1234", ids, strict=True)
    ]
    assert read_trades(write("a.csv", "time,price,trade_id\n" + "".join(rows)))["price"].tolist() == prices
