"""Any number of files as one table of trades, quotes or daily prices, in time order and exchange time."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import in_time_order, require_one_symbol, require_size, some
from nsmm_jax.data.markets import Market, exchange_time, market_named
from nsmm_jax.data.markets.inference import infer_market
from nsmm_jax.data.readers.headers import CONTRACT, KINDS, TIMES, plain
from nsmm_jax.data.readers.kinds import describe_other_rows, only_quotes, only_trades
from nsmm_jax.data.readers.layouts import LOBSTER, LOBSTER_BOOK
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import Plan
from nsmm_jax.data.readers.recognition import recognise
from nsmm_jax.data.readers.sources import Paths, Source, expand, find_sources
from nsmm_jax.data.readers.symbols import is_in_path, symbols_outside_rows
from nsmm_jax.data.readers.tables import as_whole_numbers, read_table, symbols_of
from nsmm_jax.data.readers.times.timeline import STAND_IN_DATE
from nsmm_jax.data.readers.times.zones import common_zone
from nsmm_jax.data.sides import signs
from nsmm_jax.runtime.errors import InputError

ROLES = {
    "trades": "price size bid ask venue conditions correction side value",
    "quotes": "bid ask venue",
    "daily": "close price return prc value",
}


def list_symbols(paths: Paths, **options: object) -> list[str]:
    """The symbols in the files, sorted; empty if they name none. Takes the options of the readers."""
    settings = FileOptions.of(options)
    found = (symbols_of(source, recognise(source, settings), settings) for source in table_sources(paths))
    return sorted(set().union(*found))


def read_files(paths: Paths, kind: str, options: FileOptions, need_symbol: bool = True) -> pd.DataFrame:
    """The uncleaned rows. `attrs` has the notes, and the market if the user or the layout names it.

    Unless `need_symbol`, a file that names no symbol is taken to be that of `options`.
    """
    sources = table_sources(paths)
    frames, markets, rows = [], set(), 0
    for source in sources:
        plan = _for_kind(recognise(source, options, series=kind == "daily"), kind, source)
        is_anonymous = "symbol" not in plan.roles and not symbols_outside_rows(source, plan)
        if options.symbol and need_symbol and is_anonymous and not is_in_path(options.symbol, source):
            continue
        if (frame := _read(source, plan, kind, options)) is not None:
            frames.append(frame)
            markets.add(options.market or plan.layout.market)
            require_size(rows := rows + len(frame))
    if not frames:
        where = some(sources)
        if options.symbol is None:
            raise InputError(f"{where} has no rows. Check the query or export that made it.")
        known = list_symbols(paths, **vars(options))
        remedy = "It names no symbol: leave symbol out, or name its column with columns."
        remedy = f"Its symbols are {some(known)}." if known else remedy
        raise InputError(f"{where} has no rows for {options.symbol!r}. {remedy}")
    undated = any(frame.attrs["undated"] for frame in frames)
    if undated and len(frames) > 1:
        raise InputError("A file has times but no date. Put each file's date in its name, as 2019-05-08.")
    notes = [f"The file has no date, so {STAND_IN_DATE} stands in for it."] if undated else []
    counts = sum((Counter(frame.attrs.get("other_rows", {})) for frame in frames), Counter[str]())
    notes += [describe_other_rows(counts, kind)] if counts else []
    named = next(filter(None, markets), None)
    frame = _concatenated(frames if kind == "daily" else _on_one_clock(frames, named))
    frame = frame[[role for role in ("time", *ROLES[kind].split(), "symbol") if role in frame]]
    frame.attrs = {"notes": notes} | ({"market": market_named(named).name} if named else {})
    return frame


def files_read(paths: Paths) -> list[Path]:
    """Every file that a reader of `paths` may open. LOBSTER's come in pairs."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [file for path in listed for file in expand(Path(path).expanduser())]
    pairs = (("_message_", "_orderbook_"), ("_orderbook_", "_message_"))
    named = (file.with_name(file.name.replace(*pair)) for file in files for pair in pairs)
    return list(dict.fromkeys([*files, *filter(Path.is_file, named)]))


def table_sources(paths: Paths) -> list[Source]:
    """LOBSTER's order books have no times: each is read through its message file."""
    sources = []
    for source in find_sources(paths):
        if re.match(LOBSTER_BOOK.file_name, source.name):
            messages = source.beside(source.name.replace("_orderbook_", "_message_"))
            if messages is None:
                raise InputError(f"{source} is a LOBSTER order book. Put its message file beside it.")
            source = messages
        sources.append(source)
    return list(dict.fromkeys(sources))


def _for_kind(plan: Plan, kind: str, source: Source) -> Plan:
    """Refuse a file of another kind, and keep the roles that this kind uses."""
    roles = plan.roles
    has_quotes = {"bid", "ask"} <= roles.keys() or plan.layout is LOBSTER
    suits = {
        "trades": "price" in roles and not plan.layout.not_trades,
        "quotes": has_quotes or ({"kind", "price"} <= roles.keys() and not plan.layout.trade_kinds),
        "daily": roles.keys() & ROLES["daily"].split(),
    }
    if not suits[kind]:
        shows = {
            plan.layout.not_trades: plan.layout.not_trades,
            "quotes": has_quotes,
            "bars or daily prices": roles.keys() & {"close", "return", "prc"},
            "trades": "price" in roles,
        }
        holds = next((name for name, shown in shows.items() if shown), "other figures")
        advice = {
            "trades": "Give a file with a row for each trade, or name its price column with columns.",
            "quotes": "Give a file with a bid and an ask in each row.",
            "daily": "Give a file with a close or a return for each day.",
        }
        raise InputError(
            f"{source} holds {holds}, not {kind.replace('daily', 'daily prices')}. {advice[kind]}"
        )
    wanted = {*ROLES[kind].split(), *TIMES, "symbol", "suffix", *CONTRACT}
    if kind == "trades":
        wanted |= {*KINDS, "level", "id"}
    elif kind == "daily":
        wanted -= set(sorted(roles.keys() & ROLES["daily"].split(), key=ROLES["daily"].index)[1:])
    elif "bid" in roles and plain(plan.names[roles["bid"]]).startswith(("best", "nbb")):
        wanted -= {"venue"}
    else:
        wanted |= {"dealer", "correction", "quote_condition", "quote_mode", "quote_cancel"}
        wanted |= set() if plan.layout.trade_kinds else {*KINDS, "level"}
        wanted |= set() if "bid" in roles else {"price"}  # which for LOBSTER shows which lines are rows
    return plan.only(wanted)


def _read(source: Source, plan: Plan, kind: str, options: FileOptions) -> pd.DataFrame | None:
    frame = read_table(source, plan, options)
    if frame is None:
        return None
    if plan.layout is LOBSTER:
        _add_order_book(frame, source, kind, options)
    if "time" in frame:
        frame = _in_order_of_events(frame)
    columns = {role: plan.names[plan.roles[role]] for role in (*KINDS, "side") if role in frame}
    if kind == "trades":
        frame = only_trades(
            frame, columns, str(source), options.trade_kinds, plan.layout.trade_kinds, is_file=True
        )
        if "size" in frame and "kind" in frame and frame["size"].dtype.kind == "f":  # other rows had none
            frame["size"] = as_whole_numbers(frame["size"].to_numpy(copy=True))
        if "side" in frame and frame["side"].dtype != np.int8:
            frame["side"] = signs(frame["side"], frame["price"].to_numpy())
    elif kind == "quotes":
        frame = _firm(only_quotes(frame, columns, str(source)), plan.layout.one_sided)
    return frame


def _firm(quotes: pd.DataFrame, one_sided: bool) -> pd.DataFrame:
    """Without the quotes that nobody could trade on. At a venue, such a quote withdraws the one before."""
    firm = np.ones(len(quotes), bool)
    for role in quotes.columns.intersection(["quote_condition", "quote_mode"]):
        firm &= quotes[role].to_numpy()
    for role in quotes.columns.intersection(["quote_cancel", "correction"]):
        firm &= ~quotes[role].to_numpy()
    if "venue" in quotes:
        return quotes.assign(**{side: quotes[side].where(firm) for side in ("bid", "ask")})
    quotes = quotes[firm]
    if one_sided:
        return quotes.assign(
            **{side: quotes[side].where(quotes[side] > 0).ffill() for side in ("bid", "ask")}
        )
    return quotes


def _in_order_of_events(frame: pd.DataFrame) -> pd.DataFrame:
    """By time, and within one time stamp by the trades' ids, if those rise with time; else as filed."""
    times = frame["time"]
    # In a file with the newest row first, rows with one time stamp are in reverse too.
    if times.iloc[0] > times.iloc[-1] and times.is_monotonic_decreasing:
        frame = frame.iloc[::-1]
    frame = in_time_order(frame)
    if "id" in frame and not frame["id"].is_monotonic_increasing:
        ids = frame["id"].to_numpy()
        order = np.lexsort((ids, frame["time"].array.asi8))
        new_stamp = np.diff(frame["time"].array.asi8) > 0
        if not new_stamp.any() or np.mean(np.diff(ids[order])[new_stamp] > 0) >= 0.95:
            frame = frame.take(order)
    return frame


def _add_order_book(messages: pd.DataFrame, source: Source, kind: str, options: FileOptions) -> None:
    book_file = source.beside(source.name.replace("_message_", "_orderbook_"))
    if book_file in (None, source):
        if kind == "quotes":
            raise InputError(
                f"{source} holds LOBSTER messages. Put its order book file beside it for quotes."
            )
        return
    assert book_file is not None
    settings = FileOptions(
        layout=LOBSTER_BOOK.name, price_scale=options.price_scale, encoding=options.encoding
    )
    book = read_table(book_file, recognise(book_file, settings), settings)
    if book is None or len(book) != len(messages):
        raise InputError(f"{book_file} does not have a row for each of {source}'s. One of them is cut short.")
    # Row k is the book after message k, so the trade met the row before.
    messages[["bid", "ask"]] = book[["bid", "ask"]].shift(1 if kind == "trades" else 0)
    if kind == "quotes":
        del messages["price"]


def _on_one_clock(frames: list[pd.DataFrame], named: str | Market | None) -> list[pd.DataFrame]:
    zones = {str(frame["time"].dt.tz) for frame in frames}
    if named is None and len(zones) == 1:
        return frames
    if named is None and "None" not in zones:  # such as a winter's offset and a summer's
        zone = common_zone([frame["time"] for frame in frames])
        return [frame.assign(time=frame["time"].dt.tz_convert(zone)) for frame in frames]
    market = market_named(named) if named else infer_market(frames[0])
    return [frame.assign(time=exchange_time(frame["time"], market)) for frame in frames]


def _concatenated(frames: list[pd.DataFrame]) -> pd.DataFrame:
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    if len(frames) > 1:
        labels = frame.columns.intersection(["symbol", "venue", "conditions"])
        frame = frame.astype(dict.fromkeys(labels, "category"))
        require_one_symbol(frame)
        if "side" in frame:  # which only some of the files may have
            frame["side"] = frame["side"].fillna(0).astype(np.int8)
    return (in_time_order(frame) if "time" in frame else frame).reset_index(drop=True)
