"""The forward and backward recursions, on tables of numbers. They know no model.

At each trade the value's law lies on a window of cells. With Z the price's probability,

    predicted[r, j] = anywhere + Σ_i taps[r, i] × mass[r, j + offset + i]
    mass[s, j]      = Σ_r predicted[r, j] × weights[r, s, j] / Z

for regimes r and s. Windows and kernels are stored end to end in rows of ROW numbers, and loops run
only over the rows that a trade needs. A direct sum keeps remote tails exact; an FFT would not.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.runtime.native import added, as_one_kernel, read, row, write

ROW = 16
BATCH = 248  # rows that are stored together; a power of two would crowd them into a few lines of the cache
WIDEST = 4096  # cells in a window
PAD = 2 * ROW  # zeros on each side of a window that is being convolved
LEAST_TOTAL = 1e-280


class Schedule(NamedTuple):
    """[trade]: what the recursions need to know of each."""

    first_row: Array  # of its window, in `weights` and `predicted`
    rows: Array
    source_rows: Array  # of the window before
    first_tap_row: Array
    tap_rows: Array
    offset: Array
    anywhere: Array  # the mass that each cell gets without a move: from a jump, or as the day opens
    seed: Array  # 1 if the trade's log Z counts, less the same for the next trade


class Tables(NamedTuple):
    """Each is [batch, ..., place in a row, row of the batch], with these axes in between."""

    taps: Array  # [regime or 1]
    weights: Array  # [old regime, new regime]
    predicted: Array  # [regime]
    future: Array  # [regime] P(later prices | regime, cell), over their probability
    tap_slopes: Array  # the derivative of the counted Σ log Z in each tap


def empty_window(regimes: int) -> Array:
    return jnp.zeros((regimes, WIDEST + 2 * PAD))


@as_one_kernel
def forward(_: None, schedule: Schedule, tables: Tables, mass: Array, count: Array) -> tuple[Array, ...]:
    """From the `mass` before the first trade: `predicted`, each trade's Z, and the last mass."""

    def step(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        (predicted, totals, mass, factor), trade = carry, row(schedule, index)

        def predict(j: Array, predicted: Array) -> Array:
            start = j * ROW + trade.offset
            moved = _correlate(
                mass,
                trade.source_rows,
                start,
                lambda i: _row(tables.taps, trade.first_tap_row + i),
                trade.tap_rows,
            )
            return _with_row(predicted, moved * factor + trade.anywhere, trade.first_row + j)

        predicted = lax.fori_loop(0, trade.rows, predict, predicted)
        mass, total = _weigh(mass, predicted, tables.weights, trade.first_row, trade.rows)
        total = jnp.maximum(total, LEAST_TOTAL)
        return predicted, write(totals, total[None], index), mass, 1 / total

    start = tables.predicted, jnp.ones(len(schedule.rows)), mass, jnp.ones(())
    predicted, totals, mass, factor = lax.fori_loop(0, count, step, start)
    return predicted, totals, mass * factor


@as_one_kernel
def backward(
    _: None, schedule: Schedule, tables: Tables, totals: Array, first_mass: Array, later: Array, count: Array
) -> tuple[Tables, Array]:
    """The tables with `future` and `tap_slopes` filled in.

    `future` is the derivative of the counted Σ log Z in the mass, so it gives the scores as well as the
    smoothed law. `later` is the later trades' part of it at the last trade. The second result is the same
    for the trade before the first.
    """

    def step(done: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        (slopes, future, later, pulled, source), index = carry, count - 1 - done
        trade, factor = row(schedule, index), 1 / row(totals, index)

        def keep(j: Array, future: Array) -> Array:
            return _with_row(future, _cells(later, j) + trade.seed, trade.first_row + j)

        future = lax.fori_loop(0, trade.rows, keep, future)
        pulled, total = _weigh(pulled, future, tables.weights, trade.first_row, trade.rows, transpose=True)

        def pull_back(j: Array, later: Array) -> Array:
            start = j * ROW - trade.offset - (trade.tap_rows * ROW - 1)
            last = trade.first_tap_row + trade.tap_rows - 1
            moved = _correlate(
                pulled, trade.rows, start, lambda i: _row(tables.taps, last - i)[:, ::-1], trade.tap_rows
            )
            return _with_cells(later, (moved + total * trade.anywhere) * factor, j)

        later = lax.fori_loop(0, trade.source_rows, pull_back, later)

        # The mass that this trade's move started from: the last trade's, or the one that was given.
        rows = jnp.where(index > 0, trade.source_rows, 0)
        source = _weigh(source, tables.predicted, tables.weights, trade.first_row - rows, rows)[0]
        source = lax.fori_loop(
            0,
            jnp.where(index > 0, 0, trade.source_rows + 2),
            lambda j, source: _with_cells(source, _cells(first_mass, j), j),
            source,
        )
        scale = factor / jnp.where(index > 0, row(totals, jnp.maximum(index - 1, 0)), 1.0)

        def differentiate(i: Array, taps: Array) -> Array:
            slope = _correlate(
                source, trade.source_rows, i * ROW + trade.offset, lambda j: _cells(pulled, j), trade.rows
            )
            slope = slope if taps.shape[1] > 1 else added(slope[:, None])
            return _with_row(taps, slope * scale, trade.first_tap_row + i)

        return lax.fori_loop(0, trade.tap_rows, differentiate, slopes), future, later, pulled, source

    blank = empty_window(len(later))
    slopes, future, later, *_ = lax.fori_loop(
        0, count, step, (tables.tap_slopes, tables.future, later, blank, blank)
    )
    return tables._replace(tap_slopes=slopes, future=future), later


def _correlate(
    window: Array, rows: Array, start: Array, kernel: Callable[[Array], Array], length: Array
) -> Array:
    """[regime, j]: Σ_i kernel[i] × window[start + j + i], for `length` rows of the kernel."""

    def add_row(i: Array, total: Array) -> Array:
        taps = kernel(i)
        at = PAD + start + i * ROW
        terms = [taps[:, k, None] * read(window, at + k, ROW, axis=1) for k in range(ROW)]
        # Two sums, so that each addition need not wait for the one before.
        return sum(terms[::2], total) + sum(terms[3::2], terms[1])

    # Rows that would meet nothing but zeros are skipped.
    begin = lax.div(jnp.maximum(1 - ROW - start, 0), np.int32(ROW))
    end = jnp.minimum(lax.div(rows * ROW - start + ROW - 1, np.int32(ROW)), length)
    return lax.fori_loop(begin, end, add_row, jnp.zeros((len(window), ROW)))


def _weigh(
    window: Array, table: Array, weights: Array, first: Array, rows: Array, transpose: bool = False
) -> tuple[Array, Array]:
    """`window` filled with the product of `table` and `weights` over the regimes, and its total."""

    def weigh_row(j: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        entries, matrix = _row(table, first + j), _row(weights, first + j)
        product = added(entries[r] * (matrix[:, r] if transpose else matrix[r]) for r in range(len(entries)))
        window = _with_cells(carry[0], product, j)
        return window, sum(_cells(window, j), carry[1])

    window, sums = lax.fori_loop(0, rows, weigh_row, (window, jnp.zeros(ROW)))
    while len(sums) > 1:
        sums = sums[: len(sums) // 2] + sums[len(sums) // 2 :]
    return write(window, jnp.zeros((len(window), PAD)), PAD + rows * ROW, axis=1), sums[0]


def _row(table: Array, index: Array) -> Array:
    size = 1, *table.shape[1:-1], 1
    return lax.dynamic_slice(table, _corner(table, index), size, allow_negative_indices=False)[0, ..., 0]


def _with_row(table: Array, entries: Array, index: Array) -> Array:
    corner = _corner(table, index)
    return lax.dynamic_update_slice(table, entries[None, ..., None], corner, allow_negative_indices=False)


def _corner(table: Array, index: Array) -> tuple:
    batch = lax.div(index, np.int32(BATCH))
    return batch, *[np.int32(0)] * (table.ndim - 2), index - batch * BATCH


def _cells(window: Array, index: Array) -> Array:
    return read(window, PAD + index * ROW, ROW, axis=1)


def _with_cells(window: Array, entries: Array, index: Array) -> Array:
    return write(window, entries, PAD + index * ROW, axis=1)
