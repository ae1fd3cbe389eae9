"""One file, in any layout, as one symbol's rows under the names of their roles."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nsmm_jax.data import cells
from nsmm_jax.data.blocks import blocks, place
from nsmm_jax.data.frames import require_size, some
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
        zone=options.zone or layout.zone,
        time_unit=options.time_unit or layout.time_unit,
        day_first=layout.day_first if options.day_first is None else options.day_first,
    )
    named = () if "symbol" in plan.roles else symbols_outside_rows(source, plan)
    if named and options.symbol not in (None, *named):
        return None
    if options.symbol is None:
        _require_one(named, source)
    sample = (
        row[at] for row in plan.sample for role, at in plan.roles.items() if role in NUMBERS and at < len(row)
    )
    decimal = options.decimal or cells.decimal_mark(sample, plan.delimiter)

    parts: list[pa.Table] = []
    times: list[Stamps] = []
    try:
        for columns in _own_rows(source, plan, options):
            if when := {role: columns[role] for role in TIMES if role in columns}:
                times.append(stamps(when, options, decimal))
            parts.append(_convert(columns, plan, options, decimal))
            require_size(sum(map(len, parts)))
    except cells.BadCell as bad:
        text = bad.text.strip()
        where = place(
            source, plan, options, lambda line: text in line and text in split(line, plan.delimiter)
        )
        raise InputError(f"{where} has {text[:100]!r}, which {bad.problem}.") from None
    if not parts:
        return None
    table = pa.concat_tables(parts)
    parts.clear()
    frame = table.to_pandas(split_blocks=True, self_destruct=True)
    notes: list[str] = []
    if times:
        index, notes = timeline(times, source, options)
        frame.insert(0, "time", index)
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
        columns = _arrays(_data_rows(block))
        if not len(next(iter(columns.values()))):
            continue
        if "symbol" in columns:
            columns["symbol"] = _label(columns, "symbol")
            seen |= dict.fromkeys(filter(None, columns["symbol"].dictionary.to_pylist()))
            _require_one(tuple(seen), source)
        yield columns


def _data_rows(block: pa.Table) -> pa.Table:
    """Without blank rows, comments, units and repeated headers. A row of figures must have its time."""
    figures = [role for role in NUMBERS if role in block.column_names]
    keys = [role for role in TIMES if role in block.column_names]
    doubtful = pa.array(np.zeros(len(block), bool))
    for role in keys or figures:
        column = block[role].combine_chunks()
        if cells.is_text(column):
            column = pc.ascii_trim(column, ' \t"')
            block = block.set_column(block.column_names.index(role), role, column)
            # Digits sort between "0" and ":", which is far quicker to test than a pattern.
            column = pc.if_else(pc.and_(pc.greater_equal(column, "0"), pc.less(column, ":")), True, None)
        doubtful = pc.or_(doubtful, column.is_null(nan_is_null=True))
    if not pc.any(doubtful).as_py():
        return block
    suspects = {role: cells.as_text(column) for role, column in _arrays(block.filter(doubtful)).items()}
    has_figure = [pc.match_substring_regex(suspects[role].fill_null(""), r"^\W*\d") for role in figures]
    is_row = np.any([found.to_numpy(zero_copy_only=False) for found in has_figure], axis=0)
    for role in keys:
        is_row &= ~pc.starts_with(suspects[role].fill_null(""), "#").to_numpy(zero_copy_only=False)
    for role in keys:
        missing = cells.trimmed(suspects[role]).is_null().to_numpy(zero_copy_only=False)
        cells.refuse(is_row & missing, suspects[figures[0]], f"is in a row with no {role}")
    keep = ~doubtful.to_numpy(zero_copy_only=False)
    keep[~keep] = is_row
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
