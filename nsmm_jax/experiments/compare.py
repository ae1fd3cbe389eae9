"""Models, classical estimators and quotes, side by side."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.data import Market, Tape, prepare
from nsmm_jax.data.stretches import even_stretches, tape_rows
from nsmm_jax.experiments.contest import Entry, enter, ranked
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.fitting.result import Fit
from nsmm_jax.fitting.selection import RANKING
from nsmm_jax.fitting.values import Paths
from nsmm_jax.intraday.bands import shared_doubt
from nsmm_jax.intraday.impact import Parts
from nsmm_jax.intraday.methods import HORIZON
from nsmm_jax.measures.classical import classical_estimates, quote_measures
from nsmm_jax.measures.quoted import quoted_costs, quotes
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.book.model import Book
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.runtime.blas import one_blas_thread
from nsmm_jax.runtime.errors import InputError, require_seed
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress

Models = Sequence[str | BaseModel] | Mapping[str, str | BaseModel]
Aside = Callable[..., Future]  # starts a function with its arguments on another thread

UNCLUSTERED = "nsmm_unclustered"
PIECES, PIECE = 16, 256  # of a long tape, on which the default list is compared
FEWEST_TO_SPLIT = 60
COLUMNS = [
    "kind",
    "sigma",
    "sigma_se",
    "spread",
    "spread_se",
    "spread_bp",
    "spread_error",
    "permanent",
    "permanent_se",
]
MODEL_COLUMNS = [
    "trades",
    "observes",
    "log_evidence",
    "log_evidence_se",
    "log_bayes_factor",
    "log_bayes_factor_se",
    "held_out_score",
    "held_out_se",
]
UNITS = (
    "sigma is annual, as a fraction. Spreads are full, in currency and in basis points of the mean price. "
    "A blank is a figure that the method does not give, or has too few trades to give."
)


class Rival(NamedTuple):
    model: BaseModel
    settings: Settings


@one_blas_thread()
def compare(
    trades: pd.DataFrame,
    models: Models | None = None,
    *,
    tick: float | None = None,
    hierarchy: Sequence[int] | None = None,
    market: str | Market | None = None,
    join_days: bool = False,
    tolerance: float = TOLERANCE,
    held_out: bool = True,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each model, best first, for each classical estimator and, with `bid` and `ask`, the quotes.

    `models` lists names and `Model` instances, or maps labels to them; each is fitted to the whole tape.
    By default every built-in model takes part, and on a long tape they meet on a sample of 4,096 trades.
    Models given by name see no sides or quotes, and `spread_error` is relative to the effective spread.

    `log_bayes_factor` is against the best model that observes the same columns. `held_out_score` is the mean
    log probability of a trade in about the last third, from a fit to the rest; `held_out_se` is the standard
    error of its gap to the best score. `attrs["notes"]` states the units and the verdict. The other arguments
    are as for `fit`.
    """
    require_seed(seed)
    tape = prepare(trades, tick=tick, market=market, join_days=join_days)
    settings = Settings(hierarchy, join_days=join_days, tolerance=tolerance)
    rivals, shared = _rivals(tape, models, settings), tape
    if models is None and len(tape) > 2 * PIECES * PIECE:
        shared = tape_rows(tape, even_stretches(len(tape), PIECES, PIECE).ravel())
    with _spare_thread() as aside:
        classical = aside(classical_estimates, tape, seed)
        informed = aside(_informed, tape, settings) if RANKING[0] in rivals else None
        fitted, notes = _models(tape, shared, rivals, held_out and len(tape) >= FEWEST_TO_SPLIT, aside)
        if informed and RANKING[0] in fitted.index:
            fitted = pd.concat([fitted, informed.result()])
        parts = {"model": fitted, "classical": classical.result(), "quotes": quote_measures(tape)}
    table = pd.concat([part.assign(kind=kind) for kind, part in parts.items() if len(part)])
    table["spread_bp"] = 1e4 * table["spread"] / tape.price.mean()
    if (effective := table["spread"].get("effective_spread", 0.0)) > 0:
        effective = np.where(table["trades"] < len(tape), quoted_costs(shared)["effective"].mean(), effective)
        table["spread_error"] = (table["spread"] / effective - 1).where(table["kind"] != "quotes")
    if table.index.has_duplicates:
        raise InputError(
            f"{table.index[table.index.duplicated()][0]!r} names an estimator. Use another label."
        )
    table = table[[name for name in COLUMNS + MODEL_COLUMNS if name in table]].rename_axis("method")
    table.attrs = {"trades": len(tape), "tick": tape.tick, "notes": [*notes, *tape.notes, UNITS]}
    return table


@contextmanager
def _spare_thread() -> Iterator[Aside]:
    """For the work that takes one core, while the lattice models' short passes leave the others part idle."""
    thread = ThreadPoolExecutor(1)
    try:
        yield lambda function, *arguments: thread.submit(float64(function), *arguments)
    finally:
        thread.shutdown(wait=False, cancel_futures=True)


def _rivals(tape: Tape, models: Models | None, settings: Settings) -> dict[str, Rival]:
    """By label. A model's mistakes show here, before any is fitted."""
    if models is None:
        clusters = model_for("nsmm", tape.tick, settings.hierarchy).clustering_names
        models = [*RANKING, *[UNCLUSTERED] * bool(clusters)]
    if isinstance(models, str) or not isinstance(models, Sequence | Mapping) or not models:
        raise InputError(
            f'models must be a list of names or models, such as ["book", "nsmm"], not {models!r}.'
        )
    rivals: dict[str, Rival] = {}
    for label, given in models.items() if isinstance(models, Mapping) else ((None, each) for each in models):
        own, name = dataclasses.replace(settings, prices_only=isinstance(given, str)), given
        if given == UNCLUSTERED:
            own, name = dataclasses.replace(own, clustering=[]), "nsmm"
        model = model_for(RANKING[0] if given == "auto" else name, tape.tick, settings.hierarchy)
        first = label = str(label or (given if given == UNCLUSTERED else model.name))
        for count in range(2, len(rivals) + 2):
            label = f"{first}_{count}" if label in rivals else label
        model.for_tape(tape)
        rivals[label] = Rival(model, own)
    return rivals


def _models(
    tape: Tape, shared: Tape, rivals: dict[str, Rival], held_out: bool, aside: Aside
) -> tuple[pd.DataFrame, list[str]]:
    """They meet on the `shared` trades. The default model's estimates are from the whole tape regardless."""
    rows: dict[str, dict[str, float]] = {}

    def attempt(label: str) -> Entry | InputError:
        model, settings = rivals[label]
        try:
            fit = fit_tape(tape if label == RANKING[0] else shared, model, settings)
            rows[label] = _estimates(fit)
            return enter(fit, shared, settings, held_out)
        except InputError as refusal:
            return refusal

    started = {label: aside(attempt, label) for label in rivals if isinstance(rivals[label].model, Book)}
    done = {label: attempt(label) for label in progress([*rivals], "Comparing") if label not in started}
    done = {label: started[label].result() if label in started else done[label] for label in rivals}
    entries = {label: each for label, each in done.items() if isinstance(each, Entry)}
    refusals = {label: each for label, each in done.items() if isinstance(each, InputError)}
    if not entries:
        raise next(iter(refusals.values()))
    scores, notes = ranked(entries)
    if shared is not tape:
        notes.append(
            f"The models meet on {len(shared):,} trades in {PIECES} even stretches, and only {RANKING[0]}'s "
            "estimates are from the whole tape. Name the models to fit each to all of it."
        )
    table = pd.concat([scores, pd.DataFrame.from_dict(rows, orient="index")], axis=1)
    return table, [*notes, *(f"{label} is incomplete. {refusal}" for label, refusal in refusals.items())]


def _informed(tape: Tape, settings: Settings) -> pd.DataFrame:
    """The default model with the tape's sides, and with its quotes too. Their evidence is of other data."""
    name, tapes = RANKING[0], {}
    if "side" in model_for(name, tape.tick).for_tape(tape).observes:
        unquoted = tape.frame.drop(columns=["bid", "ask"], errors="ignore")
        tapes[f"{name}_with_sides"] = dataclasses.replace(tape, frame=unquoted)
    if np.isfinite(quotes(tape)[0]).any():
        tapes[f"{name}_with_quotes"] = tape
    rows = {label: _estimates(fit_tape(each, name, settings)) for label, each in tapes.items()}
    return pd.DataFrame.from_dict(rows, orient="index")


@float64
def _estimates(fit: Fit) -> dict[str, float]:
    summary = fit.summary()
    errors = summary[["sd", "robust_sd"]].max(axis=1)
    # The permanent part's error dwarfs what averaging the values over the posterior would change.
    values = (
        fit.values()
        if isinstance(fit, BookFit)
        else Paths(fit.tape, fit.covariates, fit.space, fit.posterior, most_nodes=1).table(
            fit.posterior.accuracy.cell
        )
    )
    doubt = shared_doubt(summary, values["spread"].to_numpy())
    permanent, permanent_se = Parts(fit.tape, values, doubt, ()).at(HORIZON)["permanent"]
    return {
        **{name: summary.at[name, "mean"] for name in ("sigma", "spread")},
        **{f"{name}_se": errors[name] for name in ("sigma", "spread")},
        "permanent": permanent[0],
        "permanent_se": permanent_se[0],
        "trades": len(fit.tape),
    }
