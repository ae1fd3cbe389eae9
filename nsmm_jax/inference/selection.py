"""The choice of a model for `model="auto"`."""

from collections.abc import Callable

from nsmm_jax.data import Tape
from nsmm_jax.inference.result import Fit
from nsmm_jax.models import MODELS


def select(tape: Tape, fit_model: Callable[[Tape, str], Fit]) -> Fit:
    """The fit with the highest evidence."""
    return max((fit_model(tape, name) for name in MODELS), key=lambda fit: fit.log_evidence)
