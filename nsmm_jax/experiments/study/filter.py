"""The filter for a batch of replicates at once, under `vmap`.

Each replicate's fit is a generator: it yields the passes of the filter that it needs next, and is sent
their results. So it reads as if it ran alone, and no replicate's result depends on its neighbours.
"""

import functools
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import sequential_vmap

from nsmm_jax.lattice.convolution import PAD
from nsmm_jax.lattice.course import Course, cut
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import STRETCH, Block, no_belief, scan_block
from nsmm_jax.lattice.step import Belief, Lanes, Layout
from nsmm_jax.lattice.window import CHUNK
from nsmm_jax.models.base import Params
from nsmm_jax.runtime.native import WIDE_VECTORS, as_one_kernel, write

R = TypeVar("R")

LANES = 8  # parameter nodes in a pass
BLOCK = 1024  # trades in a call


class Pass(NamedTuple):
    course: Course
    layout: Layout
    params: Params  # [lane]
    cell: float
    lanes: Lanes


class Filtered(NamedTuple):
    log_likelihood: np.ndarray  # [lane, trade]
    totals: np.ndarray  # [lane, field of Reading]
    offset: np.ndarray  # [trade] E[value] − price, in the first lane
    cost: np.ndarray  # [trade] likewise
    edges: np.ndarray  # [cell + 1] of the window at the last trade, in ticks
    mass: np.ndarray  # [cell] in proportion to the value's law there, in the first lane


Fitting = Generator[list[Pass], list[Filtered], R]


def in_lockstep(fittings: Sequence[Fitting[R]], width: int, results: list[R]) -> Iterator[None]:
    """Serve the `fittings` until all have returned, `width` passes in a call. Pause after each call."""
    answers: dict[int, Any] = dict.fromkeys(range(len(fittings)))
    done = {}
    while answers:
        groups = defaultdict(list)
        for number in list(answers):
            try:
                passes = fittings[number].send(answers[number])
            except StopIteration as stop:
                done[number] = stop.value
                del answers[number]
                continue
            answers[number] = [None] * len(passes)
            for place, each in enumerate(passes):
                groups[each.layout, each.course.size].append((number, place, each))
        for group in groups.values():
            for start, stop_at in cut((0, len(group)), width):
                numbers, places, batch = zip(*group[start:stop_at], strict=True)
                for number, place, found in zip(
                    numbers, places, (yield from _run(batch, width)), strict=True
                ):
                    answers[number][place] = found
    results += [done[number] for number in sorted(done)]


def _run(passes: Sequence[Pass], width: int) -> Generator[None, None, list[Filtered]]:
    """Passes of one layout and length. Spare places in the batch repeat the first, on no trades."""
    layout, filled = passes[0].layout, [*passes, *[passes[0]] * (width - len(passes))]
    params = {name: np.array([each.params[name] for each in filled]) for name in passes[0].params}
    cells, lanes = jax.tree.map(lambda *each: np.array(each), *[(each.cell, each.lanes) for each in filled])
    belief, parts = _no_beliefs(layout, width), []
    for start, stop in cut((0, passes[0].course.size), BLOCK):
        rows = [
            (
                {name: column[start:stop] for name, column in each.course.trades.items()},
                each.course.plan_for(start, stop),
            )
            for each in filled
        ]
        counts = (stop - start) * (np.arange(width) < len(passes))
        trades, plans = jax.tree.map(_stacked, *rows)
        belief, part = _filter_batch(layout, params, cells, Block(trades, plans, counts, lanes), belief)
        log_likelihood, first_lane, totals = jax.device_get(part)
        parts.append((log_likelihood[:, : stop - start], first_lane[:, : stop - start], totals))
        yield
    log_likelihood, first_lane = (np.concatenate([part[k] for part in parts], axis=1) for k in range(2))
    totals = np.sum([part[2] for part in parts], axis=0)
    mass, _, (origin, chunks) = jax.device_get(belief)
    return [
        Filtered(
            log_likelihood[k].T,
            totals[k].T,
            first_lane[k, :, 0],
            first_lane[k, :, 1],
            (origin[k] + np.arange(chunks[k] * CHUNK + 1)) * cells[k] - 0.5,
            mass[k, :, PAD : PAD + chunks[k] * CHUNK, 0].sum(axis=0),
        )
        for k in range(len(passes))
    ]


def _stacked(*columns: np.ndarray) -> np.ndarray:
    """[pass, BLOCK], filled out with the last trade."""
    stacked, size = np.empty((len(columns), BLOCK), columns[0].dtype), len(columns[0])
    stacked[:, :size] = columns
    stacked[:, size:] = stacked[:, size - 1 : size]
    return stacked


@functools.lru_cache(maxsize=8)
def _no_beliefs(layout: Layout, width: int) -> Belief:
    return jax.tree.map(lambda leaf: jnp.asarray(np.stack([leaf] * width)), no_belief(layout, LANES))


@as_one_kernel
def _filter(
    layout: Layout, params: Params, cell: Array, block: Block, belief: Belief
) -> tuple[Belief, tuple]:
    def keep(kept: tuple, stretch: Array, readings: Array) -> tuple:
        reading, start = Reading(*readings), stretch * STRETCH
        return (
            write(kept[0], reading.log_likelihood, start),
            write(kept[1], jnp.stack([reading.offset[:, 0], reading.spread[:, 0]], axis=1), start),
            kept[2] + readings.sum(axis=1),
        )

    blank = jnp.zeros((BLOCK, LANES)), jnp.zeros((BLOCK, 2)), jnp.zeros((len(Reading._fields), LANES))
    return scan_block(layout, params, cell, block, belief, keep, blank)


@functools.partial(jax.jit, static_argnums=0, compiler_options=WIDE_VECTORS)
def _filter_batch(layout: Layout, params: Params, cells: Array, blocks: Block, beliefs: Belief) -> tuple:
    # Each pass has its own windows and loop counts, so the batch's passes take turns in the kernel.
    @sequential_vmap
    def one(params: Params, cell: Array, block: Block, belief: Belief) -> tuple:
        return _filter(layout, layout.model.tabulate(params), cell, block, belief)

    return jax.vmap(one)(params, cells, blocks, beliefs)
