"""The columns of a frame that a model reads or observes, as covariates."""

from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.frames import some
from nsmm_jax.models.base import Trades
from nsmm_jax.models.stated.statement import GIVEN
from nsmm_jax.runtime.errors import InputError

IN_TICKS = "price", "value", "bid", "ask"
FILTERS_OWN = "counts", "slack", "kept", "stretch"  # what the lattice adds to the covariates


def frame_columns(model: Any) -> tuple[str, ...]:
    """Those beside `time` and `price` that a model with laws of its own needs of a frame."""
    statement = getattr(model, "statement", None)
    names = (*statement.reads, *model.observes) if statement else ()
    return tuple(name for name in dict.fromkeys(names) if name not in GIVEN)


def stated_covariates(model: Any, tape: Tape) -> Trades:
    frame, reads = tape.frame, model.statement.reads
    for name in (*reads, *model.observes):
        if name in FILTERS_OWN or (name in GIVEN and name != "price" and name in frame):
            raise InputError(
                f"{name!r} is the name of something that the package works out itself, so {model.name} "
                "cannot read a column of that name. Rename the column, or drop it."
            )
    trades = {"tick": np.full(len(tape), tape.tick)} if "tick" in reads else {}
    for name in frame_columns(model):
        column = _numbers(frame, name, model.name)
        unknown = ~np.isfinite(column) | ((column == 0) & (name == "side") & (name in model.observes))
        if name in reads and unknown.any():
            raise InputError(
                f"{model.name} reads the column {name!r}, which is missing or infinite in {unknown.sum():,} "
                f"of the trades, the first at index {frame.index[unknown.argmax()]}. Fill it, or drop them."
            )
        trades[name] = np.where(unknown, 0.0 if name == "side" else np.nan, column)
        if name in IN_TICKS:
            trades[name] = np.round(trades[name] / tape.tick, 6)
    return trades


def _numbers(frame: pd.DataFrame, name: str, owner: str) -> np.ndarray:
    numeric = [label for label, dtype in frame.dtypes.items() if dtype.kind in "biuf"]
    if numeric.count(name) != 1:
        found = "have no column" if name not in frame else "need a single column of numbers"
        raise InputError(
            f"The trades {found} named {name!r}, which {owner} uses. Their numeric columns are "
            f"{some(numeric)}."
        )
    return frame[name].to_numpy(float, na_value=np.nan)
