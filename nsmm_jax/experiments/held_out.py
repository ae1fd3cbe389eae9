"""How well a fit predicts trades that it has not seen."""

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.extrapolation import extrapolated
from nsmm_jax.runtime.precision import float64

TRAINING_SHARE = 2 / 3
BATCHES = 20


def split(tape: Tape) -> tuple[Tape, Tape]:
    """The earlier trades and about the last third: whole days, unless that leaves either part too small."""
    size, mornings = len(tape), np.flatnonzero(np.diff(tape.day, prepend=-1))
    cut = mornings[np.abs(mornings - TRAINING_SHARE * size).argmin()]
    if not size / 3 <= cut <= 0.85 * size:
        cut = int(TRAINING_SHARE * size)
    return tape_rows(tape, np.arange(cut)), tape_rows(tape, np.arange(cut, size))


@float64
def log_scores(fit: Fit, later: Tape) -> np.ndarray:
    """[batch]: the mean log P(price | earlier prices) in equal batches of `later`, at `fit`'s centre."""
    params, cell = fit.space.params(fit.posterior.normal.mean), fit.posterior.accuracy.cell
    filter = filter_for(fit.model, fit.model.covariates(later), params)
    nodes = {name: value[None] for name, value in params.items()}
    stretches = extrapolated(filter, nodes, cell)[0]
    return batched(stretches, filter.ends) * BATCHES / max(np.count_nonzero(~later.opens), 1)


def batched(sums: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sums over a filter's own stretches, shared out among equal batches that are the same for any filter."""
    marks = np.linspace(0, ends[-1], BATCHES + 1)
    return np.diff(np.interp(marks, np.append(0, ends), np.cumsum(np.append(0.0, sums))))
