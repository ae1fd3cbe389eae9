"""The options of `fit`, for experiments that fit many parts of one tape in one way."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.fitting.fit import Settings
from nsmm_jax.fitting.selection import select
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel
from nsmm_jax.runtime.errors import InputError

OF_TAPE = ("tick", "market")


def prepared(
    trades: pd.DataFrame, model: str | BaseModel, options: Mapping[str, Any]
) -> tuple[Tape, BaseModel, Settings]:
    """What `fit(trades, model, **options)` would fit, with which model, and how."""
    if unknown := {*options} - {*OF_TAPE, *(field.name for field in dataclasses.fields(Settings))}:
        raise InputError(f"There is no option {', '.join(sorted(unknown))}, here or in `fit`.")
    given = {name: value for name, value in options.items() if value is not None}
    settings = Settings(**{name: value for name, value in given.items() if name not in OF_TAPE})
    tape = prepare(trades, tick=given.get("tick"), market=given.get("market"), join_days=settings.join_days)
    chosen = select(tape, settings.named())[0] if model == "auto" else model
    return tape, model_for(chosen, tape.tick, settings.hierarchy), settings
