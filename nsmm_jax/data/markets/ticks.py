"""The tick: the grid that prices lie on, seen through sub-tick prints, clustering and lost decimals."""

from typing import TypeVar

import numpy as np
import pandas as pd

from nsmm_jax.runtime.errors import InputError

Rows = TypeVar("Rows", np.ndarray, pd.Series)

SAMPLE = 4_096
PENNY, SIXTEENTH, EIGHTH, QUARTER = 0.01, 1 / 16, 1 / 8, 1 / 4
FRACTIONS = [2.0**-power for power in range(3, 9)]
DECIMALS = [float(f"{digits}e{power}") for power in range(-12, 5) for digits in (1, 2, 2.5, 5)]
CANDIDATES = np.array(sorted(FRACTIONS + DECIMALS, reverse=True))

# The dates, in days since 1970, by which US stocks had moved to sixteenths and to pennies.
SIXTEENTHS_FROM, PENNIES_FROM = np.array(["1997-06-02", "2001-01-29"], "datetime64[D]").astype(int)

FLOAT32_ERROR = 1.2e-7
# With fewer price changes than this, a tape can miss every other tick by chance or by clustering.
TELLING_CHANGES = 20
# A grid finer than a penny is no practical one if a usual price change is more ticks than this.
MOST_TICKS_A_CHANGE = 1_000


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


def infer_tick(prices: np.ndarray, date: int, is_us: bool) -> float | None:
    """The tick of positive `prices`, in time order, that end on `date` (days since 1970).

    It is the coarsest round grid that explains the prices, given the prints between ticks that are usual.
    Where the prices are too few to tell, it is the US tick of that date. None is for no practical grid.
    """
    sample = thinned(prices)
    changes = int(np.count_nonzero(np.diff(sample)))
    grids = _Grids(sample, date)
    levels, tick = grids.levels, grids.coarsest()
    if (tick is None or tick < PENNY) and _is_rescaled(levels, tick or 0.0):
        raise InputError(
            f"The prices, such as {sample[len(sample) // 2]:.10g}, lie on no tick grid, though they are "
            "evenly spaced. They may be adjusted for splits or dividends. Use the prices as traded."
        )
    if tick is None:
        return None
    if tick < PENNY and levels[-1] >= 1 and tick not in FRACTIONS and (is_us or tick <= 1e-4):
        # A finer tick would put few prices on whole pennies; a run of sub-penny prints leaves many.
        few = changes < TELLING_CHANGES or (tick == PENNY / 2 and len(levels) < 40)
        crowded = grids.share(PENNY) >= grids.share(tick) * np.clip(3 * tick / PENNY, 0.2, 0.65)
        if crowded or (few and levels[0] > 5 and tick >= 1e-4):
            return PENNY
    if tick < PENNY and tick not in FRACTIONS:
        return tick if _usual_change(prices) <= MOST_TICKS_A_CHANGE * tick else None
    if like_index_futures(levels, date) and changes < TELLING_CHANGES:
        return QUARTER
    if changes < TELLING_CHANGES:
        likelier: tuple[float, ...] = (grids.customary, SIXTEENTH, PENNY)
    else:  # Nasdaq's dealers could avoid odd eighths for hundreds of trades on end
        likelier = (EIGHTH,) if date < PENNIES_FROM and changes < 500 else ()
    return next((grid for grid in likelier if grid <= tick and grids.holds(grid)), tick)


def rounding_tick(prices: np.ndarray) -> float:
    """For prices on no practical grid: a round step, small enough beside their changes to lose little."""
    most = max(_usual_change(prices) / 4 or 1e-4 * prices[0], 1e-9 * prices[0])
    power = int(np.floor(np.log10(min(most, prices.min() / 10))))
    return max(step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= most or digit == 1)


def _usual_change(prices: np.ndarray) -> float:
    """The mean size of the price's changes, without the largest tenth; 0 if it never changes."""
    sizes = np.abs(thinned(prices[1:]) - thinned(prices[:-1]))
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[: len(sizes) - len(sizes) // 10].mean()) if len(sizes) else 0.0


def _is_rescaled(levels: np.ndarray, unit: float) -> bool:
    """Adjusted prices lie whole steps apart, but the step is not round, and is many of their decimals."""
    gaps = np.diff(levels)
    if len(gaps) < 7 or (step := np.sort(gaps)[len(gaps) // 5]) <= 4.5 * unit:
        return False
    steps = gaps / np.mean(gaps[np.abs(gaps / step - 1) < 0.25])
    return bool(np.mean(np.abs(steps - np.rint(steps)) < np.clip(unit / step, 0.02, 0.2)) > 0.8)


class _Grids:
    """How well each grid explains a sample of a tape's prices."""

    def __init__(self, sample: np.ndarray, date: int) -> None:
        self.levels, counts = np.unique(sample, return_counts=True)
        self.sample, self.weights, self.date = sample, counts / len(sample), date
        self.middle = self.levels[np.searchsorted(np.cumsum(self.weights), 0.5)]
        self.customary = EIGHTH if date < SIXTEENTHS_FROM else SIXTEENTH if date < PENNIES_FROM else PENNY

    def on(self, tick: float) -> np.ndarray:
        """Which of the distinct prices lie on the grid."""
        held = _on_grid(self.levels, tick)
        # A few penny prices can pass for shortened fractions.
        is_wide = len(self.levels) > 5 and np.ptp(self.levels) > 4 * tick
        if tick in FRACTIONS and not held.all() and (self.date < PENNIES_FROM or is_wide):
            held |= _shortened(self.levels, tick)
        return held

    def share(self, tick: float) -> float:
        return float(self.weights @ self.on(tick))

    def holds(self, tick: float) -> bool:
        """Whether the prices off this grid are prints between its ticks, and not a finer tick's own."""
        on = self.on(tick)
        off = float(self.weights @ ~on)
        if off == 0 or off > 0.35:
            return off == 0
        if tick == PENNY and self.middle >= 1:
            return True
        half_way, customary = self.on(tick / 2) & ~on, self.on(self.customary) & ~on
        # Fractions cluster so heavily that the odd ones may be all but absent.
        if self.customary != PENNY and tick > self.customary and self.weights @ customary > 0:
            return off <= 0.003 and tick == EIGHTH
        if tick in FRACTIONS:
            return off <= 0.1 and (self.customary != PENNY or self._steps_by(on, customary))
        # Decimals cluster too, but leave more than this on the less round pennies.
        limits = ((half_way | customary, 0.25), (customary, 0.12 if tick == 0.05 else 0.18))
        if any(self.weights @ strays > most for strays, most in limits):
            return False
        # A grid gets no credit for the prices that crowd onto a coarser one.
        crowd = self.on(5 * tick) | self.on(2 * tick) | self.on(2.5 * tick)
        if self.weights @ crowd > 0.8 and self.weights @ customary > 0.4 * (self.weights @ ~crowd):
            return False
        return self._steps_by(on, half_way | customary)

    def _steps_by(self, on: np.ndarray, rival: np.ndarray) -> bool:
        """Whether the price moves from one point of a grid to another, past those of a `rival` finer grid.

        Otherwise the grid may hold most trades only because a few busy prices happen to lie on it.
        """
        level = np.searchsorted(self.levels, self.sample)
        level = level[(on | rival)[level]]
        moved = level[1:] != level[:-1]
        steps = np.count_nonzero(moved & on[level[1:]] & on[level[:-1]])
        return bool(steps >= max(np.count_nonzero(moved) / 3, TELLING_CHANGES if rival.any() else 5))

    def coarsest(self) -> float | None:
        finest = min(5e-8 * self.middle, PENNY)
        candidates = CANDIDATES[(self.middle >= CANDIDATES) & (finest <= CANDIDATES)]
        return next((float(tick) for tick in candidates if self.holds(tick)), None)
