"""Loops over small arrays, compiled to plain machine loops."""

import functools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.experimental.xla_metadata import set_xla_metadata

TUNING: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,  # processors without AVX-512 ignore it
    # Our own threads fill the cores, and XLA makes no single kernel of code that it has shared among them.
    # The second pass would remove the barriers that `stored` relies on.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,cse_barrier_expander",
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    # The library that XLA would call for sums is slower on our small arrays than its own code.
    "xla_cpu_experimental_ynn_fusion_type": "",
}


@functools.cache
def compiler_options() -> dict[str, Any]:
    """Those of TUNING that this JAX knows. They change only the speed, and any other would be fatal."""
    return TUNING if _are_known(TUNING) else {name: x for name, x in TUNING.items() if _are_known({name: x})}


def _are_known(options: dict[str, Any]) -> bool:
    try:
        jax.jit(lambda: 0).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        return False
    return True


def tuned_jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit` with `compiler_options`. It cannot be called from inside another `jit`."""
    compiled = functools.cache(lambda: jax.jit(function, compiler_options=compiler_options(), **options))
    return functools.wraps(function)(lambda *arguments, **named: compiled()(*arguments, **named))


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


def stored(arrays: Any) -> Any:
    """The same arrays, worked out once and kept in memory, and likewise their derivatives.

    Otherwise XLA may work them out again for each use, or a number at a time inside a sum or a lookup.
    """
    return jax.tree.map(lax.optimization_barrier, arrays)


def read(array: Array, start: Array | int, size: int, axis: int = 0) -> Array:
    """`size` entries from a start known to be in bounds."""
    return lax.dynamic_slice_in_dim(array, start, size, axis, allow_negative_indices=False)


def write(array: Array, entries: Array, start: Array | int, axis: int = 0) -> Array:
    """`array` with `entries` in place from a start known to be in bounds."""
    return lax.dynamic_update_slice_in_dim(array, entries, start, axis, allow_negative_indices=False)


def added(terms: Iterable[Array]) -> Array:
    """The sum of a few arrays, written out so that XLA can fuse it with its neighbours."""
    return functools.reduce(jnp.add, terms)


def look_up(array: Array, index: Array) -> Array:
    """Entries along the last axis, at indices known to be in bounds."""
    return array.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def row(tree: Any, index: Array | int) -> Any:
    """One row of every array in `tree`."""
    return jax.tree.map(lambda array: read(array, index, 1)[0], tree)


def with_row(tree: Any, entries: Any, index: Array | int) -> Any:
    """`tree` with one row of every array replaced."""
    return jax.tree.map(lambda array, entry: write(array, entry[None], index), tree, entries)


def entrywise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Quicker derivatives for a `function` of a few arrays that works entry by entry, as they broadcast.

    Reverse mode would sum over the entries once for each use of a smaller argument. This sums once.
    """
    wrapped = jax.custom_jvp(function)

    def slopes(primals: tuple, tangents: tuple) -> tuple:
        results = function(*primals)
        changes = jax.tree.map(jnp.zeros_like, results)
        for k, tangent in enumerate(tangents):
            if not isinstance(tangent, SymbolicZero):
                along = lambda at, k=k: function(*primals[:k], at, *primals[k + 1 :])  # noqa: E731
                results, slope = jax.jvp(along, (primals[k],), (jnp.ones_like(primals[k]),))
                changes = jax.tree.map(lambda total, each, by=tangent: total + each * by, changes, slope)
        return results, changes

    wrapped.defjvp(slopes, symbolic_zeros=True)
    return wrapped


@jax.custom_jvp
def log(x: Array) -> Array:
    """The logarithm of positive numbers to 1e-14. XLA's own takes one float64 at a time."""
    bits = lax.bitcast_convert_type(jnp.asarray(x, float), jnp.int64)
    exponent = (bits - np.float64(math.sqrt(0.5)).view(np.int64)) >> 52
    fraction = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64)  # from √½ to √2
    ratio, series = (fraction - 1) / (fraction + 1), jnp.zeros(())
    for order in range(17, 0, -2):
        series = series * (ratio * ratio) + 2 / order
    return jnp.where((x > 0) & (x < np.inf), series * ratio + exponent * math.log(2), (x - 1) * np.inf)


log.defjvps(lambda tangent, _, x: tangent / x)


@jax.custom_jvp
def exp_of_negative(x: Array) -> Array:
    """exp(x) for x ≤ 0, to 1e-11, in a third of the instructions of XLA's own."""
    # Adding this leaves the nearest whole number, plus the exponent's bias, in the low bits.
    magic = 1.5 * 2**52 + 1023
    shifted = x / math.log(2) + magic
    bits = lax.bitcast_convert_type(shifted, jnp.int64)
    whole = (bits - np.float64(magic).view(np.int64)).astype(float)
    rest, series = x - whole * math.log(2), jnp.zeros(())
    for order in range(9, -1, -1):
        series = series * rest + 1 / math.factorial(order)
    return jnp.where(x > -700, series * lax.bitcast_convert_type(bits << 52, jnp.float64), 0.0)


exp_of_negative.defjvps(lambda tangent, result, _: tangent * result)
