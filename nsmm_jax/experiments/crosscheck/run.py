"""Run the filter and MCMC on the same trades, and see whether they find the same posterior."""

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, get_args

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.experiments.crosscheck.comparison import Comparison
from nsmm_jax.experiments.crosscheck.controls import CONTROLS
from nsmm_jax.experiments.crosscheck.result import CrossCheck
from nsmm_jax.fitting.fit import fit
from nsmm_jax.fitting.pure import arrays
from nsmm_jax.fitting.result import Fit
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError, require_choice, require_count, require_seed
from nsmm_jax.runtime.precision import float64
from nsmm_jax.runtime.progress import progress
from nsmm_jax.runtime.threads import map_in_threads
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.path.chains import Chains, Method
from nsmm_jax.samplers.path.result import LEAST_ESS, Samples, sample_until_converged

TOLERANCE = 0.025  # the filter's, in posterior sd: about the Monte Carlo error at an ESS of 1,600
TAPE_OPTIONS = ("tick", "market", "join_days")
WINDOWS, LENGTH = 3, 200
LONGEST_WHOLE = {"path": 1000, "lattice": 5000}  # a longer tape is checked in windows
LONGEST = {"path": 5000, "lattice": 200_000}
MOST_DRAWS = 16_000
MOST_VALUES = 10_000_000  # the ESS wanted × trades, which bounds the draws that are kept


@float64
def crosscheck(
    trades: pd.DataFrame,
    model: str = "auto",
    *,
    seed: int = 0,
    method: Method = "path",
    windows: int | None = None,
    length: int | None = None,
    ess: int = LEAST_ESS,
    most_draws: int = MOST_DRAWS,
    control: str | None = None,
    **fit_options: Any,
) -> CrossCheck:
    """Compare the filter's posterior with MCMC's, under the same priors.

    Args:
        trades, model, fit_options: As for `fit`, except that `tolerance` is 0.025 unless given.
        method: "path" samples the continuous value at every trade, and checks the whole filter.
            "lattice" runs NUTS on the filter's likelihood, and checks the integral over the parameters.
        windows, length: How many evenly spaced windows to check, and their trades. A short tape is
            checked whole, and a long one in 3 windows of 200.
        ess: Chains run until every parameter and value has this effective sample size, 400 or more.
        most_draws: The limit for each of the 4 chains. If it is reached, the verdict is "not converged".
        control: Break the filter on purpose, by "coarse_lattice" or "wrong_clock", to see the check fail.
    """
    if control is not None:
        require_choice("control", control, CONTROLS)
    _require_settings(seed, method, ess, most_draws, fit_options)
    options: dict[str, Any] = {"tolerance": TOLERANCE} | fit_options
    tape = prepare(trades, **_among(options, *TAPE_OPTIONS))
    options |= {"tick": tape.tick, "market": tape.market}
    starts, length = _windows(tape, method, windows, length)
    _require_size(method, length, ess)
    frames = [tape.frame.iloc[start : start + length] for start in starts]

    def filtered(frame: pd.DataFrame) -> tuple[Fit, Fit]:
        fitted = fit(frame, model, **options)
        checked = CONTROLS[control](fitted) if control else fitted
        if method == "path":
            checked.values()
        arviz_adapter.arviz()
        return fitted, checked

    # Each side takes seconds to load and compile, so the first window's overlap.
    rehearse = functools.partial(_rehearse, frames[0], model if method == "path" else "auto", options)
    jobs: list[Callable[[], Any]] = [functools.partial(filtered, frames[0]), rehearse]
    first = map_in_threads(operator.call, jobs)[0]
    compared = []
    for number, frame in enumerate(progress(frames, "Windows" if len(frames) > 1 else None)):
        fitted, checked = filtered(frame) if number else first
        samples = _sample(fitted, fitted.space, method, [seed, number], ess, most_draws)
        compared.append(Comparison(int(starts[number]), checked, samples))
    return CrossCheck(tuple(compared), control)


@float64
def mcmc(
    trades: pd.DataFrame,
    model: str = "auto",
    *,
    seed: int = 0,
    method: Method = "lattice",
    ess: int = LEAST_ESS,
    most_draws: int = MOST_DRAWS,
    **fit_options: Any,
) -> Samples:
    """The posterior by MCMC alone, with the clustering weights sampled too unless their values are given.

    The arguments are those of `crosscheck`. A quick fit chooses the model and the lattice.
    """
    _require_settings(seed, method, ess, most_draws, fit_options)
    _require_size(method, len(trades), ess)
    fitted = fit(trades, model, **fit_options)
    estimated = {*fitted.model.clustering_names} - {*(fit_options.get("fixed") or {})}
    if fitted.clustering.method == "fixed":
        estimated = set()
    fixed = {name: value for name, value in fitted.space.fixed.items() if name not in estimated}
    return _sample(
        fitted, Space(fitted.model, fitted.space.priors, fixed), method, [seed, 0], ess, most_draws
    )


def _sample(fitted: Fit, space: Space, method: Method, seed: list[int], ess: int, most_draws: int) -> Samples:
    tape = fitted.tape
    data = arrays(tape.frame, fitted.model, tick=tape.tick, market=tape.market)
    data = dataclasses.replace(data, trades=fitted.covariates)
    chains = Chains(method, data, space, 1 / fitted.posterior.accuracy.cell, seed)
    return sample_until_converged(chains, ess, most_draws)


def _rehearse(frame: pd.DataFrame, model: str, options: dict[str, Any]) -> None:
    """Compile the path's sampler, with any clustering weights, if the model is known already."""
    if model != "auto":
        data = arrays(frame, model, **_among(options, "hierarchy", *TAPE_OPTIONS))
        estimated = isinstance(method := options.get("clustering", "auto"), str) and method != "frequencies"
        weights = {} if estimated else dict.fromkeys(data.model.clustering_names, 0.05)
        fixed = data.model.constants(data.trades) | weights
        space = Space(data.model, options.get("priors") or {}, fixed | dict(options.get("fixed") or {}))
        Chains("path", data, space, 1.0, [0])


def _among(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _windows(tape: Tape, method: Method, count: int | None, length: int | None) -> tuple[np.ndarray, int]:
    """Where each window starts, and their length. They keep within a day where the tape allows."""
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
    return starts[np.linspace(0, len(starts) - 1, count).astype(int)], length


def _require_settings(seed: int, method: str, ess: int, most_draws: int, fit_options: dict[str, Any]) -> None:
    if unknown := {*fit_options} - {*inspect.signature(fit).parameters}:
        raise InputError(f"Neither the sampler nor `fit` has an option {', '.join(sorted(unknown))}.")
    require_choice("method", method, get_args(Method))
    require_seed(seed)
    require_count("ess", ess, LEAST_ESS, 1_000_000)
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
