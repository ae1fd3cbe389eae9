"""What a file is: where its table starts, how it is delimited, and which column plays which role."""

import csv
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from nsmm_jax.data.frames import some
from nsmm_jax.data.readers.layouts import BY_NAME, GENERIC, HEADERS, LAYOUTS, YFINANCE, Layout, N, plain
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.sources import Source
from nsmm_jax.data.readers.times.dates import readings
from nsmm_jax.runtime.errors import InputError

BLANKS = " "
DELIMITERS = ("\t", ";", "|", ",", BLANKS)
HEAD_LINES = 400
LONGEST_LINE = 100_000
MOST_TITLE_LINES = 60
WHEN = {"time", "date", "hour"}
WHAT = {"price", "bid", "close", "return"}


@dataclass(frozen=True)
class Plan:
    layout: Layout
    roles: Mapping[str, int]  # the position of each role's column
    names: tuple[str, ...]
    delimiter: str = ","
    skip: int = 0  # lines above the first row
    sample: tuple[list[str], ...] = ()  # the first rows
    symbols: tuple[str, ...] = ()  # where the header names them


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == BLANKS:
        return [cell.strip('"') for cell in line.split()]
    cells = next(csv.reader([line[:LONGEST_LINE]], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def recognise(source: Source, options: FileOptions, series: bool = False) -> Plan:
    """`series` also admits a column of numbers under any name, with or without dates."""
    if options.layout is not None and options.layout not in BY_NAME:
        raise InputError(f"Unknown layout {options.layout!r}. The layouts are {', '.join(BY_NAME)}.")
    if source.is_parquet:
        return _recognise_parquet(source, options, series)
    with source.open_text(options) as text:
        head = itertools.islice(iter(lambda: text.readline(LONGEST_LINE), ""), HEAD_LINES)
        lines = [line.rstrip("\r\n") for line in head]
    if not any(line.strip() for line in lines):
        raise InputError(f"{source} is empty. Export or fetch it again.")
    if "\0" in lines[0]:
        raise InputError(f"{source} is not text in UTF-8. If it is text, give its encoding, such as utf-16.")
    plan = _headed(lines, options) or _headless(lines, source, options)
    if plan is None and series:
        plan = _series(lines)
    if plan is None:
        first = next(line for line in lines if line.strip())
        other_sheets = " If the table is on another sheet, give sheet." * source.is_workbook
        raise InputError(_unknown(source, f"starts {first[:100]!r}", options) + other_sheets)
    rows = {
        number: row
        for number, line in enumerate(lines[plan.skip :], plan.skip)
        if not line.startswith("#") and _has_numbers(row := split(line, plan.delimiter))
    }
    if not rows:
        raise InputError(f"{source} has a header but no rows. Check the query or export that made it.")
    # Between a header and the first figures there may be a row of units.
    return _fitted(replace(plan, skip=min(rows), sample=tuple(rows.values())), source)


def _unknown(source: Source, seen: str, options: FileOptions) -> str:
    problem = "does not have the columns given" if options.columns else "is in no known layout"
    return (
        f"{source} {problem}: it {seen}. Give columns: all of them in order, as time,size,price, or the "
        "headers of the roles, as time=Stamp,price=Last."
    )


def _recognise_parquet(source: Source, options: FileOptions, series: bool) -> Plan:
    import pyarrow.parquet as pq

    with source.open_bytes() as raw:
        names = pq.read_schema(raw).names
    plan = _named(_listed(options) or names, options)
    if series and not _is_table(plan):
        plan = _lone_number(plan)
    if not (_is_table(plan) or (series and "value" in plan.roles)):
        raise InputError(_unknown(source, f"has the columns {some(names)}", options))
    return plan


def _listed(options: FileOptions) -> list[str]:
    return [] if options.columns is None or isinstance(options.columns, Mapping) else list(options.columns)


def _named(names: list[str], options: FileOptions, layout: Layout | None = None) -> Plan:
    """The layout and roles that column names imply."""
    keys = [plain(name) for name in names]
    marked = (
        known
        for known in LAYOUTS
        if known.marks and all(set(mark.split("|")) & set(keys) for mark in known.marks.split())
    )
    layout = BY_NAME[options.layout] if options.layout else layout or next(marked, GENERIC)
    wanted = {role: headers.split() for role, headers in {**HEADERS, **layout.headers}.items()}
    if isinstance(options.columns, Mapping):
        if unknown := set(options.columns) - set(HEADERS):
            raise InputError(f"Unknown role {some(sorted(unknown))}. The roles are {', '.join(HEADERS)}.")
        given = {role: plain(header) for role, header in options.columns.items()}
        if not set(given.values()) <= set(keys):
            return Plan(layout, {}, tuple(names))
        wanted = {role: [key for key in wanted[role] if key not in given.values()] for role in wanted}
        wanted |= {role: [key] for role, key in given.items()}
    found = {role: [keys.index(key) for key in headers if key in keys] for role, headers in wanted.items()}
    roles = {role: positions[0] for role, positions in found.items() if positions}
    if not WHEN & roles.keys() and len(keys) > 1 and not keys[0] and roles:  # a saved DatetimeIndex
        roles["time"] = 0
    return Plan(layout, roles, tuple(names))


def _is_table(plan: Plan) -> bool:
    return bool(WHEN & plan.roles.keys() and WHAT & plan.roles.keys())


def _has_numbers(cells: list[str]) -> bool:
    return any(re.match(r"[-+.$]?\d", cell) for cell in cells)


def _headed(lines: list[str], options: FileOptions) -> Plan | None:
    if _listed(options):
        return None
    # A title may mention dates and prices too. So blanks come last, and rows of its shape must follow.
    shapes = itertools.product(range(min(len(lines), MOST_TITLE_LINES)), DELIMITERS)
    for number, delimiter in sorted(shapes, key=lambda shape: shape[1] == BLANKS):
        names = split(lines[number], delimiter)
        if len(names) < 2 or _has_numbers(names):
            continue
        below = [split(line, delimiter) for line in lines[number + 1 : number + 12]]
        if below and names[0] == "Price" and below[0][:1] == ["Ticker"]:
            return _yfinance(names, below[0], options, delimiter, number)
        plan = _named(names, options)
        widths = {len(row) - len(names) for row in below if _has_numbers(row)} or {0}
        if _is_table(plan) and (widths & {0, 1} if delimiter == BLANKS else max(widths) > 1 - len(names)):
            first = _first_row(lines, number, delimiter)  # joined files have headers part-way
            has_rows_above = first < number and len(split(lines[first], delimiter)) == len(names)
            return replace(plan, delimiter=delimiter, skip=first if has_rows_above else number + 1)
    return None


def _yfinance(names: list[str], tickers: list[str], options: FileOptions, delimiter: str, line: int) -> Plan:
    symbols = tuple(dict.fromkeys(filter(None, tickers[1:])))
    chosen = options.symbol if options.symbol in symbols else "".join(symbols[:1])
    own = [name if ticker in ("Ticker", chosen) else "" for name, ticker in zip(names, tickers, strict=False)]
    return replace(_named(own, options, YFINANCE), delimiter=delimiter, skip=line + 2, symbols=symbols)


def _headless(lines: list[str], source: Source, options: FileOptions) -> Plan | None:
    if isinstance(options.columns, Mapping):
        return None
    listed = _listed(options)
    for number, delimiter in itertools.product(range(min(len(lines), MOST_TITLE_LINES)), DELIMITERS):
        cells = split(lines[number], delimiter)
        while cells and not cells[-1] and len(cells) != len(listed):
            cells.pop()
        if lines[number].startswith("#") or not _has_numbers(cells):
            continue
        first = _first_row(lines, number, delimiter)
        if listed:
            if len(cells) == len(listed):
                return replace(_named(listed, options), delimiter=delimiter, skip=first)
            continue
        has_header = any(sum(map(bool, split(line, delimiter))) >= len(cells) for line in lines[:first])
        row = ",".join(cell.replace(",", ".").removesuffix(".0") for cell in cells)
        for layout in [BY_NAME[options.layout]] if options.layout else LAYOUTS:
            # Under a header that was not understood, the order of the columns would be a guess.
            named = bool(options.layout or re.match(layout.file_name or "$", source.name, re.IGNORECASE))
            if re.fullmatch(layout.row, row) and (named or not (has_header or layout.needs_file_name)):
                names = (layout.columns.split() + [""] * len(cells))[: len(cells)]
                return replace(_named(names, options, layout), delimiter=delimiter, skip=first)
    return None


def _first_row(lines: list[str], number: int, delimiter: str) -> int:
    """Damaged rows just above the first good one are rows too, not titles."""
    while number and re.match(rf'"?(\d|[A-Z]{{3}}/)[^a-z]*?{re.escape(delimiter)}', lines[number - 1]):
        number -= 1
    return number


def _series(lines: list[str]) -> Plan | None:
    """A table with one column of numbers, apart from any dates and unnamed row numbers."""
    shapes = [*((mark, 2) for mark in DELIMITERS), ("\t", 1)]
    for number, (delimiter, fewest) in itertools.product(range(min(len(lines), MOST_TITLE_LINES)), shapes):
        cells = split(lines[number], delimiter)
        first = _first_row(lines, number, delimiter)
        header = split(lines[first - 1], delimiter) if first else []
        header = header if len(header) == len(cells) else ["?"] * len(cells)
        dates = [at for at, cell in enumerate(cells) if readings(cell) != (None, None)]
        numbers = [
            at for at, cell in enumerate(cells) if header[at] and re.fullmatch(N, cell.replace(",", "."))
        ]
        numbers = [at for at in numbers if at not in dates[:1]]
        is_prose = delimiter == BLANKS and len(cells) > len(dates) + 1
        is_title = not dates and not _has_numbers(cells[:1])
        if len(cells) >= fewest and len(numbers) == 1 and not (is_prose or is_title):
            role = "return" if "ret" in header[numbers[0]].lower() else "value"
            roles = {role: numbers[0]} | ({"date": dates[0]} if dates else {})
            return Plan(GENERIC, roles, ("",) * len(cells), delimiter, first)
    return None


def _lone_number(plan: Plan) -> Plan:
    others = set(range(len(plan.names))) - {plan.roles.get(role) for role in WHEN}
    return replace(plan, roles={**plan.roles, "value": others.pop()}) if len(others) == 1 else plan


def _fitted(plan: Plan, source: Source) -> Plan:
    """Reconcile the header with the width of the rows."""
    keys = [plain(name) for name in plan.names]
    for at in plan.roles.values():
        if keys[at] and keys.count(keys[at]) > 1:
            raise InputError(f"{source} has two columns named {plan.names[at]!r}. Name them with columns.")
    first, time = plan.sample[0], plan.roles.get("time")
    extra = len(first) - len(plan.names)
    if plan.delimiter == BLANKS and extra == 1 and time is not None and ":" in first[time + 1]:
        roles = {role: at + (at >= time) for role, at in plan.roles.items()} | {"date": time}
        return replace(plan, roles=roles, names=(*plan.names[:time], "date", *plan.names[time:]))
    if extra > 0 and not any(first[-extra:]):
        return replace(plan, names=plan.names + ("",) * extra)
    return plan
