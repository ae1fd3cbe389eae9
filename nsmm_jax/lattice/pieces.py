"""A course cut into pieces that are filtered side by side, whether or not a day ends between them.

The filter forgets. So each piece starts from a flat prior, OVERLAP trades early, and by its own first
trade it should read what the piece before it read. Where it does not, the two are joined.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from nsmm_jax.lattice.course import BLOCK, Course, Span, cut
from nsmm_jax.lattice.lockstep import filter_pieces
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import ROWS, STRETCH, filter_block, no_belief
from nsmm_jax.lattice.step import Lanes, Layout
from nsmm_jax.lattice.window import CHUNK, cells_wanted
from nsmm_jax.models.base import Params
from nsmm_jax.runtime.native import WIDE_VECTORS
from nsmm_jax.runtime.precision import accelerator
from nsmm_jax.runtime.progress import progress
from nsmm_jax.runtime.threads import cores, run_in_threads

NODES = 7  # with the probe, 8 float64s fill the widest vector register
OVERLAP = 4 * STRETCH
SHORTEST, LONGEST = 2048, BLOCK - OVERLAP - STRETCH  # trades in a piece, as a rule
SEAM_TOLERANCE = 1e-3  # in log-likelihood and in ticks, summed over a stretch
# An accelerator takes many short pieces at once. It leaves those with the widest windows to the cores.
SHORT, LANES, FEWEST_LANES = 256, 512, 128
WIDEST = 256  # cells
LEFT_COST = 4.0  # of a piece left to the cores, against one of the widest in lockstep

run_block = jax.jit(filter_block, static_argnums=0, compiler_options=WIDE_VECTORS)


class Job(NamedTuple):
    """One batch of parameter nodes, on one lattice."""

    query: int
    params: Params
    cell: float
    nodes: int
    lanes: Lanes


class Load(NamedTuple):
    """Pieces that one thread filters in turn, as `blocks` of a `course` that has them end to end."""

    pieces: Sequence[Span]
    course: Course
    blocks: list[Span]


class Sheet:
    """[job, field of Reading, row, node] readings, each row summed over `row_size` trades."""

    def __init__(self, course: Course, jobs: Sequence[Job], row_size: int) -> None:
        self.course, self.jobs, self.row_size = course, jobs, row_size
        self.rows = np.empty((len(jobs), len(Reading._fields), -(-course.size // row_size), NODES + 1))
        # [job, field, row] at the first node: what the piece that starts at a row read in the row before.
        self.lead_in = np.empty(self.rows.shape[:-1])

    def fill(self, pieces: Sequence[Span]) -> None:
        """Filter `pieces` for every job."""
        together = self._fill_in_lockstep(pieces) if accelerator() else set()
        self._fill_on_cores([piece for piece in pieces if piece not in together])

    def _fill_on_cores(self, pieces: Sequence[Span]) -> None:
        layouts = {cell: self.course.layout(cell) for cell in {job.cell for job in self.jobs}}
        by_trade = self.row_size == 1

        def filter_load(j: int, load: Load) -> Iterator[None]:
            job = self.jobs[j]
            read: list[np.ndarray] = []
            belief = no_belief(layouts[job.cell], NODES + 1)
            for start, stop in load.blocks:
                block = load.course.block(start, stop, opening=not read)._replace(lanes=job.lanes)
                belief, rows = run_block(layouts[job.cell], job.params, job.cell, block, belief, by_trade)
                read.append(np.asarray(rows)[:, : -(-(stop - start) // self.row_size)])
                yield
            self._record(j, load.pieces, np.concatenate(read, axis=1))

        loads = [_load(self.course, dealt, ROWS if by_trade else BLOCK) for dealt in _dealt(pieces)]
        finest_first = sorted(range(len(self.jobs)), key=lambda j: self.jobs[j].cell)
        steps = len(self.jobs) * sum(len(load.blocks) for load in loads)
        work = [filter_load(j, load) for j in finest_first for load in loads]
        run_in_threads(work, "Filtering", steps, per_core=2)

    def _record(self, j: int, pieces: Sequence[Span], rows: np.ndarray) -> None:
        """Keep one job's `rows` [field, row, node] for these `pieces` in turn, each with its lead-in."""
        for piece in pieces:
            early, first, last = (-(-edge // self.row_size) for edge in (_led_in(piece)[0], *piece))
            if early < first:
                self.lead_in[j, :, first] = rows[:, first - early - 1, 0]
            self.rows[j, :, first:last], rows = rows[:, first - early : last - early], rows[:, last - early :]

    def _fill_in_lockstep(self, pieces: Sequence[Span]) -> set[Span]:
        """Filter on the accelerator those pieces that it suits, and say which they were."""
        course, finest = self.course, min(job.cell for job in self.jobs)
        whole = [first - OVERLAP for first, last in pieces if first >= OVERLAP and last - first == SHORT]
        if len(whole) < FEWEST_LANES or any(job.lanes.tilt for job in self.jobs):
            return set()
        ticks = _lanes(np.asarray(cells_wanted(course.widened, 1.0)), np.array(whole)).max(axis=1)
        options = np.arange(CHUNK, WIDEST + 1, CHUNK)
        costs = np.square(options / WIDEST) + LEFT_COST * np.mean(ticks[:, None] > options * finest, axis=0)
        usual = options[costs.argmin()] * finest
        widths = {job.cell: CHUNK * math.ceil(usual / job.cell / CHUNK) for job in self.jobs}
        starts = np.array(whole)[ticks <= min(width * cell for cell, width in widths.items())]
        for batch in progress(list(cut((0, len(starts)), LANES)), "Filtering"):
            own = starts[slice(*batch)]
            in_lanes = functools.partial(_lanes, starts=np.resize(own, LANES))
            trades, plan = jax.tree.map(in_lanes, (course.trades, course.widened))
            trades["opens"][:, 0] = True
            trades, plan = jax.device_put((trades, plan), accelerator())
            layouts = {cell: Layout(course.model, width, course.anchors) for cell, width in widths.items()}
            started = [
                filter_pieces(layouts[job.cell], job.params, job.cell, job.lanes.probes, trades, plan)
                for job in self.jobs
            ]
            at = (own[:, None] + np.arange(OVERLAP, OVERLAP + SHORT, STRETCH)) // STRETCH
            for j, pending in enumerate(started):
                rows = np.asarray(pending)[: len(own)].swapaxes(0, 1)
                self.lead_in[j][:, at[:, 0]] = rows[:, :, OVERLAP // STRETCH - 1, 0]
                self.rows[j][:, at] = rows[:, :, OVERLAP // STRETCH :]
        return {(first, first + SHORT) for first in (starts + OVERLAP).tolist()}

    def cut_around(self, spans: Sequence[Span], seams: np.ndarray) -> np.ndarray:
        """New seams, between which `spans` can be filtered again without the rest of their pieces."""
        inside = np.zeros(self.rows.shape[2], bool)
        for start, stop in spans:
            inside[start // STRETCH : (stop + OVERLAP) // STRETCH] = True
        at = np.setdiff1d(np.flatnonzero(np.diff(inside)) + 1, seams // STRETCH)
        at = at[at * STRETCH >= OVERLAP]
        self.lead_in[..., at] = self.rows[..., 0][..., at - 1]
        return at * STRETCH

    def torn(self, seams: np.ndarray, jobs: Sequence[int]) -> np.ndarray:
        """Whether, at each of the `seams`, a piece has yet to forget how it started."""
        at = seams // STRETCH
        apart = np.abs(self.lead_in[..., at] - self.rows[..., 0][..., at - 1])
        gaps = Reading(*apart[list(jobs)].max(axis=0, initial=0))
        return np.maximum(gaps.log_likelihood, gaps.offset) > SEAM_TOLERANCE


def even_seams(size: int) -> np.ndarray:
    """Where to cut. It does not depend on the cores, so neither does any result."""
    if accelerator() and size > FEWEST_LANES * SHORT:
        return np.arange(SHORT, size, SHORT)
    count = 2 * -(-size // (2 * int(np.clip(size / 8, SHORTEST, LONGEST)))) if size > SHORTEST else 1
    return np.arange(1, count) * size // (count * STRETCH) * STRETCH


def _led_in(piece: Span) -> Span:
    return max(piece[0] - OVERLAP, 0), piece[1]


def _dealt(pieces: Sequence[Span]) -> list[list[Span]]:
    """In equal hands of up to about a block: a call has the fixed cost of some hundreds of trades."""
    longest_first = sorted(pieces, key=lambda piece: piece[0] - piece[1])
    trades = sum(last - first + OVERLAP for first, last in pieces)
    hands = min(cores() * -(-trades // (cores() * LONGEST)), len(pieces))
    return [sorted(longest_first[hand::hands]) for hand in range(hands)]


def _load(course: Course, pieces: Sequence[Span], block: int) -> Load:
    spans = [_led_in(piece) for piece in pieces]
    if len(spans) > 1:
        course = course.excerpt(spans)
        spans = [(0, course.size)]
    return Load(pieces, course, list(cut(spans[0], block)))


def _lanes(column: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(column, OVERLAP + SHORT)[starts]
