"""From a block's time columns to nanoseconds since 1970."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nsmm_jax.data.markets import DAY, HOUR, NANOSECONDS, TIME_UNITS
from nsmm_jax.data.readers.cells import BadCell, as_text, by_text, cast, distinct, is_text, numbers, refuse
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.times import clocks
from nsmm_jax.data.readers.times.dates import readings

NO_TIME = np.iinfo(np.int64).min
WRITTEN = (
    r"^(?P<date>.*?\d)[ TD:,_-] ?(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\d{6}(?:\.?\d+)?)"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>[A-Z]{1,5}|(?:GMT|UTC)?[-+]\d\d(?::?\d\d)?)?$"
)
ZONED_MIDNIGHT = r"[ T]00:00:00[-+]\d\d:?\d\d$"  # how a date comes back from a zone-aware index
SINCE_MIDNIGHT = "^0(D| days )"  # as kdb+ and pandas write a span of time
SERIAL_DAY, SERIAL_ZERO = r"\d{5}(\.0)?", np.datetime64("1899-12-30")  # a spreadsheet's count of days
# Digits run together, by their count: the width of the date, and the unit of the rest.
RUN_TOGETHER = {11: (6, "s"), 12: (8, "hhmm"), 14: (8, "hhmmss"), 17: (8, "hhmmss")}


class Basis(Enum):
    """What the nanoseconds count from."""

    LOCAL = "times without a zone"
    UTC = "times with a zone"
    EPOCH = "counts since 1970"
    MIDNIGHT = "times without a date"


@dataclass(frozen=True)
class Stamps:
    times: np.ndarray
    basis: Basis = Basis.LOCAL
    # Where dates such as 05/08/2019 leave the order open, `times` are read month first.
    day_first: np.ndarray | None = None
    example: str = ""
    offsets: np.ndarray | None = None  # seconds by which the stated clock is ahead of UTC

    def plus(self, clock: np.ndarray, basis: Basis = Basis.LOCAL) -> "Stamps":
        def add(days: np.ndarray) -> np.ndarray:
            return np.where(days == NO_TIME, NO_TIME, days + clock)

        day_first = None if self.day_first is None else add(self.day_first)
        return replace(self, times=add(self.times), basis=basis, day_first=day_first)


def stamps(columns: Mapping[str, pa.Array], options: FileOptions, decimal: str | None) -> Stamps:
    """From whichever of the columns that tell a time there are."""
    columns = dict(columns)
    offsets = columns.pop("offset", None)
    if {"year", "month", "date"} <= columns.keys() and re.fullmatch(r"\d\d?", str(columns["date"][0])):
        columns["date"] = pc.binary_join_element_wise(
            *(as_text(columns[part]) for part in ("year", "month", "date")), "-"
        )
    found = _without_milliseconds(
        {role: columns[role] for role in columns.keys() - {"year", "month"}}, options, decimal
    )
    if "millisecond" in columns and not (found.times[found.times != NO_TIME] % NANOSECONDS).any():
        part = numbers(columns["millisecond"], decimal)
        if ((part >= 0) & (part < 1_000)).all():  # or they count from midnight, and say nothing new
            found = found.plus(np.rint(part * TIME_UNITS["ms"]).astype(np.int64), found.basis)
    if offsets is not None and not np.isnan(stated := by_text(offsets, _hours_ahead)).any():
        found = replace(found, offsets=stated)
    return found


def _without_milliseconds(
    columns: Mapping[str, pa.Array], options: FileOptions, decimal: str | None
) -> Stamps:
    for role, column in columns.items():
        if column.null_count or (is_text(column) and pc.min(pc.binary_length(column)).as_py() == 0):
            raise BadCell("", f"is a missing {role}. Mend or remove the row")
    if "time" in columns:
        found = _from_one_column(columns["time"], options)
        is_count = found.basis is Basis.MIDNIGHT and re.fullmatch(r"\d{5}[.,]\d+", str(columns["time"][0]))
        if is_count and not ("date" in columns or options.date or options.time_unit):
            raise BadCell(str(columns["time"][0]), clocks.UNIT_UNKNOWN)  # seconds, or a spreadsheet's days
    elif "hour" in columns:
        found = Stamps(_from_parts(columns, decimal), Basis.MIDNIGHT)
    elif re.fullmatch(SERIAL_DAY, str(columns["date"][0])):
        return _dates(columns["date"], columns["date"], options)
    else:
        return _from_one_column(columns["date"], options)
    # Excel, pandas and R give a bare time of day a date in 1899, 1900 or 1970.
    if (
        found.basis is Basis.LOCAL
        and found.day_first is None
        and found.times.max() < DAY * NANOSECONDS
        and "date" in columns
    ):
        found = Stamps(found.times % (DAY * NANOSECONDS), Basis.MIDNIGHT)
    if found.basis is Basis.MIDNIGHT and "date" in columns:
        return _dates(columns["date"], columns["date"], options).plus(found.times)
    return found


def parsed_type(first: str, options: FileOptions) -> pa.DataType:
    """What a CSV parser may make of a time column that starts so, with nothing lost."""
    if options.time_format or options.time_unit:
        return pa.string()
    if first.isdecimal() and clocks.epoch_units(np.array([float(first)]))[0]:
        return pa.int64()
    is_iso = re.fullmatch(r"\d{4}-\d\d-\d\d[ T][\d:.]+(Z)?", first)
    return pa.timestamp("ns", "UTC" if is_iso[1] else None) if is_iso else pa.string()


def _from_parts(columns: Mapping[str, pa.Array], decimal: str | None) -> np.ndarray:
    seconds = np.zeros(len(columns["hour"]))
    for role, length, limit in (("hour", HOUR, 24), ("minute", 60, 60), ("second", 1, 61)):
        if role in columns:
            part = numbers(columns[role], decimal)
            refuse(~((part >= 0) & (part < limit)), columns[role], f"is not a valid {role}")
            seconds += part * length
    return np.rint(seconds * NANOSECONDS).astype(np.int64)


def _from_one_column(column: pa.Array, options: FileOptions) -> Stamps:
    if pa.types.is_timestamp(column.type):
        if column.type.tz and _all_midnight(column[:2]) and _all_midnight(column):
            column = pc.local_timestamp(column)  # dates, each stamped at its exchange's midnight
        times = clocks.integers(column.cast(pa.timestamp("ns", column.type.tz)))
        if column.type.tz in (None, "UTC"):
            return Stamps(times, Basis.UTC if column.type.tz else Basis.LOCAL)
        local = clocks.integers(pc.local_timestamp(column).cast(pa.timestamp("ns")))
        return Stamps(times, Basis.UTC, offsets=(local - times) // NANOSECONDS)
    if pa.types.is_duration(column.type):
        return Stamps(clocks.integers(column.cast(pa.duration("ns"))), Basis.MIDNIGHT)
    if pa.types.is_floating(column.type):  # as text it would have an exponent
        column = column.cast(pa.decimal128(28, 9 if pc.max(column).as_py() < DAY else 6), safe=False)
    is_count = pa.types.is_integer(column.type) and not (options.time_format or options.time_unit)
    if is_count and clocks.epoch_units(clocks.integers(column[:1]))[0]:
        return Stamps(clocks.epoch(column, None), Basis.EPOCH)
    text = as_text(column)
    first = text[0].as_py()
    if options.time_format:
        return _formatted(text, options.time_format)
    if re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d+)?", first):
        return _numeric(text, first, options)
    if re.match(r"\d\d?:", first):
        return Stamps(_clock(text, text), Basis.MIDNIGHT)
    if re.match(SINCE_MIDNIGHT, first):
        return Stamps(_clock(pc.replace_substring_regex(text, SINCE_MIDNIGHT, ""), text), Basis.MIDNIGHT)
    if re.search(ZONED_MIDNIGHT, first) and pc.all(pc.match_substring_regex(text, ZONED_MIDNIGHT)).as_py():
        return _dates(pc.replace_substring_regex(text, ZONED_MIDNIGHT, ""), text, options)
    for zone, basis in ((None, Basis.LOCAL), ("UTC", Basis.UTC)):
        if (iso := cast(text, pa.timestamp("ns", zone))) is not None:
            return Stamps(clocks.integers(iso), basis, offsets=_stated_offsets(text) if zone else None)
    return (
        _dates(text, text, options)
        if readings(first) != (None, None) and ":" not in first
        else _written(text, options)
    )


def _all_midnight(column: pa.Array) -> bool:
    local = pc.local_timestamp(column)
    return local.equals(pc.floor_temporal(local, unit="day"))


def _formatted(text: pa.Array, time_format: str) -> Stamps:
    zoned = "%z" in time_format
    try:
        times = pd.to_datetime(text.to_pandas(), format=time_format, errors="coerce", utc=zoned)
    except (ValueError, re.error) as error:
        raise BadCell(text[0].as_py(), f"cannot be read with the format {time_format!r}: {error}") from error
    refuse(times.isna().to_numpy(), text, f"does not have the format {time_format!r}")
    counts = times.dt.as_unit("ns").array.asi8
    if not re.search("%[djx]", time_format):
        return Stamps(counts % (DAY * NANOSECONDS), Basis.MIDNIGHT)
    return Stamps(counts, Basis.UTC, offsets=_stated_offsets(text)) if zoned else Stamps(counts)


def _numeric(text: pa.Array, first: str, options: FileOptions) -> Stamps:
    count, unit = float(first.replace(",", ".")), options.time_unit
    if unit == "days":
        milliseconds = np.rint((clocks.floats(text, text) + SERIAL_ZERO.astype(int)) * DAY * 1_000)
        refuse(~(np.abs(milliseconds) < 9e12), text, "is not a spreadsheet's date")
        return Stamps(milliseconds.astype(np.int64) * TIME_UNITS["ms"])
    if unit is None and re.fullmatch(r"(19|20)\d{6}(\.0)?", first) and readings(first)[0] is not None:
        return _dates(text, text, options)
    if unit is None and len(first) in RUN_TOGETHER and first.isdecimal():
        width, rest = RUN_TOGETHER[len(first)]
        century = "19" if width == 6 else ""
        if (century + first)[:2] in ("19", "20") and readings(century + first[:width])[0] is not None:
            refuse(pc.not_equal(pc.binary_length(text), len(first)), text, f"is not a time like {first}")
            date = pc.binary_join_element_wise(century, pc.utf8_slice_codeunits(text, 0, width), "")
            clock = pc.utf8_slice_codeunits(text, width)
            if rest == "s":
                return _dates(date, text, options).plus(clocks.counted_clock(clock, rest))
            return _dates(date, text, options).plus(clocks.packed_clock(pc.ascii_rpad(clock, 6, "0"), text))
    if unit in TIME_UNITS:
        is_epoch = count * TIME_UNITS[unit] > DAY * NANOSECONDS
    else:
        is_epoch = unit is None and bool(clocks.epoch_units(np.array([count]))[0])
    if is_epoch:
        return Stamps(clocks.epoch(text, unit), Basis.EPOCH)
    return Stamps(clocks.counted_clock(text, unit), Basis.MIDNIGHT)


def _clock(text: pa.Array, written: pa.Array) -> np.ndarray:
    if ":" not in text[0].as_py():
        return clocks.packed_clock(text, written)
    if not text[0].as_py().upper().endswith("M"):
        return clocks.colon_clock(text, written)
    afternoon = pc.ends_with(text, "pm", ignore_case=True).to_numpy(zero_copy_only=False)
    half_day = 12 * HOUR * NANOSECONDS
    clock = clocks.colon_clock(pc.ascii_rtrim(text, "AaPpMm "), written)
    return np.where(clock >= 13 * HOUR * NANOSECONDS, clock, clock % half_day + afternoon * half_day)


def _written(text: pa.Array, options: FileOptions) -> Stamps:
    """A date in any spelling, a time of day, and perhaps AM or PM and a zone."""
    if re.fullmatch(r"\S+ [\d:.]+", text[0].as_py()):  # the usual case, at a fifth of the pattern's cost
        halves = pc.split_pattern(text, " ")
        if pc.all(pc.equal(pc.list_value_length(halves), 2)).as_py():
            date, clock = (pc.list_element(halves, at) for at in (0, 1))
            return _dates(date, text, options).plus(_clock(clock, text))
    parts = pc.extract_regex(text, WRITTEN)
    refuse(
        parts.is_null(), text, "is not a date and time. Give time_format if that is how the file writes them"
    )
    clock = _clock(pc.binary_join_element_wise(parts.field("clock"), parts.field("half"), ""), text)
    zones, rows = distinct(parts.field("zone"))
    offsets = np.array([_offset(zone) for zone in zones])[rows]
    dates = _dates(parts.field("date"), text, options)
    if not np.isnan(offsets).any():
        return replace(dates.plus(clock - offsets.astype(np.int64) * NANOSECONDS, Basis.UTC), offsets=offsets)
    refuse(np.isnan(offsets) != np.isnan(offsets[0]), text, "differs from the rows above in having a zone")
    if options.zone is None:
        problem = "abbreviates its zone, which is ambiguous. Give zone, such as America/New_York"
        refuse(np.array([bool(zone) for zone in zones])[rows], text, problem)
    return dates.plus(clock)


def _offset(zone: str) -> float:
    """Seconds ahead of UTC; NaN for no zone or an abbreviation."""
    if found := re.search(r"([-+])(\d\d):?(\d\d)?", zone):
        return int(f"{found[1]}1") * (int(found[2]) * HOUR + int(found[3] or 0) * 60)
    return 0.0 if zone in ("Z", "UTC", "GMT") else np.nan


def _stated_offsets(text: pa.Array) -> np.ndarray:
    ends = pc.utf8_slice_codeunits(text, -6)
    return np.nan_to_num(by_text(ends, _offset))


def _hours_ahead(text: str) -> float:
    """From -5, +5.5 or +05:30, as seconds."""
    if found := re.fullmatch(r"([-+]?)(\d\d?(?:\.\d+)?)(?::(\d\d))?", text):
        return int(f"{found[1]}1") * (float(found[2]) * HOUR + int(found[3] or 0) * 60)
    return np.nan


def _from_serial_day(text: str) -> str:
    return str(SERIAL_ZERO + np.timedelta64(int(text[:5]), "D"))


def _dates(column: pa.Array, written: pa.Array, options: FileOptions) -> Stamps:
    texts, rows = distinct(column)
    texts = [_from_serial_day(text) if re.fullmatch(SERIAL_DAY, text) else text for text in texts]
    pairs = [
        [NO_TIME if day is None else day * DAY * NANOSECONDS for day in readings(text)] for text in texts
    ]
    orders = np.array(pairs, np.int64).T
    if options.day_first is not None:
        orders = orders[[int(options.day_first)] * 2]
    refuse((orders == NO_TIME).all(axis=0)[rows], written, "is not a date")
    if (differ := orders[0] != orders[1]).any():
        return Stamps(orders[0][rows], day_first=orders[1][rows], example=texts[differ.argmax()])
    return Stamps(orders[0][rows])
