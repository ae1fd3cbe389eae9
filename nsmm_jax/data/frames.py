"""What a user's DataFrame must hold before any work starts on it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nsmm_jax.runtime.errors import InputError

MOST_ROWS = 50_000_000


def require_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"There are more than {MOST_ROWS:,} rows. Take one symbol and a shorter period.")


def checked_frame(frame: pd.DataFrame, what: str, numbers: Sequence[str]) -> pd.DataFrame:
    """A shallow copy of one symbol's rows, with `time` as datetimes and the `numbers` as floats."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"The {what} must be a pandas DataFrame, not {type(frame).__name__}. read_{what} reads a file."
        )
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
    frame = frame.copy(deep=False)
    if not isinstance(frame["time"].array, pd.arrays.DatetimeArray):
        frame["time"] = _datetimes(frame["time"])
    for name in numbers:
        if frame[name].dtype != np.float64:
            frame[name] = _floats(frame[name])
    return frame


def in_time_order(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows with the same time keep their order. Rows with no time come first."""
    counts = frame["time"].array.asi8
    return frame if (counts[1:] >= counts[:-1]).all() else frame.take(np.argsort(counts, kind="stable"))


def require_one_symbol(frame: pd.DataFrame) -> None:
    if "symbol" not in frame or len(getattr(frame["symbol"].dtype, "categories", "many")) == 1:
        return
    if len(symbols := [symbol for symbol in frame["symbol"].dropna().unique() if symbol != ""]) > 1:
        raise InputError(
            f"The rows hold {len(symbols):,} symbols ({some(symbols)}). Select one, or fit them as a panel."
        )


def some(names: Sequence[object]) -> str:
    """The first few names, for a message."""
    return ", ".join(map(str, list(names)[:8])) + (", …" if len(names) > 8 else "")


def _datetimes(times: pd.Series) -> pd.Series:
    if times.dtype.kind in "iufbm":
        raise InputError(
            f"The time column holds {times.dtype}, not datetimes. Convert it with pandas.to_datetime, "
            "giving its unit and origin."
        )
    try:
        return pd.to_datetime(times.astype(object), format="ISO8601")
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The time column, which starts with {times.iloc[0]!r}, is not all ISO 8601 in one zone. "
            "Convert it with pandas.to_datetime, giving its format."
        ) from error


def _floats(column: pd.Series) -> np.ndarray:
    try:
        return pd.to_numeric(column).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise InputError(f"The {column.name} column must hold numbers: {error}.") from error
