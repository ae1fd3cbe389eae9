"""One call from a vendor's files to trades or quotes that are fit to model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.cleaning.rules import Cleaning, Rules, apply_rules
from nsmm_jax.data.markets import DAY, FUTURES, FX, NANOSECONDS, Market, exchange_time, nanoseconds
from nsmm_jax.data.markets.inference import market_of
from nsmm_jax.data.markets.sessions import regular_rows
from nsmm_jax.data.quotes import best_quotes, match_quotes
from nsmm_jax.data.readers.files import read_files
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.sources import Paths, describe_paths
from nsmm_jax.runtime.errors import InputError


def read_trades(
    paths: Paths, *, quotes: Paths | pd.DataFrame | None = None, clean: bool = True, **options: Any
) -> pd.DataFrame:
    """One symbol's trades, in time order and exchange time, from a file, a list of files or a glob.

    The columns are `time` and `price`, and where known `size`, `bid`, `ask`, `symbol`, `venue`,
    `conditions` and `side` (+1 where the buyer took liquidity). `quotes` adds the best bid and offer
    that each trade met. `options` are the fields of `FileOptions` and of the cleaning `Rules`.
    `describe_cleaning` says what was removed, and `audit_trades` gives the rows.
    """
    if clean:
        return audit_trades(paths, quotes=quotes, **options).trades
    settings = _split(options)[0]
    trades = _as_filed(paths, quotes, settings)
    market, guessed = market_of(trades, settings.market)
    trades["time"] = exchange_time(trades["time"], market)
    trades.attrs |= {"market": market.name, "market_is_guess": guessed}
    return trades


def audit_trades(
    trades: Paths | pd.DataFrame, *, quotes: Paths | pd.DataFrame | None = None, **options: Any
) -> Cleaning:
    """As `read_trades` or `clean_trades`, with the removed rows and their counts beside the trades."""
    settings, rules = _split(options)
    if isinstance(trades, pd.DataFrame):
        return apply_rules(_with_quotes(trades, quotes, settings), settings.market, rules)
    return apply_rules(_as_filed(trades, quotes, settings), settings.market, rules, renumber=True)


def read_quotes(paths: Paths, *, clean: bool = True, hours: bool = True, **options: Any) -> pd.DataFrame:
    """One symbol's best quotes, as `time`, `bid` and `ask`, in time order and exchange time.

    Quotes by venue are combined. Cleaning removes one-sided and crossed quotes, and those outside
    regular `hours` where the layout or the user names the market. `options` are those of `FileOptions`.
    """
    settings = FileOptions.of(options)
    quotes = read_files(paths, "quotes", settings)
    market, guessed = market_of(quotes, settings.market)
    if guessed and market == FUTURES:  # quotes around the clock are far more often a currency's
        market = FX
    quotes = best_quotes(quotes.assign(time=exchange_time(quotes["time"], market)), market)
    if not guessed:
        quotes.attrs["market"] = market.name
    return _clean_quotes(quotes, market if hours and not guessed else None) if clean else quotes


def _clean_quotes(quotes: pd.DataFrame, market: Market | None) -> pd.DataFrame:
    bid, ask = quotes["bid"].to_numpy(), quotes["ask"].to_numpy()
    faults = {"invalid": ~((bid > 0) & (ask > 0) & np.isfinite(bid) & np.isfinite(ask)), "crossed": bid > ask}
    if market is not None:
        faults["hours"] = ~regular_rows(market, nanoseconds(quotes["time"]), "listed", quotes.attrs["notes"])
    kept, counts = np.ones(len(quotes), bool), {}
    for rule, bad in faults.items():
        counts[rule] = int(np.count_nonzero(bad & kept))
        kept &= ~bad
    if not kept.any():
        raise InputError(
            "No quote has a positive bid at or below its ask. Check the columns and their order."
        )
    quotes.attrs["removed"] = counts
    return quotes[kept].reset_index(drop=True)


def _split(options: dict[str, Any]) -> tuple[FileOptions, Rules]:
    rules = {name: options[name] for name in vars(Rules()) if name in options}
    return FileOptions.of({name: options[name] for name in options.keys() - rules.keys()}), Rules(**rules)


def _as_filed(paths: Paths, quotes: Paths | pd.DataFrame | None, settings: FileOptions) -> pd.DataFrame:
    trades = read_files(paths, "trades", settings)
    if trades.empty:
        raise InputError(f"{describe_paths(paths)} holds orders or quotes, but no trades.")
    ends = nanoseconds(trades["time"].iloc[[0, len(trades) // 2, -1]].dt.tz_localize(None))
    if not (ends % (DAY * NANOSECONDS)).any() and (trades["time"] == trades["time"].dt.normalize()).all():
        raise InputError(
            f"{describe_paths(paths)} has dates but no times of day: it holds daily prices, not trades. "
            "Give a file with a row for each trade, or name its time column with columns."
        )
    return _with_quotes(trades, quotes, settings)


def _with_quotes(
    trades: pd.DataFrame, quotes: Paths | pd.DataFrame | None, settings: FileOptions
) -> pd.DataFrame:
    if quotes is None:
        return trades
    if not isinstance(quotes, pd.DataFrame):
        symbol = settings.symbol or (str(trades["symbol"].iloc[0]) if "symbol" in trades else None)
        own = replace(settings, symbol=symbol, columns=None, layout=None)
        quotes = read_files(quotes, "quotes", own, need_symbol=False)
    return match_quotes(trades, quotes, market=settings.market)
