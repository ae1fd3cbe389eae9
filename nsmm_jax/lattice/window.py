"""A plan in ticks becomes a window of whole cells.

The last parameter node is a probe: it repeats the first, but sees only the inner part of each
window and kernel. The likelihood that it loses bounds what the others lose over the edges.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.lattice.guide import Plan

CHUNK = 32  # cells worked on at once
PROBE_SHARE = 0.8


class Window(NamedTuple):
    """The cells from `origin` on, in `chunks` of CHUNK. Cell j is centred on (j + ½) cell − ½."""

    origin: Array
    chunks: Array


def is_probe(nodes: int) -> np.ndarray:
    return (np.arange(nodes) == nodes - 1) & (nodes > 1)


def cells_wanted(plan: Plan, cell: Array | float) -> Array:
    return (plan.high - plan.low + 2 * plan.margin) / cell


def cover(plan: Plan, price: Array, cell: Array, capacity: int) -> tuple[Window, Array]:
    """The plan's window, and the cells at each edge that the probe does not see."""
    first, wanted = (plan.low - plan.margin + 0.5) / cell, cells_wanted(plan, cell)
    width = jnp.minimum(jnp.ceil(wanted / CHUNK) * CHUNK, capacity)
    spare = (width - wanted) / 2
    # What does not fit is cut on the side away from the price.
    cut = jnp.clip((price + 0.5) / cell - width / 2, first, first + wanted - width)
    origin = jnp.maximum(jnp.where(spare < 0, cut, first - spare), 0.5 / cell)
    trim = (1 - PROBE_SHARE) * plan.margin / cell + spare
    return Window((origin + 0.5).astype(int), (width / CHUNK).astype(int)), jnp.where(spare < 0, 1.0, trim)


def cell_values(window: Window, chunk: Array, cell: Array) -> Array:
    """The centres of one chunk's cells, in ticks."""
    return (window.origin + chunk * CHUNK + np.arange(0.5, CHUNK)) * cell - 0.5
