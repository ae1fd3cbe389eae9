"""Windows in ticks become rows of cells and of taps, end to end on a page of fixed size.

Cell j is centred on (j + ½) cell − ½ ticks, so cells tile each tick.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.recursion import BATCH, ROW, WIDEST, Schedule
from nsmm_jax.lattice.windows import Windows
from nsmm_jax.runtime.native import as_one_kernel, row, with_row, write

ROWS = 64 * BATCH  # of cells on a page, and of taps
SPLAT = 8  # rows that are labelled at once
FLOOR = 1e-250  # the least mass that a cell is given


class Layout(NamedTuple):
    schedule: Schedule
    origin: Array  # [trade] the first cell of its window
    first_step: Array  # [trade] how far its first tap moves the value, in cells; each next moves it one less
    owner: Array  # [row] the trade that a row of cells belongs to
    tap_owner: Array  # [row]
    size: Array  # the trades that fit on the page

    @property
    def used(self) -> tuple[Array, Array]:
        """Rows of cells, and of taps."""
        last = row(self.schedule, self.size - 1)
        return last.first_row + last.rows, last.first_tap_row + last.tap_rows


def lay_out(
    windows: Windows, price: Array, opens: Array, cell: Array, before: tuple[Array, Array], count: Array
) -> Layout:
    """For up to `count` trades, after a window of this origin and these rows. Its schedule has no masses."""
    first, wanted = (windows.low - windows.margin + 0.5) / cell, cells_wanted(windows, cell)
    width = jnp.clip(jnp.ceil(wanted / ROW) * ROW, ROW, WIDEST)
    # What does not fit is cut on the side away from the price.
    cut = jnp.clip((price + 0.5) / cell - width / 2, first, first + wanted - width)
    origin = jnp.floor(
        jnp.maximum(jnp.where(width < wanted, cut, first - (width - wanted) / 2), 0.5 / cell) + 0.5
    )

    shift, source = origin - jnp.append(before[0], origin[:-1]), jnp.append(before[1] * ROW, width[:-1])
    half = jnp.ceil((windows.reach / cell + 2) / (ROW / 2)) * (ROW / 2)
    # Only the taps that join the two windows are kept.
    longest, shortest = jnp.minimum(half - 1, shift + width - 1), jnp.maximum(-half, shift - source + 1)
    tap_rows = jnp.where(opens, 0, jnp.maximum(jnp.ceil((longest - shortest + 1) / ROW), 0))
    offset = jnp.where(tap_rows > 0, shift - longest, 0)

    rows, source_rows, tap_rows, offset = (
        part.astype(np.int32) for part in (width / ROW, source / ROW, tap_rows, offset)
    )
    first_row, owner, fitting = _end_to_end(None, rows, count)
    first_tap_row, tap_owner, fitting = _end_to_end(None, tap_rows, fitting)
    zeros = jnp.zeros(len(price))
    schedule = Schedule(first_row, rows, source_rows, first_tap_row, tap_rows, offset, zeros, zeros)
    return Layout(schedule, origin, longest, owner[:ROWS], tap_owner[:ROWS], fitting)


def cells_wanted(windows: Windows, cell: Array | float) -> Array:
    return (windows.high - windows.low + 2 * windows.margin) / cell


@as_one_kernel
def _end_to_end(_: None, rows: Array, count: Array) -> tuple[Array, Array, Array]:
    """Each trade's first row, each row's trade, and how many of `count` trades fit on the page."""

    def fits(carry: tuple[Array, ...]) -> Array:
        return (carry[0] < count) & (carry[1] + row(rows, carry[0]) <= ROWS)

    def place(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        (index, used, first, owner), size = carry, row(rows, carry[0])
        owner = lax.while_loop(
            lambda filled: filled[0] < size,
            lambda filled: (filled[0] + SPLAT, write(filled[1], jnp.full(SPLAT, index), used + filled[0])),
            (np.int32(0), owner),
        )[1]
        return index + 1, used + size, with_row(first, used, index), owner

    start: tuple = np.int32(0), np.int32(0), jnp.zeros_like(rows), jnp.zeros(ROWS + SPLAT, np.int32)
    fitting, _, first, owner = lax.while_loop(fits, place, start)
    return first, owner, fitting
