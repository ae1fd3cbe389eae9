"""Loops over small arrays, compiled to plain machine loops."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

# For the outermost `jit` only.
WIDE_VECTORS = {
    "xla_cpu_prefer_vector_width": 512,  # processors without AVX-512 ignore it
    # Our own threads fill the cores, and XLA makes no single kernel of code that it has shared among them.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ask XLA's CPU backend to compile `function`, loops and all, as a single native function.

    Otherwise it dispatches each operation in a loop's body separately, which costs many times the
    arithmetic. The hint changes no result. `function` takes a static argument and then arrays, among
    them an integer that its loops count to. It may not sort, scatter, multiply matrices or close over
    a traced array, and `vmap` must reach it only through `sequential_vmap`.
    """

    @functools.partial(jax.jit, static_argnums=0)
    @functools.wraps(function)
    def kernel(static: Hashable, *arrays: Any) -> Any:
        # XLA aborts if such a kernel has an unused argument, so the integers are made to use them all.
        touched = sum(jnp.ravel(leaf)[0].astype(float) for leaf in jax.tree.leaves(arrays) if leaf.size)
        never = jnp.square(touched) < -1
        used = jax.tree.map(
            lambda leaf: leaf + never if leaf.dtype.kind == "i" and not leaf.ndim else leaf, arrays
        )
        return function(static, *used)

    @functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
    @functools.wraps(function)
    def hinted(static: Hashable, *arrays: Any) -> Any:
        # A constant would be folded into the kernel and leave its argument unused.
        results = kernel(static, *lax.optimization_barrier(arrays))
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    hinted.defjvp(lambda static, *pairs: jax.jvp(functools.partial(function, static), *pairs))
    return hinted


def read(array: Array, start: Array | int, size: int, axis: int = 0) -> Array:
    """`size` entries from a start known to be in bounds."""
    return lax.dynamic_slice_in_dim(array, start, size, axis, allow_negative_indices=False)


def write(array: Array, entries: Array, start: Array | int, axis: int = 0) -> Array:
    """`array` with `entries` in place from a start known to be in bounds."""
    return lax.dynamic_update_slice_in_dim(array, entries, start, axis, allow_negative_indices=False)


def row(tree: Any, index: Array | int) -> Any:
    """One row of every array in `tree`."""
    return jax.tree.map(lambda array: read(array, index, 1)[0], tree)


def with_row(tree: Any, entries: Any, index: Array | int) -> Any:
    """`tree` with one row of every array replaced."""
    return jax.tree.map(lambda array, entry: write(array, entry[None], index), tree, entries)


def log(x: Array) -> Array:
    """The logarithm of positive numbers to 1e-14. XLA's own takes one float64 at a time."""
    fraction, exponent = jnp.frexp(x)
    rough = jnp.log(fraction.astype(jnp.float32)).astype(x.dtype)
    return rough + (fraction * jnp.exp(-rough) - 1) + exponent * math.log(2)


def exp_of_negative(x: Array) -> Array:
    """exp(x) for x ≤ 0, to 1e-11, in a third of the instructions of XLA's own."""
    # Adding this leaves the nearest whole number, plus the exponent's bias, in the low bits.
    magic = 1.5 * 2**52 + 1023
    shifted = lax.stop_gradient(x / math.log(2) + magic)
    bits = lax.bitcast_convert_type(shifted, jnp.int64)
    whole = (bits - np.float64(magic).view(np.int64)).astype(float)
    rest, series = x - whole * math.log(2), jnp.zeros(())
    for order in range(9, -1, -1):
        series = series * rest + 1 / math.factorial(order)
    return jnp.where(x > -700, series * lax.bitcast_convert_type(bits << 52, jnp.float64), 0.0)
