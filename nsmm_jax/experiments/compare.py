"""Models, classical estimators and quotes, side by side."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nsmm_jax.data import Market, Tape, prepare
from nsmm_jax.experiments.held_out import log_scores, split
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.measures.classical import classical_estimates, quote_measures
from nsmm_jax.models import MODELS
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.runtime.errors import InputError, require_seed
from nsmm_jax.runtime.progress import progress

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
MODEL_COLUMNS = ["log_evidence", "log_bayes_factor", "held_out_score", "held_out_se"]
UNITS = (
    "sigma is annual, as a fraction. Spreads are full, in currency and in basis points of the mean price. "
    "A blank is a figure that the method does not give, or has too few trades to give."
)


def compare(
    trades: pd.DataFrame,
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

    `log_bayes_factor` is against the best model. `held_out_score` is the mean log probability of a price
    in about the last third of the tape, from a fit to the rest; `held_out_se` is the standard error of its
    gap to the best score. `spread_error` is relative to the quotes' effective spread, which no model sees.
    `attrs["notes"]` states the units and the verdict. The other arguments are as for `fit`.
    """
    require_seed(seed)
    tape = prepare(trades, tick=tick, market=market, join_days=join_days)
    settings = Settings(hierarchy, join_days=join_days, tolerance=tolerance)
    models, notes = _models(tape, settings, held_out and len(tape) >= FEWEST_TO_SPLIT)
    parts = {"model": models, "classical": classical_estimates(tape, seed), "quotes": quote_measures(tape)}
    table = pd.concat([part.assign(kind=kind) for kind, part in parts.items() if len(part)])
    table["spread_bp"] = 1e4 * table["spread"] / tape.price.mean()
    if (effective := table["spread"].get("effective_spread", 0.0)) > 0:
        table["spread_error"] = (table["spread"] / effective - 1).where(table["kind"] != "quotes")
    table = table[[name for name in COLUMNS + MODEL_COLUMNS if name in table]].rename_axis("method")
    table.attrs = {"trades": len(tape), "tick": tape.tick, "notes": [*notes, *tape.notes, UNITS]}
    return table


def _rivals(tape: Tape, settings: Settings) -> dict[str, tuple[str, Settings]]:
    """Every model and, for those with clustering weights, the same with none."""
    rivals = {name: (name, settings) for name in MODELS}
    for name, model in MODELS.items():
        if weights := model.for_tick(tape.tick, settings.hierarchy).clustering_names:
            rivals[f"{name}_unclustered"] = (
                name,
                dataclasses.replace(settings, clustering=[0.0] * len(weights)),
            )
    return rivals


def _models(tape: Tape, settings: Settings, held_out: bool) -> tuple[pd.DataFrame, list[str]]:
    rows, scores, refusals = {}, {}, {}
    earlier, later = split(tape) if held_out else (tape, tape)
    for label, (name, its_settings) in progress(_rivals(tape, settings).items(), "Comparing"):
        try:
            fit = fit_tape(tape, name, its_settings)
            rows[label] = {**fit.summary()["mean"][["sigma", "spread"]], "log_evidence": fit.log_evidence}
            if held_out:
                scores[label] = log_scores(fit_tape(earlier, name, its_settings), later)
        except InputError as refusal:
            refusals[label] = refusal
    if not rows:
        raise next(iter(refusals.values()))
    table = pd.DataFrame.from_dict(rows, orient="index").sort_values("log_evidence", ascending=False)
    table["log_bayes_factor"] = table["log_evidence"] - table["log_evidence"].iloc[0]
    verdict = f"The evidence favours {table.index[0]}."
    if scores:
        batches = pd.DataFrame(scores)
        table["held_out_score"] = batches.mean()
        best = table["held_out_score"].idxmax()
        table["held_out_se"] = batches.sub(batches[best], axis=0).std() / np.sqrt(len(batches))
        verdict += f" On the last {len(later):,} trades, held out, {best} predicts best."
    return table, [verdict, *(f"{label} is incomplete. {refusal}" for label, refusal in refusals.items())]
