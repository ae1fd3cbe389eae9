"""Double precision, on the CPU, for the length of a call, without touching JAX's global settings."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import jax

from nsmm_jax.runtime.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_accelerator: ContextVar[Any] = ContextVar("accelerator", default=None)


def float64(function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` with 64-bit JAX types. It must return NumPy or pandas, which keep them.

    It runs on the CPU, since loops over small arrays crawl on a GPU. Work that suits one asks for the
    `accelerator`.
    """

    @functools.wraps(function)
    def in_float64(*args: P.args, **kwargs: P.kwargs) -> R:
        before = _accelerator.set(accelerator())
        try:
            with jax.enable_x64(True), jax.default_device("cpu"):
                return function(*args, **kwargs)
        finally:
            _accelerator.reset(before)

    return in_float64


def accelerator() -> Any:
    """The device that the user named with `jax.default_device`, or None if that is none or a CPU."""
    named = jax.config.jax_default_device  # type: ignore[attr-defined]
    if named is None or getattr(named, "platform", named) == "cpu":
        return _accelerator.get()
    return jax.local_devices(backend=named)[0] if isinstance(named, str) else named


def require_float64(name: str) -> None:
    """For pure functions, which cannot switch precision safely inside a caller's trace."""
    if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
        raise InputError(
            f"{name} needs 64-bit floats: call it, and any jit, vmap or grad around it, inside "
            "`with jax.enable_x64(True):`."
        )
