"""How to read a table: its layout, and which column plays which role, from the names of its columns."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from nsmm_jax.data.codes import BUYER_WAS_MAKER
from nsmm_jax.data.frames import some
from nsmm_jax.data.readers.headers import HEADERS, KINDS, bare, plain, zone_of
from nsmm_jax.data.readers.layouts import BY_NAME, GENERIC, LAYOUTS, Layout
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.runtime.errors import InputError

BLANKS, JSON = " ", "{"  # in place of a delimiter
WHEN = {"time", "date", "hour"}
WHAT = {"price", "bid", "close", "return", "prc"}


@dataclass(frozen=True)
class Plan:
    layout: Layout
    roles: Mapping[str, int]  # the position of each role's column
    names: tuple[str, ...]
    delimiter: str = ","
    skip: int = 0  # lines above the first row
    sample: tuple[list[str], ...] = ()  # the first rows
    symbols: tuple[str, ...] = ()  # where the header names them
    texts: tuple[str, ...] = ()  # JSON's fields that hold text

    @property
    def is_table(self) -> bool:
        return bool(WHEN & self.roles.keys() and WHAT & self.roles.keys())

    @property
    def sides(self) -> Mapping[str, int] | None:
        """What the side column's words mean, where they are not the usual ones."""
        header = plain(self.names[self.roles["side"]]) if "side" in self.roles else ""
        if header == "isbuy":
            return {word: -sign for word, sign in BUYER_WAS_MAKER.items()}
        return BUYER_WAS_MAKER if header.endswith("buyermaker") else self.layout.sides

    def zone(self) -> str | None:
        """That which the header of the times states, or else the layout's."""
        at = self.roles.get("time", self.roles.get("date"))
        return (None if at is None else zone_of(self.names[at])) or self.layout.zone

    def only(self, roles: Collection[str]) -> Self:
        return replace(self, roles={role: at for role, at in self.roles.items() if role in roles})


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == BLANKS:
        return [cell.strip('"') for cell in line.split()]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_remark(line: str) -> bool:
    return re.fullmatch(r'[\s,;|"\x1a]*|#.*|```\w*', line) is not None


def listed_columns(options: FileOptions) -> list[str]:
    return [] if options.columns is None or isinstance(options.columns, Mapping) else list(options.columns)


def plan_for(names: Sequence[str], options: FileOptions, layout: Layout | None = None) -> Plan:
    """The layout and roles that column names imply. It has no roles if `options` name a missing column."""
    keys, bare_keys = [plain(name) for name in names], [bare(name) for name in names]
    marked = (known for known in LAYOUTS if known.marks and _has_marks(known, set(keys)))
    layout = BY_NAME[options.layout] if options.layout else layout or next(marked, GENERIC)
    wanted = {role: headers.split() for role, headers in {**HEADERS, **layout.headers}.items()}
    if isinstance(options.columns, Mapping):
        if unknown := set(options.columns) - set(HEADERS):
            raise InputError(f"Unknown role {some(sorted(unknown))}. The roles are {', '.join(HEADERS)}.")
        given = {role: plain(header or "") for role, header in options.columns.items()}
        if not set(given.values()) <= {*keys, ""}:
            return Plan(layout, {}, tuple(names))
        wanted = {role: [key for key in wanted[role] if key not in given.values()] for role in wanted}
        wanted |= {role: key.split() for role, key in given.items()}
    roles: dict[str, int] = {}
    for role, headers in wanted.items():
        found = [known.index(key) for known in (keys, bare_keys) for key in headers if key in known]
        roles |= zip(KINDS if role == "kind" else [role], dict.fromkeys(found), strict=False)
    if not WHEN & roles.keys() and len(keys) > 1 and not keys[0] and roles:  # a saved DatetimeIndex
        roles["time"] = 0
    return Plan(layout, _consistent(roles, options), tuple(names))


def _has_marks(layout: Layout, keys: set[str]) -> bool:
    return all(
        mark[1:] not in keys if mark[0] == "!" else keys & set(mark.split("|"))
        for mark in layout.marks.split()
    )


def _consistent(roles: dict[str, int], options: FileOptions) -> dict[str, int]:
    """Without the roles that mean nothing by themselves, such as a `min` that has no `hour`."""
    if "ticker" in roles and options.symbol and not options.symbol.isdecimal():
        roles["symbol"] = roles["ticker"]
    if "symbol" not in roles and "expiry" in roles:
        roles["symbol"] = roles.pop("expiry")
    has_clock = bool({"time", "hour"} & roles.keys())
    if has_clock and "prc" in roles and not {"price", "return"} & roles.keys():
        roles["price"] = roles.pop("prc")
    unused = {"ticker"}
    unused |= {"hour", "minute", "second"} if "time" in roles or not has_clock else set()
    unused |= set() if has_clock else {"millisecond"}
    unused |= set() if {"year", "month", "date"} <= roles.keys() else {"year", "month"}
    return {role: at for role, at in roles.items() if role not in unused}
