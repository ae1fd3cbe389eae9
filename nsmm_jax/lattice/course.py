"""A tape with its plan, cut into blocks of one size so that no tape needs code compiled for it."""

import copy
import functools
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from nsmm_jax.lattice.guide import Guide, Plan, look_ahead, look_back, unseen
from nsmm_jax.lattice.scan import ROWS, STRETCH, Block
from nsmm_jax.lattice.step import Layout
from nsmm_jax.lattice.window import cells_wanted
from nsmm_jax.models.base import Model, Params, Trades
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.threads import map_in_threads

BLOCK = ROWS * STRETCH
CAPACITIES = (2048, 16384)
LOW_PRICE = 128  # in ticks; below it, σx changes by over 1% within a tick or two of the value

Span = tuple[int, int]


@functools.partial(jax.jit, static_argnums=0)
def tabulated(model: Model, params: Params) -> Params:
    return model.tabulate(params)


_look_back = jax.jit(look_back, static_argnums=0)
_look_ahead = jax.jit(look_ahead, static_argnums=0)


class Course:
    """Trades and their plan. Each of its `runs` starts where a day opens, so they are independent."""

    def __init__(self, model: Model, trades: Trades, plan: Plan) -> None:
        self.model, self.trades, self.plan = model, trades, plan
        self.size = len(trades["price"])
        self.runs = independent_runs(trades["opens"])
        self.slack = np.ones(self.size, np.float32)
        self.widened: Any = plan._replace(margin=plan.margin.copy(), reach=plan.reach.copy())
        self.anchors = 2 if plan.level.min() < LOW_PRICE else 1
        self._planned_widths = np.asarray(cells_wanted(plan, 1.0))  # in ticks
        self._widest_planned = self._widest = float(self._planned_widths.max())
        self._blocks: dict[tuple[int, int, bool], Block] = {}

    @classmethod
    def planned(cls, model: Model, trades: Trades, guides: Params) -> "Course":
        """The course for parameters near the first of `guides` and no wider than the second."""
        guides = tabulated(model, guides)
        plan = np.empty((len(Plan._fields), len(trades["price"])))

        def plan_run(run: Span) -> None:
            spans, hindsight, guide = list(cut(run, BLOCK)), [], unseen()
            for start, stop in reversed(spans):
                guide, means = _look_back(model, guides, padded(trades, start, stop), stop - start, guide)
                hindsight.append(means)
            parts = []
            for start, stop in spans:
                rows = padded(trades, start, stop)
                guide, part = _look_ahead(model, guides, rows, stop - start, guide, hindsight.pop())
                parts.append(part)
            for (start, stop), part in zip(spans, parts, strict=True):
                plan[:, start:stop] = np.asarray(part)[:, : stop - start]

        least = np.clip(plan.shape[1] // 4 + 1, BLOCK // 2, 16 * BLOCK)
        map_in_threads(plan_run, independent_runs(trades["opens"], least))
        return cls(model, trades, Plan(*plan))

    @classmethod
    def causal(cls, model: Model, trades: Trades, guides: Params, guide: Guide) -> tuple["Course", Guide]:
        """The course that goes on from `guide` without looking ahead, and the guide at its end."""
        guides, parts = tabulated(model, guides), []
        for start, stop in cut((0, len(trades["price"])), BLOCK):
            guide, part = _look_ahead(model, guides, padded(trades, start, stop), stop - start, guide, None)
            parts.append(np.asarray(part)[:, : stop - start])
        return cls(model, trades, Plan(*np.concatenate(parts, axis=1))), guide

    def excerpt(self, spans: Sequence[Span]) -> "Course":
        """These `spans` end to end, in the same layouts. A day opens where each starts."""
        part, sizes = copy.copy(self), np.diff(spans)[:, 0]
        part.trades, part.plan, part.widened, part.slack = jax.tree.map(
            lambda column: np.concatenate([column[start:stop] for start, stop in spans]),
            (self.trades, self.plan, self.widened, self.slack),
        )
        part.trades["opens"][sizes.cumsum() - sizes] = True
        part.size, part.runs, part._blocks = int(sizes.sum()), independent_runs(part.trades["opens"]), {}
        return part

    def widen(self, span: Span, slack: float) -> None:
        """Make margins and kernels at least `slack` times the plan's."""
        rows = slice(*span)
        self.slack[rows] = np.maximum(self.slack[rows], slack)
        self.widened.margin[rows] = self.plan.margin[rows] * self.slack[rows]
        self.widened.reach[rows] = self.plan.reach[rows] * self.slack[rows]
        self._widest = max(self._widest, float(cells_wanted(self.plan_for(*span), 1.0).max()))
        self._blocks = {}

    def plan_for(self, start: int, stop: int) -> Plan:
        return Plan(*(field[start:stop] for field in self.widened))

    def block(self, start: int, stop: int, opening: bool = False) -> Block:
        """Views of the course, unless it ends within BLOCK. With `opening`, the first trade opens a day."""
        if (block := self._blocks.get((start, stop, opening))) is None:
            trades, plan = padded((self.trades, self.widened), start, stop)
            trades["opens"] = np.append(opening or trades["opens"][0], trades["opens"][1:])
            block = Block(trades, plan, stop - start)
            if start + BLOCK > self.size:
                self._blocks[start, stop, opening] = block
        return block

    def layout(self, cell: float) -> Layout:
        return Layout(self.model, self.capacity(cell), self.anchors)

    def capacity(self, cell: float) -> int:
        """The smallest that holds every window. The largest cuts rare wider ones short."""
        if not self.holds(cell):
            ticks, room = self._usual_width(), CAPACITIES[-1] * cell
            raise InputError(
                f"The tick is too fine for a lattice: the value is uncertain over some {ticks:,.0f} ticks, "
                f"and a window holds {room:,.0f}. Round the prices to a coarser tick, about the size of a "
                "typical price change."
            )
        return CAPACITIES[0] if self.fits(cell) else CAPACITIES[-1]

    def holds(self, cell: float) -> bool:
        """Whether the largest capacity holds nearly every window."""
        return self._widest_planned <= CAPACITIES[-1] * cell or self._usual_width() <= CAPACITIES[-1] * cell

    def _usual_width(self) -> float:
        return float(np.quantile(self._planned_widths, 0.95))

    def fits(self, cell: float) -> bool:
        """In the usual capacity. Slack is dropped to fit, unless the plan alone takes up half of the room."""
        return min(2 * self._widest_planned, self._widest) <= CAPACITIES[0] * cell


def independent_runs(opens: np.ndarray, size: int = BLOCK // 2) -> list[Span]:
    """Whole days, joined into runs of about `size` trades."""
    days = np.flatnonzero(opens)
    firsts = days[np.unique(days // size, return_index=True)[1]]
    return list(pairwise([0, *firsts[firsts > 0].tolist(), len(opens)]))


def cut(span: Span, size: int) -> Iterator[Span]:
    return pairwise([*range(*span, size), span[1]])


def padded(arrays: Any, start: int, stop: int) -> Any:
    """BLOCK rows from `start` on. Those from `stop` on are filler that nothing reads."""

    def pad(array: np.ndarray) -> np.ndarray:
        if start + BLOCK <= len(array):
            return array[start : start + BLOCK]
        rows = np.empty((BLOCK, *array.shape[1:]), array.dtype)
        rows[: stop - start], rows[stop - start :] = array[start:stop], array[stop - 1]
        return rows

    return jax.tree.map(pad, arrays)
