"""The same two trades, or the same quote, as each vendor would write them."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nsmm_jax.data import daily_returns, list_symbols, read_daily, read_quotes, read_trades
from nsmm_jax.runtime.errors import InputError

# 2019-05-13 10:00:00 in New York.
EPOCH = 1_557_756_000
NS = "2019-05-13 10:00:00.123456789"
MS = "2019-05-13 10:00:00.123"
UTC_MS = "2019-05-13 14:00:00.123"

DAILY_TAQ = """Time|Exchange|Symbol|Sale Condition|Trade Volume|Trade Price|Trade Correction Indicator
100000123456789|N|ABC|@F I|100|157.45|00
100001000000000|N|ABC| O  |100|157.5|00
100002000000000|P|ABC||200|157.46|00
END|20190513|3||||
"""
TRADES = {
    "wrds.csv": (
        NS,
        """date,time_m,ex,sym_root,sym_suffix,tr_scond,size,price,tr_corr
20190513,7:00:00.000000001,P,NA,,T,5,157,00
20190513,10:00:00.123456789,P,NA,,F I,100,157.45,00
20190513,10:00:01.000000000,P,NA,,,100,157.5,08
20190513,10:00:02.000000000,N,NA,,@,200,157.46,00
""",
    ),
    "monthly.csv": (
        "2019-05-13 10:00",
        """SYMBOL,DATE,TIME,PRICE,SIZE,EX,CORR,COND
ABC,13MAY2019,9:30:00,157,9000,N,0,O
ABC,13MAY2019,10:00:00,157.45,100,N,0,E
ABC,13MAY2019,10:00:02,157.46,200,T,0,
""",
    ),
    "from_r.csv": (
        "2019-05-13 10:00",
        f"epoch_s,SYMBOL,PRICE,SIZE,CR\n{EPOCH - 14_400},A,157.45,100,0\n{EPOCH - 14_398},A,157.46,200,0\n",
    ),
    "EQY_US_ALL_TRADE_20190513.gz": (NS, gzip.compress(DAILY_TAQ.encode())),
    "ABC_2019-05-13_34200000_57600000_message_1.csv": (
        NS,
        "36000.1,1,7,100,1574500,1\n36000.123456789,4,7,100,1574500,1\n36002,5,0,200,1574600,-1\n36003,7,0,0,-1,-1\n",
    ),
    "20190513_abc_Trade_Tick.csv": (
        MS,
        "36000123,1574500,100,P,20000020,0\n36001000,1575000,5,N,40,0\n36001500,1575000,5,N,1,1\n36002000,1574600,200,D,1,0\n",
    ),
    "databento_raw.csv": (
        NS,
        f"ts_event,instrument_id,action,price,size\n{EPOCH}123456789,5,T,157450000000,100\n"
        f"{EPOCH + 1}000000000,5,A,157000000000,9\n{EPOCH + 2}000000000,5,T,157460000000,200\n",
    ),
    "databento_pretty.csv": (
        NS,
        "ts_event,action,price,size,symbol\n2019-05-13T14:00:00.123456789Z,T,157.450000000,100,ABC\n"
        "2019-05-13T14:00:02.000000000Z,T,157.460000000,200,ABC\n",
    ),
    "polygon.csv": (
        NS,
        "ticker,conditions,correction,exchange,participant_timestamp,price,sip_timestamp,size\n"
        f'ABC,"14,41",0,4,1,157.45,{EPOCH}123456789,100\nABC,"2,37",0,4,1,157.5,{EPOCH + 1}000000000,0.5\n'
        f"ABC,,,4,1,157.46,{EPOCH + 2}000000000,200\n",
    ),
    "alpaca.csv": (
        NS,
        "symbol,timestamp,price,size,exchange,conditions\n"
        "ABC,2019-05-13T10:00:00.123456789-04:00,157.45,100,V,\"['@', 'I']\"\n"
        "ABC,2019-05-13T14:00:01Z,157.5,1,V,\"['@', '4']\"\nABC,2019-05-13T14:00:02Z,157.46,200,V,[' ']\n",
    ),
    "ABCUSDT-trades-2019-05.csv": (
        UTC_MS,
        f"1,157.45,100,15745,{EPOCH}123,True,True\nid,price,qty,quote_qty,time,is_buyer_maker,best\n"
        f"2,157.46,200,31492,{EPOCH + 2}000000,False,True\n",
    ),
    "binance_aggregated.csv": (
        UTC_MS,
        f"1,157.45,100,1,1,{EPOCH}123,true\n2,157.46,200,2,3,{EPOCH + 2}000,false\n",
    ),
    "binance_header.csv": (
        UTC_MS,
        "agg_trade_id,price,quantity,first_trade_id,last_trade_id,transact_time,is_buyer_maker\n"
        f"1,157.45,100,1,1,{EPOCH}123,true\n2,157.46,200,2,3,{EPOCH + 2}000,false\n",
    ),
    "tardis.csv": (
        UTC_MS,
        "exchange,symbol,timestamp,local_timestamp,id,side,price,amount\n"
        f"x,ABC,{EPOCH}123000,1,1,sell,157.45,100\nx,ABC,{EPOCH + 2}000000,1,2,buy,157.46,200\n",
    ),
    "kraken.csv": (
        "2019-05-13 14:00:00.123456789",
        f"{EPOCH}.123456789,157.45,100\n{EPOCH + 2},157.46,200\n",
    ),
    "textbook.txt": (
        "2019-05-13 10:00",
        "date  hour minute second price size\n20190513 10  0 0 157.45 100\n 20190513 10 0 2 157.46  200\n",
    ),
    "abc-t-may132019.txt": (
        "2019-05-13 10:00",
        "hour minute second price size\n10 0 0 157.45 100\n10 0 2 157.46 200\n",
    ),
    "records.txt": (
        MS,
        f'{{"time":"{MS}","price":157.45,"size":100}}\n\n'
        '{"size":200,"price":157.46,"time":"2019-05-13 10:00:02"}\n',
    ),
    "array.json": (
        MS,
        f'[{{"ts":{EPOCH}123,"px":"157.45","qty":100}},\n {{"ts":{EPOCH + 2}000,"px":"157.46","qty":200}}]',
    ),
    "no_header.csv": (MS, f"A,{MS},100,157.45,S\nA,2019-05-13 10:00:02,200,157.46,B\n"),
    "20190513_btcusd_tick_trade.csv": (UTC_MS, "50400123,157.45,100\n50402000,157.46,200\n"),
    "blanks.txt": (MS, f"time price size\n{MS} 157.45 100\n2019-05-13 10:00:02 157.46 200\n"),
}
QUOTES = {
    "wrds.csv": "DATE,TIME_M,EX,BID,ASK,SYM_ROOT\n20190513,9:59:00,N,1.25,1.7,A\n"
    "20190513,10:00:00.123,P,1.2,1.5,A\n",
    "monthly.csv": "SYMBOL,DATE,TIME,BID,OFR,EX\nA,20190513,10:00:00.123,1.25,1.5,N\n",
    "SPLITS_US_ALL_NBBO_20190513": "Time|Exchange|Symbol|Bid_Price|Offer_Price|Quote_Condition|"
    "Best_Bid_Price|Best_Offer_Price\n"
    "095900000000000|P|A|1|2|R|1.3|1.4\n100000123000000|N|A|1|2|R|1.25|1.5\nEND|20190513|2\n",
    "20190513_a_Quote_Tick.csv": "36000000,12500,100,0,0,P,1,0\n36000123,0,0,15000,100,Q,1,0\n",
    "histdata.csv": "20190513 090000123,1.250000,1.500000,0\n",
    "truefx.csv": "EUR/USD,20190513 14:00:00.123,1.25,1.5\n",
    "dukascopy.csv": "Gmt time,Ask,Bid,AskVolume,BidVolume\n13.05.2019 14:00:00.123,1.5,1.25,1,2\n",
    "dukascopy_local.csv": "Local time,Ask,Bid\n13.05.2019 16:00:00.123 GMT+0200,1.5,1.25\n",
}
DAILY = {
    "yahoo.csv": "# from Yahoo, 2019\nDate,Open,Close,Adj Close\n2019-05-15,1,1,110\n"
    "2019-05-14,null,null,null\n2019-05-13,1,1,100\n",
    "yfinance.csv": "Price,Close,High\nTicker,7203.T,7203.T\nDate,,\n2019-05-13,100,1\n2019-05-15,110,1\n",
    "tokyo.csv": "Date,Close\n2019-05-13 00:00:00+09:00,100\n2019-05-15 00:00:00+09:00,110\n",
    "stooq.txt": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>\nA.US,D,20190513,000000,1,100\n"
    "A.US,D,20190515,000000,1,110\n",
    "fred.csv": "observation_date,SP500\n2019-05-13,100\n2019-05-14,.\n2019-05-15,110\n",
    "grouped.csv": "Ticker,A,A\nPrice,Open,Close\nDate,,\n2019-05-13,1,100\n2019-05-15,1,110\n",
    "polygon.csv": f"ticker,close,window_start\nA,100,{EPOCH}000000000\nA,110,{EPOCH + 172_800}000000000\n",
    "binance.csv": f"open_time,close,close_time\n{EPOCH}000,100,1\n{EPOCH + 172_800}000,110,1\n",
    "crsp.csv": "PERMNO,date,TICKER,PRC\n1,20190513,OLD,100\n1,20190514,OLD,0\n1,20190515,NEW,-110\n",
    "serial.csv": "Date,Close\n43598,100\n43600,110\n",
    "nasdaq.csv": "Date,Close/Last\n05/15/2019,$110.00\n05/13/2019,$100.00\n",
}


@pytest.mark.parametrize("name", TRADES)
def test_trades(write, name):
    first, content = TRADES[name]
    trades = read_trades(write(name, content))
    assert trades["time"][0] == pd.Timestamp(first)
    assert trades[["price", "size"]].to_numpy().tolist() == [[157.45, 100], [157.46, 200]]
    assert trades.attrs["market"] == ("crypto" if " 14:" in first else "us_stocks")
    if "side" in trades:
        assert trades["side"].tolist() == [-1, 1]


@pytest.mark.parametrize("name", QUOTES)
def test_quotes(write, name):
    path = write(name, QUOTES[name])
    assert read_quotes(path)[["time", "bid", "ask"]].iloc[-1].tolist() == [pd.Timestamp(MS), 1.25, 1.5]
    with pytest.raises(InputError, match="holds quotes, not trades"):
        read_trades(path)


@pytest.mark.parametrize("name", DAILY)
def test_daily_prices(write, name):
    path = write(name, DAILY[name])
    assert daily_returns(read_daily(path)).to_dict() == {
        pd.Timestamp("2019-05-15"): pytest.approx(np.log(1.1))
    }
    with pytest.raises(
        InputError, match="no known layout" if name == "fred.csv" else "daily prices, not trades"
    ):
        read_trades(path)


@pytest.mark.parametrize(
    "text", ["DEM\n 0.5 \n-0.25\n", "0,5\n-0,25\n", ",x\n0,0.5\n1,-0.25\n", "r,\n0.5,\n-0.25,\n"]
)
def test_a_column_of_returns_under_any_name(write, text):
    assert read_daily(write("returns.csv", text))["return"].tolist() == [0.5, -0.25]


@pytest.mark.parametrize(
    "text",
    [
        "time,open,high,low,close\n2019-05-13 10:00,1,1,1,1\n",
        f"{EPOCH}000,4.15,4.16,4.15,4.16,539.2,{EPOCH + 59}999,2240.4,13,401.8,1670.0,0\n",
        "20190513 100000;1.3;1.3;1.3;1.3;0\n",
        "date,price\n2019-05-13,1\n2019-05-14,2\n",
    ],
)
def test_bars_are_not_trades(write, text):
    with pytest.raises(InputError, match="daily prices, not trades"):
        read_trades(write("bars.csv", text))


@pytest.mark.parametrize(
    "cells",
    [
        ("0.015", "-66", "-0.0282"),
        ("0.015", "C", "-0.0282"),
        ("1.5%", "", "-2.82%"),
        ("+1.50 %", "NA", "(2.82%)"),
        ('"1,5%"', "-", '"−2,82%"'),
    ],
)
def test_returns_as_people_write_them(write, cells):
    header = "Change" if "%" in cells[0] else "RET"
    text = f"Date,{header}\n" + "".join(f"2019-05-{13 + at},{cell}\n" for at, cell in enumerate(cells))
    assert read_daily(write("a.csv", text))["return"].tolist() == pytest.approx([0.015, -0.0282])


def test_a_negative_close_is_refused(write):
    with pytest.raises(InputError, match="negative prices"):
        read_daily(write("a.csv", "Date,Close\n2020-04-17,18.5\n2020-04-20,-37.5\n"))


def test_one_of_yfinances_tickers(write):
    path = write("two.csv", "Price,Close,Close\nTicker,A,B\nDate,,\n2019-05-13,1,2\n")
    assert list_symbols(path) == ["A", "B"]
    assert read_daily(path, symbol="B")["price"].tolist() == [2]
    with pytest.raises(InputError, match="several symbols"):
        read_daily(path)


def test_a_lobster_trade_meets_the_book_before_its_message(write):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("ReadMe.txt", "Sample files")
        files.writestr("A_2019-05-13_0_1_message_1.csv", "36000,1,7,9,1000000,1\n36000,4,7,9,1000000,1\n")
        files.writestr("A_2019-05-13_0_1_orderbook_1.csv", "1000100,5,1000000,9\n1000100,5,-9999999999,0\n")
    path = write("sample.zip", archive.getvalue())
    assert read_trades(path)[["price", "bid", "ask", "symbol"]].to_numpy().tolist() == [
        [100, 100, 100.01, "A"]
    ]
    assert read_quotes(path)["bid"].tolist() == [100]


def test_databentos_binary_format(write):
    dbn = pytest.importorskip("databento_dbn")
    header = dbn.Metadata("XNAS.ITCH", 0, dbn.SType.RAW_SYMBOL, dbn.SType.INSTRUMENT_ID, dbn.Schema.TRADES)
    stamp = EPOCH * 10**9 + 123_456_789
    trade = dbn.TradeMsg(2, 5, stamp, 157_450_000_000, 100, dbn.Action.TRADE, dbn.Side.ASK, 0, stamp)
    content = header.encode() + bytes(trade)
    trades = read_trades(write("a.dbn.zst", pa.compress(content, "zstd", asbytes=True)))
    assert trades[["time", "price", "side"]].iloc[0].tolist() == [pd.Timestamp(NS), 157.45, -1]
    with pytest.raises(InputError, match=r"cut\.dbn is damaged or cut short"):
        read_trades(write("cut.dbn", content + bytes(trade)[:20]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("  19051336000 100 157.45\n", {"columns": ["time", "size", "price"]}),
        (
            "Stamp,Cents\n2019-05-13 16:00,15745\n",
            {"columns": {"time": "Stamp", "price": "Cents"}, "price_scale": 100, "zone": "Europe/Paris"}
            | {"market": "us_stocks"},
        ),
        ("a,b\n36000000,157.45\n", {"columns": ["time", "price"], "time_unit": "ms", "date": "2019-05-13"}),
        ("time,price\n13052019|1000,157.45\n", {"time_format": "%d%m%Y|%H%M"}),
        ("time,price\n43598.4166666667,157.45\n", {"time_unit": "days"}),
        ("time,price\n2019-05-13 10:00:00 EST,157.45\n", {"zone": "America/New_York"}),
    ],
)
def test_other_files_take_options(write, text, options):
    path = write("mine.txt", text)
    first = read_trades(path, **options).iloc[0]
    assert (first["time"].strftime("%y-%m-%d %H:%M"), first["price"]) == ("19-05-13 10:00", 157.45)
    with pytest.raises(InputError, match=r"mine\.txt"):
        read_trades(path)


def test_a_file_with_no_date_anywhere_says_so(write):
    text = "hour minute second price size\n10 0 0 157.45 100\n15 0 2 157.46 200\n"
    assert "no date" in read_trades(write("a.txt", text)).attrs["notes"][0]
    with pytest.raises(InputError, match="start again"):
        read_trades(write("b.txt", text + "9 31 0 157 100\n"))
    with pytest.raises(InputError, match="date in its name"):
        read_trades([write("a.txt", text), write("c.txt", text)])
