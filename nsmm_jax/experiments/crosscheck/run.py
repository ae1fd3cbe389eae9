"""Run the filter and MCMC on the same trades, and see whether they find the same posterior."""

import dataclasses
import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import even_stretches, tape_rows
from nsmm_jax.experiments.crosscheck.comparison import Comparison
from nsmm_jax.experiments.crosscheck.controls import CONTROLS
from nsmm_jax.experiments.crosscheck.result import CrossCheck, window_line
from nsmm_jax.experiments.options import prepared
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.fitting.pure import Arrays, arrays
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.model import Model
from nsmm_jax.posterior.likelihood import Likelihood
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError, require_choice, require_count, require_seed
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import announce, progress
from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.convergence import LEAST_ESS
from nsmm_jax.samplers.marginal.chains import MarginalChains
from nsmm_jax.samplers.marginal.target import Target
from nsmm_jax.samplers.path.chains import PathChains
from nsmm_jax.samplers.samples import Method, Samples, sample_until_converged

TOLERANCE = 0.025  # the filter's, in posterior sd: about the Monte Carlo error at an ESS of 1,600
WINDOWS, LENGTH = 3, 200
LONGEST_WHOLE = {"path": 1000, "lattice": 5000}  # a longer tape is checked in windows
LONGEST = {"path": 5000, "lattice": 200_000}
MOST_DRAWS = {"path": 40, "lattice": 4}  # in a chain, for each unit of the ESS wanted
MOST_VALUES = 10_000_000  # the ESS wanted × trades, which bounds the draws that are kept


@float64
def crosscheck(
    trades: pd.DataFrame,
    model: str | BaseModel = "auto",
    *,
    seed: int = 0,
    method: Method | None = None,
    windows: int | None = None,
    length: int | None = None,
    ess: int = LEAST_ESS,
    most_draws: int | None = None,
    control: str | None = None,
    report: Callable[[str], object] | None = announce,
    **fit_options: Any,
) -> CrossCheck:
    """Compare the filter's posterior with MCMC's, under the same priors and with no tempering.

    Args:
        trades: As for `fit`.
        model: As for `fit`.
        method: "path" samples the continuous value at every trade, and checks the whole filter.
            "lattice" runs NUTS on the filter's likelihood, and checks the integral over the parameters.
            The default is "path", or "lattice" for the book model, whose hidden state is not continuous.
        windows: How many evenly spaced windows to check. A short tape is checked whole, and a long one in 3.
        length: The trades in each window: 200 unless given.
        ess: Chains run until every parameter and value has this effective sample size, 400 or more.
        most_draws: The limit for each of the 4 chains. If it is reached, the verdict is "not converged".
            It is 40 times `ess` for "path", and 4 times for "lattice", unless given.
        control: Break the filter on purpose, by "coarse_lattice" or "wrong_clock", to see the check fail.
        report: Takes a line on each of several windows as it ends. By default it is shown to a person.
        fit_options: As for `fit`, except that `tolerance` is 0.025 unless given.
    """
    if control is not None:
        require_choice("control", control, CONTROLS)
    _require_settings(seed, ess, most_draws)
    tape, chosen, settings = prepared(trades, model, {"tolerance": TOLERANCE} | fit_options)
    chosen, method = chosen.untempered(), _method_for(chosen, method)
    starts, length = _windows(tape, method, windows, length)
    _require_size(method, length, ess)
    parts = [tape_rows(tape, np.arange(start, start + length)) for start in starts]

    def filtered(part: Tape) -> tuple[Fit, Fit]:
        fitted = fit_tape(part, chosen, settings)
        checked = CONTROLS[control](fitted) if control else fitted
        if method == "path":
            checked.values()
        return fitted, checked

    # Each side takes seconds to load and compile, so they overlap. Later fits overlap the chains before.
    jobs: list[Callable[[], Any]] = [
        partial(filtered, parts[0]),
        partial(_rehearse, parts[0], chosen, settings, method),
    ]
    fits, compared = map_in_threads(operator.call, jobs)[0], []
    with ThreadPoolExecutor(1) as spare:
        for number in progress(range(len(parts)), "Windows" if len(parts) > 1 else None):
            upcoming = [spare.submit(float64(filtered), part) for part in parts[number + 1 :][:1]]
            samples = _sample(fits[0], method, [seed, number], ess, most_draws)
            compared.append(Comparison(int(starts[number]), fits[1], samples))
            if report and len(parts) > 1:
                report(window_line(compared[-1], number, len(parts)))
            fits = upcoming and upcoming[0].result()
    return CrossCheck(tuple(compared), control)


@float64
def mcmc(
    trades: pd.DataFrame,
    model: str | BaseModel = "auto",
    *,
    seed: int = 0,
    method: Method = "lattice",
    ess: int = LEAST_ESS,
    most_draws: int | None = None,
    **fit_options: Any,
) -> Samples:
    """The posterior by MCMC alone, with no tempering.

    The arguments are those of `crosscheck`. A quick fit chooses the lattice and tunes the first steps.
    """
    _require_settings(seed, ess, most_draws)
    tape, chosen, settings = prepared(trades, model, fit_options)
    _require_size(method := _method_for(chosen, method), len(tape), ess)
    if isinstance(settings.clustering, str):
        settings = dataclasses.replace(settings, clustering="auto")
    return _sample(fit_tape(tape, chosen.untempered(), settings), method, [seed, 0], ess, most_draws)


def _method_for(model: BaseModel, asked: Method | None) -> Method:
    if asked is None:
        return "path" if isinstance(model, Model) else "lattice"
    require_choice("method", asked, get_args(Method))
    if asked == "path" and not isinstance(model, Model):
        raise InputError(
            f"The {model.name} model has no continuous path to sample. Leave the method out, or give the "
            "model nsmm or bidask."
        )
    return asked


def _sample(fitted: Fit, method: Method, seed: list[int], ess: int, most_draws: int | None) -> Samples:
    space, posterior, most_draws = fitted.space, fitted.posterior, most_draws or MOST_DRAWS[method] * ess
    if not len(space):
        raise InputError("Every parameter is fixed, so there is nothing to sample. Free at least one.")
    if method == "path":
        return sample_until_converged(
            PathChains(_arrays(fitted.tape, space.model), space, seed), ess, most_draws
        )
    filter = filter_for(space.model, fitted.covariates, space.params(posterior.normal.mean))
    target = Target(Likelihood(space, filter, 1.0), posterior.accuracy.cell, posterior.draws)
    return sample_until_converged(MarginalChains(target, seed), ess, most_draws)


def _rehearse(tape: Tape, model: BaseModel, settings: Settings, method: Method) -> None:
    """Load ArviZ and compile the path's sampler, with any values for fixed clustering weights."""
    if method == "path":
        data = _arrays(tape, model)
        estimated = isinstance(settings.clustering, str) and settings.clustering != "frequencies"
        weights = {} if estimated else dict.fromkeys(model.clustering_names, 0.05)
        space = Space(model, settings.priors, model.constants(data.trades) | weights | dict(settings.fixed))
        if len(space):
            PathChains(data, space, [0])
    arviz_adapter.arviz()


def _arrays(tape: Tape, model: BaseModel) -> Arrays:
    data = arrays(tape.frame, model, tick=tape.tick, market=tape.market)
    return dataclasses.replace(data, trades=model.covariates(tape))


def _windows(tape: Tape, method: Method, count: int | None, length: int | None) -> tuple[np.ndarray, int]:
    """The windows' starts and length. Each is amid its part of the tape, and within a day if it can be."""
    if count is None and length is None and len(tape) <= LONGEST_WHOLE[method]:
        return np.zeros(1, int), len(tape)
    length = min(LENGTH, len(tape)) if length is None else length
    require_count("length", length, min(3, len(tape)), len(tape))
    count = min(WINDOWS, len(tape) // length) if count is None else count
    require_count("windows", count, 1, len(tape) // length)
    starts = np.arange(len(tape) - length + 1)
    elapsed = np.cumsum(tape.seconds)
    usable = (tape.day[starts] == tape.day[length - 1 :]) & (elapsed[length - 1 :] > elapsed[starts])
    starts = starts[usable] if usable.sum() > (count - 1) * length else starts
    return starts[even_stretches(len(starts) + length - 1, count, length)[:, 0]], length


def _require_settings(seed: int, ess: int, most_draws: int | None) -> None:
    require_seed(seed)
    require_count("ess", ess, LEAST_ESS, 1_000_000)
    if most_draws is not None:
        require_count("most_draws", most_draws, 25, 1_000_000)


def _require_size(method: Method, length: int, ess: int) -> None:
    if not 3 <= length <= LONGEST[method]:
        raise InputError(
            f"MCMC by the {method} method takes 3 to {LONGEST[method]:,} trades at once, not {length:,}. "
            "Give a window of that length."
        )
    if method == "path" and length * ess > MOST_VALUES:
        raise InputError(
            f"An ESS of {ess:,} for {length:,} values would not fit in memory. "
            f"Keep ess to {MOST_VALUES // length:,}, or shorten the window."
        )
