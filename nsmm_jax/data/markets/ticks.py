"""The tick: the grid that prices lie on, seen through sub-tick prints, clustering and lost decimals."""

from typing import TypeVar

import numpy as np
import pandas as pd

from nsmm_jax.runtime.errors import InputError

Rows = TypeVar("Rows", np.ndarray, pd.Series)

SAMPLE = 4_096
PENNY, NICKEL, SIXTEENTH, EIGHTH, QUARTER = 0.01, 0.05, 1 / 16, 1 / 8, 1 / 4
FRACTIONS = [2.0**-power for power in range(3, 9)]
DECIMALS = [float(f"{digits}e{power}") for power in range(-12, 5) for digits in (1, 2, 2.5, 5)]
CANDIDATES = np.array(sorted(FRACTIONS + DECIMALS, reverse=True))

# The dates, in days since 1970, by which US stocks had moved to sixteenths and to pennies.
SIXTEENTHS_FROM, PENNIES_FROM = np.array(["1997-06-02", "2001-01-29"], "datetime64[D]").astype(int)

FLOAT32_ERROR = 1.2e-7
# With fewer price changes than this, a tape can miss every other tick by chance or by clustering.
TELLING_CHANGES = 20


def thinned(rows: Rows) -> Rows:
    """At most SAMPLE evenly spaced rows."""
    step = -(-len(rows) // SAMPLE) or 1
    return rows.iloc[::step] if isinstance(rows, pd.Series) else rows[::step]


def like_index_futures(prices: np.ndarray, date: int) -> bool:
    """Quarter points above 1,000, at a date when stocks traded in pennies."""
    return bool(date >= PENNIES_FROM and prices.min() > 1_000 and _on_grid(prices, QUARTER).all())


def snap(prices: np.ndarray, tick: float) -> tuple[np.ndarray, np.ndarray]:
    """Prices with float32 error and lost decimals undone, and which of them lie on the grid."""
    nearest = np.rint(prices / tick)
    per_unit = 1 / tick
    # Dividing by 100 gives the double closest to 157.45; multiplying by 0.01 does not.
    nearest = nearest / per_unit if per_unit.is_integer() else nearest * tick
    on_grid = nearest == prices
    if on_grid.all():
        return prices, on_grid
    off = np.flatnonzero(~on_grid)
    on_grid[off] = _on_grid(prices[off], tick) | _shortened(prices[off], tick)
    return np.where(on_grid, nearest, prices), on_grid


def _on_grid(prices: np.ndarray, tick: float | np.ndarray) -> np.ndarray:
    miss = np.abs(prices - np.rint(prices / tick) * tick)
    return miss <= np.minimum(FLOAT32_ERROR * prices, 0.2 * tick)


def _shortened(prices: np.ndarray, tick: float) -> np.ndarray:
    """Fractions cut or rounded to a few decimals, as 105.62 or 105.63 for 105⅝."""
    found = np.zeros(len(prices), bool)
    if tick in FRACTIONS:
        lost = np.rint(prices / tick) * tick - prices
        for unit in (1e-2, 1e-3, 1e-4):
            if unit < tick / 5:
                found |= (lost > -0.51 * unit) & (lost < 0.99 * unit) & _on_grid(prices, unit)
    return found


def infer_tick(prices: np.ndarray, date: int) -> float:
    """The tick of positive `prices`, in time order, that end on `date` (days since 1970).

    It is the coarsest round grid that holds the prices, less the sub-tick prints that are usual on
    such a grid. Where the prices are too few to tell, it is the US tick of that date.
    """
    sample = thinned(prices)
    levels, counts = np.unique(sample, return_counts=True)
    changes = int(np.count_nonzero(np.diff(sample)))
    grids = _Grids(levels, counts / len(sample), date)
    tick = grids.coarsest()
    if tick is not None and tick < PENNY and _spaced_wider(levels, tick, changes):
        tick = None
    if tick is None:
        raise InputError(
            f"The prices, such as {sample[len(sample) // 2]:.10g}, lie on no tick grid. They may be adjusted "
            "for splits or dividends, or be averages. Use the prices as traded."
        )
    if tick < PENNY and levels[-1] >= 1 and tick not in FRACTIONS:
        # A finer tick would put few prices on whole pennies; a run of sub-penny prints leaves many.
        few = changes < TELLING_CHANGES or (tick == PENNY / 2 and len(levels) < 40)
        crowded = grids.share(PENNY) >= max(0.2, 3 * tick / PENNY)
        return PENNY if crowded or (few and levels[0] > 5 and tick >= 1e-4) else tick
    if like_index_futures(levels, date) and changes < TELLING_CHANGES:
        return QUARTER
    usual = EIGHTH if date < SIXTEENTHS_FROM else SIXTEENTH if date < PENNIES_FROM else PENNY
    if changes < TELLING_CHANGES:
        likelier: tuple[float, ...] = (usual, SIXTEENTH, PENNY)
    else:  # Nasdaq's dealers could avoid odd eighths for hundreds of trades on end
        likelier = (EIGHTH,) if date < PENNIES_FROM and changes < 500 else ()
    return next((grid for grid in likelier if grid <= tick and grids.holds(grid)), tick)


def _spaced_wider(levels: np.ndarray, tick: float, changes: int) -> bool:
    """Adjusted prices, once rounded, keep returning to levels that lie many decimals apart."""
    revisited = changes >= max(TELLING_CHANGES, 2 * len(levels))
    return revisited and len(levels) > 3 and np.quantile(np.diff(levels), 0.2) > 4.5 * tick


class _Grids:
    """How much of a tape each grid holds, from its distinct prices and their shares."""

    def __init__(self, levels: np.ndarray, weights: np.ndarray, date: int) -> None:
        self.levels, self.weights, self.date = levels, weights, date
        self.middle = levels[np.searchsorted(np.cumsum(weights), 0.5)]

    def share(self, tick: float) -> float:
        held = _on_grid(self.levels, tick)
        # A few penny prices can pass for shortened fractions.
        if tick in FRACTIONS and not held.all() and (self.date < PENNIES_FROM or len(self.levels) > 5):
            held |= _shortened(self.levels, tick)
        return float(self.weights @ held)

    def holds(self, tick: float) -> bool:
        off = 1 - self.share(tick)
        if off < 1e-9 or off > 0.35:
            return off < 1e-9
        if tick == PENNY and self.middle >= 1:
            return True
        if tick == NICKEL and 1 - self.share(PENNY) > 0.7 * off:
            return True
        if tick in FRACTIONS[1:] or (tick == EIGHTH and self.date < SIXTEENTHS_FROM):
            return off <= 0.1
        # Prints between the ticks are strays, unless they sit half-way: then they are clustering's losers.
        half_way = self.share(tick / 2) - (1 - off)
        return off <= 0.02 and half_way <= (1e-9 if tick == QUARTER else 0.003)

    def coarsest(self) -> float | None:
        finest = min(5e-8 * self.middle, PENNY)
        candidates = CANDIDATES[(self.middle >= CANDIDATES) & (finest <= CANDIDATES)]
        return next((float(tick) for tick in candidates if self.holds(tick)), None)


def tick_change(prices: np.ndarray, dates: np.ndarray) -> tuple[int, float, float] | None:
    """The first row of the date on which the tick changes, with the ticks before and after."""
    if dates[0] == dates[-1]:
        return None
    reach = min(len(prices) // 4, SAMPLE // 4)
    head, tail = prices[:reach], prices[len(prices) - reach :]
    if min(np.count_nonzero(np.diff(end)) for end in (head, tail)) < TELLING_CHANGES:
        return None
    before, after = infer_tick(head, dates[reach]), infer_tick(tail, dates[-1])
    if before == after:
        return None
    coarse = snap(prices, max(before, after))[1]
    shares = coarse[:reach].mean(), coarse[-reach:].mean()
    if abs(shares[0] - shares[1]) < 0.1:  # clustering that waxes or wanes
        return None
    turn = np.argmax(np.cumsum(coarse - np.mean(shares)) * np.sign(shares[0] - shares[1]))
    starts = np.flatnonzero(np.diff(dates)) + 1
    return int(starts[np.argmin(np.abs(starts - turn))]), before, after


def describe_change(date: int, before: float, after: float) -> str:
    return f"The tick changes from {before:g} to {after:g} on {np.datetime64(int(date), 'D')}."
