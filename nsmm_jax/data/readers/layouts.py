"""The vendors' layouts, each a declaration of what its column names do not say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nsmm_jax.data import codes


@dataclass(frozen=True)
class Layout:
    name: str
    marks: str = ""  # headers that together identify it; "a|b" is either, and "!a" must be absent
    columns: str = ""  # its columns in order, where the file may have no header
    row: str = ""  # and the pattern of such a file's rows, their cells joined by commas
    file_name: str = ""  # a pattern, whose groups `symbol` and `contract` name the instrument
    folder: str = ""  # one that the file must be under
    needs_file_name: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)  # beyond HEADERS; "" drops a role
    market: str | None = None
    zone: str | None = None
    time_unit: str | None = None
    day_first: bool | None = None
    price_scale: float = 1.0
    scaled_above: float = 0.0  # lower prices are already decimals
    trade_kinds: tuple[str, ...] = ()  # in a file of all events, the kinds of row that are trades
    not_trades: str = ""  # what its rows are, if they have a price and yet are no trades
    conditions: Callable[[str], str] = codes.tape_conditions
    sides: Mapping[str, int] | None = None  # where its words are not the usual ones
    one_sided: bool = False  # a quote's zero side is unchanged, not withdrawn
    trailer: str | None = None  # how the last line starts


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
        market="crypto",
        zone="UTC",
    )


def _lean(name: str, columns: str, row: str, file_name: str, **settings: Any) -> Layout:
    named = rf"\d{{8}}_(?P<symbol>[^_]+)_{file_name}"
    return Layout(name, columns=columns, row=row, file_name=named, time_unit="ms", one_sided=True, **settings)


def _lean_in_decimals(name: str, columns: str, row: str, file_name: str, market: str, **more: Any) -> Layout:
    """Only its name tells such a file from a stock's, whose prices are scaled."""
    settings = {"market": market, "zone": "UTC", "needs_file_name": True} | more
    return _lean(name, columns, rf"\d{{1,8}},{row}", file_name, **settings)


LEAN_STOCKS: dict[str, Any] = {"market": "us_stocks", "price_scale": 1e4, "conditions": codes.lean_conditions}
LEAN_STOCK = r"(?:(?:trade|quote)_tick|tick_(?:trade|quote)_(?P<contract>\w+))"  # or option
LEAN_EXPIRY = r"_(?P<contract>\d{6}(?:_?\d+)?)\."
LEAN_SIDES, LEAN_BOOK = rf"({N})?(,({N})?){{3}}(,.*)?", "time bid bidsize ask asksize"
NO_ID = {"id": ""}  # each venue counts by itself

LOBSTER = Layout(
    "lobster",
    marks="time type|eventtype orderid direction",
    columns="time type orderid size price direction",
    row=rf"{N},[1-7],-?\d+,\d+,-?\d+,-?1(,\w*)?",
    file_name=r"(?P<symbol>[^_]+)_\d{4}-\d\d-\d\d_",
    headers={"kind": "type eventtype", "side": "direction"},
    market="us_stocks",
    time_unit="s",
    price_scale=1e4,
    trade_kinds=("4", "5"),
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
DATABENTO = Layout(
    "databento",
    marks="tsevent",
    headers={"kind": "action", "level": ""} | NO_ID,
    zone="UTC",
    price_scale=1e9,
    scaled_above=1e6,
    trade_kinds=("T",),
)
YFINANCE = Layout("yfinance", marks="price close", headers={"date": "price", "price": ""})
GENERIC = Layout("generic")

LAYOUTS = (
    Layout("wrds_taq", marks="timem", headers=NO_ID, market="us_stocks", zone=NEW_YORK),
    Layout(
        "monthly_taq",
        marks="symbol g127|ofr|corr|cr",
        headers={"quote_mode": "mode"},
        market="us_stocks",
        zone=NEW_YORK,
    ),
    Layout(
        "daily_taq",
        marks="time exchange symbol salecondition|quotecondition",
        market="us_stocks",
        time_unit="hhmmss",
        trailer="END",
        headers=NO_ID,
    ),
    LOBSTER,
    LOBSTER_BOOK,
    _lean_in_decimals(
        "lean_futures", "time price size", rf"{N},{N}(,.*)?", f"tick_trade{LEAN_EXPIRY}", "futures"
    ),
    _lean_in_decimals("lean_futures_quotes", LEAN_BOOK, LEAN_SIDES, f"tick_quote{LEAN_EXPIRY}", "futures"),
    _lean_in_decimals(
        "lean_crypto", "time price size suspicious", rf"{N},{N}(,[01])?", r"tick_trade\.", "crypto"
    ),
    _lean_in_decimals("lean_crypto_quotes", LEAN_BOOK, LEAN_SIDES, r"tick_quote\.", "crypto"),
    _lean_in_decimals(
        "lean_fxcm", "time bid ask", rf"{N},{N}", "tick_quote", "fx", zone="Etc/GMT+5", folder="fxcm"
    ),
    _lean_in_decimals("lean_fx", "time bid ask", rf"{N},{N}", "tick_quote", "fx"),
    _lean(
        "lean_trades",
        "time price size venue conditions suspicious",
        r"(\d+,){3}[A-Z]*,[\da-fA-F]*,[01]",
        LEAN_STOCK,
        **LEAN_STOCKS,
    ),
    _lean(
        "lean_quotes",
        f"{LEAN_BOOK} at flags suspicious",
        r"(\d+,){5}[A-Z]*,\w*,[01]",
        LEAN_STOCK,
        **LEAN_STOCKS,
    ),
    # In a sampled book, `ts_event` and `price` are those of the last trade.
    replace(
        DATABENTO,
        name="databento_bbo",
        marks="tsrecv bidpx00 !action",
        headers={"time": "tsrecv"},
        not_trades="quotes",
    ),
    replace(DATABENTO, name="databento_statistics", marks="tsevent stattype", not_trades="statistics"),
    DATABENTO,
    Layout("polygon", marks="siptimestamp", headers=NO_ID, zone="UTC", conditions=codes.polygon_conditions),
    Layout("alpaca", marks="symbol timestamp exchange conditions", headers=NO_ID, market="us_stocks"),
    Layout("book_updates", marks="issnapshot side price", not_trades="order book levels"),
    Layout("ticker", marks="lastprice markprice|fundingrate", not_trades="snapshots of a ticker"),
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
    Layout("crsp", marks="permno", headers={"symbol": "permno", "ticker": "ticker"}),
    Layout("stooq", marks="ticker per date close", headers={"time": ""}),
    Layout("bars", columns="time open high low close volume", row=rf"\d[\d\-/.: T]{{4,}}(,{N}){{5,}}"),
)
BY_NAME = {layout.name: layout for layout in (*LAYOUTS, YFINANCE, GENERIC)}
