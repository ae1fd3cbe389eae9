"""One direction of a panel: its range, its ticks and their labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import dates, ticker

from nsmm_jax.report.labels import ANNUAL, SPREADS, label


@dataclass(eq=False)
class Axis:
    """Panels that are given the same one share their range. An end that is not set follows the marks."""

    label: str = ""
    low: float | None = None
    high: float | None = None
    format: Callable[[float], str] | None = None
    ticks: dict[float, str] | None = None  # by place, instead of round numbers
    most: int = 6  # intervals between round numbers
    margin: float = 0.05  # beyond the marks, as a share of their range
    integer: bool = False
    log: bool = False
    slanted: bool = False
    has_dates: bool = field(default=False, init=False)
    least: float = field(default=np.inf, init=False)
    greatest: float = field(default=-np.inf, init=False)

    def take(self, values: Any) -> np.ndarray:
        """`values` as floats, for which the range will make room. Dates become Matplotlib's numbers."""
        if is_dated := np.asarray(values).dtype.kind == "M":
            self.has_dates = True
        values = np.asarray(dates.date2num(np.asarray(values)) if is_dated else values, float)
        shown = np.isfinite(values) & (values > 0 if self.log else True)
        self.least = values.min(where=shown, initial=self.least)
        self.greatest = values.max(where=shown, initial=self.greatest)
        return values

    def scaled(self, values: Any) -> Any:
        """In proportion to their places along the axis."""
        return np.log(np.maximum(values, 1e-300)) if self.log else values

    def limits(self) -> tuple[float, float]:
        known = [end for end in (self.low, self.high, self.least, self.greatest) if end is not None]
        known = self.scaled([end for end in known if np.isfinite(end)] or [1.0])
        least, greatest = min(known), max(known)
        scale = 1.0 if self.has_dates else abs(least) / 100 or 1.0
        room = self.margin * (greatest - least) if greatest - least > 1e-12 * scale else scale
        low, high = np.exp([least - room, greatest + room]) if self.log else (least - room, greatest + room)
        return low if self.low is None else self.low, high if self.high is None else self.high

    def tickers(self) -> tuple[ticker.Locator, ticker.Formatter]:
        """Matplotlib's, which choose the ticks and write their labels."""
        if self.ticks is not None:
            return ticker.FixedLocator(list(self.ticks)), ticker.FixedFormatter(list(self.ticks.values()))
        if self.has_dates:
            times = dates.AutoDateLocator(minticks=3, maxticks=self.most + 1)
            return times, dates.ConciseDateFormatter(times)
        if self.log:
            locator: ticker.Locator = ticker.LogLocator(
                subs=(1, 3) if self.greatest < 50 * self.least else (1,)
            )
        else:
            locator = ticker.MaxNLocator(self.most, steps=[1, 2, 5, 10], integer=self.integer)
        if write := self.format or (plain if self.log else None):
            return locator, ticker.FuncFormatter(lambda value, _: write(value))
        formatter = ticker.ScalarFormatter(useOffset=False)
        formatter.set_scientific(False)
        return locator, formatter


def estimate_axis(name: str, **options: Any) -> Axis:
    """For an estimate of this name: annual rates in per cent, and spreads in cents."""
    if name in ANNUAL:
        return Axis(f"{label(name)}, a year", format=percent, **options)
    if name in SPREADS:
        return Axis(f"{label(name)},\ncents", format=cents, **options)
    return Axis(label(name), **options)


def rows_axis(names: Iterable[str]) -> Axis:
    """For rows at 0, 1, ..., from the top down."""
    ticks: dict[float, str] = dict(enumerate(names))
    return Axis(low=max(len(ticks), 1) - 0.5, high=-0.5, ticks=ticks)


def thinned(places: Iterable[float], names: Iterable[Any], most: int = 7) -> dict[float, str]:
    """Ticks at every so many of the places."""
    pairs = list(zip(places, map(str, names), strict=True))
    return dict(pairs[:: max(-(-len(pairs) // most), 1)])


def plain(number: float) -> str:
    return f"{number:z,.10g}".replace("-", "−")


def cents(amount: float) -> str:
    return plain(round(100 * amount, 12))


def percent(share: float) -> str:
    return f"{cents(share)}%"
