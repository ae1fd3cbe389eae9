"""Bad prints: prices far from the quotes and from the trades around them."""

import numpy as np

from nsmm_jax.data.ticks import FRACTIONS

NEIGHBOURS = 50
FEWEST_NEIGHBOURS = 4
SCREEN = 25
CHUNK = 50_000

# Smaller departures are never bad prints, however calm the tape.
LEAST_RELATIVE = 0.005
LEAST_TICKS = 10
# Quotes wider than this share of the price vouch for no trade.
WIDEST_QUOTES = 0.02


def outside_quotes(
    price: np.ndarray, date: np.ndarray, tick: float, bid: np.ndarray, ask: np.ndarray, spreads: float
) -> np.ndarray:
    """More than `spreads` spreads beyond the quotes. The neighbours must agree, as quotes go bad too."""
    margin = np.maximum(spreads * (ask - bid), np.maximum(LEAST_RELATIVE * price, 2.5 * tick))
    bad = (bid > 0) & (bid <= ask) & (np.maximum(price - ask, bid - price) > margin)
    rows = np.flatnonzero(bad)
    distance, usual = _against_neighbours(price, date, rows)
    bad[rows] = ~(distance <= np.maximum(margin[rows], 5 * usual))
    return bad


def vouched_for(price: np.ndarray, bid: np.ndarray, ask: np.ndarray) -> np.ndarray:
    return (bid <= price) & (price <= ask) & (ask - bid < WIDEST_QUOTES * price)


def far_from_neighbours(price: np.ndarray, date: np.ndarray, tick: float, deviations: float) -> np.ndarray:
    """More than `deviations` of their usual deviation from the neighbours' median, beyond clustering."""
    # Clustering takes a price up to half a dollar away on fractions, and five ticks on decimals.
    clustering = 0.5 if tick in FRACTIONS else 5 * tick
    least = np.maximum(LEAST_RELATIVE * price, LEAST_TICKS * tick)
    # A rolling median of every row would take longer than reading the file. Block medians screen them.
    padded = np.pad(price, (0, -len(price) % SCREEN), mode="reflect" if len(price) > 1 else "edge")
    middles = np.partition(padded.reshape(-1, SCREEN), SCREEN // 2)[:, SCREEN // 2]
    bad = np.abs(price - np.repeat(middles, SCREEN)[: len(price)]) > least
    rows = np.flatnonzero(bad)
    distance, usual = _against_neighbours(price, date, rows)
    bad[rows] = distance > clustering + np.maximum(least[rows], deviations * usual)
    return bad


def _against_neighbours(
    price: np.ndarray, date: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distance from the median of the nearest trades that day, and their mean distance from it.

    The mean leaves out the farthest tenth, so that bad prints do not hide each other. Both are NaN
    on a day of too few trades.
    """
    first, end = (np.searchsorted(date, date[rows], side=side) for side in ("left", "right"))
    counts = np.minimum(end - first - 1, NEIGHBOURS)
    starts = np.clip(rows - NEIGHBOURS // 2, first, end - counts - 1)
    distance, usual = np.full((2, len(rows)), np.nan)
    for count in np.unique(counts[counts >= FEWEST_NEIGHBOURS]):
        alike = np.flatnonzero(counts == count)
        for chunk in np.split(alike, range(CHUNK, len(alike), CHUNK)):
            around = starts[chunk, None] + np.arange(count)
            neighbours = np.sort(price[around + (around >= rows[chunk, None])])
            median = neighbours[:, [(count - 1) // 2, count // 2]].mean(axis=1)
            distance[chunk] = np.abs(price[rows[chunk]] - median)
            usual[chunk] = np.sort(np.abs(neighbours - median[:, None]))[:, : count - count // 10].mean(
                axis=1
            )
    return distance, usual
