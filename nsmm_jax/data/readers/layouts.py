"""The vendors' layouts, each a declaration of what its column names do not say."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nsmm_jax.data import codes

# Each role's headers, in order of preference, without case, blanks or punctuation.
HEADERS = {
    "time": "timem siptimestamp tsevent datetime timestamp time transacttime gmttime localtime xdate epochs "
    "epoch dt ts tradetime participanttimestamp timeutc utctime indexlevel0",
    "date": "date tradedate day dlycaldt caldt",
    "hour": "hour",
    "minute": "minute",
    "second": "second",
    "price": "price tradeprice last lastprice px",
    "size": "size tradevolume volume quantity qty amount shares vol tradesize",
    "bid": "bestbidprice bestbid nbb bid bidprice bidpx00 bidpx",
    "ask": "bestofferprice bestask nbo ask askprice ofr offer offerprice askpx00 askpx",
    "symbol": "symbol symroot ticker sym pair instrumentid permno",
    "suffix": "symsuffix",
    "venue": "ex exchange venue",
    "dealer": "mmid",
    "conditions": "conditions trscond cond salecondition condition",
    "correction": "correction trcorr corr cr tradecorrectionindicator suspicious",
    "side": "side",
    "action": "action",
    "value": "value",
    "close": "adjclose adjustedclose closeadj close closelast",
    "return": "return returns logreturn logreturns ret dlyret",
}


@dataclass(frozen=True)
class Layout:
    name: str
    marks: str = ""  # headers that together identify it; "a|b" is either
    columns: str = ""  # its columns in order, where the file may have no header
    row: str = ""  # and the pattern of such a file's rows, their cells joined by commas
    file_name: str = ""  # a pattern, whose group `symbol` is the symbol
    needs_file_name: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)  # beyond HEADERS; "" drops a role
    market: str | None = None
    zone: str | None = None
    time_unit: str | None = None
    day_first: bool | None = None
    price_scale: float = 1.0
    scaled_above: float = 0.0  # lower prices are already decimals
    trade_actions: tuple[str, ...] = ()  # in a file of all events, the actions that are trades
    conditions: Callable[[str], str] = codes.tape_conditions
    sides: Mapping[str, int] = field(default_factory=lambda: codes.SIDES)
    one_sided: bool = False  # a quote's zero side is unchanged, not withdrawn
    trailer: str | None = None  # how the last line starts


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header).lower()


N = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
EPOCH = r"\d{13}(?:\d{3})?"
FLAG = "(?i:true|false)"
NEW_YORK = "America/New_York"


def _binance(name: str, columns: str, row: str, marks: str = "") -> Layout:
    return Layout(
        name,
        marks,
        columns,
        row,
        file_name=r"(?P<symbol>\w+)-(agg)?trades",
        headers={"side": "isbuyermaker buyermaker"},
        market="crypto",
        zone="UTC",
        sides=codes.BUYER_WAS_MAKER,
    )


def _lean(name: str, columns: str, row: str) -> Layout:
    return Layout(
        name,
        columns=columns,
        row=row,
        file_name=r"\d{8}_(?P<symbol>[^_]+)_(trade|quote)_tick",
        market="us_stocks",
        time_unit="ms",
        price_scale=1e4,
        conditions=codes.lean_conditions,
        one_sided=True,
    )


LOBSTER = Layout(
    "lobster",
    marks="time type|eventtype orderid direction",
    columns="time type orderid size price direction",
    row=rf"{N},[1-7],-?\d+,\d+,-?\d+,-?1(,\w*)?",
    file_name=r"(?P<symbol>[^_]+)_\d{4}-\d\d-\d\d_",
    headers={"action": "type eventtype", "side": "direction"},
    market="us_stocks",
    time_unit="s",
    price_scale=1e4,
    trade_actions=("4", "5"),
    sides=codes.RESTING_SIDES,
)
LOBSTER_BOOK = Layout(
    "lobster_book",
    columns="ask asksize bid bidsize",
    row=r"(-?\d+,){3}-?\d+(,-?\d+)*",
    file_name=r".*_orderbook_\d+",
    needs_file_name=True,
    price_scale=1e4,
)
YFINANCE = Layout("yfinance", marks="price close", headers={"date": "price", "price": ""})
GENERIC = Layout("generic")

LAYOUTS = (
    Layout("wrds_taq", marks="timem", market="us_stocks", zone=NEW_YORK),
    Layout("monthly_taq", marks="symbol g127|ofr|corr|cr", market="us_stocks", zone=NEW_YORK),
    Layout(
        "daily_taq",
        marks="time exchange symbol salecondition|quotecondition",
        market="us_stocks",
        time_unit="hhmmss",
        trailer="END",
    ),
    LOBSTER,
    LOBSTER_BOOK,
    _lean("lean_trades", "time price size venue conditions suspicious", r"(\d+,){3}[A-Z]*,[\da-fA-F]*,[01]"),
    _lean("lean_quotes", "time bid bidsize ask asksize at flags suspicious", r"(\d+,){5}[A-Z]*,\w*,[01]"),
    Layout(
        "lean_fx",
        columns="time bid ask",
        row=rf"\d{{1,8}},{N},{N}",
        file_name=r"\d{8}_(?P<symbol>[^_]+)_tick_quote",
        needs_file_name=True,
        market="fx",
        zone="UTC",
        time_unit="ms",
    ),
    Layout(
        "databento",
        marks="tsevent",
        zone="UTC",
        price_scale=1e9,
        scaled_above=1e6,
        trade_actions=("T",),
    ),
    Layout("polygon", marks="siptimestamp", zone="UTC", conditions=codes.polygon_conditions),
    Layout("alpaca", marks="symbol timestamp exchange conditions", market="us_stocks"),
    Layout("tardis", marks="exchange localtimestamp", market="crypto", zone="UTC"),
    _binance(
        "binance",
        "id price qty quoteqty time isbuyermaker",
        rf"\d+,{N},{N},{N},{EPOCH},{FLAG}(,{FLAG})?",
        marks="isbuyermaker|buyermaker",
    ),
    _binance(
        "binance_aggregated",
        "id price qty first final time isbuyermaker",
        rf"\d+,{N},{N},\d+,\d+,{EPOCH},{FLAG}(,{FLAG})?",
    ),
    Layout(
        "kraken",
        columns="time price amount",
        row=rf"\d{{10}}(\.\d+)?,{N},{N}",
        file_name=r"(kraken-)?(?P<symbol>(?-i:[A-Z]{6,}))\.",
        market="crypto",
        zone="UTC",
    ),
    Layout("textbook", columns="date hour minute second price size", row=rf"\d{{8}},\d\d?,\d\d?,{N},{N},\d+"),
    Layout(
        "histdata",
        columns="time bid ask volume",
        row=rf"\d{{8}} \d{{9}},{N},{N},0",
        file_name=r"DAT_ASCII_(?P<symbol>[^_]+)_",
        market="fx",
        zone="Etc/GMT+5",
    ),
    Layout(
        "truefx",
        columns="pair time bid ask",
        row=rf"[A-Z]{{3}}/[A-Z]{{3}},[^,]+:[^,]+,{N},{N}",
        market="fx",
        zone="UTC",
    ),
    Layout("dukascopy", marks="gmttime|localtime ask bid", market="fx", zone="UTC", day_first=True),
    Layout("stooq", marks="ticker per date close", headers={"time": ""}),
    Layout("bars", columns="time open high low close volume", row=rf"\d[\d\-/.: T]{{4,}}(,{N}){{5,}}"),
)
BY_NAME = {layout.name: layout for layout in (*LAYOUTS, YFINANCE, GENERIC)}
