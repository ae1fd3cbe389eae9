"""How well a fit predicts trades that it has not seen."""

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.extrapolation import guarded_limit
from nsmm_jax.lattice.passes import named
from nsmm_jax.posterior.problem import Problem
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
    peak, cell = fit.posterior.normal, fit.posterior.accuracy.cell
    problem = Problem(fit.space, fit.model.covariates(later), peak)
    lattices = problem.evaluate([(peak.point[None], 2 * cell), (peak.point[None], cell)])
    # Bin by bin, so that a trade that only the coarse lattice finds impossible does not become a gain.
    bins = guarded_limit(*np.squeeze(lattices, axis=1))
    running = np.cumsum(np.append(0.0, named(bins).log_likelihood))
    marks = np.interp(np.linspace(0, len(later), BATCHES + 1), np.append(0, problem.passes.ends), running)
    return np.diff(marks) * BATCHES / max(np.count_nonzero(~later.opens), 1)
