"""A frame of trades, with its labels and all its columns, as NetCDF variables along `trade`."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

CF_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
CLEANING = ("removed", "notes")  # the readers' account, in `attrs`
PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]{0,40}")


def frame_variables(frame: pd.DataFrame) -> tuple[dict[str, xr.Variable], dict[str, Any]]:
    """The variables, and the layout that `rebuild_frame` needs beside them."""
    variables: dict[str, xr.Variable] = {}

    def add(variable: str, name: Any, column: pd.Series) -> dict[str, Any]:
        variables[variable], labels = _encode(column)
        if labels is not None:
            variables[f"labels_{variable}"] = xr.Variable(f"labels_{variable}", labels)
        plain = name if name is None or type(name) in (str, int) else str(name)
        return {"name": plain, "variable": variable, "dtype": str(column.dtype)}

    columns = []
    for position, (name, column) in enumerate(frame.items()):
        readable = isinstance(name, str) and PLAIN_NAME.fullmatch(name) and f"trade_{name}" not in variables
        columns.append(add(f"trade_{name if readable else position}", name, column))
    levels = [pd.Series(frame.index.get_level_values(level)) for level in range(frame.index.nlevels)]
    index = [add(f"index_{at}", level.name, level) for at, level in enumerate(levels)]
    cleaning = {
        name: frame.attrs[name] for name in CLEANING if name in frame.attrs and "removed" in frame.attrs
    }
    return variables, {"columns": columns, "index": index, "cleaning": cleaning}


def rebuild_frame(file: xr.Dataset, layout: dict[str, Any]) -> pd.DataFrame:
    columns, index = ([_decode(file, **entry) for entry in layout[part]] for part in ("columns", "index"))
    labels = pd.MultiIndex.from_arrays(index) if len(index) > 1 else pd.Index(index[0])
    frame = pd.concat(columns, axis=1).set_axis(labels)
    frame.attrs = layout["cleaning"]
    return frame


def _encode(column: pd.Series) -> tuple[xr.Variable, np.ndarray | None]:
    """Times and numbers as they are. Anything else as positions in a list of texts, with −1 if missing."""
    if isinstance(column.array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        units = CF_UNITS[column.dt.unit] + (" since 1970-01-01" if column.dtype.kind == "M" else "")
        return xr.Variable("trade", column.array.asi8, {"units": units}), None
    if column.dtype.kind in "iufb":
        whole = column.dtype.kind != "f" and not column.hasnans
        dtype = {"i": np.int64, "u": np.uint64, "b": np.int8}[column.dtype.kind] if whole else np.float64
        return xr.Variable("trade", column.to_numpy(dtype, na_value=0 if whole else np.nan)), None
    codes, labels = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    texts = [str(label).replace("\0", "").encode(errors="replace").decode() for label in labels]
    return xr.Variable("trade", codes.astype(np.int32)), np.array(texts or [""], object)


def _decode(file: xr.Dataset, name: Any, variable: str, dtype: str) -> pd.Series:
    stored = file[variable]
    if f"labels_{variable}" in file:
        texts = np.array([*map(str, file[f"labels_{variable}"].values), None], object)[stored.values]
        return pd.Series(texts, name=name, dtype=dtype if dtype in ("category", "object", "string") else None)
    if "units" in stored.attrs:
        return pd.Series(pd.array(stored.values, dtype=dtype), name=name)
    return pd.Series(stored.values, name=name).astype(dtype)
