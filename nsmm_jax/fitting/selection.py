"""The choice of a model for `model="auto"`: the one with the highest evidence.

The models first meet in rough fits, on a sample if the tape is long. That usually leaves no doubt, and
then only the winner is fitted in full.
"""

import dataclasses
import functools
from collections.abc import Callable, Collection

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import even_stretches, tape_rows
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models import MODELS
from nsmm_jax.models.clustering import NAMES
from nsmm_jax.runtime.errors import InputError

SAMPLE_PIECES, PIECE, SHORTEST_PIECE = 8, 192, 16
LARGE_CHANGE = 30.0  # ticks; beyond it the NSMM's cost grows as the square, so the sample shrinks likewise
DECISIVE = 30.0  # a log Bayes factor on the sample
WEAK = 3.0

ROUGH = 1.0  # a tolerance that leaves the log evidence right to a few units

FitModel = Callable[..., Fit]  # of a tape and a name, and optionally a tolerance


def select(tape: Tape, fit_model: FitModel, named: Collection[str] = ()) -> Fit:
    """The fit that the data supports, among models that have the `named` parameters. It says why."""
    names = [name for name in MODELS if set(named) <= _parameter_names(name, tape)] or [next(iter(MODELS))]
    if len(names) == 1:
        return _because(fit_model(tape, names[0]), f"only it has {', '.join(named)}")
    fits = []
    if (sample := _sample(tape)).seconds.any():
        first, *others = _ranked(sample, functools.partial(fit_model, tolerance=ROUGH), names)
        if others and first.log_evidence - others[0].log_evidence > DECISIVE:
            fits = [fit_model(tape, first.model.name)]
            if sample is tape:
                return _because(fits[0], _verdict(fits[0], others[0], "these trades"))
            # Jumps or bad prints that the sample missed could still turn the verdict.
            if getattr(fits[0].model, "heavy_tailed", True) or _score(fits[0]) > _score(others[0]):
                return _because(fits[0], _verdict(first, others[0], f"a sample of {len(sample):,} trades"))
            names.remove(first.model.name)
    best, *others = _ranked(tape, fit_model, names, fits)
    return _because(best, _verdict(best, others[0], "these trades") if others else "no other can be fitted")


def _parameter_names(name: str, tape: Tape) -> set[str]:
    model = MODELS[name].for_tick(tape.tick)
    return {*model.parameters(), *(("clustering", *NAMES) if model.clustered else ())}


def _ranked(tape: Tape, fit_model: FitModel, names: list[str], fits: Collection[Fit] = ()) -> list[Fit]:
    """`fits` and those of the models that can take this tape, best first."""
    fits, refusals = list(fits), []
    for name in names:
        try:
            fits.append(fit_model(tape, name))
        except InputError as refusal:
            refusals.append(refusal)
    if not fits:
        raise refusals[0]
    return sorted(fits, key=lambda fit: -fit.log_evidence)


def _sample(tape: Tape) -> Tape:
    change = np.quantile(np.abs(np.diff(tape.price)), 0.9) / tape.tick
    piece = max(int(PIECE / max(change / LARGE_CHANGE, 1) ** 2), SHORTEST_PIECE)
    if len(tape) <= 3 * SAMPLE_PIECES * piece:
        return tape
    return tape_rows(tape, even_stretches(len(tape), SAMPLE_PIECES, piece).ravel())


def _score(fit: Fit) -> float:
    return fit.log_likelihood / np.count_nonzero(~fit.tape.opens)


def _verdict(best: Fit, second: Fit, where: str) -> str:
    margin = best.log_evidence - second.log_evidence
    doubt = ", which is weak evidence" if margin < WEAK else ""
    return f"on {where} its log Bayes factor over {second.model.name} is {margin:,.1f}{doubt}"


def _because(fit: Fit, reason: str) -> Fit:
    others = " or ".join(name for name in MODELS if name != fit.model.name)
    remark = f"Chose the {fit.model.name} model: {reason}. Set the model to {others} for its estimates."
    return dataclasses.replace(fit, remarks=(remark, *fit.remarks))
