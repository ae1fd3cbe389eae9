"""Models against one another on the same trades, by evidence and by prediction."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.experiments.held_out import batched, held_out_scores
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.filter import named
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.model import Model
from nsmm_jax.samplers.export.pointwise import on_grid

DOUBT = 2.0  # standard errors, within which a lead is said to be no sure one


class Entry(NamedTuple):
    """One model's figures. Each array has an entry for each of the same batches of trades."""

    observes: str
    log_evidence: float
    log_likelihoods: np.ndarray
    held_out: np.ndarray | None  # the mean log probability of a trade


def enter(fit: Fit, tape: Tape, settings: Settings, held_out: bool) -> Entry:
    """On `tape`, untempered and with prices on the grid. `fit` serves if it is such a fit already."""
    model: BaseModel = fit.model.untempered()
    tape = dataclasses.replace(tape, bands=())  # all must count in the same tick
    # A model with a value on a lattice rounds the prints between ticks itself.
    tape = tape if isinstance(model, Model) else on_grid(tape)
    if tape.price is not fit.tape.price or fit.model.temper(fit.covariates) < 1:
        fit = fit_tape(tape, model, settings)
    scores = held_out_scores(fit) if held_out else None
    sums = batched(named(fit.posterior.binned).log_likelihood, fit.posterior.ends)
    return Entry(" and ".join(sorted(fit.model.observes)), fit.log_evidence, sums, scores)


def ranked(entries: dict[str, Entry]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each, best first among those that explain the same columns, and a verdict on each group."""
    groups: dict[str, dict[str, Entry]] = {}
    for label, entry in entries.items():
        groups.setdefault(entry.observes, {})[label] = entry
    tables = {observes: _table(group) for observes, group in groups.items()}
    verdicts = [_verdict(table) for table in tables.values() if len(table) > 1]
    if len(groups) == 1:
        return tables.popitem()[1], verdicts
    apart = (
        f"These models explain different columns ({'; '.join(groups)}), so each is compared only with those "
        "that observe the same."
    )
    parts = [
        table.assign(observes=observes).drop(columns=[] if len(table) > 1 else _gaps(table))
        for observes, table in tables.items()
    ]
    return pd.concat(parts), [*verdicts, apart]


def _table(group: dict[str, Entry]) -> pd.DataFrame:
    evidence = pd.Series({label: each.log_evidence for label, each in group.items()}).sort_values(
        ascending=False
    )
    batches = pd.DataFrame({label: each.log_likelihoods for label, each in group.items()})
    table = evidence.to_frame("log_evidence").assign(
        log_evidence_se=batches.sem() * len(batches),
        log_bayes_factor=evidence - evidence.iloc[0],
        log_bayes_factor_se=batches.sub(batches[evidence.index[0]], axis=0).sem() * len(batches),
    )
    scores = pd.DataFrame(
        {label: each.held_out for label, each in group.items() if each.held_out is not None}
    )
    if len(scores):
        table["held_out_score"] = scores.mean()
        table["held_out_se"] = scores.sub(scores[scores.mean().idxmax()], axis=0).sem()
    return table


def _gaps(table: pd.DataFrame) -> list[str]:
    return [name for name in ("log_bayes_factor", "log_bayes_factor_se", "held_out_se") if name in table]


def _verdict(table: pd.DataFrame) -> str:
    def lead(score: str, error: str) -> str:
        first, second = (row for _, row in table.sort_values(score, ascending=False).head(2).iterrows())
        unsure = first[score] - second[score] < DOUBT * second[error]
        return f"{first.name}" + f", within two standard errors of {second.name}" * bool(unsure)

    verdict = f"The evidence favours {lead('log_evidence', 'log_bayes_factor_se')}."
    if "held_out_score" in table:
        verdict += f" The best on held-out trades is {lead('held_out_score', 'held_out_se')}."
    return verdict
