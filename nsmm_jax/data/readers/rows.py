"""From a block of a file to one symbol's rows: times, numbers and labels under the names of their roles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsmm_jax.data import codes
from nsmm_jax.data.readers import cells
from nsmm_jax.data.readers.blocks import Block, parse
from nsmm_jax.data.readers.headers import CONTRACT, HEADERS, KINDS, TIMES, plain
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import Plan
from nsmm_jax.data.readers.symbols import is_meant
from nsmm_jax.data.readers.times.stamps import Stamps, parsed_type, stamps

PRICES = ("price", "bid", "ask", "close")
NUMBERS = (*PRICES, "size", "value", "return", "prc")
FLAGS = {
    "correction": codes.is_correction,
    "quote_condition": codes.is_firm_condition,
    "quote_mode": codes.is_firm_mode,
    "quote_cancel": codes.is_cancelled_quote,
}
# Each with the columns that complete it, and what joins them: BRK.B, or ES:202412.
JOINED = {"symbol": {"suffix": ".", **dict.fromkeys(CONTRACT, ":")}, "venue": {"dealer": "."}}
LABELS = (*JOINED, *JOINED["symbol"], "dealer", "conditions", "side", "level", *FLAGS, *KINDS)
# LOBSTER and Databento write their largest integer for an empty side of the book.
NO_PRICE = (9_999_999_999, float(np.iinfo(np.int64).max))
LABEL = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Rows:
    times: Stamps | None
    columns: dict[str, np.ndarray | pa.DictionaryArray]


class RowReader:
    """Holds what the head of the file showed. Several threads may call it."""

    def __init__(self, plan: Plan, options: FileOptions) -> None:
        self.plan, self.options = plan, options
        positions = [at for role, at in plan.roles.items() if role in NUMBERS]
        figures = (row[at] for row in plan.sample for at in positions if at < len(row))
        self.decimal = options.decimal or cells.decimal_mark(figures, plan.delimiter)
        # Letting the parser convert these saves making strings of them first.
        self.types = dict.fromkeys(LABELS, LABEL)
        if self.decimal == ".":
            self.types |= dict.fromkeys(NUMBERS, pa.float64())
        if plan.sample and plan.roles.get("time", np.inf) < len(plan.sample[0]):
            self.types["time"] = parsed_type(plan.sample[0][plan.roles["time"]], options)

    def symbols(self, block: Block) -> list[str]:
        found = _label(parse(block, self.plan, self.types), "symbol").dictionary.to_pylist()
        return [symbol for symbol in found if symbol not in ("", self.plan.names[self.plan.roles["symbol"]])]

    def __call__(self, block: Block) -> Rows | None:
        table = parse(block, self.plan, self.types)
        if "symbol" in self.plan.roles and self.options.symbol is not None:
            symbols = _label(table, "symbol")
            meant = [is_meant(symbol, self.options.symbol) for symbol in symbols.dictionary.to_pylist()]
            table = table.filter(pa.array(meant, pa.bool_()).take(symbols.indices))
        table = self._without_remarks(table)
        if not len(table):
            return None
        with _in_columns(TIMES):
            when = {role: _array(table, role) for role in TIMES if role in self.plan.roles}
            times = stamps(when, self.options, self.decimal) if when else None
        with _in_columns(NUMBERS + LABELS):
            return Rows(times, self._numbers(table) | self._labels(table))

    def _without_remarks(self, table: pa.Table) -> pa.Table:
        """Without rows of bare separators, comments and repeated headers; and with trimmed times."""
        roles = self.plan.roles
        for role in roles.keys() & TIMES:
            if cells.is_text(table[role]):
                table = table.set_column(list(roles).index(role), role, pc.ascii_trim(table[role], ' \t"'))
        keys = [role for role in (*TIMES, *NUMBERS) if role in roles]
        if not all(cells.is_text(table[role]) for role in keys):
            return table
        key = min(keys, key=roles.__getitem__)
        # Digits sort from "0" up to ":", which is far quicker to test than a pattern.
        has_digit = pc.and_(pc.greater_equal(table[key], "0"), pc.less(table[key], ":"))
        dropped = ~has_digit.fill_null(False).to_numpy()
        if not dropped.any():
            return table
        others = table.filter(dropped)
        headers = {plain(self.plan.names[roles[key]]), *HEADERS[key].split()} - {""}
        is_remark = cells.by_text(
            _array(others, key), lambda text: plain(text) in headers or text.startswith(("# ", "```"))
        )
        is_blank = np.all([cells.by_text(_array(others, role), "".__eq__) for role in keys], axis=0)
        dropped[dropped] = is_remark | is_blank
        return table.filter(~dropped)

    def _numbers(self, table: pa.Table) -> dict[str, np.ndarray]:
        layout, given = self.plan.layout, self.options.price_scale
        numbers = {
            role: (cells.returns if role == "return" else cells.numbers)(_array(table, role), self.decimal)
            for role in self.plan.roles.keys() & NUMBERS
        }
        if (scale := given or layout.price_scale) != 1:
            for role in numbers.keys() & PRICES:
                prices, sizes = numbers[role], np.abs(numbers[role])
                scaled = np.where(sizes >= (0 if given else layout.scaled_above), prices / scale, prices)
                numbers[role] = np.where(np.isin(sizes, NO_PRICE), np.nan, scaled)
        return numbers | ({"id": cells.whole_numbers(_array(table, "id"))} if "id" in self.plan.roles else {})

    def _labels(self, table: pa.Table) -> dict[str, np.ndarray | pa.DictionaryArray]:
        layout, roles = self.plan.layout, self.plan.roles
        labels: dict[str, np.ndarray | pa.DictionaryArray]
        labels = {role: _label(table, role) for role in roles.keys() & {*JOINED, *KINDS, "side", "level"}}
        if "conditions" in roles:
            labels["conditions"] = cells.labels(_array(table, "conditions"), layout.conditions)
        if "side" in roles and self.plan.sides:
            labels["side"] = cells.by_text(_array(table, "side"), self._side)
        return labels | {
            role: cells.by_text(_array(table, role), FLAGS[role]) for role in roles.keys() & FLAGS
        }

    def _side(self, text: str) -> np.int8:
        side = (self.plan.sides or {}).get(text.lower().removesuffix(".0"))
        if side is None:  # these vendors always give one
            raise cells.BadCell(text, "is not a side")
        return np.int8(side)


@contextmanager
def _in_columns(roles: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except cells.BadCell as bad:
        bad.roles = roles
        raise


def _array(table: pa.Table, role: str) -> pa.Array:
    return table[role].chunk(0) if table[role].num_chunks == 1 else table[role].combine_chunks()


def _label(table: pa.Table, role: str) -> pa.DictionaryArray:
    """A column's labels, with those of any columns that complete them."""
    texts, rows = cells.distinct(_array(table, role))
    for other, mark in JOINED.get(role, {}).items():
        if other not in table.column_names:
            continue
        parts, which = cells.distinct(_array(table, other))
        if any(parts := ["" if codes.is_absent(part) else part for part in parts]):
            pairs = pc.dictionary_encode(rows.astype(np.int64) * len(parts) + which)
            positions = (divmod(pair, len(parts)) for pair in pairs.dictionary.to_pylist())
            texts = [mark.join(filter(None, (texts[root], parts[part]))) for root, part in positions]
            rows = pairs.indices.to_numpy()
    return pa.DictionaryArray.from_arrays(rows, pa.array(texts, pa.string()), safe=False)
