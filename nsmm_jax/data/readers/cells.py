"""From a column of cells, as people and spreadsheets write them, to numbers and labels."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = pa.array(["", ".", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none"])
NO_RETURN = (-44, -55, -66, -77, -88, -99, -99.99, -999)  # CRSP's, and Kenneth French's
SPACED = "[ \xa0\u202f']"  # between thousands


class BadCell(Exception):
    """A cell that cannot be read. Whoever knows the file adds its name and the line."""

    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem
        self.roles: tuple[str, ...] = ()  # one of these columns holds it


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    return column.cast(pa.string())


def trimmed(text: pa.Array) -> pa.Array:
    """Without blanks or stray quotes around it, and null where it says that it is missing."""
    text = pc.utf8_trim(text, ' \t"\xa0')
    return pc.if_else(pc.is_in(pc.ascii_lower(text), MISSING), None, text)


def cast(text: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """None if any cell is not of that kind."""
    try:
        text[:8].cast(kind)  # a cast that fails on every cell is slow to say so
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def strict_cast(text: pa.Array, kind: pa.DataType, written: pa.Array, problem: str) -> pa.Array:
    """Or a BadCell with the `written` form of the first cell that fails, found by bisection."""
    if (converted := cast(text, kind)) is not None:
        return converted
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if cast(text[low:middle], kind) is None else (middle, high)
    raise BadCell(written[low].as_py(), problem)


def refuse(bad: np.ndarray | pa.Array, written: pa.Array, problem: str) -> None:
    rows = bad if isinstance(bad, np.ndarray) else bad.fill_null(False).to_numpy(zero_copy_only=False)
    if rows.any():
        raise BadCell(str(written[int(rows.argmax())].as_py()), problem)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that these numbers use; None where 1,234 could be read either way."""
    numbers = [cell.strip("()% \xa0") for cell in cells if re.search(r"\d[.,]\d", cell)]
    for mark in ",.":
        # A mark that is last but cannot be grouping thousands is the decimal one.
        decimal = rf"\{mark}(\d{{1,2}}|\d{{4,}})([eE]|$)|(^\D*0|\d{{4}}|[^\d{mark}]\d{{3}})\{mark}\d+$"
        if any(re.search(decimal, number) for number in numbers):
            return mark
    has_comma, has_point = (any(mark in number for number in numbers) for mark in ",.")
    if delimiter == ";" and not has_point:
        return ","
    return None if has_comma else "."


def numbers(column: pa.Array, decimal: str | None) -> np.ndarray:
    """Floats, with NaN for missing cells."""
    if column.type == pa.float32():  # its shortest text is the price that was meant
        column = as_text(column)
    if not is_text(column):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if decimal != "," and (plain := cast(column, pa.float64())) is not None:
        return plain.to_numpy(zero_copy_only=False)
    text = pc.utf8_trim(trimmed(column), "$€£¥ ")
    text = pc.replace_substring(text, "−", "-")
    if pc.any(pc.match_substring_regex(text, SPACED)).as_py():
        spaced = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}({SPACED}\d{{3}})+([.,]\d*)?$")
        text = pc.if_else(spaced, pc.replace_substring_regex(text, SPACED, ""), text)
    if decimal is None:
        problem = "could have a decimal comma or a thousands mark. Give decimal as ',' or '.'"
        refuse(pc.match_substring(text, ","), column, problem)
    grouping = "." if decimal == "," else ","
    marked = pc.match_substring(text, grouping)
    if pc.any(marked).as_py():
        grouped = pc.match_substring_regex(
            text, rf"^[-+]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+(\{decimal}\d*)?$"
        )
        refuse(pc.and_not(marked, grouped), column, f"is not a number with the decimal mark {decimal!r}")
        text = pc.replace_substring(text, grouping, "")
    if decimal == ",":
        text = pc.replace_substring(text, ",", ".")
    return strict_cast(text, pa.float64(), column, "is not a number").to_numpy(zero_copy_only=False)


def returns(column: pa.Array, decimal: str | None) -> np.ndarray:
    """As fractions, from 0.0282, -2.82% or (2.82%). CRSP's codes for a missing return become NaN."""
    in_percent = np.zeros(len(column), bool)
    if is_text(column):
        text = pc.replace_substring_regex(trimmed(column), r"^\((.*)\)$", r"-\1")
        text = pc.replace_substring_regex(text, r"^\.?[A-Z]$", "")
        in_percent = pc.ends_with(text, "%").fill_null(False).to_numpy(zero_copy_only=False)
        figures = numbers(pc.utf8_rtrim(text, "% \xa0\u202f"), decimal)
    else:
        figures = numbers(column, decimal)
    figures = np.where(np.isin(figures, NO_RETURN) & ~in_percent, np.nan, figures)
    if in_percent.any():
        refuse(~in_percent & (np.abs(figures) > 0), column, "lacks the % that the other returns have")
    return np.where(in_percent, figures / 100, figures)


def whole_numbers(column: pa.Array) -> np.ndarray:
    """All zero unless every cell is one."""
    if is_text(column) and "." in (column[0].as_py() or ""):
        column = pc.replace_substring_regex(column, r"\.0*$", "")
    counts = None if column.null_count or pa.types.is_dictionary(column.type) else cast(column, pa.int64())
    return np.zeros(len(column), np.int64) if counts is None else counts.to_numpy()


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """The column's different texts, trimmed, and which of them each row has."""
    if pa.types.is_dictionary(column.type) and not column.null_count:
        encoded = pc.dictionary_encode(column.indices)  # a filter leaves unused entries behind
        texts = as_text(column.dictionary.take(encoded.dictionary))
    else:
        encoded = pc.dictionary_encode(as_text(column).fill_null(""))
        texts = encoded.dictionary
    return [text.strip(' \t"') for text in texts.to_pylist()], encoded.indices.to_numpy()


def by_text(column: pa.Array, meaning: Callable[[str], Any]) -> np.ndarray:
    """`meaning` of each cell, worked out once for each different text."""
    texts, rows = distinct(column)
    return np.array([meaning(text) for text in texts]).take(rows)


def labels(column: pa.Array, tidy: Callable[[str], str]) -> pa.DictionaryArray:
    texts, rows = distinct(column)
    return pa.DictionaryArray.from_arrays(rows, pa.array(map(tidy, texts), pa.string()), safe=False)
