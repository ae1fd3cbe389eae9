"""What a file is: where its table starts, how it is delimited, and which column plays which role."""

import itertools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from nsmm_jax.data.frames import some
from nsmm_jax.data.readers.headers import plain
from nsmm_jax.data.readers.kinds import Kind, kind_of
from nsmm_jax.data.readers.layouts import BY_NAME, GENERIC, LAYOUTS, YFINANCE, N
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import BLANKS, JSON, WHEN, Plan, is_remark, listed_columns, plan_for, split
from nsmm_jax.data.readers.sources import Source, next_line
from nsmm_jax.data.readers.times.dates import readings
from nsmm_jax.data.readers.times.stamps import WRITTEN
from nsmm_jax.data.sides import WORDS
from nsmm_jax.runtime.errors import InputError

DELIMITERS = ("\t", ";", "|", ",", BLANKS)
HEAD_LINES = 400
MOST_TITLE_LINES = 60
CLOCK_OR_EPOCH = r"\d\d?:\d\d|1\d{9}(\d{3})*(\.\d+)?$"
FIGURE = rf"\(?{N} ?%?\)?"


def recognise(source: Source, options: FileOptions, series: bool = False) -> Plan:
    """`series` also admits a column of numbers under any name, with or without dates."""
    if options.layout is not None and options.layout not in BY_NAME:
        raise InputError(f"Unknown layout {options.layout!r}. The layouts are {', '.join(BY_NAME)}.")
    if source.is_parquet:
        return _recognise_parquet(source, options, series)
    with source.open_text(options) as text:
        head = itertools.islice(iter(lambda: next_line(text, source), ""), HEAD_LINES)
        lines = [line.rstrip("\r\n") for line in head]
    if not any(line.strip() for line in lines):
        raise InputError(f"{source} is empty. Export or fetch it again.")
    if "\0" in lines[0]:
        raise InputError(f"{source} is not text in UTF-8. If it is text, give its encoding, such as utf-16.")
    first = next((line for line in lines if not is_remark(line)), "")
    if first.lstrip().startswith("{"):
        return _recognise_records(lines, source, options, series)
    plan = _headed(lines, options) or _headless(lines, source, options)
    if plan is None and not (series or options.columns or options.layout):
        plan = _by_content(lines, options)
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
        return _recognise_names(pq.read_schema(raw).names, source, options, series)


def _recognise_records(lines: list[str], source: Source, options: FileOptions, series: bool) -> Plan:
    """JSON, with an object on each line."""
    try:
        records = [json.loads(line) for line in lines if not is_remark(line)]
        names = list(dict.fromkeys(name for record in records for name in record.keys()))  # noqa: SIM118
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{source} is not JSON with one object on each line ({error}).") from error
    plan = _recognise_names(names, source, options, series)
    sample = tuple([str(record.get(name, "")) for name in names] for record in records)
    texts = tuple(name for name in names if any(isinstance(record.get(name), str) for record in records))
    return replace(plan, names=tuple(names), delimiter=JSON, sample=sample, texts=texts)


def _recognise_names(names: list[str], source: Source, options: FileOptions, series: bool) -> Plan:
    plan = plan_for(listed_columns(options) or names, options)
    if series and not plan.is_table:
        plan = _lone_number(plan)
    if not (plan.is_table or (series and "value" in plan.roles)):
        raise InputError(_unknown(source, f"has the columns {some(names)}", options))
    return plan


def _has_numbers(cells: list[str]) -> bool:
    return any(re.match(r"[-+.$(−]?\.?\d", cell) for cell in cells)


def _headed(lines: list[str], options: FileOptions) -> Plan | None:
    if listed_columns(options):
        return None
    # A title may mention dates and prices too. So blanks come last, and rows of its shape must follow.
    shapes = itertools.product(range(min(len(lines), MOST_TITLE_LINES)), DELIMITERS)
    for number, delimiter in sorted(shapes, key=lambda shape: shape[1] == BLANKS):
        names = split(lines[number], delimiter)
        if len(names) < 2 or _has_numbers(names):
            continue
        below = [split(line, delimiter) for line in lines[number + 1 : number + 12]]
        if below and sorted(map(plain, [names[0], *below[0][:1]])) == ["price", "ticker"]:  # in either order
            fields, tickers = sorted([names, below[0]], key=lambda row: plain(row[0]))
            return _yfinance(fields, tickers, options, delimiter, number)
        plan = plan_for(names, options)
        widths = {len(row) - len(names) for row in below if _has_numbers(row)} or {0}
        if plan.is_table and (widths & {0, 1} if delimiter == BLANKS else max(widths) > 1 - len(names)):
            first = _first_row(lines, number, delimiter)  # joined files have headers part-way
            has_rows_above = first < number and len(split(lines[first], delimiter)) == len(names)
            return replace(plan, delimiter=delimiter, skip=first if has_rows_above else number + 1)
    return None


def _yfinance(names: list[str], tickers: list[str], options: FileOptions, delimiter: str, line: int) -> Plan:
    symbols = tuple(dict.fromkeys(filter(None, tickers[1:])))
    chosen = options.symbol if options.symbol in symbols else "".join(symbols[:1])
    own = [
        name if ticker in (tickers[0], chosen) else "" for name, ticker in zip(names, tickers, strict=False)
    ]
    return replace(plan_for(own, options, YFINANCE), delimiter=delimiter, skip=line + 2, symbols=symbols)


def _headless(lines: list[str], source: Source, options: FileOptions) -> Plan | None:
    if isinstance(options.columns, Mapping):
        return None
    listed = listed_columns(options)
    for number, delimiter in itertools.product(range(min(len(lines), MOST_TITLE_LINES)), DELIMITERS):
        cells = split(lines[number], delimiter)
        while cells and not cells[-1] and len(cells) != len(listed):
            cells.pop()
        if lines[number].startswith("#") or not _has_numbers(cells):
            continue
        first = _first_row(lines, number, delimiter)
        if listed:
            if len(cells) == len(listed):
                return replace(plan_for(listed, options), delimiter=delimiter, skip=first)
            continue
        has_header = any(sum(map(bool, split(line, delimiter))) >= len(cells) for line in lines[:first])
        row = ",".join(cell.replace(",", ".").removesuffix(".0") for cell in cells)
        for layout in [BY_NAME[options.layout]] if options.layout else LAYOUTS:
            # Under a header that was not understood, the order of the columns would be a guess.
            named = bool(options.layout or re.match(layout.file_name or "$", source.name, re.IGNORECASE))
            is_placed = options.layout or layout.folder in (
                "",
                *source.path.resolve().as_posix().lower().split("/"),
            )
            if (
                is_placed
                and re.fullmatch(layout.row, row)
                and (named or not (has_header or layout.needs_file_name))
            ):
                names = (layout.columns.split() + [""] * len(cells))[: len(cells)]
                return replace(plan_for(names, options, layout), delimiter=delimiter, skip=first)
    return None


def _by_content(lines: list[str], options: FileOptions) -> Plan | None:
    """With no header and no known shape: the roles, if the cells leave no doubt of any column's."""
    for delimiter in DELIMITERS:
        first = next(
            (at for at, line in enumerate(lines) if _has_numbers(split(line, delimiter)) and line[0] != "#"),
            0,
        )
        rows = [row for line in lines[first:] if _has_numbers(row := split(line, delimiter))]
        has_header = rows and any(
            sum(map(bool, split(line, delimiter))) >= len(rows[0]) for line in lines[:first]
        )
        if not rows or has_header or len(rows[0]) < 2:
            continue
        names = [_role_of({row[at] for row in rows if at < len(row)} - {""}) for at in range(len(rows[0]))]
        if "price" not in names and names.count("size") == 1:
            names[names.index("size")] = "price"
        known = list(filter(None, names))
        if {"time", "price"} <= {*known} and "?" not in known and len({*known}) == len(known):
            return replace(plan_for(names, options), delimiter=delimiter, skip=first)
    return None


def _role_of(cells: set[str]) -> str:
    """The header that such cells would have; "" for an empty column, and "?" if in doubt."""

    def mostly(test: Callable[[str], object]) -> bool:  # a damaged row is for the reader to name
        return sum(bool(test(cell)) for cell in cells) > 0.7 * len(cells)

    tests: dict[str, Callable[[str], object]] = {
        "time": lambda cell: (":" in cell and re.match(WRITTEN, cell)) or re.match(CLOCK_OR_EPOCH, cell),
        "date": lambda cell: readings(cell) != (None, None),
        "side": lambda cell: cell.lower() in WORDS and len(cells) > 1 and not cell.isdecimal(),
        "type": lambda cell: len(cell) > 2 and kind_of(cell) is not Kind.UNKNOWN and len(cells) > 1,
        "size": lambda cell: re.fullmatch(r"\d{1,9}", cell),
        "price": lambda cell: re.fullmatch(r"\$?-?\d{1,9}([.,]\d+)*([eE][-+]?\d+)?", cell),
        "symbol": lambda cell: re.fullmatch(r"[\w.:/^= -]{1,24}", cell) and re.search("[A-Za-z]", cell),
    }
    if {"price", "size"} >= {role for role in tests if mostly(tests[role])} >= {"price"}:
        return "size" if all(map(str.isdecimal, cells)) else "price"
    return next((role for role, test in tests.items() if mostly(test)), "?" if cells else "")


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
            at
            for at, cell in enumerate(cells)
            if header[at] and re.fullmatch(FIGURE, cell.replace(",", ".").replace("−", "-"))
        ]
        numbers = [at for at in numbers if at not in dates[:1]]
        is_prose = delimiter == BLANKS and len(cells) > len(dates) + 1
        is_title = not dates and not _has_numbers(cells[:1])
        if len(cells) >= fewest and len(numbers) == 1 and not (is_prose or is_title):
            role = "return" if "ret" in header[numbers[0]].lower() or "%" in cells[numbers[0]] else "value"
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
    if "hour" in plan.roles and not {"time", "minute"} & plan.roles.keys():
        raise InputError(f"{source} has hours but no minutes. Name them with columns, as minute=HEADER.")
    first, time = plan.sample[0], plan.roles.get("time")
    extra = len(first) - len(plan.names)
    if plan.delimiter == BLANKS and extra == 1 and time is not None and ":" in first[time + 1]:
        roles = {role: at + (at >= time) for role, at in plan.roles.items()} | {"date": time}
        return replace(plan, roles=roles, names=(*plan.names[:time], "date", *plan.names[time:]))
    if extra > 0 and not any(first[-extra:]):
        return replace(plan, names=plan.names + ("",) * extra)
    return plan
