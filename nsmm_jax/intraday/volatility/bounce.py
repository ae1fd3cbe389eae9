"""A filter for the value behind prices that bounce between quotes and are rounded to a tick.

    price = value + side × half spread + normal blur + uniform rounding error,   in ticks

For each side that the last order may have had, the value's law is kept as a normal, by matching moments.
Where the bounce is wide or the tick coarse, this learns far more of the value than a Kalman filter can.
With all of the noise in the blur, it is a Kalman filter. It runs in single precision.
"""

import functools
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import erfcx

from nsmm_jax.runtime.native import tuned_jit
from nsmm_jax.runtime.precision import float64

AnyArray = TypeVar("AnyArray", np.ndarray, jax.Array)

ROUNDING = 1 / 12  # the variance of rounding to a tick
FARTHEST = 9.0  # sds: any further, and a normal's tail underflows
NARROWEST = 0.1  # sds: the moments of a narrower slice of a normal are lost in rounding
LANES = 32  # stretches of a tape that are filtered side by side
BLOCK = 64  # orders of each, in one compiled call
RUN_UP = 16  # orders before each stretch, which its filter sees first

# [log step scale or log noise scale, variant]: neither nudged, each up, and each down.
NUDGE = 0.1
NUDGES = NUDGE * np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]])

# A normal's tail beyond z, times exp(z² / 2), as a polynomial in 3 / (3 + z). XLA's erfc is not vectorised.
TAIL = np.polynomial.Chebyshev.interpolate(lambda t: erfcx((3 / t - 3) / 2**0.5) / 2, 9, (0.15, 1.0))
TAIL_POWERS = TAIL.convert(kind=np.polynomial.Polynomial).coef[::-1].astype(np.float32)


class Guess(NamedTuple):
    """The chance of one side, and given it the normal law of the value less the last price."""

    probability: jax.Array
    mean: jax.Array
    variance: jax.Array


# If the last order was a buy, and if a sale. As an axis of length two, XLA would not vectorise past it.
Belief = tuple[Guess, Guess]


class Order(NamedTuple):
    """One order, and the variances that the model gives it, in ticks."""

    change: jax.Array  # in price
    buy: jax.Array  # the chance of a buy before the price is seen: ½ unless the side is stated
    by_time: jax.Array  # of the value's step, if the value moved by the clock
    by_order: jax.Array  # and if it moved only when orders came
    noise: jax.Array  # half spread² + blur
    extra_step: jax.Array  # of a shock or a night
    extra_noise: jax.Array  # of a bad print


class Variants(NamedTuple):
    """[variant]: settings that are filtered side by side, whose differences give derivatives."""

    step_scale: jax.Array
    noise_scale: jax.Array
    order_share: jax.Array  # of the value's variance, which comes with orders and not with time
    blur_share: jax.Array  # of the noise


def no_belief(*shape: int) -> Belief:
    guess = Guess(*np.multiply.outer([0.5, 0.0, 1.0], np.ones(shape)).astype(np.float32))
    return guess, guess


def step_variance(order: Order, variants: Variants) -> jax.Array:
    return variants.step_scale * (order.by_time + variants.order_share * (order.by_order - order.by_time))


def _density_and_tail(z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A standard normal's density at z, and its mass beyond |z|."""
    bell = jnp.exp(-(z**2) / 2)
    return bell * (2 * np.pi) ** -0.5, bell * jnp.polyval(TAIL_POWERS, 3 / (3 + jnp.abs(z)), unroll=16)


def _given(last: Guess, order: Order, variants: Variants, side: int) -> tuple[Guess, jax.Array]:
    """After an order of this side. Its probability is yet to be multiplied by exp(− the second result)."""
    noise = order.noise * variants.noise_scale
    mean = last.mean - order.change
    variance = last.variance + step_variance(order, variants) + order.extra_step
    total = variance + noise * variants.blur_share + order.extra_noise
    inverse_sd = jax.lax.rsqrt(total)
    surprise = -side * jnp.sqrt(noise * (1 - variants.blur_share)) - mean

    # The price says that a standard normal lies between `near` and `far`.
    width = jnp.maximum(inverse_sd / 2, NARROWEST)
    unclipped = jnp.abs(surprise) * inverse_sd - width
    near = jnp.minimum(unclipped, FARTHEST)
    far = near + 2 * width
    (near_density, near_tail), (far_density, far_tail) = _density_and_tail(near), _density_and_tail(far)
    mass = jnp.where(near > 0, near_tail, 1 - near_tail) - far_tail
    at_near, at_far = near_density / mass, far_density / mass
    shift, gain = at_near - at_far, variance / total
    narrowing = jnp.minimum(shift**2 + far * at_far - near * at_near, 0.999)
    guess = Guess(
        last.probability * (0.5 + side * (order.buy - 0.5)) * mass * inverse_sd / (2 * width),
        mean + gain * jnp.sign(surprise) * (shift + unclipped - near) / inverse_sd,
        variance * (1 - gain * narrowing),
    )
    return guess, (unclipped**2 - near**2) / 2


def _merged(one: Guess, other: Guess) -> Guess:
    total, gap = one.probability + other.probability, one.mean - other.mean
    share = one.probability / total
    variance = share * one.variance + (1 - share) * (other.variance + share * gap**2)
    return Guess(total, other.mean + share * gap, variance)


def observe(belief: Belief, order: Order, variants: Variants) -> tuple[Belief, jax.Array]:
    """Take in one price change, and give its log-likelihood."""
    cases = [_given(last, order, variants, side) for side in (1, -1) for last in belief]
    least = functools.reduce(jnp.minimum, [beyond for _, beyond in cases])
    guesses = [
        guess._replace(probability=guess.probability * jnp.exp(least - beyond) + 1e-35)
        for guess, beyond in cases
    ]
    buy, sale = _merged(*guesses[:2]), _merged(*guesses[2:])
    likelihood = buy.probability + sale.probability
    buy, sale = (
        each._replace(probability=jnp.maximum(each.probability / likelihood, 1e-6)) for each in (buy, sale)
    )
    return (buy, sale), jnp.log(likelihood) - least


def derivatives(logs: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The slopes and the downward curvatures in both log scales, from log-likelihoods at the NUDGES."""
    up, down = logs[1:3] - logs[0], logs[3:5] - logs[0]
    return (up - down) / (2 * NUDGE), -(up + down) / NUDGE**2


@tuned_jit
def _block(belief: Belief, orders: jax.Array, variants: jax.Array) -> tuple[Belief, jax.Array]:
    """`orders` is [field, order, lane]. Variants and lanes share one flat axis, which is quickest."""
    every = Order(*jnp.tile(orders, variants.shape[1]))
    settings = Variants(*jnp.repeat(variants, LANES, axis=1))
    return jax.lax.scan(lambda belief, order: observe(belief, order, settings), belief, every)


@float64
def log_likelihoods(orders: np.ndarray, variants: np.ndarray) -> np.ndarray:
    """[variant, order], of each price change given those before. The arguments' rows are the fields above."""
    count = orders.shape[1]
    length = -(-count // LANES)
    steps = np.arange(-RUN_UP, length + -(length + RUN_UP) % BLOCK)
    places = np.clip(steps[:, None] + length * np.arange(LANES), 0, count - 1)
    laid_out, settings = orders.astype(np.float32)[:, places], variants.astype(np.float32)
    belief, blocks = no_belief(variants.shape[1] * LANES), []
    for start in range(0, len(steps), BLOCK):
        belief, logs = _block(belief, laid_out[:, start : start + BLOCK], settings)
        blocks.append(logs)
    logs = np.concatenate(blocks)[RUN_UP : RUN_UP + length].reshape(length, -1, LANES)
    return logs.transpose(1, 2, 0).astype(float, order="C").reshape(variants.shape[1], -1)[:, :count]
