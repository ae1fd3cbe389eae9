"""The laws of a price, in ticks, given what kind of trade it is. Each sums to one over prices."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from nsmm_jax.runtime.native import entrywise, exp_of_negative, stored

BAD_PRINT_SCALE = 0.005  # of the price


class Markup(NamedTuple):
    """C ~ Gamma(2, 1 / rate), as it is seen from a span of values."""

    rate: Array
    level: Array
    slope: Array
    half_span: Array
    at_zero: Array

    @classmethod
    def over(cls, scale: Array, span: Array) -> Self:
        def level_and_slope(ratio: Array) -> tuple[Array, Array]:
            slope = jnp.where(ratio < 1e-5, 1 - ratio / 2, (1 - jnp.exp(-ratio)) / jnp.maximum(ratio, 1e-5))
            return (2 + ratio) * slope - 1, slope

        at_zero = (1 + level_and_slope(span / scale / 2)[0]) / 2
        return cls(1 / scale, *level_and_slope(span / scale), span / 2, at_zero)

    def survival(self, distance: Array) -> Array:
        """P(C > u), averaged over the span around u = `distance`.

        Zero may be inside the span only at its middle, which is so for every cell of a lattice.
        """
        start = jnp.maximum(distance - self.half_span, 0.0) * self.rate
        beyond = (self.level + self.slope * start) * stored(exp_of_negative(-start))
        return jnp.where(distance > 0, beyond, jnp.where(distance < 0, 1.0, self.at_zero))


@entrywise
def quote_probabilities(scale: Array, distance: Array, span: Array, round_step: int) -> list[Array]:
    """That a quote lies at this `distance` from the value, if it is on any tick, or on a round one."""
    markup = stored(Markup.over(scale, span))
    beyond = markup.survival(distance)
    return stored([markup.survival(distance - grid) - beyond for grid in (1, round_step)])


def walk_probability(steps: Array, chance: Array, decay: Array) -> Array:
    """An order stays at its price or, with `chance`, moves on by a geometric number of `steps`."""
    onward = (1 - jnp.exp(-decay)) * jnp.exp(-decay * jnp.maximum(steps - 1, 0))
    return jnp.where(steps == 0, 1 - chance, chance * onward)


def midpoint_probability(distance: Array, reach: Array) -> Array:
    """The half tick nearest to the value plus noise that is uniform on ±`reach`, at least ½."""
    return jnp.clip(reach + 0.5 - distance, 0.0, 1.0) * (0.5 / reach)


def bad_print_probability(distance: Array, last: Array) -> Array:
    """Student's t on two degrees of freedom around the last price: even a misplaced decimal is possible."""

    def tail(edge: Array) -> Array:
        z = edge / (BAD_PRINT_SCALE * last)
        root = jnp.sqrt(2 + z * z)
        return 1 / (root * (root + z))

    return tail(distance - 0.5) - tail(distance + 0.5)
