"""Any number of files as one table of trades, quotes or daily prices, in time order and exchange time."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nsmm_jax.data.frames import in_time_order, require_one_symbol, require_size, some
from nsmm_jax.data.markets import Market, exchange_time, market_named
from nsmm_jax.data.markets.inference import infer_market
from nsmm_jax.data.readers.layouts import LOBSTER, LOBSTER_BOOK, plain
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.recognition import WHEN, Plan, recognise
from nsmm_jax.data.readers.sources import Paths, Source, expand, find_sources
from nsmm_jax.data.readers.tables import read_table, symbols_of
from nsmm_jax.data.readers.times.timeline import STAND_IN_DATE
from nsmm_jax.runtime.errors import InputError

ROLES = {
    "trades": "price size bid ask venue conditions correction side action value",
    "quotes": "bid ask venue dealer correction",
    "daily": "close price return value",
}


def list_symbols(paths: Paths, **options: object) -> list[str]:
    """The symbols in the files, sorted; empty if they name none. Takes the options of the readers."""
    settings = FileOptions.of(options)
    found = (symbols_of(source, recognise(source, settings), settings) for source in table_sources(paths))
    return sorted(set().union(*found))


def read_files(paths: Paths, kind: str, options: FileOptions) -> pd.DataFrame:
    """The uncleaned rows. `attrs` has the notes, and the market if the user or the layout names it."""
    sources = table_sources(paths)
    frames, markets, rows = [], set(), 0
    for source in sources:
        plan = _for_kind(recognise(source, options, series=kind == "daily"), kind, source)
        if (frame := _read(source, plan, kind, options)) is not None:
            frames.append(frame)
            markets.add(options.market or plan.layout.market)
            require_size(rows := rows + len(frame))
    if not frames:
        where = some(sources)
        if options.symbol is None:
            raise InputError(f"{where} has no rows. Check the query or export that made it.")
        known = list_symbols(paths, **vars(options))
        raise InputError(f"{where} has no rows for {options.symbol!r}. Its symbols are {some(known)}.")
    undated = any(frame.attrs["undated"] for frame in frames)
    if undated and len(frames) > 1:
        raise InputError("A file has times but no date. Put each file's date in its name, as 2019-05-08.")
    notes = [f"The file has no date, so {STAND_IN_DATE} stands in for it."] if undated else []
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
    suits = {"trades": "price" in roles, "quotes": has_quotes, "daily": roles.keys() & ROLES["daily"].split()}
    if not suits[kind]:
        signs = {
            "quotes": has_quotes,
            "bars or daily prices": roles.keys() & {"close", "return"},
            "trades": "price" in roles,
        }
        holds = next((name for name, shown in signs.items() if shown), "other figures")
        advice = {
            "trades": "Give a file with a row for each trade, or name its price column with columns.",
            "quotes": "Give a file with a bid and an ask in each row.",
            "daily": "Give a file with a close or a return for each day.",
        }
        raise InputError(
            f"{source} holds {holds}, not {kind.replace('daily', 'daily prices')}. {advice[kind]}"
        )
    wanted = {*ROLES[kind].split(), *WHEN, "minute", "second", "symbol", "suffix"}
    if kind == "quotes" and "bid" in roles and plain(plan.names[roles["bid"]]).startswith(("best", "nbb")):
        wanted -= {"venue", "dealer"}
    if kind == "quotes" and plan.layout is LOBSTER:
        wanted.add("price")  # shows which lines are rows
    if kind == "daily":
        wanted -= set(sorted(roles.keys() & ROLES["daily"].split(), key=ROLES["daily"].index)[1:])
    return replace(plan, roles={role: at for role, at in roles.items() if role in wanted})


def _read(source: Source, plan: Plan, kind: str, options: FileOptions) -> pd.DataFrame | None:
    frame = read_table(source, plan, options)
    if frame is None:
        return None
    if plan.layout is LOBSTER:
        _add_order_book(frame, source, kind, options)
    if plan.layout.one_sided and kind == "quotes":
        frame = frame[~frame.pop("correction")] if "correction" in frame else frame
        frame = frame.assign(**{side: frame[side].where(frame[side] > 0).ffill() for side in ("bid", "ask")})
    if "action" in frame:
        frame = frame[frame.pop("action")]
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
    if named is None and len({frame["time"].dt.tz for frame in frames}) == 1:
        return frames
    market = market_named(named) if named else infer_market(frames[0])
    return [frame.assign(time=exchange_time(frame["time"], market)) for frame in frames]


def _concatenated(frames: list[pd.DataFrame]) -> pd.DataFrame:
    # In a file with the newest row first, rows with one time stamp are in reverse too.
    frames = [frame.iloc[::-1] if _newest_first(frame) else frame for frame in frames]
    frame = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    if len(frames) > 1:
        labels = frame.columns.intersection(["symbol", "venue", "conditions"])
        frame = frame.astype(dict.fromkeys(labels, "category"))
        require_one_symbol(frame)
    return (in_time_order(frame) if "time" in frame else frame).reset_index(drop=True)


def _newest_first(frame: pd.DataFrame) -> bool:
    times = frame.get("time", ())
    return len(times) > 1 and times.iloc[0] > times.iloc[-1] and times.is_monotonic_decreasing
