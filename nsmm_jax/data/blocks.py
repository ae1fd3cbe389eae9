"""A file's rows, a block at a time, so that memory is bounded and a fault has a line number."""

import re
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nsmm_jax.data.options import FileOptions
from nsmm_jax.data.recognition import BLANKS, LONGEST_LINE, Plan, split
from nsmm_jax.data.sources import Source
from nsmm_jax.runtime.errors import InputError

BLOCK_CHARACTERS = 8_000_000
BLOCK_ROWS = 250_000


def blocks(source: Source, plan: Plan, options: FileOptions) -> Iterator[pa.Table]:
    """Tables with a column for each role: text as written, or Parquet's own types."""
    if source.is_parquet:
        yield from _parquet_blocks(source, plan)
        return
    # A block that nowhere spells the symbol need not be parsed. Its suffix may be in another column.
    root = options.symbol.split(".")[0] if options.symbol and "symbol" in plan.roles else ""
    with source.open_text(options) as text:
        for _ in range(plan.skip):
            text.readline()
        while block := text.read(BLOCK_CHARACTERS) + text.readline(LONGEST_LINE):
            if root not in block:
                continue
            try:
                yield _parse(_without_trailer(block, plan), plan)
            except _Ragged as row:
                where = place(source, plan, options, row.text.strip().__eq__)
                fields = f"{len(split(row.text, plan.delimiter))} fields, not {len(plan.names)}"
                fault = "an unclosed quote" if row.text.count('"') % 2 else fields
                raise InputError(
                    f"{where} has {fault}: {row.text[:100]!r}. The file may be cut short or damaged. "
                    "Mend or remove the line."
                ) from None


def place(source: Source, plan: Plan, options: FileOptions, is_line: Callable[[str], bool]) -> str:
    """The file, and the first of its rows that `is_line` accepts."""
    if not source.is_parquet:
        with source.open_text(options) as text:
            for number, line in enumerate(text, start=1):
                if number > plan.skip and is_line(line.strip()):
                    return f"{source}, line {number:,},"
    return str(source)


class _Ragged(Exception):
    def __init__(self, text: str) -> None:
        self.text = text


def _is_remark(line: str) -> bool:
    return re.fullmatch(r'[\s,;|"\x1a]*|#.*|```\w*', line) is not None


def _without_trailer(block: str, plan: Plan) -> str:
    start = block.rfind(f"\n{plan.layout.trailer}{plan.delimiter}") if plan.layout.trailer else -1
    if start < 0:
        return "\n" if plan.layout.trailer and block.startswith(plan.layout.trailer) else block
    return block[: start + 1] + block[start + 1 :].partition("\n")[2]


def _parse(block: str, plan: Plan) -> pa.Table:
    if plan.delimiter == BLANKS:
        return _split_on_blanks(block, plan)
    names = [str(at) for at in range(len(plan.names))]
    table = _read_csv(block, names, sorted({names[at] for at in plan.roles.values()}), plan.delimiter)
    return pa.table({role: table[str(at)] for role, at in plan.roles.items()})


def _read_csv(block: str, names: list[str], wanted: list[str], delimiter: str) -> pa.Table:
    ragged: list[str] = []
    remarks: list[str] = []

    def on_ragged_row(row: csv.InvalidRow) -> str:
        if _is_remark(row.text):
            remarks.append(row.text)
            return "skip"
        ragged.append(row.text)
        return "error"

    try:
        table = csv.read_csv(
            pa.BufferReader(block.encode()),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(block) + 16),
            csv.ParseOptions(delimiter=delimiter, invalid_row_handler=on_ragged_row),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if ragged:
            raise _Ragged(ragged[0].splitlines()[0]) from None
        raise
    # A quote that is never closed swallows the rows after it.
    if '"' in block and len(table) + len(remarks) < len(lines := list(filter(None, block.splitlines()))):
        for line in lines:
            if line.count('"') % 2:
                raise _Ragged(line)
    return table


def _split_on_blanks(block: str, plan: Plan) -> pa.Table:
    lines = _read_csv(block.replace('"', ""), ["line"], ["line"], "\x1f")["line"]
    lines = pc.ascii_trim_whitespace(lines)
    cells = pc.ascii_split_whitespace(lines)
    whole = pc.equal(pc.list_value_length(cells), len(plan.names))
    for line in lines.filter(pc.invert(whole)).to_pylist():
        if not _is_remark(line):
            raise _Ragged(line)
    cells = cells.filter(whole)
    return pa.table({role: pc.list_element(cells, at) for role, at in plan.roles.items()})


def _parquet_blocks(source: Source, plan: Plan) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with source.open_bytes() as raw:
        file = pq.ParquetFile(raw)
        names = {role: file.schema_arrow.names[at] for role, at in plan.roles.items()}
        for batch in file.iter_batches(BLOCK_ROWS, columns=sorted(set(names.values()))):
            yield pa.table({role: batch[name] for role, name in names.items()})
