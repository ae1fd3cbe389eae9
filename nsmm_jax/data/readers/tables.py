"""One file, in any layout, as one symbol's table. A fault names the file and the line."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from nsmm_jax.data.frames import require_size, some
from nsmm_jax.data.parallel import Column, in_order
from nsmm_jax.data.readers.blocks import BadLine, blocks
from nsmm_jax.data.readers.cells import BadCell
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import Plan, split
from nsmm_jax.data.readers.rows import JOINED, RowReader
from nsmm_jax.data.readers.sources import Source, next_line
from nsmm_jax.data.readers.symbols import is_meant, symbols_outside_rows
from nsmm_jax.data.readers.times.timeline import Timeline
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.progress import progress


def read_table(source: Source, plan: Plan, options: FileOptions) -> pd.DataFrame | None:
    """The rows in the file's order, or None if it has none of the symbol asked for."""
    layout = plan.layout
    options = replace(
        options,
        market=options.market or layout.market,
        zone=options.zone or plan.zone(),
        time_unit=options.time_unit or layout.time_unit,
        day_first=layout.day_first if options.day_first is None else options.day_first,
    )
    named = [] if "symbol" in plan.roles else symbols_of(source, plan, options)
    if options.symbol is None:
        _require_one(named, source)
    elif named and not (named := [name for name in named if is_meant(name, options.symbol)]):
        return None

    columns: dict[str, Column] = defaultdict(Column)
    timeline, count = Timeline(str(source), options, (source.name, source.path.name)), 0
    with _naming_the_line(source, plan, options):
        parsed = in_order(RowReader(plan, options), blocks(source, plan, options))
        for rows in filter(None, progress(parsed, source.name)):
            if rows.times is not None:
                timeline.extend(rows.times)
            for role, block in rows.columns.items():
                columns[role].extend(block)
            require_size(count := count + len(block))
            if "symbol" in columns:
                _require_one(list(filter(None, columns["symbol"].labels)), source)
    if not count:
        return None
    table = {role: column.finish() for role, column in columns.items()}
    if "size" in table:
        table["size"] = as_whole_numbers(table["size"])
    if timeline.basis is not None:
        table["time"] = timeline.finish()
    if named:
        table["symbol"] = pd.Categorical.from_codes(np.zeros(count, np.int8), named[:1])
    frame = pd.DataFrame(table, copy=False)
    frame.attrs["undated"] = timeline.is_undated
    return frame


def symbols_of(source: Source, plan: Plan, options: FileOptions) -> list[str]:
    """Those in the rows, else in the header, else in the file's name."""
    if "symbol" not in plan.roles:
        return symbols_outside_rows(source, plan)
    plan = plan.only({"symbol", *JOINED["symbol"]})
    with _naming_the_line(source, plan, options):
        listed = in_order(
            RowReader(plan, options).symbols, blocks(source, plan, replace(options, symbol=None))
        )
        return sorted({symbol for symbols in progress(listed, source.name) for symbol in symbols})


def _require_one(symbols: list[str], source: Source) -> None:
    if len(symbols) > 1:
        raise InputError(f"{source} holds several symbols ({some(symbols)}). Choose one with symbol.")


def as_whole_numbers(sizes: np.ndarray) -> np.ndarray:
    """As integers, in the same memory, if all of them are."""
    parts = np.array_split(sizes, len(sizes) // 50_000 + 1)
    if not all(((part == np.rint(part)) & (np.abs(part) < 2**53)).all() for part in parts):
        return sizes
    for part in parts:
        part.view(np.int64)[:] = part.astype(np.int64)
    return sizes.view(np.int64)


@contextmanager
def _naming_the_line(source: Source, plan: Plan, options: FileOptions) -> Iterator[None]:
    def place(is_line: Callable[[str], bool]) -> str:
        if not source.is_parquet:
            with source.open_text(options) as text:
                for number, line in enumerate(iter(lambda: next_line(text, source), ""), start=1):
                    if number > plan.skip and is_line(line.rstrip("\r\n")):
                        return f"{source}, line {number:,},"
        return str(source)

    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"{source} has a column that cannot be read: {error}.") from error
    except BadLine as bad:
        text = bad.text
        fields = f"{len(split(text, plan.delimiter))} fields, not {len(plan.names)}"
        fault = "an unclosed quote" if text.count('"') % 2 else fields
        raise InputError(
            f"{place(lambda line: line.strip() == text.strip())} has {fault}: {text[:100]!r}. "
            "The file may be cut short or damaged. Mend or remove the line."
        ) from None
    except BadCell as bad:
        text, positions = bad.text.strip(), {plan.roles.get(role) for role in bad.roles}

        def has_it(line: str) -> bool:
            row = split(line, plan.delimiter) if text in line else []
            return any(row) and any(cell == text and at in positions for at, cell in enumerate(row))

        raise InputError(f"{place(has_it)} has {text[:100]!r}, which {bad.problem}.") from None
