"""One tick for a whole tape, though the exchange's may follow the price or change from one date."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from nsmm_jax.data.markets.ticks import (
    FRACTIONS,
    PENNY,
    SAMPLE,
    TELLING_CHANGES,
    infer_tick,
    rounding_tick,
    snap,
    thinned,
)
from nsmm_jax.runtime.errors import InputError

Bands = tuple[tuple[float, float], ...]  # each band's lowest price, and its tick

FINEST_TICK = 1e-12  # of the price: any finer is lost in rounding
# Exchanges start their bands at round prices.
BAND_EDGES = np.array(
    [float(f"{digits}e{power}") for power in range(-4, 8) for digits in (1, 2, 2.5, 3, 4, 5)]
)
MOSTLY_OFF = 0.7  # a larger share of prices off the grid is rounded to it


@dataclass(frozen=True)
class Ticks:
    tick: float  # for the models
    coarsest: float
    bands: Bands = ()
    change: str = ""  # says when the tick changed, if it did
    is_rounding: bool = False  # the prices have no practical grid of their own
    is_usable: bool = True
    notes: tuple[str, ...] = ()


def find_ticks(price: np.ndarray, date: np.ndarray, is_us: bool) -> Ticks:
    """For positive prices in time order, and their dates in days since 1970. US stocks trade in pennies."""
    sample = thinned(price)
    if bands := _bands(sample, date[-1], is_us):
        lowest, ticks = np.array(bands).T
        tick = _compromise(ticks[np.searchsorted(lowest, sample, side="right") - 1])
        steps = ", ".join(f"{step:g} from {edge:g}" for edge, step in bands[1:])
        return Ticks(
            tick, ticks[-1], bands, notes=(f"The tick follows the price: {ticks[0]:g}, then {steps}.",)
        )
    if change := _change_by_date(price, date, is_us):
        row, before, after = change
        when = f"The tick changes from {before:g} to {after:g} on {np.datetime64(int(date[row]), 'D')}."
        fine, coarse = sorted((before, after))
        if round(coarse / fine, 6).is_integer() and coarse <= 10 * fine:
            note = f"{when} Fit the two periods apart: together, the coarser tick looks like clustering."
            return Ticks(fine, coarse, change=when, notes=(note,))
        if coarse in FRACTIONS:  # they cluster on other prices than decimals do
            return Ticks(fine, coarse, change=when, is_usable=False)
        tick = _compromise(np.where(thinned(np.arange(len(price))) < row, before, after))
        return Ticks(tick, coarse, change=when, notes=(f"{when} The models count in ticks of {tick:g}.",))
    if inferred := infer_tick(price, date[-1], is_us):
        return Ticks(inferred, inferred)
    tick = rounding_tick(price)
    note = (
        "The prices lie on no practical grid. If they are adjusted or averaged, prefer the prices as traded."
    )
    return Ticks(tick, tick, is_rounding=True, notes=(note,))


def on_ticks(
    price: np.ndarray, date: np.ndarray, tick: float | None, is_us: bool
) -> tuple[np.ndarray, Ticks]:
    """The prices as the models take them, and their tick: the one given, or else the one found."""
    if tick is not None and not (isinstance(tick, Real) and FINEST_TICK * price[0] < tick <= price.max()):
        raise InputError(f"The tick must be a price step below the prices, such as 0.01, not {tick!r}.")
    ticks = find_ticks(price, date, is_us) if tick is None else Ticks(float(tick), float(tick))
    if not ticks.is_usable:
        raise InputError(f"{ticks.change} Fit the two periods apart.")
    price, on_grid = snap(price, ticks.tick)
    off = 1 - np.count_nonzero(on_grid) / len(price)
    mostly_off = off > MOSTLY_OFF and np.count_nonzero(np.diff(price)) >= 200
    if mostly_off and tick is not None:
        _require_a_rounding(ticks.tick, find_ticks(price, date, is_us), off)
    if mostly_off or ticks.is_rounding:
        price = snap(np.maximum(np.rint(price / ticks.tick), 1) * ticks.tick, ticks.tick)[0]
        return price, replace(ticks, notes=(*ticks.notes, f"Prices are rounded to {ticks.tick:g}."))
    if off >= 0.001:
        note = f"{off:.1%} of the prices lie between ticks of {ticks.tick:g}."
        ticks = replace(ticks, notes=(*ticks.notes, note))
    return price, ticks


def _require_a_rounding(tick: float, own: Ticks, off: float) -> None:
    """A tick that misses most prices is a mistake, unless their own grid is very fine or the next band's."""
    if not (own.is_rounding or own.bands or own.tick < tick <= 5 * own.tick or own.tick < min(PENNY, tick)):
        raise InputError(
            f"{off:.0%} of the prices are off the grid of tick {tick:g}. Leave the tick out to have it "
            "inferred, and use prices as traded, not adjusted for splits."
        )


def _compromise(ticks: np.ndarray) -> float:
    """Of the trades' ticks, the one whose rounding error is nearest to the tape's own.

    That leans coarse: a lattice model can round fine prices, but takes a coarse bounce for volatility.
    """
    choices = np.unique(ticks)
    return float(choices[np.abs(np.log(choices**2 / np.mean(ticks**2))).argmin()])


def _telling_tick(price: np.ndarray, date: int, is_us: bool) -> float | None:
    return infer_tick(price, date, is_us) if np.count_nonzero(np.diff(price)) >= TELLING_CHANGES else None


def _bands(sample: np.ndarray, date: int, is_us: bool) -> Bands:
    """Empty unless the tick widens as the price passes a round number."""
    edges = BAND_EDGES[(sample.min() < BAND_EDGES) & (sample.max() > BAND_EDGES)]
    if not len(edges):
        return ()
    band, found = np.searchsorted(edges, sample, side="right"), list[tuple[float, float]]()
    for at in np.unique(band):
        tick = _telling_tick(sample[band == at], date, is_us)
        if tick in FRACTIONS or (tick and found and tick < found[-1][1]):
            return ()
        if tick and (not found or tick > found[-1][1]):
            found.append((float(edges[at - 1]) if found else 0.0, tick))
    return tuple(found) if len(found) > 1 else ()


def _change_by_date(price: np.ndarray, date: np.ndarray, is_us: bool) -> tuple[int, float, float] | None:
    """The first row of the date on which the tick changes, with the ticks before and after."""
    if date[0] == date[-1]:
        return None
    reach = min(len(price) // 4, SAMPLE // 4)
    before, after = (
        _telling_tick(price[:reach], date[reach], is_us),
        _telling_tick(price[len(price) - reach :], date[-1], is_us),
    )
    if before is None or after is None or before == after:
        return None
    coarse = snap(price, max(before, after))[1]
    shares = coarse[:reach].mean(), coarse[-reach:].mean()
    if abs(shares[0] - shares[1]) < 0.1:  # clustering that waxes or wanes
        return None
    turn = np.argmax(np.cumsum(coarse - np.mean(shares)) * np.sign(shares[0] - shares[1]))
    starts = np.flatnonzero(np.diff(date)) + 1
    return int(starts[np.argmin(np.abs(starts - turn))]), before, after
