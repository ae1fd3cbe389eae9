"""The filter's results on a long tape, from a good guess at all of it and a pass over some of it.

A late refinement, such as one more halving of the cell, changes each part of a tape by little, and by
about as much as its neighbours. So it is worked out on the parts that were most unusual so far, and on
an even sample of the rest. The sample grows until the scatter within it no longer matters.
Where that would take too much of the tape, the nodes with the most scatter get a pass over all of it.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from nsmm_jax.lattice.passes import Passes, Query, named
from nsmm_jax.lattice.pieces import NODES

SHORTEST_PART, FEWEST_PARTS = 256, 48  # trades in a part, and parts in a tape that is worth sampling
FIRST_SAMPLE = 15  # parts
UNUSUAL = 3  # one such part is added for this many of the sample
LARGEST_SHARE = 0.4
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread a sample evenly, and never in step with the days

Weigh = Callable[[np.ndarray], float]


def can_subsample(passes: Passes) -> bool:
    return passes.course.size >= FEWEST_PARTS * SHORTEST_PART and passes.forgets


def subsampled(
    passes: Passes,
    queries: Sequence[Query],
    guess: np.ndarray,
    signs: np.ndarray,
    weigh: Weigh,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """[node, bin, field of Reading] for the queries' nodes in turn, and the error of sampling.

    `guess` has that shape too. Parts are unusual if any of the `signs` [sign, bin] is. `weigh` gives the
    harm done by independent errors [node, error] in the log-likelihood, and `tolerance` bounds it.
    """
    sizes = np.diff(passes.ends, prepend=0)
    part = np.arange(len(sizes)) // -(-SHORTEST_PART // sizes[0])
    firsts = np.flatnonzero(np.diff(part, prepend=-1))
    # The last part is short, so it always counts as unusual.
    by_oddness = np.argsort(-np.append(_oddness(np.add.reduceat(signs, firsts, axis=1))[:-1], np.inf))
    by_lot = np.argsort((np.arange(len(firsts)) + 0.5) * GOLDEN % 1)
    count, seen, measured = FIRST_SAMPLE, np.zeros(len(sizes), bool), np.zeros_like(guess)
    while True:
        unusual = by_oddness[: count // UNUSUAL]
        sample = np.setdiff1d(by_lot[:count], unusual)
        new = np.isin(part, np.append(unusual, sample)) & ~seen
        measured[:, new] = np.concatenate(passes.at_bins(queries, new)) - guess[:, new]
        seen, residuals = seen | new, measured.copy()
        rates = np.add.reduceat(residuals, firsts, axis=1)[:, sample] / np.bincount(part, sizes)[sample, None]
        nearest = np.abs(part[~seen, None] - sample).argmin(axis=1)
        residuals[:, ~seen] = rates[:, nearest] * sizes[~seen, None]
        # Neighbours differ by the scatter, and by little of any drift.
        unseen = np.bincount(nearest, sizes[~seen], len(sample))
        scale = np.sqrt(unseen @ (unseen + sizes[part == 0].sum()) / (2 * len(sample) - 2))
        errors = np.diff(named(rates).log_likelihood, axis=1) * scale
        if (error := weigh(errors)) <= tolerance:
            return guess + residuals, error
        count = int(np.ceil(len(firsts) / (1 + 0.6 * (len(firsts) / count - 1) * (tolerance / error) ** 2)))
        if count >= LARGEST_SHARE * len(firsts):
            whole, found = _most_harmful(errors, weigh, tolerance), guess + residuals
            found[whole] = np.concatenate(passes(_at_nodes(queries, whole)))
            return found, weigh(errors * ~whole[:, None])


def _most_harmful(errors: np.ndarray, weigh: Weigh, tolerance: float) -> np.ndarray:
    """[node]: the fewest batches of nodes without whose `errors` the rest are within the `tolerance`."""
    nodes = np.arange(len(errors))
    ranks = np.argsort(np.argsort([-weigh(errors * (nodes == node)[:, None]) for node in nodes]))
    choices = (ranks < count for count in itertools.count(NODES + 1, NODES + 1))
    return next(chosen for chosen in choices if chosen.all() or weigh(errors * ~chosen[:, None]) <= tolerance)


def _at_nodes(queries: Sequence[Query], chosen: np.ndarray) -> list[Query]:
    """The `queries` with only the `chosen` of all their nodes."""
    each = np.split(chosen, np.cumsum([query.size for query in queries])[:-1])
    return [
        query._replace(params={name: values[own] for name, values in query.params.items()})
        for query, own in zip(queries, each, strict=True)
        if own.any()
    ]


def _oddness(signs: np.ndarray) -> np.ndarray:
    """[part]: the most that any of the `signs` [sign, part] departs from its median, as a multiple."""
    departures = np.abs(signs - np.median(signs, axis=1, keepdims=True))
    return (departures / (np.median(departures, axis=1, keepdims=True) + 1e-12)).max(axis=0)
