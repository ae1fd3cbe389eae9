"""The best bid and offer across venues, and the quote that each trade met."""

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import checked_frame, in_time_order, same_spelling
from nsmm_jax.data.markets import Market, exchange_time, nanoseconds
from nsmm_jax.data.markets.inference import market_of
from nsmm_jax.runtime.errors import InputError


def best_quotes(quotes: pd.DataFrame, market: Market) -> pd.DataFrame:
    """After each of the venues' quotes, in time order, the best of those still standing that day."""
    if "venue" not in quotes:
        return quotes
    venues, names = pd.factorize(quotes["venue"], use_na_sentinel=False)
    date = market.clock(nanoseconds(quotes["time"]))[0]
    day_ends = np.searchsorted(date, date, side="right")
    bid, ask = (quotes[side].where(quotes[side] > 0).to_numpy() for side in ("bid", "ask"))
    withdrawn = bid > ask
    sides = np.where(withdrawn, np.nan, [bid, -ask])
    best = np.full_like(sides, np.nan)
    for venue in range(len(names)):
        rows = np.flatnonzero(venues == venue)
        # Each quote stands until the venue's next or the day's end; then NaN until that next one.
        following = np.append(rows[1:], len(quotes))
        ends = np.minimum(following, day_ends[rows])
        spans = np.column_stack([ends - rows, following - ends]).ravel()
        for side, standing in zip(sides, best, strict=True):
            levels = np.column_stack([side[rows], np.full(len(rows), np.nan)]).ravel()
            np.fmax(standing[rows[0] :], np.repeat(levels, spans), out=standing[rows[0] :])
    return quotes.drop(columns="venue").assign(bid=best[0], ask=-best[1])


def match_quotes(
    trades: pd.DataFrame, quotes: pd.DataFrame, *, market: str | Market | None = None
) -> pd.DataFrame:
    """`trades` with the `bid` and `ask` of the last quote strictly before each, on the same trading day.

    They are NaN for a trade before the day's first quote, and for a side that nobody quoted.
    Quotes with a `venue` column are first combined into the best bid and offer.
    """
    trades = checked_frame(trades, "trades", ["price"], drop_others=True)
    quotes = in_time_order(
        checked_frame(quotes, "quotes", ["bid", "ask"], drop_others=True).dropna(subset="time")
    )
    symbols = [str(frame["symbol"].iloc[0]) for frame in (trades, quotes) if "symbol" in frame]
    if len({same_spelling(symbol) for symbol in symbols}) > 1:
        raise InputError(f"The trades are {symbols[0]}'s and the quotes {symbols[1]}'s. Give one symbol's.")
    market = market_of(trades, market)[0]
    quotes = best_quotes(quotes.assign(time=exchange_time(quotes["time"], market)), market)
    traded, quoted = nanoseconds(exchange_time(trades["time"], market)), nanoseconds(quotes["time"])
    last = np.searchsorted(quoted, traded, side="left") - 1
    found = (last >= 0) & (market.clock(quoted[last])[0] == market.clock(traded)[0])
    if not found.any():
        raise InputError(
            f"No trade has a quote before it that day: the quotes run from {quotes['time'].min()} to "
            f"{quotes['time'].max()}, and the trades start at {trades['time'].min()}. "
            "Check the files and zones."
        )
    sides = {side: quotes[side].to_numpy()[last] for side in ("bid", "ask")}
    return trades.assign(
        **{side: np.where(found & (level > 0), level, np.nan) for side, level in sides.items()}
    )
