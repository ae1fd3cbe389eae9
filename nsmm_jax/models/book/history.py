"""What the law of the next trade reads of the trades before it. Prices are in ticks."""

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.measures.quoted import near_quotes, stated_sides
from nsmm_jax.models.base import Trades
from nsmm_jax.models.book.memory import Memory

RECENT, USUAL = 30, 2000  # trades that a mean remembers
PAST = ("change", "between", "before", "way_back", "activity", "usual_gap", "log_gap", "log_size", "silent")
SILENCE = 10  # price changes with no side stated, after which a tape has stopped stating sides


def columns(tape: Tape, sides: int) -> Trades:
    """The tape's own numbers, its sides times `sides`. An unknown side is 0, and any other unknown NaN."""
    size, bid, ask = (numeric(tape.frame, name) for name in ("size", "bid", "ask"))
    usable = (bid > 0) & (ask > 0)
    if usable.any():
        # Quotes that most of a day's prices are far from belong to another stock, day or unit.
        near = usable & near_quotes(tape.price, (bid + ask) / 2, np.median((ask - bid)[usable]))
        usable &= (2 * np.bincount(tape.day, near) >= np.bincount(tape.day, usable))[tape.day]
    return {
        "price": tape.price / tape.tick,
        "gap": tape.seconds / tape.market.year_seconds,
        "seconds": tape.seconds,
        "opens": tape.opens,
        "size": np.where(size > 0, size, np.nan),
        "side": sides * stated_sides(tape),
        "bid": np.where(usable, bid / tape.tick, np.nan),
        "ask": np.where(usable, ask / tape.tick, np.nan),
    }


def numeric(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats; NaN where it is absent or no finite number."""
    if name not in frame:
        return np.full(len(frame), np.nan)
    values = pd.to_numeric(frame[name], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def history(trades: Trades, memory: Memory) -> Trades:
    """What `laws.transitions` reads, from `columns`. Only `change` and `between` use a trade's own price."""
    whole = np.rint(trades["price"])
    between = np.abs(trades["price"] - whole) > 0.25
    price = np.where(between, np.floor(trades["price"]) + 0.5, whole)
    follows = ~trades["opens"]
    before = memory.previous(price, price[0])
    change = (price - before) * follows
    moved, log_change = change != 0, np.log(np.maximum(np.abs(change), 1))
    recent, usual = (memory.running_mean(log_change, moved, span) for span in (RECENT, USUAL))
    usual_gap = np.maximum(memory.running_mean(trades["gap"], follows, USUAL), 1e-14)
    sized, log_size = np.isfinite(trades["size"]), np.nan_to_num(np.log(trades["size"]))
    return {
        "change": change,
        "between": between,
        "before": before,
        "way_back": -memory.previous(memory.latest(change, moved)),
        "activity": np.tanh(memory.previous(recent - usual)),
        "usual_gap": usual_gap,
        "log_gap": np.log(trades["gap"] / usual_gap + 1e-3),
        "silent": memory.previous(memory.recur(trades["side"] == 0, moved)) >= SILENCE,
        "log_size": np.clip(log_size - memory.running_mean(log_size, sized, USUAL), -3, 3) * sized,
    }
