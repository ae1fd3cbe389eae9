"""Fit days or symbols together."""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.frames import some
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.experiments.options import prepared
from nsmm_jax.experiments.pooling.estimates import MEASURES, pooled_readings, summaries
from nsmm_jax.experiments.pooling.parameters import (
    Population,
    Priors,
    first_priors,
    normal_likelihood,
    shared_priors,
)
from nsmm_jax.experiments.pooling.result import Pooled
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.fitting.result import Fit
from nsmm_jax.measures.quoted import stated_sides
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.book.model import Book
from nsmm_jax.runtime.errors import InputError, require_choice
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress

ROUNDS = 2  # of fits under the other groups' priors
MOST_GROUPS = 5000


class Group(NamedTuple):
    tape: Tape
    model: BaseModel
    settings: Settings

    def fit(self, priors: Priors) -> tuple[Fit, pd.DataFrame]:
        """With its `normal_likelihood`."""
        settings = dataclasses.replace(self.settings, priors={**self.settings.priors, **priors})
        fit = fit_tape(self.tape, self.model, settings)
        likelihood = normal_likelihood(fit)
        del fit.space.log_prior  # a table of megabytes, which is made again if it is needed
        return fit, likelihood


@float64
def pool(
    trades: pd.DataFrame | Mapping[Hashable, pd.DataFrame],
    model: str | BaseModel = "auto",
    *,
    by: str | None = None,
    **fit_options: Any,
) -> Pooled:
    """Fit a hierarchy over days or symbols, so that thin ones borrow strength from the rest.

    Args:
        trades: A frame as for `fit`, which may hold several symbols, or a dict of frames by symbol.
        by: "day" or "symbol". The default is "symbol" if there are several, and otherwise "day".
        model: As for `fit`.
        fit_options: As for `fit`. A prior becomes that of the population's centre.
    """
    by, groups, notes = _groups(trades, model, by, fit_options)
    alone, likelihoods, refusals = {}, {}, {}
    for label, group in progress(groups.items(), "Fitting each alone"):
        try:
            alone[label], likelihoods[label] = group.fit({})
        except InputError as refusal:
            refusals[label] = refusal
    if refusals:
        notes.append(f"Left out {some([*map(str, refusals)])}. {next(iter(refusals.values()))}")
    if len(alone) < 2:
        raise InputError(
            " ".join([f"Pooling takes at least two {by}s that can be fitted.", *notes[-1:] * bool(refusals)])
        )

    fits, first = dict(alone), first_priors(alone)
    populations: dict[str, Population] = {}
    for _ in range(ROUNDS * bool(first)):
        priors, populations = shared_priors(fits, likelihoods, first)
        for label, own in progress(priors.items(), "Pooling"):
            if own:
                fits[label], likelihoods[label] = groups[label].fit(own)
    pooled, separate = summaries(fits), summaries(alone)
    if books := {label: fit for label, fit in fits.items() if isinstance(fit, BookFit)}:
        for name in reversed(MEASURES):
            pooled[name], population = pooled_readings(books, name, by == "day")
            populations = {name: population} | populations

    if "sigma" in populations and next(iter(fits.values())).whole_sigma is not None:
        populations["sigma_parameter"] = populations.pop("sigma")

    table = pd.DataFrame({"trades": [len(fit.tape) for fit in fits.values()]}, list(fits)).rename_axis(by)
    for name in MEASURES:
        table[[name, f"{name}_sd", f"{name}_5%", f"{name}_95%"]] = pooled[name].to_numpy()
        table[[f"{name}_alone", f"{name}_alone_sd"]] = separate[name][["mean", "sd"]].to_numpy()
    described = pd.DataFrame(populations.values(), list(populations), Population._fields, float)
    return Pooled(table, described, fits, alone, tuple(notes))


def _groups(
    trades: Any, model: str | BaseModel, by: str | None, options: dict[str, Any]
) -> tuple[str, dict[Hashable, Group], list[str]]:
    if by is not None:
        require_choice("by", by, ("day", "symbol"))
    if isinstance(trades, pd.DataFrame) and by != "day" and "symbol" in trades:
        symbols = dict(iter(trades.groupby("symbol", observed=True, dropna=False)))
        trades = symbols if len(symbols) > 1 else trades
    if isinstance(trades, Mapping):
        if by == "day":
            raise InputError('by="day" takes one symbol\'s frame, not a dict of frames.')
        _require_few(len(trades))
        groups, notes = {}, []
        for label, frame in trades.items():
            try:
                groups[label] = Group(*prepared(frame, model, options))
            except InputError as error:
                raise InputError(f"{label}: {error}") from error
            notes += [f"{label}: {note}" for note in groups[label].tape.notes]
        return "symbol", groups, notes
    if by == "symbol":
        raise InputError('by="symbol" takes a frame with several in its symbol column, or a dict of frames.')

    # The tick, the hours and the sense of the sides come from the whole tape: a thin day would not show them.
    tape, chosen, settings = prepared(trades, model, options)
    if isinstance(chosen, Book) and chosen.for_tape(tape).sides < 0:
        tape = dataclasses.replace(tape, frame=tape.frame.assign(side=-stated_sides(tape)))
    _require_few(int(tape.day[-1]) + 1)
    days = [
        tape_rows(tape, rows)
        for rows in np.split(np.arange(len(tape)), np.flatnonzero(np.diff(tape.day)) + 1)
    ]
    return "day", {_date(day): Group(day, chosen, settings) for day in days}, list(tape.notes)


def _date(day: Tape) -> str:
    """By the last trade, as a futures session opens on the evening before."""
    return f"{day.frame['time'].iloc[-1]:%Y-%m-%d}"


def _require_few(count: int) -> None:
    if count > MOST_GROUPS:
        raise InputError(
            f"Pooling takes at most {MOST_GROUPS:,} groups, not {count:,}. Pool a part at a time."
        )
