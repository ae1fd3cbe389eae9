"""What a user's DataFrame must hold before any work starts on it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.arrays import DatetimeArray

from nsmm_jax.data.sides import signs
from nsmm_jax.runtime.errors import InputError

MOST_ROWS = 50_000_000
USUAL = {
    "time",
    "price",
    "size",
    "side",
    "bid",
    "ask",
    "value",
    "symbol",
    "venue",
    "conditions",
    "correction",
}


def require_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"There are more than {MOST_ROWS:,} rows. Take one symbol and a shorter period.")


def checked_frame(
    frame: pd.DataFrame, what: str, numbers: Sequence[str], drop_others: bool = False
) -> pd.DataFrame:
    """A shallow copy of one symbol's rows, with `time` as datetimes and the `numbers` as floats.

    Rows that a column marks as something else than `what` are refused, or dropped if `drop_others`.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The {what} must be a pandas DataFrame, not {type(frame).__name__}. read_{what} reads a file."
        )
    frame = with_usual_columns(frame, what, drop_others)
    needed = ["time", *numbers]
    if unclear := [name for name in needed if list(frame.columns).count(name) != 1]:
        raise InputError(
            f"The {what} need one column named {' and one named '.join(unclear)}, and have "
            f"{list(frame.columns)}. Rename them, or read the file with read_{what}."
        )
    if frame.empty:
        raise InputError(f"There are no {what}: the table is empty. Check the file and any filter on it.")
    require_size(len(frame))
    require_one_symbol(frame)
    for name in numbers:
        if frame[name].dtype != np.float64:
            frame[name] = _floats(frame[name])
    for name, dtype in frame.dtypes.items():
        if name in ("size", "bid", "ask") and not (isinstance(dtype, np.dtype) and dtype.kind in "fiu"):
            frame[name] = column(frame, name)
        elif name == "side" and dtype != np.int8 and "price" in numbers:
            frame[name] = signs(frame[name], frame["price"].to_numpy())
    return frame


def with_usual_columns(frame: pd.DataFrame, what: str, drop_others: bool = False) -> pd.DataFrame:
    """A shallow copy, which also has `time`, `price` and so on where it holds them under other names."""
    dtypes = dict(frame.dtypes.items())
    is_usual = len(dtypes) == frame.shape[1] and dtypes.keys() <= USUAL and "time" in dtypes
    if (
        is_usual
        and isinstance(frame["time"].array, DatetimeArray)
        and dtypes.get("side", np.dtype(int)).kind in "if"
    ):
        return frame.copy(deep=False)
    from nsmm_jax.data.readers.frames import recognise_columns

    return recognise_columns(frame, what, drop_others)


def in_time_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows with the same time keep their order. Rows with no time come first."""
    counts = frame["time"].array.asi8
    return frame if (counts[1:] >= counts[:-1]).all() else frame.take(np.argsort(counts, kind="stable"))


def same_spelling(symbol: str) -> str:
    """BRK.B, for BRK B, BRK-B and BRK/B too."""
    return re.sub(r"[ ./-]+", ".", symbol)


def require_one_symbol(frame: pd.DataFrame) -> None:
    if "symbol" not in frame or len(getattr(frame["symbol"].dtype, "categories", "many")) == 1:
        return
    if len(symbols := [symbol for symbol in frame["symbol"].dropna().unique() if symbol != ""]) > 1:
        raise InputError(
            f"The rows hold {len(symbols):,} symbols ({some(symbols)}). Select one, or fit them as a panel."
        )


def refuse_negative_market(price: np.ndarray) -> None:
    """Refuse prices that the market took below zero. A sign error or a code such as -1 is let through."""
    below = np.flatnonzero(price < 0)
    if not len(below):
        return
    changes = np.abs(np.diff(price))
    among_them = changes[below[:-1][np.diff(below) == 1]]
    others = changes[(price[1:] >= 0) & (price[:-1] >= 0) & (changes > 0)]
    arrivals = changes[below[below > 0] - 1]
    arrivals = arrivals[arrivals > 0]
    drifted_there = len(others) and len(arrivals) and np.median(arrivals) <= 10 * np.median(others)
    if (
        drifted_there
        or np.count_nonzero(among_them) >= max(3, len(below) / 10)
        or 2 * len(below) > len(price)
    ):
        raise InputError(
            f"{len(below):,} of the prices are negative, down to {price[below].min():g}, as a spread's or a "
            "future's can be. The models follow the logarithm of the value, so they cannot fit them. "
            "Take a period that stays well above zero, or add a constant to every price."
        )


def column(trades: pd.DataFrame, name: str) -> np.ndarray:
    """As floats; NaN where the table lacks it, or has text, as one saved by an early release may."""
    if name not in trades:
        return np.full(len(trades), np.nan)
    return pd.to_numeric(trades[name], errors="coerce").to_numpy(float, na_value=np.nan)


def some(names: Sequence[object]) -> str:
    """The first few names, for a message."""
    return ", ".join(map(str, list(names)[:8])) + (", …" if len(names) > 8 else "")


def _floats(cells: pd.Series) -> np.ndarray:
    try:
        return pd.to_numeric(cells).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"The {cells.name} column must hold numbers: {error}.") from error
