"""Parameters that each row of a page can nudge by itself.

The derivative in a row's nudge is that row's share of the score. One pass of reverse-mode
differentiation thus gives every trade's score, while `Model.tabulate` still runs only once.
"""

import jax
import jax.numpy as jnp
from jax import Array

from nsmm_jax.models.base import Params
from nsmm_jax.models.model import Model


def tabulate_with_slopes(model: Model, params: Params, free: tuple[str, ...]) -> tuple[Params, Params]:
    """The tabulated parameters, and the derivatives [..., free parameter] of those that were added."""

    def added(values: Array) -> tuple[Params, Params]:
        tables = model.tabulate(params | dict(zip(free, values, strict=True)))
        return {
            name: entry for name, entry in tables.items() if name not in params and not entry.ndim
        }, tables

    slopes, tables = jax.jacfwd(added, has_aux=True)(jnp.stack([params[name] for name in free]))
    return tables, slopes


def nudged(tables: Params, slopes: Params, free: tuple[str, ...], nudge: Array) -> Params:
    """To first order in `nudge` [free parameter, row]."""
    moved = {name: tables[name] + step for name, step in zip(free, nudge, strict=True)}
    for name, slope in slopes.items():
        moved[name] = tables[name] + sum(each * step for each, step in zip(slope, nudge, strict=True))
    return tables | moved
