"""Times of day and epoch counts, as whole nanoseconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, TIME_UNITS
from nsmm_jax.data.readers.cells import cast, refuse, strict_cast

# Seconds from 1979 to 2103. No count in one unit falls in the range of another, or of a date in digits.
EPOCH_SECONDS = (3e8, 4.2e9)
NOT_A_CLOCK = "is not a time of day, written like the others"
UNIT_UNKNOWN = (
    "could be a time in several units. Give time_unit: s, ms, us or ns after midnight, hhmmss, "
    "or days for a spreadsheet's dates"
)


def integers(column: pa.Array) -> np.ndarray:
    return column.cast(pa.int64()).to_numpy(zero_copy_only=False)


def colon_clock(text: pa.Array, written: pa.Array) -> np.ndarray:
    """From 9:30, 09:30:00 or 9:30:00.123456789."""
    padding = pc.if_else(pc.equal(pc.find_substring(text, ":"), 1), "1970-01-01 0", "1970-01-01 ")
    stamp = pc.binary_join_element_wise(padding, text, "")
    if (parsed := cast(stamp, pa.timestamp("ns"))) is None:
        # Some regions write a decimal comma, and some programs more than nine decimals.
        stamp = pc.replace_substring_regex(stamp, r"[.,](\d{1,9})\d*$", r".\1")
        parsed = strict_cast(stamp, pa.timestamp("ns"), written, NOT_A_CLOCK)
    return integers(parsed)


def packed_clock(text: pa.Array, written: pa.Array) -> np.ndarray:
    """From HHMMSS, then 0, 3, 6 or 9 more digits or a decimal fraction. The leading zero may be lost."""
    if (whole := cast(text, pa.int64())) is None:
        seconds = floats(text, written)
        packed, fraction = seconds.astype(np.int64), np.rint(seconds % 1 * NANOSECONDS).astype(np.int64)
    else:
        longest = pc.max(pc.binary_length(text)).as_py()
        digits = min(max((longest - 4) // 3 * 3, 0), 9)
        packed, fraction = np.divmod(integers(whole), 10**digits)
        fraction *= 10 ** (9 - digits)
    hour, minute, second = packed // 10_000, packed // 100 % 100, packed % 100
    refuse((packed < 0) | (hour > 23) | (minute > 59) | (second > 59), written, "is not a time as HHMMSS")
    return (hour * HOUR + minute * 60 + second) * NANOSECONDS + fraction


def counted_clock(text: pa.Array, unit: str | None) -> np.ndarray:
    """From a number that counts from midnight, or is packed; without a `unit`, whichever it can only be."""
    if unit == "hhmmss":
        return packed_clock(text, text)
    counts = floats(text, text)
    if unit is None:
        may_be_packed = counts.max() < 240_000 and ((counts % 100 < 60) & (counts % 10_000 < 6_000)).all()
        if may_be_packed == (counts.max() < DAY) and counts.max() > 0:
            refuse(counts > 0, text, UNIT_UNKNOWN)
        return counted_clock(text, "hhmmss" if may_be_packed else "s")
    clock = counts * TIME_UNITS[unit]
    refuse(~((clock >= 0) & (clock <= DAY * NANOSECONDS)), text, f"is not a time in {unit} after midnight")
    return np.rint(clock).astype(np.int64)


def epoch_units(counts: np.ndarray) -> np.ndarray:
    """Nanoseconds per count, row by row, as vendors change unit part-way; 0 where it is no epoch count."""
    units = np.zeros(len(counts), np.int64)
    for unit in TIME_UNITS.values():
        low, high = (seconds * NANOSECONDS / unit for seconds in EPOCH_SECONDS)
        units[(counts >= low) & (counts < high)] = unit
    return units


def epoch(text: pa.Array, unit: str | None) -> np.ndarray:
    """From counts since 1970, keeping every digit of a fraction."""
    fraction = None
    if (whole := cast(text, pa.int64())) is None:
        parts = pc.extract_regex(text, r"^(?P<whole>\d{1,19})(?:[.,](?P<fraction>\d*))?$")
        refuse(parts.is_null(), text, "is not a count since 1970 with all its digits")
        whole = strict_cast(parts.field("whole"), pa.int64(), text, "is too large for a time")
        fraction = floats(pc.binary_join_element_wise("0.", parts.field("fraction"), ""), text)
    counts = integers(whole)
    extremes = np.array([counts.min(), counts.max()])
    units = np.full(2, TIME_UNITS[unit]) if unit in TIME_UNITS else epoch_units(extremes)
    units = units[:1] if units[0] == units[1] else epoch_units(counts)
    low, high = (seconds * NANOSECONDS / np.maximum(units, 1) for seconds in EPOCH_SECONDS)
    problem = f"is not a count of {unit or 's, ms, us or ns'} since 1970. Give time_unit or time_format"
    refuse((units == 0) | (counts < low) | (counts > high), text, problem)
    return counts * units if fraction is None else counts * units + np.rint(fraction * units).astype(np.int64)


def floats(text: pa.Array, written: pa.Array) -> np.ndarray:
    if (parsed := cast(text, pa.float64())) is None:
        parsed = strict_cast(pc.replace_substring(text, ",", "."), pa.float64(), written, "is not a time")
    return parsed.to_numpy(zero_copy_only=False)
