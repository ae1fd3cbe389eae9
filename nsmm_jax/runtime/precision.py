"""Double precision for the length of a call, without touching JAX's global setting."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

from nsmm_jax.runtime.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


def float64(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` with 64-bit JAX types. It must return NumPy or pandas, which keep them."""

    @functools.wraps(function)
    def in_float64(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return in_float64


def require_float64(name: str) -> None:
    """For pure functions, which cannot switch precision safely inside a caller's trace."""
    if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        raise InputError(
            f"{name} needs 64-bit floats: call it, and any jit, vmap or grad around it, inside "
            "`with jax.enable_x64(True):`."
        )
