"""Bad prints: prices far from the quotes and from the trades around them."""

from dataclasses import dataclass

import numpy as np

from nsmm_jax.data.markets import DAY, NANOSECONDS, Market
from nsmm_jax.data.markets.ticks import FRACTIONS, PENNY, thinned
from nsmm_jax.runtime.errors import InputError

NEIGHBOURS = 50
FEWEST_NEIGHBOURS = 4
SCREEN = 25

# Smaller departures are never bad prints, however calm the tape.
LEAST_RELATIVE = 0.005
LEAST_TICKS = 10
# Quotes wider than this share of the price vouch for no trade.
WIDEST_QUOTES = 0.02
# No market moves by this factor within a day and without a trade on the way.
OTHER_SCALE = 8.0
TWO_SERIES = (
    "Select one instrument, or bring the prices to one scale. If they are right, give outliers=False."
)


@dataclass(frozen=True)
class Prints:
    """Trades in time order, with their quotes if known."""

    times: np.ndarray
    market: Market
    tick: float
    price: np.ndarray
    bid: np.ndarray | None = None
    ask: np.ndarray | None = None


def outside_quotes(prints: Prints, spreads: float) -> np.ndarray:
    """The rows over `spreads` spreads beyond the quotes. Quotes go bad too, so neighbours must agree."""
    price, bid, ask = prints.price, prints.bid, prints.ask
    if bid is None or ask is None:
        return np.arange(0)
    margin = np.maximum(spreads * (ask - bid), np.maximum(LEAST_RELATIVE * price, 2.5 * prints.tick))
    rows = np.flatnonzero((bid > 0) & (bid <= ask) & (np.maximum(price - ask, bid - price) > margin))
    distance, usual = _against_neighbours(prints, rows)
    return rows[~(distance <= np.maximum(margin[rows], 5 * usual))]


def far_from_neighbours(prints: Prints, deviations: float) -> np.ndarray:
    """The rows over `deviations` usual deviations from their neighbours' median, beyond clustering."""
    price, tick = prints.price, prints.tick
    # A rolling median of every row would take longer than reading the file. Medians of runs screen them.
    runs = np.pad(price, (0, -len(price) % SCREEN), mode="symmetric").reshape(-1, SCREEN)
    middles = np.sort(runs)[:, [SCREEN // 2]]
    least = np.maximum(LEAST_RELATIVE * middles, LEAST_TICKS * tick)
    rows = np.flatnonzero((np.abs(runs - middles) > least).ravel()[: len(price)])
    if prints.bid is not None and prints.ask is not None:
        bid, ask = prints.bid[rows], prints.ask[rows]
        rows = rows[~((bid <= price[rows]) & (price[rows] <= ask) & (ask - bid < WIDEST_QUOTES * bid))]
    distance, usual = _against_neighbours(prints, rows)
    # Clustering takes a price up to half a dollar away on fractions, and five ticks on decimals.
    clustering = 0.5 if tick in FRACTIONS else 5 * tick
    return rows[distance > clustering + np.maximum(least[rows // SCREEN, 0], deviations * usual)]


def on_another_scale(price: np.ndarray, date: np.ndarray) -> np.ndarray:
    """The rows cut off from most of their day's by a void, as pounds are from pence, even in a long run."""
    found = [np.arange(0)]
    starts = np.flatnonzero(np.diff(date, prepend=date[0] - 1))
    is_wide = np.maximum.reduceat(price, starts) >= OTHER_SCALE * np.minimum.reduceat(price, starts)
    for start, end in zip(starts[is_wide], np.append(starts[1:], len(price))[is_wide], strict=True):
        levels = np.unique(day := price[start:end])
        voids = levels[1:] >= OTHER_SCALE * levels[:-1]
        voids &= (levels[:-1] < PENNY) | (levels[1:] > 25 * PENNY)  # an option may go from one cent to ten
        group = np.searchsorted(levels[1:][voids], day, side="right")
        apart = group != np.bincount(group).argmax()
        if apart.mean() > 0.4 and len(day) >= 20:
            raise InputError(
                f"On {np.datetime64(int(date[start]), 'D')} about as many prices are near "
                f"{np.median(day[apart]):g} as near {np.median(day[~apart]):g}. {TWO_SERIES}"
            )
        found.append(start + np.flatnonzero(apart & (apart.mean() < 0.5)))
    return np.concatenate(found)


def refuse_two_series(price: np.ndarray, tick: float) -> None:
    """Prices that leap to and fro across a wide gap, and otherwise barely move, are two instruments'."""
    before, after = thinned(price[:-1]), thinned(price[1:])
    moves = np.abs(np.log(after / before))
    leaps = (moves > 0.03) & (np.abs(after - before) > 50 * tick)
    if np.count_nonzero(leaps) < max(20, 0.05 * len(moves)):
        return
    small = moves[~leaps & (moves > 0)]
    if len(small) >= np.count_nonzero(leaps) / 4 and np.quantile(small, 0.9) < np.median(moves[leaps]) / 20:
        at = leaps.argmax()
        raise InputError(
            f"The prices leap to and fro, as from {before[at]:g} to {after[at]:g}, in {leaps.mean():.0%} "
            f"of the rows. {TWO_SERIES}"
        )


def _against_neighbours(prints: Prints, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distance from the median of the nearest trades that day, and their mean distance from it.

    The mean leaves out the farthest tenth, so that bad prints do not hide each other. Both are NaN
    on a day of too few trades.
    """
    price, starts_at = prints.price, prints.market.day_start(prints.times[rows])
    first, end = np.searchsorted(prints.times, [starts_at, starts_at + DAY * NANOSECONDS])
    counts = np.minimum(end - first - 1, NEIGHBOURS)
    starts = np.clip(rows - NEIGHBOURS // 2, first, end - counts - 1)
    distance, usual = np.full((2, len(rows)), np.nan)
    for count in np.unique(counts[counts >= FEWEST_NEIGHBOURS]):
        alike = counts == count
        around = starts[alike, None] + np.arange(count)
        neighbours = np.sort(price[around + (around >= rows[alike, None])])
        median = neighbours[:, [(count - 1) // 2, count // 2]].mean(axis=1)
        distance[alike] = np.abs(price[rows[alike]] - median)
        usual[alike] = np.sort(np.abs(neighbours - median[:, None]))[:, : count - count // 10].mean(axis=1)
    return distance, usual
