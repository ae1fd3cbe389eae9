"""What the quotes say: the spread, and how much of it is lost to price impact. All are full spreads."""

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.frames import column
from nsmm_jax.measures.sampling import changes

# Further from the midpoint than this share of it, and than two typical spreads, a print or quote is wrong.
FARTHEST = 0.005


def tick_signs(changes: np.ndarray) -> np.ndarray:
    """The sign of the day's latest price change, from changes that are NaN where it opens; 0 before any."""
    latest = np.maximum.accumulate(np.where(changes != 0, np.arange(len(changes)), 0))
    return np.nan_to_num(np.sign(changes[latest]))


def near_quotes(price: np.ndarray, midpoint: np.ndarray, typical_spread: float | np.floating) -> np.ndarray:
    """Whether each price is close enough to its midpoint for the distance to be a cost."""
    return np.abs(price - midpoint) < np.maximum(FARTHEST * midpoint, 2 * typical_spread)


def quotes(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    """The midpoint and spread that each trade met; NaN where the quote is missing or far from the price."""
    bid, ask = column(tape.frame, "bid"), column(tape.frame, "ask")
    usable = (bid > 0) & (ask > 0) & np.isfinite(bid) & np.isfinite(ask)
    bid, ask = np.where(usable, [bid, ask], np.nan)
    midpoint, spread = (bid + ask) / 2, ask - bid
    typical = np.median(spread[usable]) if usable.any() else 0.0
    near = near_quotes(tape.price, midpoint, typical)
    return np.where(near, midpoint, np.nan), np.where(near, spread, np.nan)


def lee_ready(tape: Tape, midpoint: np.ndarray) -> np.ndarray:
    """+1 for a buy and −1 for a sell: by the side of the midpoint or, at it, by the latest price change."""
    above = tape.price - midpoint
    return np.where(np.abs(above) > 1e-4 * tape.tick, np.sign(above), tick_signs(changes(tape, tape.price)))


def stated_sides(tape: Tape) -> np.ndarray:
    """+1 for a buy, −1 for a sell and 0 where the tape does not say."""
    return np.sign(np.nan_to_num(column(tape.frame, "side")))


def sides(tape: Tape) -> np.ndarray:
    """As stated, else by the quotes, else by the latest price change."""
    stated = stated_sides(tape)
    return np.where(stated != 0, stated, lee_ready(tape, quotes(tape)[0]))


def quoted_costs(tape: Tape, horizon: float = 300.0) -> pd.DataFrame:
    """A row for each trade with a usable quote, in currency.

    The realized spread is measured from the midpoint `horizon` seconds later: the last that a trade of
    the same day met by then. It and the price impact sum to the effective spread.
    """
    midpoint, spread = quotes(tape)
    known = ~np.isnan(midpoint)
    side, price = sides(tape)[known], tape.price[known]
    clock = np.cumsum(tape.seconds + 2 * horizon * tape.opens)[known]
    now = midpoint[known]
    later = now[np.searchsorted(clock, clock + horizon + 1e-7, side="right") - 1]
    costs = {
        "side": side,
        "quoted": spread[known],
        "effective": 2 * side * (price - now),
        "realized": 2 * side * (price - later),
        "impact": 2 * side * (later - now),
    }
    return pd.DataFrame(costs, index=tape.frame.index[known])
