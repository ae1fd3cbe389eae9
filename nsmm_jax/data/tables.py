"""One file, in any layout, as one symbol's rows under the names of their roles."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nsmm_jax.data import cells
from nsmm_jax.data.blocks import blocks, place
from nsmm_jax.data.frames import require_size, some
from nsmm_jax.data.layouts import HEADERS, plain
from nsmm_jax.data.options import FileOptions
from nsmm_jax.data.recognition import Plan, split
from nsmm_jax.data.sources import Source
from nsmm_jax.data.stamps import Stamps, stamps
from nsmm_jax.data.timeline import timeline
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.progress import progress

PRICES = ("price", "bid", "ask", "close")
NUMBERS = (*PRICES, "size", "value", "return")
TIMES = ("time", "date", "hour", "minute", "second")
JOINED = {"symbol": "suffix", "venue": "dealer"}
# LOBSTER and Databento write their largest integer for an empty side of the book.
NO_PRICE = (9_999_999_999, float(np.iinfo(np.int64).max))

Columns = dict[str, pa.Array]


def symbols_outside_rows(source: Source, plan: Plan) -> tuple[str, ...]:
    """The symbols in the header or in the file's name."""
    found = re.match(plan.layout.file_name, source.name, re.IGNORECASE)
    return plan.symbols or ((found["symbol"].upper(),) if found and "symbol" in found.groupdict() else ())


def read_table(source: Source, plan: Plan, options: FileOptions) -> pd.DataFrame | None:
    """The rows in the file's order, or None if it has none of the symbol asked for."""
    layout = plan.layout
    options = replace(
        options,
        market=options.market or layout.market,
        zone=options.zone or layout.zone,
        time_unit=options.time_unit or layout.time_unit,
        day_first=layout.day_first if options.day_first is None else options.day_first,
    )
    named = () if "symbol" in plan.roles else symbols_outside_rows(source, plan)
    if named and options.symbol not in (None, *named):
        return None
    if options.symbol is None:
        _require_one(named, source)
    decimal = options.decimal or cells.decimal_mark(_figures(plan), plan.delimiter)

    parts: list[pa.Table] = []
    times: list[Stamps] = []
    for columns in _own_rows(source, plan, options):
        if when := {role: columns[role] for role in TIMES if role in columns}:
            with _naming_the_line(source, plan, options, TIMES):
                times.append(stamps(when, options, decimal))
        with _naming_the_line(source, plan, options, NUMBERS):
            parts.append(_convert(columns, plan, options, decimal))
        require_size(sum(map(len, parts)))
    if not parts:
        return None
    table = pa.concat_tables(parts)
    parts.clear()
    frame = table.to_pandas(split_blocks=True, self_destruct=True)
    notes: list[str] = []
    if times:
        frame["time"], notes = timeline(times, source, options)
    if named:
        frame["symbol"] = pd.Categorical.from_codes(
            np.zeros(len(frame), np.int8), [options.symbol or named[0]]
        )
    frame.attrs = {"notes": notes}
    return frame


def symbols_in_rows(source: Source, plan: Plan, options: FileOptions) -> set[str]:
    plan = replace(plan, roles={role: at for role, at in plan.roles.items() if role in ("symbol", "suffix")})
    found: set[str] = set()
    for block in progress(blocks(source, plan, replace(options, symbol=None)), source.name):
        found.update(_label(_arrays(block), "symbol").dictionary.to_pylist())
    return found - {"", plan.names[plan.roles["symbol"]]}


def _figures(plan: Plan) -> list[str]:
    positions = [at for role, at in plan.roles.items() if role in NUMBERS]
    return [row[at] for row in plan.sample for at in positions if at < len(row)]


@contextmanager
def _naming_the_line(
    source: Source, plan: Plan, options: FileOptions, roles: tuple[str, ...]
) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"{source} has a column of a type that cannot be read: {error}.") from error
    except cells.BadCell as bad:
        text, positions = bad.text.strip(), {plan.roles.get(role) for role in roles}

        def has_it(line: str) -> bool:
            row = split(line, plan.delimiter) if text in line else []
            return any(row) and any(cell == text and at in positions for at, cell in enumerate(row))

        where = place(source, plan, options, has_it)
        raise InputError(f"{where} has {text[:100]!r}, which {bad.problem}.") from None


def _require_one(symbols: tuple[str, ...], source: Source) -> None:
    if len(symbols) > 1:
        raise InputError(f"{source} holds several symbols ({some(symbols)}). Choose one with symbol.")


def _arrays(block: pa.Table) -> Columns:
    return {role: block[role].combine_chunks() for role in block.column_names}


def _own_rows(source: Source, plan: Plan, options: FileOptions) -> Iterator[Columns]:
    seen: dict[str, None] = {}
    for block in progress(blocks(source, plan, options), source.name):
        if "symbol" in plan.roles and options.symbol is not None:
            block = block.filter(pc.equal(_label(_arrays(block), "symbol"), options.symbol))
        columns = _arrays(_data_rows(block, plan))
        if not len(next(iter(columns.values()))):
            continue
        if "symbol" in columns:
            columns["symbol"] = _label(columns, "symbol")
            seen |= dict.fromkeys(filter(None, columns["symbol"].dictionary.to_pylist()))
            _require_one(tuple(seen), source)
        yield columns


def _data_rows(block: pa.Table, plan: Plan) -> pa.Table:
    """Without rows of bare separators, comments and repeated headers; and with trimmed times."""
    for role in set(TIMES).intersection(block.column_names):
        if cells.is_text(block[role]):
            block = block.set_column(block.column_names.index(role), role, pc.ascii_trim(block[role], ' \t"'))
    keys = [role for role in (*TIMES, *NUMBERS) if role in block.column_names]
    key = min(keys, key=lambda role: plan.roles[role])
    if not cells.is_text(block[key]):
        return block
    # Digits sort from "0" up to ":", which is far quicker to test than a pattern.
    keep = pc.and_(pc.greater_equal(block[key], "0"), pc.less(block[key], ":")).fill_null(False).to_numpy()
    if keep.all():
        return block
    others = block.filter(~keep)
    texts, rows = cells.distinct(others[key].combine_chunks())
    headers = {plain(plan.names[plan.roles[key]]), *HEADERS[key].split()} - {""}
    is_remark = np.array([plain(text) in headers or re.match("#( |$)", text) is not None for text in texts])[
        rows
    ]
    is_blank = np.ones(len(others), bool)
    for role in keys:
        texts, rows = cells.distinct(others[role].combine_chunks())
        is_blank &= np.array([not text for text in texts])[rows]
    keep = keep.copy()
    keep[~keep] = ~(is_remark | is_blank)
    return block.filter(keep)


def _label(columns: Columns, role: str) -> pa.DictionaryArray:
    """A symbol with its suffix, as BRK.B, or a venue with its dealer."""
    if JOINED[role] not in columns:
        return cells.labels(columns[role])
    parts = (cells.as_text(columns[part]).fill_null("") for part in (role, JOINED[role]))
    joined = pc.binary_join_element_wise(*parts, "\x1f")
    return cells.labels(joined, lambda text: ".".join(filter(None, map(str.strip, text.split("\x1f")))))


def _convert(columns: Columns, plan: Plan, options: FileOptions, decimal: str | None) -> pa.Table:
    layout = plan.layout
    converted = {role: cells.numbers(columns[role], decimal) for role in NUMBERS if role in columns}
    scale = options.price_scale or layout.price_scale
    for role in converted.keys() & PRICES if scale != 1 else ():
        prices = np.where(np.isin(np.abs(converted[role]), NO_PRICE), np.nan, converted[role])
        is_scaled = np.abs(prices) >= (0 if options.price_scale else layout.scaled_above)
        converted[role] = np.where(is_scaled, prices / scale, prices)
    if "symbol" in columns:
        converted["symbol"] = columns["symbol"]
    if "venue" in columns:
        converted["venue"] = _label(columns, "venue")
    if "conditions" in columns:
        converted["conditions"] = cells.labels(columns["conditions"], layout.conditions)
    for role, meaning in {
        "correction": lambda text: np.bool_(not re.fullmatch(r"[0.]*|false|nan?|null", text.lower())),
        "side": lambda text: np.int8(layout.sides.get(text.lower(), 0)),
        "action": lambda text: np.bool_(not layout.trade_actions or text in layout.trade_actions),
    }.items():
        if role in columns:
            texts, rows = cells.distinct(columns[role])
            converted[role] = np.array([meaning(text) for text in texts])[rows]
    return pa.table(converted)
