"""Spans of a tape laid end to end, and grouped into runs that can be filtered side by side."""

from itertools import pairwise

import numpy as np

from nsmm_jax.lattice.sweep import PAGE, as_columns
from nsmm_jax.models.base import Trades


class Runs:
    """Each of the `spans` [span, (start, stop)] opens afresh `lead_in` trades early. Those are not `kept`.

    A trade's sums go to the stretch that it lies in, of those with these `ends`. A lead-in's scores go
    to the first stretch of its span.
    """

    def __init__(self, trades: Trades, spans: np.ndarray, lead_in: int, ends: np.ndarray) -> None:
        starts, stops = spans.T
        firsts = np.maximum(starts - lead_in, 0)
        lengths = stops - firsts
        edges = np.append(0, lengths.cumsum())
        self.rows = np.arange(edges[-1]) + np.repeat(firsts - edges[:-1], lengths)  # of the tape
        own = np.maximum(self.rows, np.repeat(starts, lengths))
        self.stretch, kept = np.searchsorted(ends, own, side="right"), self.rows == own

        picked = {name: column[self.rows] for name, column in trades.items()}
        picked["opens"][edges[:-1]] = True
        extra = {"kept": kept, "stretch": self.stretch, "counts": 1.0 * (kept & ~picked["opens"])}
        self.names, self.columns = as_columns(picked | extra | {"slack": np.ones(len(kept))})

        marks = np.linspace(0, edges[-1], even_count(edges[-1], PAGE - min(lengths.max(), PAGE // 4)) + 1)
        self.spans = list(
            pairwise(np.unique(edges[np.searchsorted(edges, marks - lengths.min() / 2)]).tolist())
        )


def even_count(size: int, most: int) -> int:
    """Parts of at most this size: an even number, to share between cores, unless one will do nicely."""
    return 2 * -(-size // (2 * most)) if size > most // 2 else 1
