"""A model for the particle filter and IF2, written as a few JAX functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.typing import DTypeLike
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError
from nsmm_jax.volatility.particles.noise import Noise
from nsmm_jax.volatility.returns import MOST_DAYS

State = dict[str, Any]
Params = Mapping[str, Any]


@dataclass(frozen=True)
class StateSpaceModel:
    """The functions work on all particles at once.

    A state is a dict of arrays with an entry for each particle. A parameter is a number or, in IF2, also
    has an entry for each particle. `previous` is the day before's observation: NaN if it is missing, and on
    the first day.
    """

    initial: Callable[[Params, Noise], State]
    step: Callable[[State, Params, Array, Noise], State]  # (state, params, previous, noise)
    log_density: Callable[[Array, State, Params], Array]  # (observation, state, params)
    shocks: int  # the rows of `noise.normals`
    tracked: Callable[[State], State] = dict  # what the filter reports a mean and sd of
    positive: tuple[str, ...] = ()  # IF2 moves these parameters on a log scale,
    fractions: tuple[str, ...] = ()  # these on a logit scale,
    initial_values: tuple[str, ...] = ()  # and these at the start of a pass only
    dtype: DTypeLike = jnp.float64


def observation_table(observations: ArrayLike) -> tuple[np.ndarray, pd.Index]:
    """A number or a row of numbers for each day, and the days' labels."""
    try:
        values = np.asarray(observations, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The observations must be numbers, with NaN for missing days: {error}.") from error
    if values.ndim not in (1, 2) or not 1 <= len(values) <= MOST_DAYS:
        raise InputError(
            f"Give a number or row for each of 1 to {MOST_DAYS:,} days, not shape {values.shape}."
        )
    labelled = isinstance(observations, pd.Series | pd.DataFrame)
    return values, observations.index if labelled else pd.RangeIndex(len(values), name="day")  # type: ignore[union-attr]


def parameter_table(params: Params | list[Params] | pd.DataFrame) -> pd.DataFrame:
    """A row for each set of parameters."""
    try:
        sets = [dict(params)] if isinstance(params, Mapping | pd.Series) else params
        table = pd.DataFrame(sets).astype(float).reset_index(drop=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"Parameters must be numbers, by name: {error}.") from error
    if table.empty or not np.isfinite(table.to_numpy()).all():
        raise InputError("Give every parameter a finite value.")
    return table
