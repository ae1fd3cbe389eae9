"""How well a fit predicts trades that it has not seen."""

import functools

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import tape_rows
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.extrapolation import extrapolated
from nsmm_jax.posterior.likelihood import Likelihood
from nsmm_jax.posterior.mode import find_mode
from nsmm_jax.runtime.precision import float64

TRAINING_SHARE = 2 / 3
BATCHES = 20
NEAR = 0.5  # posterior sd: the search for the mode ends with a step as short


def split(tape: Tape) -> tuple[Tape, Tape]:
    """The earlier trades and about the last third: whole days, unless that leaves either part too small."""
    size, mornings = len(tape), np.flatnonzero(np.diff(tape.day, prepend=-1))
    cut = mornings[np.abs(mornings - TRAINING_SHARE * size).argmin()]
    if not size / 3 <= cut <= 0.85 * size:
        cut = int(TRAINING_SHARE * size)
    return tape_rows(tape, np.arange(cut)), tape_rows(tape, np.arange(cut, size))


@float64
def held_out_scores(fit: Fit) -> np.ndarray:
    """[batch]: `log_scores` of the later trades, at the posterior's mode given only the earlier ones."""
    earlier, later = split(fit.tape)
    space, mode, cell = fit.space, fit.posterior.normal.mean, fit.posterior.accuracy.cell
    trades = {name: column[: len(earlier)] for name, column in fit.covariates.items()}
    likelihood = Likelihood(space, filter_for(fit.model, trades, space.params(mode)), 1.0)
    objective = functools.partial(likelihood.objective, cell=cell)
    # The whole tape's mode is a few steps away, and its lattice is fine enough.
    return log_scores(fit, later, find_mode(objective, space, mode, NEAR).mean if len(space) else mode)


@float64
def log_scores(fit: Fit, later: Tape, point: np.ndarray) -> np.ndarray:
    """[batch]: the mean log P(price | earlier prices) in equal batches of `later`, at this `point`."""
    params = fit.space.params(point)
    filter = filter_for(fit.model, fit.model.covariates(later), params)
    nodes = {name: value[None] for name, value in params.items()}
    stretches = extrapolated(filter, nodes, fit.posterior.accuracy.cell)[0]
    return batched(stretches, filter.ends) * BATCHES / max(np.count_nonzero(~later.opens), 1)


def batched(sums: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Sums over a filter's own stretches, shared out among equal batches that are the same for any filter."""
    marks = np.linspace(0, ends[-1], BATCHES + 1)
    return np.diff(np.interp(marks, np.append(0, ends), np.cumsum(np.append(0.0, sums))))
