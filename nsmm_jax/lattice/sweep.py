"""Pages in turn over a run of trades: forwards, then backwards for the scores or the smoother."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.lattice.filter import Reading
from nsmm_jax.lattice.laws import Lattice
from nsmm_jax.lattice.page import Page, Request, State, blank_tables, count_kernels, filter_page, no_state
from nsmm_jax.lattice.recursion import Tables
from nsmm_jax.models.base import Trades
from nsmm_jax.runtime.native import tuned_jit

PAGE = 2560  # trades
LOOK_AHEAD = 128  # trades at the end of a page that only guide its windows, if more follow
STRETCHES = 512  # the most on a page


class Form(NamedTuple):
    """What compiled code depends on. Arguments travel as a few arrays, since each one slows a call."""

    lattice: Lattice
    parameters: tuple[str, ...]
    columns: tuple[tuple[str, bool], ...]  # each one's name, and whether it is true or false


class Result(NamedTuple):
    """One page. Past `size` trades, its arrays hold nothing of use."""

    size: Any
    state: State
    earlier: Array
    sums: Array  # [stretch from the page's first, field of Reading and then parameter]
    readings: Array  # [filtered or smoothed, field of Reading, trade]
    edge: Array  # [trade]
    windows: Array  # [origin or rows, trade]


def as_columns(trades: Trades) -> tuple[tuple[tuple[str, bool], ...], np.ndarray]:
    """The columns' part of a `Form`, and their values [column, trade], with a spare page at the end."""
    size = len(trades["price"])
    values = np.empty((len(trades), size + PAGE))
    for into, column in zip(values, trades.values(), strict=True):
        into[:size], into[size:] = column, column[-1]
    return tuple((name, column.dtype == bool) for name, column in trades.items()), values


def sweep(
    form: Form, node: np.ndarray, columns: np.ndarray, size: int, request: Request, state: State | None = None
) -> Iterator[tuple[int, Result, Tables]]:
    """Each page's first trade, result and tables, for `size` trades. Pages come last first if need be.

    The tables last only until the next page is asked for.
    """
    blank, start, waiting = _no_state(form.lattice), 0, []
    counts = columns[[name for name, _ in form.columns].index("counts")]
    with _borrowed_tables(form) as held:

        def page(start: int, count: int, state: State, later: Array, request: Request) -> Result:
            follows = counts[start + count] * (start + count < size)
            request = request._replace(known=min(size - start, PAGE), size=count, counts_next=follows)
            rows, settings = columns[:, start : start + PAGE], np.array(request, float)
            result, held[0] = _page(form, node, rows, settings, state, later, held[0])
            return result._replace(size=int(np.asarray(result.size)))

        state, backwards = state or blank, request.score or request.smooth
        while start < size:
            ends = size - start <= PAGE
            asked = request if ends else request._replace(score=False, smooth=False)
            result = page(start, size - start if ends else PAGE - LOOK_AHEAD, state, blank.mass, asked)
            if backwards and start + result.size < size:
                waiting.append((start, result.size, state))
            else:
                yield start, result, held[0]
            start, state = start + result.size, result.state
        for start, count, state in reversed(waiting):
            result = page(start, count, state, result.earlier, request)
            yield start, result, held[0]


@functools.partial(tuned_jit, static_argnums=0, donate_argnums=6)
def _page(
    form: Form, node: Array, columns: Array, settings: Array, state: State, later: Array, tables: Tables
) -> tuple[Result, Tables]:
    params, trades = _unpacked(form, node, columns)
    asked = Request(*settings)
    counts = {name: getattr(asked, name).astype(np.int32) for name in ("known", "size")}
    flags = {name: getattr(asked, name) > 0 for name in ("read", "score", "smooth", "hindsight")}
    page, tables = filter_page(
        form.lattice, params, trades, asked._replace(**counts, **flags), state, later, tables
    )

    # A day's first price is given, not predicted. A tilt still weighs its cost.
    log_likelihood = jnp.where(trades["opens"] & (asked.tilt == 0), 0.0, page.log_likelihood)
    readings = _readings(page, log_likelihood)
    rows = jnp.concatenate([jnp.where(trades["kept"], readings[0], 0.0).T, page.scores], axis=1)
    stretch = jnp.where(np.arange(PAGE) < page.size, trades["stretch"] - trades["stretch"][0], STRETCHES)
    sums = jax.ops.segment_sum(rows, stretch.astype(np.int32), STRETCHES)
    return Result(page.size, page.state, page.earlier, sums, readings, page.edge, page.windows), tables


def _unpacked(form: Form, node: Any, columns: Any) -> tuple[dict[str, Array], Trades]:
    trades = {name: row > 0 if flag else row for (name, flag), row in zip(form.columns, columns, strict=True)}
    return dict(zip(form.parameters, node, strict=True)), trades


def _readings(page: Page, log_likelihood: Array) -> Array:
    total, *moments = jnp.stack([page.filtered.T, page.smoothed.T], axis=1)
    offset, square, spread, buy = (moment / jnp.maximum(total, 1e-300) for moment in moments)
    reading = Reading(
        log_likelihood,
        1.0 * page.lost,
        offset,
        jnp.maximum(square - offset**2, 0.0),
        spread,
        jnp.maximum(4 * square - spread**2, 0.0),
        2 * jnp.abs(offset),
        buy,
    )
    return jnp.stack(jnp.broadcast_arrays(*reading), axis=1)


_no_state = functools.cache(no_state)
_idle_tables: dict[tuple[int, int], list[Tables]] = defaultdict(list)


@functools.cache
def _kernels(form: Form) -> int:
    node, columns = np.zeros(len(form.parameters)), np.zeros((len(form.columns), 1))
    return count_kernels(form.lattice, *_unpacked(form, node, columns))


@contextlib.contextmanager
def _borrowed_tables(form: Form) -> Iterator[list[Tables]]:
    """Tables are used again and again: allocating them would cost as much as filling them."""
    idle = _idle_tables[form.lattice.regimes, _kernels(form)]
    try:
        held = [idle.pop()]
    except IndexError:
        held = [blank_tables(form.lattice, _kernels(form))]
    yield held
    idle.append(held[0])
