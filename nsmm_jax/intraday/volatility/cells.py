"""The short stretches of a day in which volatility is taken to be constant."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nsmm_jax.intraday.sessions import Sessions

WIDTHS = np.array([1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600])  # seconds
USUAL_WIDTH = 60
IDLE_WIDTH = 300  # where the tape has not begun, or has ended
FEWEST_CELLS = 300
FEWEST_ORDERS = 2  # in a cell, on average
LONGEST_WAIT = 10  # mean gaps: with no trade for longer after the open or before the close, the tape is cut


@dataclass(frozen=True, eq=False)
class Cells:
    edges: np.ndarray  # [cell + 1], on the sessions' clock
    day: np.ndarray  # [cell]
    covered: np.ndarray  # [cell], whether the tape covers it
    usual_width: float

    @classmethod
    def of(cls, sessions: Sessions, mean_gap: float) -> "Cells":
        """A minute wide; narrower on a short busy tape, and wider on a quiet one."""
        first = np.searchsorted(sessions.clock, sessions.edges)
        begins = sessions.clock[first[:-1]] - LONGEST_WAIT * mean_gap
        ends = sessions.clock[first[1:] - 1] + LONGEST_WAIT * mean_gap
        wanted = max(min(np.sum(ends - begins) / FEWEST_CELLS, USUAL_WIDTH), FEWEST_ORDERS * mean_gap)
        width = float(WIDTHS[min(np.searchsorted(WIDTHS, wanted), len(WIDTHS) - 1)])

        def is_covered(edges: np.ndarray) -> np.ndarray:
            day = sessions.day(edges[:-1])
            return (edges[1:] > begins[day]) & (edges[:-1] <= ends[day])

        fine = sessions.divided(width)
        inside = np.flatnonzero(is_covered(fine))
        edges = np.union1d(fine[np.append(inside, inside + 1)], sessions.divided(max(width, IDLE_WIDTH)))
        return cls(edges, sessions.day(edges[:-1]), is_covered(edges), width)

    def __len__(self) -> int:
        return len(self.day)

    @property
    def widths(self) -> np.ndarray:
        return np.diff(self.edges)

    @property
    def middles(self) -> np.ndarray:
        return self.edges[:-1] + self.widths / 2

    def holding(self, clock: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, clock, side="right") - 1

    def overlaps(self, begins: np.ndarray, ends: np.ndarray) -> sparse.csr_array:
        """[span, cell]: the seconds that each span spends in each cell."""
        first = self.holding(begins)
        counts = np.maximum(np.searchsorted(self.edges, ends) - first, 1)
        starts = np.append(0, np.cumsum(counts))
        span = np.repeat(np.arange(len(counts)), counts)
        cell = np.arange(len(span)) + (first - starts[:-1])[span]
        seconds = np.minimum(ends[span], self.edges[cell + 1]) - np.maximum(begins[span], self.edges[cell])
        return sparse.csr_array((seconds, cell, starts), shape=(len(counts), len(self)))
