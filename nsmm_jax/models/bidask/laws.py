"""The laws of a price, in ticks, given what kind of trade it is. Each sums to one over prices."""

import jax.numpy as jnp
from jax import Array

from nsmm_jax.runtime.native import entrywise, exp_of_negative, stored

BAD_PRINT_SCALE = 0.005  # of the price


@entrywise
def quote_probabilities(scale: Array, distance: Array, span: Array, round_step: int) -> list[Array]:
    """That a quote lies this far past the value, if it is on any tick, and if it is on a round one.

    The markup is Gamma(2, `scale`), and the value is anywhere in a `span` around its place.
    """
    ratio = span / scale
    slope = jnp.where(ratio < 1e-5, 1 - ratio / 2, (1 - jnp.exp(-ratio)) / jnp.maximum(ratio, 1e-5))
    rate, level, slope, inverse = stored(
        (1 / scale, (2 + ratio) * slope - 1, slope, 1 / jnp.maximum(ratio, 1e-9))
    )

    def survival(middle: Array) -> Array:
        """P(markup > u), averaged over the span around u = `middle`."""
        start, end = (middle - span / 2) * rate, jnp.maximum(middle + span / 2, 0.0) * rate
        tail = stored(exp_of_negative(-jnp.where(start >= 0, start, end)))
        across_zero = 1 + (2 - end - (2 + end) * tail) * inverse
        return jnp.where(start >= 0, (level + slope * start) * tail, across_zero)

    beyond = survival(distance)
    return stored([jnp.maximum(survival(distance - grid) - beyond, 0.0) for grid in (1, round_step)])


def walk_probability(steps: Array, chance: Array, decay: Array) -> Array:
    """An order stays at its price or, with `chance`, moves on by a geometric number of `steps`."""
    onward = (1 - jnp.exp(-decay)) * jnp.exp(-decay * jnp.maximum(steps - 1, 0))
    return jnp.where(steps == 0, 1 - chance, chance * onward)


def midpoint_probability(distance: Array, reach: Array, span: Array) -> Array:
    """The half tick nearest to the value plus noise that is uniform on ±`reach`, at least ½."""
    half = jnp.maximum(span, 1.0) / 2
    return jnp.clip(reach + half - distance, 0.0, 2 * jnp.minimum(half, reach)) * (0.25 / (reach * half))


def bad_print_probability(distance: Array, last: Array) -> Array:
    """Student's t on two degrees of freedom around the last price: even a misplaced decimal is possible."""

    def tail(edge: Array) -> Array:
        z = edge / (BAD_PRINT_SCALE * last)
        root = jnp.sqrt(2 + z * z)
        return 1 / (root * (root + z))

    return tail(distance - 0.5) - tail(distance + 0.5)
