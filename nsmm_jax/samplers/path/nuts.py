"""NumPyro's NUTS, for parameters whose density changes between steps because the path has moved.

Its usual adaptation would not do. It scales steps by the parameters' spread, but given the path they
are known many times better than that, and by a factor that varies. Here the scale is the mean square
of the gradient, which estimates the curvature given the path. That mean runs on after the warm-up,
with weights that vanish, and each later divergence shortens the step. So a chain that reaches a tighter
region only later does not keep diverging there.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.hmc_util import (
    IntegratorState,
    build_tree,
    dual_averaging,
    euclidean_kinetic_energy,
    velocity_verlet,
)

ACCEPTANCE, MOST_DEPTH, CAUTION = 0.88, 6, 0.85
FIRST_INFORMATION, SHORTEST_MEMORY = 100.0, 20  # the latter in steps
start_averaging, average_step_size = dual_averaging()


class Tuning(NamedTuple):
    steps: Array  # taken so far
    warmup: Array
    information: Array  # [coordinate], the mass
    averaging: tuple  # of the log step size
    divergences: Array  # since the warm-up

    @classmethod
    def first(cls, size: int, warmup: int) -> "Tuning":
        none, averaging = jnp.array(0), start_averaging(jnp.zeros(()))
        return cls(none, jnp.array(warmup), jnp.full(size, FIRST_INFORMATION), averaging, none)

    def after(self, gradient: Array, acceptance: Array, diverging: Array) -> "Tuning":
        memory = jnp.maximum(self.steps - self.warmup // 2, SHORTEST_MEMORY)
        tuned = average_step_size(ACCEPTANCE - acceptance, self.averaging)
        return self._replace(
            steps=self.steps + 1,
            information=self.information + (jnp.square(gradient) - self.information) / memory,
            averaging=lax.cond(self.steps < self.warmup, lambda: tuned, lambda: self.averaging),
            divergences=self.divergences + (diverging & (self.steps >= self.warmup)),
        )

    @property
    def step_size(self) -> Array:
        latest, average, *_ = self.averaging
        return jnp.exp(jnp.where(self.steps < self.warmup, latest, average)) * CAUTION**self.divergences


def nuts_step(
    energy: Callable[[Array], Array], point: Array, tuning: Tuning, key: Array
) -> tuple[Array, Array, Tuning]:
    """The next point, whether its trajectory diverged, and the tuning for the step after."""
    leapfrog = velocity_verlet(energy, euclidean_kinetic_energy)[1]
    momentum_key, tree_key = jax.random.split(key)
    momentum = jnp.sqrt(tuning.information) * jax.random.normal(momentum_key, point.shape)

    def travel(state: IntegratorState, row: tuple[Array, Array]) -> tuple[IntegratorState, tuple]:
        step_size, depth = row
        tree = build_tree(
            leapfrog,
            euclidean_kinetic_energy,
            state,
            1 / tuning.information,
            step_size,
            tree_key,
            max_tree_depth=(depth, MOST_DEPTH),
        )
        state = IntegratorState(tree.z_proposal, momentum, tree.z_proposal_pe, tree.z_proposal_grad)
        return state, (state.z_grad, tree.sum_accept_probs / tree.num_proposals, tree.diverging)

    # The first trajectory goes nowhere and only finds the gradient, which saves compiling that twice.
    unknown = IntegratorState(point, momentum, jnp.array(1e300), jnp.zeros_like(point))
    rows = jnp.array([0.0, 1.0]) * tuning.step_size, jnp.array([1, MOST_DEPTH])
    state, (gradient, acceptance, diverging) = lax.scan(travel, unknown, rows)
    return state.z, diverging[1], tuning.after(gradient[0], acceptance[1], diverging[1])
