"""A DataFrame's columns, recognised as a file's are."""

import contextlib
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from nsmm_jax.data.frames import in_time_order, some
from nsmm_jax.data.readers.cells import BadCell
from nsmm_jax.data.readers.headers import CONTRACT, KINDS, TIMES
from nsmm_jax.data.readers.kinds import describe_other_rows, only_quotes, only_trades
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.data.readers.plans import WHEN, Plan, plan_for
from nsmm_jax.data.readers.times.stamps import stamps
from nsmm_jax.data.readers.times.timeline import Timeline
from nsmm_jax.data.readers.times.zones import localised
from nsmm_jax.data.sides import word_of
from nsmm_jax.runtime.errors import InputError

ISO_TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
COPIED = ("price", "size", "side", "bid", "ask", "symbol", "venue", "conditions", "correction")


def recognise_columns(frame: pd.DataFrame, what: str, drop_others: bool) -> pd.DataFrame:
    """A shallow copy that also has each column it lacks under its usual name. The user's own columns stay."""
    if repeated := [name for name in frame.columns[frame.columns.duplicated()] if name in ("time", *COPIED)]:
        raise InputError(f"The {what} need one column named {repeated[0]}, and have several. Rename them.")
    plan, roles = _roles(frame)
    found = frame.copy(deep=False)
    if frame.empty:
        return found.assign(**{role: roles[role] for role in ("time", *COPIED) if role in roles})
    if what == "trades" and plan.layout.not_trades:
        raise InputError(f"The frame holds {plan.layout.not_trades}, not trades. Give a row for each trade.")
    for role in CONTRACT:
        if role in roles and roles[role].nunique() > 1:
            raise InputError(f"The rows are of several contracts, by {roles[role].name!r}. Select one.")
    if WHEN & roles.keys():
        found["time"] = _times(roles, plan, what)
        if what == "trades" and "time" not in frame and not _has_clock(found["time"]):
            raise InputError("The trades have dates but no times of day. Give them in a column named time.")
    for role in COPIED:
        if role in roles and role not in frame:
            found[role] = roles[role].array
    if (sides := plan.sides) and "side" not in frame and "side" in found:
        found["side"] = found["side"].map(lambda label: sides.get(word_of(label), 0)).to_numpy(np.int8)
    found.index = found.index.set_names([None if name in found else name for name in found.index.names])
    may_say_kind = roles.keys() & {*KINDS, "level"} or (
        "side" in found and found["side"].dtype.kind not in "if"
    )
    return _of_one_kind(found, roles, plan, what, drop_others) if may_say_kind and "time" in found else found


def _roles(frame: pd.DataFrame) -> tuple[Plan, dict[str, pd.Series]]:
    """The column, or level of the index, that plays each role."""
    columns = [frame.iloc[:, at] for at in range(frame.shape[1])]
    for level in range(frame.index.nlevels):
        labels = frame.index.get_level_values(level)
        if labels.name is not None or isinstance(labels, pd.DatetimeIndex):
            columns.append(pd.Series(labels, frame.index, name=labels.name))
    plan = plan_for([str(column.name) for column in columns], FileOptions())
    roles = {role: columns[at] for role, at in plan.roles.items()}
    roles |= {role: frame[role] for role in ("time", *COPIED) if role in frame}
    if "time" not in roles and not {"hour", "minute"} <= roles.keys():
        roles.pop("hour", None)
        # Under any name, a lone column of datetimes is the time.
        dated = [column for column in columns if isinstance(column.array, pd.arrays.DatetimeArray)]
        stamped = [column for column in dated if _has_clock(column)]
        stamped += [
            column
            for column in columns
            if isinstance(first := next(iter(column), None), str) and re.match(ISO_TIME, first)
        ]
        if len(stamped) > 1 and "date" not in roles:
            raise InputError(
                f"The columns {some([c.name for c in stamped])} all hold times. Name one of them time."
            )
        roles |= {"time": (stamped or dated)[0]} if len(stamped or dated) == 1 else {}
    return plan, roles


def _of_one_kind(
    frame: pd.DataFrame, roles: dict[str, pd.Series], plan: Plan, what: str, drop: bool
) -> pd.DataFrame:
    headers = {role: str(roles[role].name) for role in (*KINDS, "side") if role in roles}
    table = frame[frame.columns.intersection(["time", *COPIED])].reset_index(drop=True)
    table = table.assign(**{role: roles[role].array for role in roles.keys() & {*KINDS, "level", "id"}})
    table = in_time_order(table)
    if what == "quotes" or "price" not in table:
        kept = table if plan.layout.trade_kinds else only_quotes(table, headers, "The frame")
    else:
        kept = only_trades(table, headers, "The frame", layout_kinds=plan.layout.trade_kinds)
    is_void = "correction" in kept and not kept["correction"].equals(table.get("correction"))
    if (len(kept) < len(frame) or is_void) and not drop:
        raise InputError(
            f"By the column {some([repr(name) for name in headers.values()])}, not every row is one of the "
            f"{what}, or some were cancelled. Select the others, or use clean_trades."
        )
    kept = kept.sort_index()
    rows = frame.iloc[kept.index].assign(**{role: kept[role].array for role in COPIED if role in kept})
    others = kept.attrs.get("other_rows")
    if notes := kept.attrs.get("notes", []) + ([describe_other_rows(others, what)] if others else []):
        rows.attrs["notes"] = notes
    return rows


def _has_clock(times: pd.Series) -> bool:
    return bool((times.dt.normalize() < times).any())


def _times(roles: dict[str, pd.Series], plan: Plan, what: str) -> pd.arrays.DatetimeArray:
    column = roles.get("time", None if "hour" in roles else roles.get("date"))
    # A frame's own `time` is on the exchange's clock, whichever vendor its other columns came from.
    zone = None if column is not None and column.name == "time" else plan.zone()
    where, options = f"The table of {what}", FileOptions(zone=zone)
    times = None if column is None else _as_datetimes(column)
    if times is not None and not ("date" in roles and times.max().year <= 1970):  # or it is a bare clock
        is_settled = zone is None or times.dt.tz is not None
        return times.array if is_settled else localised(pd.DatetimeIndex(times), str(zone), where)
    timeline = Timeline(where, options)
    name = "hour" if column is None else column.name
    remedy = f"The column {name!r} is not datetimes. Convert it with pandas.to_datetime"
    try:
        parts = pa.table({role: pa.array(roles[role], from_pandas=True) for role in TIMES if role in roles})
        timeline.extend(
            stamps({role: parts[role].combine_chunks() for role in parts.column_names}, options, ".")
        )
    except BadCell as bad:
        raise InputError(f"{remedy}: {bad.text!r} {bad.problem}.") from None
    except pa.ArrowException as error:
        raise InputError(f"{remedy}: {error}.") from error
    finished = timeline.finish()
    if timeline.is_undated:
        raise InputError(f"{remedy}, giving the date.")
    return finished


def _as_datetimes(column: pd.Series) -> pd.Series | None:
    """Datetimes as they are, or text that is all ISO 8601 in one zone, of which some may be missing."""
    if isinstance(column.array, pd.arrays.DatetimeArray):
        return column
    first = column.iloc[column.notna().argmax()]
    if column.dtype.kind not in "iufbm" and str(first)[4:5] == "-":
        with contextlib.suppress(ValueError, TypeError, FutureWarning):
            times = pd.to_datetime(column.astype(object), format="ISO8601")
            return times if times.dtype.kind == "M" else None
    return None
