"""What the filter and the smoother say at every trade, for a few parameter nodes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from nsmm_jax.lattice.convolution import PAD
from nsmm_jax.lattice.course import BLOCK, Course, Span, cut
from nsmm_jax.lattice.passes import Batch
from nsmm_jax.lattice.pieces import NODES, run_block
from nsmm_jax.lattice.scan import ROWS, no_belief
from nsmm_jax.lattice.smoother import HISTORY, SMOOTHED_ROWS, no_message, smooth_block
from nsmm_jax.lattice.step import Belief, Layout
from nsmm_jax.lattice.window import CHUNK, cells_wanted
from nsmm_jax.runtime.native import WIDE_VECTORS

_smooth_block = jax.jit(smooth_block, static_argnums=0, compiler_options=WIDE_VECTORS)
_no_message = jax.jit(no_message, static_argnums=0)


def advance(course: Course, batch: Batch, span: Span, belief: Belief | None) -> Belief:
    """The belief after `span`, from the one before it, or None where a day opens."""
    belief = belief or no_belief(batch.layout, NODES + 1)
    for start, stop in cut(span, BLOCK):
        belief = jax.block_until_ready(run_block(*batch, course.block(start, stop), belief, False)[0])
    return belief


def filtered(course: Course, batch: Batch, belief: Belief) -> tuple[Belief, np.ndarray]:
    """The last belief and [field of Reading, trade, node], going on from `belief`."""
    parts = []
    for start, stop in cut((0, course.size), ROWS):
        belief, rows = run_block(*batch, course.block(start, stop), belief, True)
        parts.append(np.asarray(rows)[:, : stop - start, :NODES])
    return belief, np.concatenate(parts, axis=1)


def resized(belief: Belief, layout: Layout) -> Belief:
    """The same belief, in a layout of no less capacity."""
    more = layout.capacity + 2 * PAD - belief.mass.shape[1]
    return belief._replace(mass=jnp.pad(belief.mass, ((0, 0), (0, more), (0, 0)))) if more else belief


def smooth_run(
    course: Course, batch: Batch, run: Span, keep: Callable[[Span, np.ndarray, np.ndarray], None]
) -> Iterator[None]:
    """Hand `keep` each block's filtered and smoothed [field of Reading, trade, node], a block a step."""
    spans = _spans_that_fit(course, batch, run)
    beliefs = [no_belief(batch.layout, NODES + 1)]
    for span in spans[:-1]:
        beliefs.append(advance(course, batch, span, beliefs[-1]))
        yield
    message = _no_message(*batch, course.block(*spans[-1]), beliefs[0])
    for start, stop in reversed(spans):
        message, *readings = _smooth_block(*batch, course.block(start, stop), beliefs.pop(), message)
        keep((start, stop), *(np.asarray(rows)[:, : stop - start, :NODES] for rows in readings))
        yield


def _spans_that_fit(course: Course, batch: Batch, run: Span) -> list[Span]:
    widths = np.minimum(cells_wanted(course.plan_for(*run), batch.cell) + CHUNK, batch.layout.capacity)
    held, cuts = np.cumsum(np.asarray(widths)), [0]
    while cuts[-1] < len(held):
        room = HISTORY + (held[cuts[-1] - 1] if cuts[-1] else 0)
        cuts.append(min(int(np.searchsorted(held, room)), cuts[-1] + SMOOTHED_ROWS))
    return list(pairwise(run[0] + at for at in cuts))


def distributions(course: Course, batch: Batch, trades: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
    """The window's first cell and [cell, node] P(value's cell | trades so far), at `trades` in order."""
    opens, done, belief = np.flatnonzero(course.trades["opens"]), 0, None
    for trade in trades:
        start = max(done, opens[np.searchsorted(opens, trade, side="right") - 1])
        belief, done = advance(course, batch, (start, trade + 1), belief), trade + 1
        mass = np.asarray(belief.mass)[:, PAD : PAD + int(belief.window.chunks) * CHUNK, :NODES].sum(axis=0)
        yield int(belief.window.origin), mass / mass.sum(axis=0)
