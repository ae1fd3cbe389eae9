"""What a user can say about a file that the file does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from nsmm_jax.data.markets import TIME_UNITS, Market, market_named, require_zone
from nsmm_jax.runtime.errors import InputError


@dataclass(frozen=True)
class FileOptions:
    """Options of every reader. Each overrides what the layout would say."""

    symbol: str | None = None  # the one to read from a file of several
    market: str | Market | None = None
    layout: str | None = None  # for a vendor's file that is not recognised, say after renaming
    columns: Sequence[str] | Mapping[str, str] | None = None  # every column in order, or {role: header}
    trade_kinds: Sequence[str] | None = None  # what a column such as `type` says in the rows of trades
    zone: str | None = None  # of times that state none
    date: str | None = None  # of a file that holds only times of day
    day_first: bool | None = None
    time_unit: str | None = None  # of numeric times: s, ms, us, ns, hhmmss or days
    time_format: str | None = None  # as for strptime
    price_scale: float | None = None  # the file's prices are divided by this
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | int = 0

    def __post_init__(self) -> None:
        if self.zone is not None:
            require_zone(self.zone)
        if self.market is not None:
            market_named(self.market)
        if self.time_unit not in (None, *TIME_UNITS, "hhmmss", "days"):
            raise InputError(f"time_unit must be s, ms, us, ns, hhmmss or days, not {self.time_unit!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.price_scale is not None and not 0 < self.price_scale < float("inf"):
            raise InputError(f"price_scale must be positive, such as 10000, not {self.price_scale!r}.")
        if isinstance(self.trade_kinds, str):
            object.__setattr__(self, "trade_kinds", self.trade_kinds.split(","))
        if isinstance(self.columns, str):
            raise InputError("columns must be a list of names, or a dict such as {'price': 'Last'}.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(options) - set(known)):
            raise InputError(f"Unknown option {unknown[0]!r}. The options for files are {', '.join(known)}.")
        return cls(**options)
