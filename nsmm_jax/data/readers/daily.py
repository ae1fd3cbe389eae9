"""Daily prices or returns."""

from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.readers.cells import NO_RETURN
from nsmm_jax.data.readers.files import ROLES, read_files
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.sources import Paths, describe_paths
from nsmm_jax.runtime.errors import InputError


class IntradayRowsError(InputError):
    """The file has rows at several times of one day."""


def read_daily(paths: Paths, **options: Any) -> pd.DataFrame:
    """One series, oldest first, with the column `price` or `return`, and `time` if the file has dates.

    `price` is the adjusted close where there is one. A column under an unknown name holds returns if
    any of it is negative, else prices. Days with no figure are removed and counted, as by
    `describe_cleaning`. `options` are those of `FileOptions`.
    """
    frame = read_files(paths, "daily", FileOptions.of(options))
    role = next(name for name in ROLES["daily"].split() if name in frame)
    is_return = role == "return" or (role == "value" and bool((frame[role] < 0).any()))
    if role == "prc":  # CRSP's minus marks a midpoint, on a day with no trade
        frame[role] = frame[role].abs()
    figures = frame[role].to_numpy()
    if not is_return and (below := (figures < 0) & ~np.isin(figures, (-1, -9_999, *NO_RETURN))).any():
        raise InputError(
            f"{describe_paths(paths)} has negative prices, such as {figures[below][0]:g}, which have no log "
            "returns. Take a period above zero; or if they are returns, give columns as return=HEADER."
        )
    kept = np.isfinite(figures) & (is_return | (figures > 0))
    if not kept.any():
        raise InputError(
            f"{describe_paths(paths)} has no positive price and no return. Name the column with columns."
        )
    frame = frame.rename(columns={role: "return" if is_return else "price"})[kept]
    if "time" in frame:
        frame = _one_row_a_day(frame, paths)
    frame.attrs["removed"] = {"blank": int(np.count_nonzero(~kept))}
    return frame.reset_index(drop=True)


def daily_returns(daily: pd.DataFrame) -> pd.Series:
    """The returns of `read_daily`'s table, by date if it has dates: the file's own, or log returns."""
    series = daily.set_index("time") if "time" in daily else daily
    return (
        series["return"] if "return" in series else np.log(series["price"]).diff().iloc[1:].rename("return")
    )


def _one_row_a_day(frame: pd.DataFrame, paths: Paths) -> pd.DataFrame:
    frame = frame.drop_duplicates()  # files may overlap
    error = (
        IntradayRowsError if frame["time"].nunique() > frame["time"].dt.normalize().nunique() else InputError
    )
    frame = frame.assign(time=frame["time"].dt.tz_localize(None).dt.normalize())
    if (repeated := frame["time"].duplicated()).any():
        raise error(
            f"{describe_paths(paths)} has several rows on {frame['time'][repeated].iloc[0].date()}: it "
            "holds trades, intraday bars or several series, not daily prices. Give one row a day."
        )
    return frame
