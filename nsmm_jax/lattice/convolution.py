"""Moving mass from one window to the next: most of the filter's arithmetic.

Arrays are [..., cell, node], so that one vector instruction serves every node. Loops run only over
the cells and taps that this trade needs. A direct sum keeps remote tails exact; an FFT would not.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.lattice.kernel import Kernel
from nsmm_jax.lattice.window import CHUNK, Window, is_probe
from nsmm_jax.runtime.native import read, write

GROUP = 12  # taps applied at once; with 8, the compiler stops using vector instructions
PAD = 2 * CHUNK  # zeros on each side of a window's mass


class Band(NamedTuple):
    """Tap i carries mass from source cell j + `first` + i to target cell j, counted in each window."""

    taps: Array  # [anchor, tap, node]
    first: Array
    groups: Array


def empty_mass(regimes: int, capacity: int, nodes: int) -> Array:
    return jnp.zeros((regimes, capacity + 2 * PAD, nodes))


def empty_taps(anchors: int, capacity: int, nodes: int) -> Array:
    return jnp.zeros((anchors, 2 * capacity + GROUP, nodes))


def longest_step(groups: Array, probe_reach: Array, nodes: int) -> Array:
    """[node]: the kernel is cut off at this many cells."""
    half = groups * (GROUP // 2)
    return jnp.minimum(half, jnp.where(is_probe(nodes), probe_reach, half))


def fill_band(
    taps: Array, kernel: Kernel, groups: Array, probe_reach: Array, source: Window, target: Window
) -> Band:
    """The middle `groups` of the kernel's taps, or as many of them as join the two windows."""
    shift, half = target.origin - source.origin, groups * (GROUP // 2)
    longest = longest_step(groups, probe_reach, taps.shape[-1])
    first = jnp.maximum(shift - half + 1, 1 - target.chunks * CHUNK)
    last = jnp.minimum(shift + half - 1, source.chunks * CHUNK - 1)
    groups = jnp.minimum(groups, lax.div(jnp.maximum(last - first + GROUP, 0), GROUP))
    kernel = Kernel(*(part[:, None] for part in kernel))

    def fill(group: Array, taps: Array) -> Array:
        step = (shift - first - group * GROUP) - np.arange(float(GROUP))[:, None]
        return write(taps, jnp.where(jnp.abs(step) < longest, kernel(step), 0.0), group * GROUP, axis=1)

    return Band(lax.fori_loop(0, groups, fill, taps), first, groups)


def convolve(mass: Array, band: Band, anchor: int, source: Window, chunk: Array, total: Array) -> Array:
    """`total` [regime, CHUNK, node] plus what reaches one chunk of the target from `mass`."""
    start = chunk * CHUNK + band.first

    def add_group(group: Array, total: Array) -> Array:
        taps = lax.dynamic_slice(band.taps, (anchor, group * GROUP, 0), (1, GROUP, mass.shape[-1]))[0]
        cells = read(mass, PAD + start + group * GROUP, CHUNK + GROUP - 1, axis=1)
        terms = [taps[i] * cells[:, i : i + CHUNK] for i in range(GROUP)]
        # Two sums, so that each addition need not wait for the one before.
        return sum(terms[::2], total) + sum(terms[3::2], terms[1])

    # Groups that would read nothing but zeros are skipped.
    begin = lax.div(jnp.maximum(1 - CHUNK - start, 0), GROUP)
    end = jnp.minimum(lax.div(source.chunks * CHUNK - start + GROUP - 1, GROUP), band.groups)
    return lax.fori_loop(begin, end, add_group, total)


def copy_chunks(into: Array, at: Array | int, mass: Array, start: Array | int, chunks: Array) -> Array:
    """`into` with `chunks` of `mass`, from cell `start` on, put in place from cell `at` on."""

    def copy(chunk: Array, into: Array) -> Array:
        return write(into, read(mass, start + chunk * CHUNK, CHUNK, axis=1), at + chunk * CHUNK, axis=1)

    return lax.fori_loop(0, chunks, copy, into)


def end_with_zeros(mass: Array, window: Window) -> Array:
    return write(mass, jnp.zeros_like(mass[:, : CHUNK + GROUP]), PAD + window.chunks * CHUNK, axis=1)
