"""Markets: their clocks, their sessions and their ticks."""

from nsmm_jax.data.markets.market import (
    CRYPTO,
    DAY,
    FUTURES,
    FX,
    HOUR,
    NANOSECONDS,
    TIME_UNITS,
    US_STOCKS,
    Market,
    exchange_time,
    is_zone_name,
    market_named,
    nanoseconds,
    require_zone,
)

__all__ = [
    "CRYPTO",
    "DAY",
    "FUTURES",
    "FX",
    "HOUR",
    "NANOSECONDS",
    "TIME_UNITS",
    "US_STOCKS",
    "Market",
    "exchange_time",
    "is_zone_name",
    "market_named",
    "nanoseconds",
    "require_zone",
]
