"""The rules that make trades fit to model, and the account of what each removed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.cleaning.outliers import (
    OTHER_SCALE,
    Prints,
    far_from_neighbours,
    on_another_scale,
    outside_quotes,
    refuse_two_series,
)
from nsmm_jax.data.codes import is_correction, tape_conditions
from nsmm_jax.data.frames import checked_frame, in_time_order, refuse_negative_market
from nsmm_jax.data.markets import US_STOCKS, Market, exchange_time, nanoseconds
from nsmm_jax.data.markets.inference import describe_guess, is_worth_saying, market_of
from nsmm_jax.data.markets.schedules import find_ticks
from nsmm_jax.data.markets.sessions import regular_rows, shown_us_edges
from nsmm_jax.data.markets.ticks import thinned
from nsmm_jax.data.parallel import BLOCK, in_order, select
from nsmm_jax.runtime.display import Result
from nsmm_jax.runtime.errors import InputError

TICK_SAMPLE = 50_000
OVERLAP = 1_000  # rows that a block borrows from each side, as neighbours

REASONS = {
    "invalid": "with no time or positive price",
    "hours": "outside regular hours",
    "corrections": "corrected or cancelled",
    "conditions": "with special sale conditions",
    "outside_quotes": "far outside the quotes",
    "outliers": "far from their neighbours",
    "crossed": "crossed",
    "blank": "with no figure",
}


@dataclass(frozen=True)
class Rules:
    """The cleaning rules, in the order applied. False turns one off."""

    hours: bool = True
    corrections: bool = True
    conditions: str | bool = "@EFI"  # the sale conditions to keep
    outside_quotes: float | bool = 1.0  # spreads beyond the bid or ask
    outliers: float | bool = 15.0  # mean absolute deviations from the neighbours' median

    def __post_init__(self) -> None:
        for name in ("conditions", "outside_quotes", "outliers"):
            setting, default = getattr(self, name), getattr(Rules, name)
            if setting is True or setting is None:
                object.__setattr__(self, name, bool(setting) and default)
            elif setting is not False and not (
                isinstance(setting, str)
                if name == "conditions"
                else isinstance(setting, Real) and float(setting) > 0
            ):
                raise InputError(f"{name} must be False or a setting such as {default!r}, not {setting!r}.")


@dataclass(frozen=True, repr=False, eq=False)
class Cleaning(Result):
    """The `trades` that were kept, and the account of those `removed`."""

    trades: pd.DataFrame
    _before: pd.DataFrame
    _broken: np.ndarray  # for each row before cleaning, its position in REASONS; -1 if kept

    @property
    def removed(self) -> pd.DataFrame:
        """The rows removed, with the first `rule` that each broke."""
        gone = self._broken >= 0
        return self._before[gone].assign(rule=pd.Categorical.from_codes(self._broken[gone], list(REASONS)))

    def headline(self) -> str:
        return _account(len(self.trades), self.trades.attrs["removed"])

    def tables(self) -> dict[str, pd.DataFrame]:
        counts = pd.Series(self.trades.attrs["removed"], dtype=int).rename_axis("rule")
        return {
            "removed": pd.DataFrame({"trades": counts, "share": counts / (len(self.trades) + counts.sum())})
        }

    def notes(self) -> list[str]:
        return list(self.trades.attrs["notes"])


def describe_cleaning(frame: pd.DataFrame) -> str:
    """One line on what a reader or `clean_trades` removed from `frame`, and on what it assumed."""
    return " ".join([_account(len(frame), frame.attrs.get("removed", {})), *frame.attrs.get("notes", [])])


def _account(kept: int, removed: dict[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {REASONS[rule]}" for rule, count in removed.items() if count)
    total = sum(removed.values())
    return (
        f"Cleaning removed {total:,} of {kept + total:,} rows: {reasons}."
        if total
        else f"All {kept:,} rows were kept."
    )


def clean_trades(trades: pd.DataFrame, *, market: str | Market | None = None, **rules: Any) -> pd.DataFrame:
    """The trades that pass the `Rules`, in time order and exchange time, with their labels and columns.

    The columns may have any of the names that a file's have. Rows that a column marks as no trade go
    first. The rules use `bid`, `ask`, `conditions` and `correction` where they exist.
    `attrs["removed"]` counts what each rule removed; `audit_trades` also gives the rows.
    """
    if unknown := sorted(rules.keys() - vars(Rules()).keys()):
        raise InputError(f"Unknown rule {unknown[0]!r}. The rules are {', '.join(vars(Rules()))}.")
    return apply_rules(trades, market, Rules(**rules)).trades


def apply_rules(
    trades: pd.DataFrame, market: str | Market | None, rules: Rules, renumber: bool = False
) -> Cleaning:
    frame = in_time_order(checked_frame(trades, "trades", ["price"], drop_others=True))
    market, guessed = market_of(frame, market)
    frame = frame.assign(time=exchange_time(frame["time"], market))
    notes = list(frame.attrs.get("notes", []))

    kept = np.ones(len(frame), bool)
    broken = np.full(len(frame), -1, np.int8)
    counts: dict[str, int] = {}
    for rule, bad in _faults(frame, market, guessed, rules, kept, notes):
        bad = bad & kept
        kept[bad], broken[bad] = False, list(REASONS).index(rule)
        counts[rule] = counts.get(rule, 0) + int(np.count_nonzero(bad))
        if not kept.any():
            remedy = "Check the columns." if rule == "invalid" else f"If that is wrong, give {rule}=False."
            raise InputError(f"{_account(0, counts)} {remedy}")
    clean = select(frame, kept) if renumber else frame[kept]
    clean.attrs = {
        **frame.attrs,
        "market": market.name,
        "market_is_guess": guessed,
        "removed": counts,
        "notes": list(dict.fromkeys(notes)),
    }
    return Cleaning(clean, frame, broken)


def _faults(
    frame: pd.DataFrame, market: Market, guessed: bool, rules: Rules, kept: np.ndarray, notes: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each rule that applies, with the rows that break it. The caller updates `kept` in between."""
    price = frame["price"].to_numpy()
    refuse_negative_market(price)
    yield "invalid", frame["time"].array.isna() | ~(np.isfinite(price) & (price > 0))
    if _is_simulated(frame):
        return
    # Rows with no time sort first, and are gone already.
    times = nanoseconds(frame["time"].bfill() if pd.isna(frame["time"].iloc[0]) else frame["time"])
    if guessed and is_worth_saying(market, times):
        notes.append(describe_guess(market))
    # Hours that were read off these very trades, or that they do not bear out, must cut none of them.
    is_known = not guessed or (market == US_STOCKS and all(shown_us_edges(market.clock(thinned(times))[1])))
    if rules.hours and is_known:
        yield "hours", ~regular_rows(market, times, "traded" if guessed else "listed", notes)
    if rules.corrections and "correction" in frame:
        yield "corrections", _by_label(frame["correction"], is_correction)
    if rules.conditions is not False and "conditions" in frame and market == US_STOCKS:
        allowed = set(str(rules.conditions).upper())
        special = _by_label(frame["conditions"], lambda text: not set(tape_conditions(text)) <= allowed)
        if is_known or special.mean() <= 0.5:  # or they are another market's codes
            yield "conditions", special
    if rules.outliers and np.nanmax(price) >= OTHER_SCALE * price.min(initial=np.inf, where=kept):
        rows, apart = np.flatnonzero(kept), np.zeros(len(frame), bool)
        apart[rows[on_another_scale(price[rows], market.clock(times[rows])[0])]] = True
        yield "outliers", apart

    step = int(np.count_nonzero(kept)) // TICK_SAMPLE or 1
    first = int(kept.argmax())
    sample = first + np.flatnonzero(kept[first::step]) * step
    tick = _tick(price[sample], market.clock(times[sample])[0], market, notes)
    columns = {name: frame[name].to_numpy() for name in ("price", "bid", "ask") if name in frame}
    if {"bid", "ask"} - columns.keys():
        columns = {"price": price}

    def find(rule: Callable[..., np.ndarray], limit: float) -> np.ndarray:
        def in_block(start: int) -> np.ndarray:
            first = max(start - OVERLAP, 0)
            rows = first + np.flatnonzero(kept[first : start + BLOCK + OVERLAP])
            if len(rows):
                nearby = Prints(times[rows], market, tick, **{name: columns[name][rows] for name in columns})
                rows = rows[rule(nearby, limit)]
            return rows[(rows >= start) & (rows < start + BLOCK)]

        bad = np.zeros(len(frame), bool)
        bad[np.concatenate(list(in_order(in_block, range(0, len(frame), BLOCK))))] = True
        return bad

    if rules.outside_quotes and "bid" in columns:
        yield "outside_quotes", find(outside_quotes, rules.outside_quotes)
    if rules.outliers:
        yield "outliers", find(far_from_neighbours, rules.outliers)
        refuse_two_series(price[:BLOCK][kept[:BLOCK]], tick)


def _is_simulated(frame: pd.DataFrame) -> bool:
    """Only a simulation knows the true value. It keeps no holidays, and its noise is the point."""
    if "value" not in frame or frame["value"].dtype.kind != "f":
        return False
    ratios = (thinned(frame["value"]) / thinned(frame["price"])).dropna()
    return bool(ratios.between(0.8, 1.25).mean() > 0.5 and (ratios != 1).mean() > 0.5)


def _by_label(column: pd.Series, is_bad: Callable[[str], bool]) -> np.ndarray:
    if column.dtype == bool:
        return column.to_numpy()
    labelled = pd.Categorical(column.map(str, na_action="ignore") if column.dtype == object else column)
    codes, labels = labelled.codes, labelled.categories
    return np.array([*(is_bad(str(label)) for label in labels), False])[codes]


def _tick(price: np.ndarray, date: np.ndarray, market: Market, notes: list[str]) -> float:
    """The coarsest tick in use; 0 for adjusted prices, which only the models need refuse."""
    try:
        ticks = find_ticks(price, date, market == US_STOCKS)
    except InputError:
        return 0.0
    notes += [ticks.change] if ticks.change else []
    return ticks.coarsest
