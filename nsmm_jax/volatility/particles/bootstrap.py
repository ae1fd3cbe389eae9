"""The bootstrap particle filter, for several runs at once.

Each day the particles move by the model's law and are weighted by the observation's density. The
weighted mean of that density estimates p(y_n | y_1..n−1), and the product over days is unbiased for the
likelihood. Particles are resampled, systematically, only when the weights have grown uneven.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.native import row, tuned_jit, with_row
from nsmm_jax.runtime.precision import accelerator
from nsmm_jax.runtime.progress import progress
from nsmm_jax.runtime.threads import map_batches
from nsmm_jax.volatility.particles.noise import Draws, draw
from nsmm_jax.volatility.particles.state_space import Params, State, StateSpaceModel

RESAMPLE_BELOW = 0.9  # of the particles, in effective sample size
RUNS_TOGETHER = 4
BLOCK_PARTICLE_DAYS = 2**22
ACCELERATOR_PARTICLES = 2**21  # at once
MOST_PARTICLES = 1_000_000
MOST_PARTICLES_IN_ALL = 50_000_000
MOST_DAYS_IN_ALL = 20_000_000


class Cloud(NamedTuple):
    state: State  # (particles,) each
    log_weights: Array  # (particles,); the weights average one


class Day(NamedTuple):
    log_density: Any  # log p(y_n | y_1..n−1); zero on a missing day, −inf if no particle could give y_n
    ess: Any  # effective sample size
    moments: dict[str, Any]  # the mean and sd of what the model tracks, given y_1..n


def require_room(particles: int, runs: int) -> None:
    require_count("particles", particles, 2, MOST_PARTICLES)
    if particles * runs > MOST_PARTICLES_IN_ALL:
        raise InputError(
            f"{runs:,} runs of {particles:,} particles pass the limit of {MOST_PARTICLES_IN_ALL:,}."
        )


def run_filters(
    model: StateSpaceModel,
    observations: np.ndarray,
    params: Params,
    streams: np.ndarray,
    particles: int,
    track: bool = False,
    label: str | None = None,
) -> tuple[Cloud, Day]:
    """A filter for each stream. Every array in `params` and in the results has a first axis of runs.

    Runs are grouped under `vmap`, the groups go to threads, and days are taken in blocks.
    """
    runs = len(streams)
    require_room(particles, runs)
    if runs * len(observations) > MOST_DAYS_IN_ALL:
        raise InputError(f"{runs:,} runs pass the limit of {MOST_DAYS_IN_ALL:,} days in all. Use fewer runs.")
    width, work = RUNS_TOGETHER if runs > RUNS_TOGETHER else 1, BLOCK_PARTICLE_DAYS
    if accelerator():
        width, work = min(runs, max(ACCELERATOR_PARTICLES // particles, 1)), 256 * ACCELERATOR_PARTICLES
    groups = np.resize(np.arange(runs), (-(-runs // width), width))
    block = int(np.clip(work // (particles * width), 1, 512))
    gap = np.full((block, *observations.shape[1:]), np.nan)
    series = np.concatenate([gap[:1], observations, gap]).astype(model.dtype)

    def begin(group: np.ndarray) -> tuple[Cloud, Params, np.ndarray]:
        own = jax.device_put(jax.tree.map(lambda value: np.asarray(value, model.dtype)[group], params))
        return _begin(model, particles, own, streams[group]), own, streams[group]

    def proceed(start: int, group: tuple[Cloud, Params, np.ndarray]) -> tuple[tuple, Day]:
        count = min(block, len(observations) - start)
        cloud, days = _advance(model, track, *group, series[start : start + block + 1], start, count)
        return (cloud, *group[1:]), jax.tree.map(lambda part: np.asarray(part)[:, :count], days)

    running, blocks = [begin(group) for group in groups], []
    for start in progress(range(0, len(observations), block), label):
        running, days = map(list, zip(*map_batches(functools.partial(proceed, start), running), strict=True))
        blocks.append(_joined(days, 0))
    results = _joined([cloud for cloud, *_ in running], 0), _joined(blocks, 1)
    return jax.tree.map(lambda part: part[:runs], results)


def _joined(trees: list[Any], axis: int) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *trees)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _begin(model: StateSpaceModel, particles: int, params: Params, streams: Array) -> Cloud:
    def begin(params: Params, stream: Array) -> Cloud:
        noise = draw(stream, 0, model.shocks, particles, model.dtype).mirrored(particles).noise(particles)
        state = _per_particle(model, model.initial(params, noise), particles)
        return Cloud(state, jnp.zeros(particles, model.dtype))

    return jax.vmap(begin)(params, streams)


@functools.partial(tuned_jit, static_argnums=(0, 1))
def _advance(
    model: StateSpaceModel,
    track: bool,
    clouds: Cloud,
    params: Params,
    streams: Array,
    series: Array,
    start: Array,
    count: Array,
) -> tuple[Cloud, Day]:
    """`count` days of a block. `series` begins with the day before it."""

    def advance(cloud: Cloud, params: Params, stream: Array) -> tuple[Cloud, Day]:
        block, particles = len(series) - 1, len(cloud.log_weights)

        def draws(index: Array | int) -> Draws:
            return draw(stream, start + 1 + index, model.shocks, particles, model.dtype)

        # Draws are made early and carried, or XLA would fuse them into the model and not vectorise it.
        def one_day(index: Array, carried: tuple) -> tuple[Cloud, Day, Draws, Draws]:
            cloud, days, today, tomorrow = carried
            cloud, day = _step(model, track, cloud, params, today, row(series, index), row(series, index + 1))
            return cloud, with_row(days, day, index), tomorrow.mirrored(particles), draws(index + 2)

        names = model.tracked(cloud.state) if track else {}
        blank = Day(jnp.zeros(block), jnp.zeros(block), {name: jnp.zeros((block, 2)) for name in names})
        return jax.lax.fori_loop(0, count, one_day, (cloud, blank, draws(0).mirrored(particles), draws(1)))[
            :2
        ]

    return jax.vmap(advance, axis_name="runs")(clouds, params, streams)


def _step(
    model: StateSpaceModel, track: bool, cloud: Cloud, params: Params, draws: Draws, previous: Array, y: Array
) -> tuple[Cloud, Day]:
    particles = len(cloud.log_weights)
    state = _per_particle(model, model.step(cloud.state, params, previous, draws.noise(particles)), particles)
    log_densities = jnp.where(jnp.isnan(y).all(), 0.0, model.log_density(y, state, params)).astype(
        model.dtype
    )
    log_weights = cloud.log_weights + jnp.where(jnp.isnan(log_densities), -jnp.inf, log_densities)
    top = _reduce(jnp.maximum, log_weights)
    # When every particle fails, the day counts as −inf and the run goes on with equal weights.
    log_weights = jnp.where(jnp.isfinite(top), log_weights - top, 0.0)
    weights = jnp.exp(log_weights)
    total = _reduce(jnp.add, weights)
    ess, log_mean = total**2 / (weights @ weights), jnp.log(total / particles)

    def moments(values: Array) -> Array:
        mean = weights @ jnp.where(weights > 0, values, 0) / total
        variance = weights @ jnp.where(weights > 0, values - mean, 0) ** 2 / total
        return jnp.stack([mean, jnp.sqrt(variance)]).astype(float)

    tracked = {name: moments(values) for name, values in model.tracked(state).items()} if track else {}
    # A group resamples together: with a choice for each run, `vmap` would compute both branches daily.
    cloud = jax.lax.cond(
        jax.lax.pmin(ess, "runs") < RESAMPLE_BELOW * particles,
        lambda: Cloud(_take(state, systematic_resample(weights, draws.offset)), jnp.zeros_like(weights)),
        lambda: Cloud(state, log_weights - log_mean),
    )
    return cloud, Day(top.astype(float) + log_mean, ess.astype(float), tracked)


def systematic_resample(weights: Array, offset: Array) -> Array:
    """Each new particle's parent: the first whose running weight passes (i + offset) / particles."""
    running = jnp.cumsum(weights.astype(float))
    points_passed = jnp.ceil(running[:-1] * (len(weights) / running[-1]) - offset).astype(jnp.int32)
    return jnp.cumsum(
        jnp.zeros(len(weights), jnp.int32).at[points_passed].add(1, mode="drop"), dtype=jnp.int32
    )


def _reduce(combine: Any, values: Array) -> Array:
    """Row by row first, which XLA vectorises."""
    return combine.reduce(functools.reduce(combine, values.reshape(math.gcd(len(values), 8), -1)))


def _take(state: State, parents: Array) -> State:
    return jax.tree.map(lambda values: values.at[parents].get(mode="promise_in_bounds"), state)


def _per_particle(model: StateSpaceModel, state: State, particles: int) -> State:
    return jax.tree.map(lambda values: jnp.broadcast_to(values, (particles,)).astype(model.dtype), state)
