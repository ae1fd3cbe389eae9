"""A file's rows, a block at a time, so that memory is bounded and the cores share the parsing."""

import re
from collections.abc import Iterator
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import BLANKS, JSON, Plan, is_remark
from nsmm_jax.data.readers.sources import Source, next_line

BLOCK_CHARACTERS = 4_000_000
BLOCK_ROWS = 200_000

Block: TypeAlias = str | pa.Table


class BadLine(Exception):
    """A line that is not a row of the table."""

    def __init__(self, text: str) -> None:
        self.text = text


def blocks(source: Source, plan: Plan, options: FileOptions) -> Iterator[Block]:
    """Whole lines of text, or Parquet's rows with a column for each role."""
    if source.is_parquet:
        yield from _parquet_blocks(source, plan)
        return
    # A block that nowhere spells the symbol need not be parsed. Its suffix may be in another column.
    root = re.split(r"\W", options.symbol)[0] if options.symbol and "symbol" in plan.roles else ""
    with source.open_text(options) as text:
        for _ in range(plan.skip):
            next_line(text, source)
        while block := text.read(BLOCK_CHARACTERS):
            block += next_line(text, source)
            if root in block:
                yield block


def parse(block: Block, plan: Plan, types: dict[str, pa.DataType]) -> pa.Table:
    """A column for each role. They are text, but for those in `types` when every cell of them obliges."""
    if not isinstance(block, str):
        return block
    if plan.delimiter == JSON:
        return _read_json(block, plan)
    block = _without_trailer(block, plan)
    if plan.delimiter == BLANKS:
        return _split_on_blanks(block, plan)
    names = [str(at) for at in range(len(plan.names))]
    as_text = {names[at]: pa.string() for at in plan.roles.values()}
    typed = as_text | {names[plan.roles[role]]: kind for role, kind in types.items() if role in plan.roles}
    try:
        table = _read_csv(block, names, typed, plan.delimiter)
    except pa.ArrowInvalid:
        table = _read_csv(block, names, as_text, plan.delimiter)
    return pa.table({role: table[names[at]] for role, at in plan.roles.items()})


def _without_trailer(block: str, plan: Plan) -> str:
    if plan.layout.trailer is None:
        return block
    start = f"\n{block}".find(f"\n{plan.layout.trailer}{plan.delimiter}")
    return block if start < 0 else block[:start] + "\n" + block[start:].partition("\n")[2]


def _read_csv(block: str, names: list[str], types: dict[str, pa.DataType], delimiter: str) -> pa.Table:
    ragged: list[str] = []
    remarks: list[str] = []

    def on_ragged_row(row: csv.InvalidRow) -> str:
        (remarks if is_remark(row.text) else ragged).append(row.text)
        return "error" if ragged else "skip"

    encoded = block.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(encoded),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(encoded) + 1),
            csv.ParseOptions(delimiter=delimiter, invalid_row_handler=on_ragged_row),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=[], check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if ragged:
            raise BadLine(ragged[0].splitlines()[0]) from None
        raise
    # A quote that is never closed swallows the rows after it.
    if '"' in block and len(table) + len(remarks) < encoded.count(b"\n"):
        for line in block.splitlines():
            if line.count('"') % 2:
                raise BadLine(line)
    return table


def _read_json(block: str, plan: Plan) -> pa.Table:
    from pyarrow import json

    encoded = (re.sub(r"(?m)^(#|```).*", "", block) + "\n").encode()
    # Left to itself, the parser would make times of some texts, and forget their offsets.
    texts = pa.schema(dict.fromkeys(plan.texts, pa.string()))
    table = json.read_json(
        pa.BufferReader(encoded),
        json.ReadOptions(use_threads=False, block_size=len(encoded) + 1),
        json.ParseOptions(explicit_schema=texts),
    )
    columns, absent = dict(zip(table.column_names, table.columns, strict=True)), pa.nulls(len(table))
    return pa.table({role: columns.get(plan.names[at], absent) for role, at in plan.roles.items()})


def _split_on_blanks(block: str, plan: Plan) -> pa.Table:
    lines = _read_csv(block.replace('"', ""), ["line"], {"line": pa.string()}, "\x1f")["line"]
    lines = pc.ascii_trim_whitespace(lines)
    cells = pc.ascii_split_whitespace(lines)
    whole = pc.equal(pc.list_value_length(cells), len(plan.names))
    for line in lines.filter(pc.invert(whole)).to_pylist():
        if not is_remark(line):
            raise BadLine(line)
    cells = cells.filter(whole)
    return pa.table({role: pc.list_element(cells, at) for role, at in plan.roles.items()})


def _parquet_blocks(source: Source, plan: Plan) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with source.open_bytes() as raw:
        file = pq.ParquetFile(raw)
        names = {role: file.schema_arrow.names[at] for role, at in plan.roles.items()}
        for batch in file.iter_batches(BLOCK_ROWS, columns=sorted(set(names.values()))):
            yield pa.table({role: batch[name] for role, name in names.items()})
