"""Filters that are wrong on purpose. A check that passed them would prove nothing."""

import dataclasses
from collections.abc import Callable

import numpy as np

from nsmm_jax.fitting.filters import find_posterior
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.filter import Sums
from nsmm_jax.lattice.value_filter import ValueFilter
from nsmm_jax.models.base import Params
from nsmm_jax.models.nsmm import NSMM
from nsmm_jax.posterior.solve import solve
from nsmm_jax.runtime.errors import InputError


class OneCellFilter(ValueFilter):
    """Whatever lattice is asked for, it has one cell a tick, so refining it changes nothing."""

    def log_likelihood(self, params: Params, cell: float) -> np.ndarray:
        return super().log_likelihood(params, 1.0)

    def sums(self, params: Params, cell: float) -> Sums:
        return super().sums(params, 1.0)


def coarse_lattice(fit: Fit) -> Fit:
    """The fit on a lattice of one cell a tick, which cannot place the value within a tick."""
    if not isinstance(fit.model, NSMM):
        raise InputError(
            'The coarse lattice is a control for the NSMM. Give model="nsmm", or use wrong_clock.'
        )
    start = fit.posterior.normal.mean
    filter = OneCellFilter(fit.model, fit.covariates, fit.space.params(start))
    posterior = solve(fit.space, filter, start, fit.tolerance)
    # Smoothing on the same cells is part of the fault.
    accuracy = posterior.accuracy._replace(cell=1.0)
    return dataclasses.replace(fit, posterior=dataclasses.replace(posterior, accuracy=accuracy))


def wrong_clock(fit: Fit) -> Fit:
    """The fit by a filter that takes each gap for the one after it."""
    seconds = np.where(fit.tape.opens, 0.0, np.roll(fit.tape.seconds, -1))
    tape = dataclasses.replace(fit.tape, seconds=seconds)
    posterior = find_posterior(fit.space, fit.model.covariates(tape), fit.tolerance)
    return dataclasses.replace(fit, tape=tape, posterior=posterior)


CONTROLS: dict[str, Callable[[Fit], Fit]] = {"coarse_lattice": coarse_lattice, "wrong_clock": wrong_clock}
