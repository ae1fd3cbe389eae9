"""A NumPyro kernel for models that hold the value's path: NUTS within Gibbs, with joint moves."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_median
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import constrain_fn, potential_energy

from nsmm_jax.runtime.errors import InputError
from nsmm_jax.samplers.numpyro_model import PATH, PRICES
from nsmm_jax.samplers.path.model import Law
from nsmm_jax.samplers.path.moves import follow, redraw, shift
from nsmm_jax.samplers.path.nuts import Tuning, nuts_step

Sites = dict[str, Array]


class PathState(NamedTuple):
    z: Sites  # unconstrained, with the path
    diverging: Array
    tuning: Tuning
    stretchers: Array  # which coordinates change the variance of the path's steps
    rng_key: Array


class Program(NamedTuple):
    """A NumPyro model with its arguments."""

    model: Callable[..., None]
    args: tuple
    kwargs: dict[str, Any]

    def trace(self, z: Sites) -> dict[str, Any]:
        return handlers.trace(handlers.substitute(self.model, constrain_fn(*self, z))).get_trace(
            *self.args, **self.kwargs
        )

    def law(self, z: Sites) -> Law:
        return self.trace(z)[PATH]["fn"].law

    def energy(self, path: Array, z: Sites) -> Array:
        return potential_energy(*self, z | {PATH: path})


class PathNUTS(MCMCKernel):
    """The kernel for `path_model`, or any model that ends with `observe_path`. Pass it to NumPyro's `MCMC`.

    A step moves the path `shifts` times through pools and once by bridges, moves parameters and path
    together `stretches` times, then takes a NUTS step in every other site.
    """

    sample_field = "z"
    default_fields = ("z", "diverging")

    def __init__(self, model: Callable[..., None], shifts: int = 3, stretches: int = 4) -> None:
        self.model, self.shifts, self.stretches = model, shifts, stretches

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: Sites | None,
        model_args: tuple,
        model_kwargs: dict,
    ) -> PathState:
        if jax.random.key_data(rng_key).ndim > 1:
            raise InputError('PathNUTS takes chains one by one. Use chain_method="sequential" or "parallel".')
        program = Program(self.model, model_args, model_kwargs or {})
        # Run operation by operation, this would take longer to compile than the sampler itself.
        return jax.jit(functools.partial(_first_state, program, num_warmup))(rng_key, init_params or {})

    def sample(self, state: PathState, model_args: tuple, model_kwargs: dict) -> PathState:
        program = Program(self.model, model_args, model_kwargs or {})
        keys = jax.random.split(state.rng_key, 4)
        law, size = program.law(state.z), len(state.z[PATH]) + 1
        # Single precision is twice as quick to draw, and as good once it is kept off zero.
        normal = jax.random.normal(keys[0], (size,), jnp.float32).astype(float)
        shape = (self.shifts + self.stretches + 2, 3, size)
        uniform = jax.random.uniform(keys[1], shape, jnp.float32).astype(float) + 2.0**-24
        for_shifts, (for_bridges,), for_stretches = jnp.split(uniform, [self.shifts, self.shifts + 1])
        path = lax.scan(lambda path, draws: (shift(law, path, draws), None), state.z[PATH], for_shifts)[0]
        path = redraw(law, path, normal, for_bridges)
        flat, unravel = ravel_pytree(_without_path(state.z))
        flat, path = _stretch(program, law, flat, unravel, path, state.stretchers, for_stretches)
        flat, diverging, tuning = nuts_step(
            lambda at: program.energy(path, unravel(at)), flat, state.tuning, keys[2]
        )
        return PathState(unravel(flat) | {PATH: path}, diverging, tuning, state.stretchers, keys[3])

    def postprocess_fn(self, model_args: tuple, model_kwargs: dict) -> Callable[[Sites], Sites]:
        return functools.partial(
            constrain_fn, self.model, model_args, model_kwargs, return_deterministic=True
        )


def _first_state(program: Program, warmup: int, key: Array, given: Sites) -> PathState:
    start_key, next_key = jax.random.split(key)
    z = starting_point(program, start_key, given)
    _require_usable(program, z)
    flat, unravel = ravel_pytree(_without_path(z))
    slopes = jax.jacfwd(lambda at: program.law(z | unravel(at)).move.variance)(flat)
    state = PathState(
        z, jnp.array(False), Tuning.first(len(flat), warmup), jnp.any(slopes != 0, axis=0), next_key
    )
    return strongly_typed(state)


def strongly_typed(state: Any) -> Any:
    """Weak types would change at the first step, and have everything compiled again."""

    def strong(leaf: Array) -> Array:
        is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return leaf if is_key else jnp.asarray(leaf).astype(leaf.dtype)

    return jax.tree.map(strong, state)


def starting_point(program: Program, key: Array, given: Sites) -> Sites:
    """Every latent site, unconstrained: as `given`, or at its own `start`, or at its prior's median."""

    def start(site: dict[str, Any]) -> Array | None:
        if not _is_latent(site) or site["name"] == PATH:
            return None
        if site["name"] in given:
            return biject_to(site["fn"].support)(given[site["name"]])
        return jnp.asarray(site["infer"]["start"]) if "start" in site["infer"] else init_to_median(site)

    started = handlers.substitute(handlers.seed(program.model, key), substitute_fn=start)
    sites = handlers.trace(started).get_trace(*program.args, **program.kwargs).values()
    return {
        site["name"]: biject_to(site["fn"].support).inv(site["value"]).astype(float)
        for site in sites
        if _is_latent(site)
    }


def _is_latent(site: dict[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _without_path(z: Sites) -> Sites:
    return {name: value for name, value in z.items() if name != PATH}


def _require_usable(program: Program, z: Sites) -> None:
    """The path's moves know only its prior and the prices, so nothing else may depend on it."""
    if PATH not in z:
        raise InputError("PathNUTS needs a model that calls observe_path. For any other, use NumPyro's NUTS.")
    if len(z[PATH]) < 3 or len(z) < 2:
        raise InputError("PathNUTS needs at least 3 trades and a free parameter.")
    sites = program.trace(z)
    later = list(sites)[list(sites).index(PATH) + 1 :]
    if names := [name for name in later if sites[name]["type"] == "sample" and name != PRICES]:
        raise InputError(f"Sample {', '.join(names)} before observe_path: no site may depend on the path.")


def _stretch(
    program: Program,
    law: Law,
    flat: Array,
    unravel: Callable[[Array], Sites],
    path: Array,
    stretchers: Array,
    uniform: Array,
) -> tuple[Array, Array]:
    """Random-walk moves in one coordinate at a time, each taking the path's bridges along."""
    places = jnp.cumsum(stretchers) * stretchers

    def move(carry: tuple, row: tuple[Array, Array]) -> tuple[tuple, None]:
        (flat, path, (move, noise), energy), (really, draws) = carry, row
        which, side, length, luck = draws[0, :4]
        step = really * jnp.sign(side - 0.5) * 0.05 * 20**length
        tried = flat + step * (places == 1 + jnp.floor(which * stretchers.sum()))
        new = program.law(unravel(tried) | {PATH: path})
        moved, log_jacobian = follow(law._replace(move=move, noise_variance=noise), new, path, draws[1:])
        new_energy = program.energy(moved, unravel(tried))
        take = jnp.log(luck) < energy - new_energy + log_jacobian
        proposal = tried, moved, (new.move, new.noise_variance), new_energy
        return jax.tree.map(functools.partial(jnp.where, take), proposal, carry), None

    # The first move goes nowhere and only finds the energy, which saves compiling that twice.
    start = flat, path, (law.move, law.noise_variance), jnp.inf
    return lax.scan(move, start, (jnp.arange(len(uniform)) > 0, uniform))[0][:2]
