"""Simulate many tapes, fit each, and see how far the estimates fall from the truth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from nsmm_jax.experiments.study.batch import COLUMNS, Batch, Outcome, Replicate
from nsmm_jax.experiments.study.design import Design, Treatment, grid
from nsmm_jax.experiments.study.result import Study
from nsmm_jax.experiments.study.schedule import run_batches
from nsmm_jax.fitting.fit import Settings
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.runtime.errors import require_count, require_seed
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.threads import cores

MOST_FITS = 1_000_000
BATCH, MOST_BATCH = 8, 1024
MEMORY, BYTES_A_TRADE = 2**30, 1000  # for all the batches in progress; what a replicate's trade takes of it


@float64
def study(
    replicates: int = 200,
    seed: int = 0,
    *,
    fit_model: str | Sequence[str] | None = None,
    fit_clustering: Treatment | Sequence[Treatment] = "joint",
    priors: Mapping[str, Distribution] | None = None,
    fixed: Mapping[str, float] | None = None,
    tolerance: float = TOLERANCE,
    batch_size: int | None = None,
    **design: Any,
) -> Study:
    """Bias, error and coverage of the estimates over simulated tapes.

    Args:
        replicates: Tapes for each design. Replicate k has the same random numbers in every design.
        fit_model: The model to fit, if it is not the `model` that makes the data.
        fit_clustering: "joint" estimates the clustering weights with the rest. "known" gives the fit
            their true values. "frequencies" plugs in the paper's estimates.
        priors: As for `fit`.
        fixed: As for `fit`.
        tolerance: As for `fit`.
        batch_size: Replicates simulated under one `vmap`. It changes no result; by default memory bounds it.
        design: The arguments of `simulate`. A list for any of them, or for `fit_model` or
            `fit_clustering`, makes a grid of every combination.
    """
    varied, cells = grid(design | {"fit_model": fit_model, "fit_clustering": fit_clustering})
    seeds = replicate_seeds(seed, replicates, len(cells))
    designs = [Design.of(cell, priors or {}, fixed or {}) for cell in cells]
    plans = [(each, [Replicate(seed, each.truth) for seed in seeds]) for each in designs]
    labels = [{name: cell[name] for name in varied} for cell in cells]
    return Study(*run_replicates(plans, labels, tolerance, batch_size), tuple(varied), tuple(designs))


def replicate_seeds(seed: int, replicates: int, designs: int) -> list[int]:
    """Seeds for `simulate`. More replicates add to the list, and change none of it."""
    require_seed(seed)
    require_count("replicates", replicates, 2, MOST_FITS // designs)
    return np.random.default_rng(seed).integers(2**53, size=replicates).tolist()


def run_replicates(
    plans: Sequence[tuple[Design, list[Replicate]]],
    labels: Sequence[dict],
    tolerance: float,
    batch_size: int | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tidy tables: a row for each replicate's quantity, and a row for each replicate."""
    Settings(tolerance=tolerance)
    require_count("batch_size", BATCH if batch_size is None else batch_size, 1, MOST_BATCH)
    batches = {}
    for number, (design, replicates) in enumerate(plans):
        width = min(batch_size or BATCH, max(MEMORY // (cores() * BYTES_A_TRADE * design.size), 1))
        size = min(width, -(-len(replicates) // cores()))
        for start in range(0, len(replicates), size):
            batches[number, start] = Batch(design, replicates[start : start + size], width, tolerance)
    estimates, fits = [], []
    for (number, start), outcomes in zip(batches, run_batches(list(batches.values())), strict=True):
        for replicate, outcome in enumerate(outcomes, start):
            key = (*labels[number].values(), replicate)
            estimates += [(*key, quantity, *row) for quantity, row in outcome.rows.items()]
            fits.append((*key, plans[number][1][replicate].seed, *outcome[1:]))
    keys = [*labels[0], "replicate"]
    return (
        pd.DataFrame(estimates, columns=[*keys, "quantity", *COLUMNS]),
        pd.DataFrame(fits, columns=[*keys, "seed", *Outcome._fields[1:]]),
    )
