"""The nonlinear stage: sudden moves are taken out of a window before it is smoothed.

A linear smoother spreads a jump over its neighbours, where it passes for inventory, and the surprise
reference holds as much of the random walk as of the news. No linear mixture of the references undoes
either. Here each tick is weighed as a jump (news), a spike (an outlier) or neither; the expected jumps
and spikes are removed, and the calm series that is left is fitted again.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.decomposition.true_price import LEAST_VARIANCE, NO_PRIOR, Model, Prior, Smoothing, smooth

PASSES = 3
# A jump and a spike of this many standard deviations are as likely an event as not.
EVEN_ODDS = np.array([4.5, 5.0])
# Ticks this close compete to explain one event.
REACH = 4
# On a coarse price grid most ticks do not move, and a move of one step must not count as an event.
LEAST_SD_PER_MOVE = 0.4
# When the noise is faint, one window can tell it neither from a lower H nor from none. A calm price is
# close to a random walk, and its noise is kept off zero, near its posterior mean.
CALM_PRIOR = Prior(hurst_sd=0.05, noise_power=0.5)
# The share of the calm surprise reference that is kept, per tick that the smoother averages over.
HIDDEN_NEWS = 0.06
# A window's news may fade at these multiples of the expected rate, if that lowers its deviance this much.
FADING_RATES = np.array([1.0, 0.25, 0.5, 2.0, 3.0, 4.5])
FADING_EVIDENCE = 4.0
LARGEST_EXPONENT = 600.0


class Events(NamedTuple):
    """Each field has jumps in row 0 and spikes in row 1, and the shape (2, ticks)."""

    size: Array  # at an event's likeliest tick, its size in log price; elsewhere 0
    score: Array  # the same in standard deviations, without the sign


class Analysis(NamedTuple):
    """One window's smoothing before and after its events are removed."""

    model: Model  # the fit to the window as it is
    noise_evidence: Array
    residual: Array  # (window,) the inventory reference
    sharpened: Array  # (2, window) the impulses of surprise, and the inventory
    events: Events
    kernels: Array  # (2, 2) the kernel of the first fit, and of the calm one
    jump_sd: Array  # the standard deviation of a jump's estimated size


def changes(series: Array) -> Array:
    return jnp.diff(series, prepend=series[:1])


def decayed_sums(impulses: Array, decays: Array) -> Array:
    """s(t − 1) for each decay, where s(t) = decay · s(t − 1) + impulse(t). Shape (window, decays)."""
    return lax.scan(lambda totals, impulse: (decays * totals + impulse, totals), 0 * decays, impulses)[1]


def hidden_share(own_weight: Array) -> Array:
    """How much of the calm surprise reference to keep: the more noise, the larger the jumps that it hides."""
    return jnp.minimum(HIDDEN_NEWS / own_weight, 1.0)


def least_sd(series: Array) -> Array:
    moves = jnp.abs(changes(series))
    return LEAST_SD_PER_MOVE * moves.sum() / jnp.maximum(jnp.count_nonzero(moves), 1) + LEAST_VARIANCE**0.5


def nearby(values: Array) -> list[Array]:
    padded = jnp.pad(values, REACH)
    return [padded[shift : shift + len(values)] for shift in range(2 * REACH + 1)]


def weigh_events(calm: Array, smoothing: Smoothing, floor: Array) -> tuple[Array, Events, Array]:
    """The expected jumps and spikes (size times probability), the clear ones, and a jump's sd.

    The true price's slope is the matched filter for a jump, and its curvature for a spike.
    """
    own, neighbour = smoothing.kernel
    slope = changes(calm - smoothing.residual)
    curvature = slope - jnp.append(slope[1:], 0.0)
    sizes = jnp.stack([slope / own, curvature / (2 * (own - neighbour))])
    sd = jnp.maximum(jnp.sqrt(jnp.mean(sizes**2, axis=1, keepdims=True)), floor)
    scores = jnp.abs(sizes) / sd
    log_odds = (scores**2 - EVEN_ODDS[:, None] ** 2) / 2
    odds = jnp.exp(log_odds * LARGEST_EXPONENT / jnp.maximum(log_odds.max(), LARGEST_EXPONENT))
    clear = odds >= functools.reduce(jnp.maximum, nearby(jnp.maximum(odds[0], odds[1])), jnp.ones(()))
    # A jump's time is uncertain, so its probability is shared among ticks. A spike counts whole or not
    # at all: an event split between the two would tie surprise to inventory.
    probability = jnp.stack([odds[0] / (1 + sum(nearby(odds[0]))) * (sum(nearby(clear[1])) == 0), clear[1]])
    return probability * sizes, Events(clear * sizes, clear * scores), sd[0, 0]


def without_events(series: Array, expected: Array, decay: Array) -> tuple[Array, Array]:
    """The series less its spikes and jumps, and the impulses whose decayed sum is the jumps' surprise.

    How much of the news fades, and how fast, is fitted. What stays turns regular at the rate `decay`.
    """
    jumps, spikes = expected
    moves = changes(series - spikes) - jumps
    decays = decay**FADING_RATES
    left = decayed_sums(jumps, decays)
    fit, energy = (decays - 1) * (moves @ left), (decays - 1) ** 2 * jnp.sum(left**2, axis=0)
    shares = jnp.clip(fit / (energy + LEAST_VARIANCE), 0.0, 1.0)
    best = jnp.argmax(
        shares * (2 * fit - shares * energy) - FADING_EVIDENCE * moves.var() * (FADING_RATES != 1)
    )
    fading = shares[best] * left[:, best]
    return jnp.cumsum(moves - (decays[best] - 1) * fading), jumps + (decays[best] - decay) * fading


@jax.jit
@functools.partial(jax.vmap, in_axes=(0, 0, None))
def analyse(series: Array, ticks: Array, decay: Array) -> Analysis:
    """Smooth each window as it is, and again after each pass has removed the largest events."""
    series = series - series[0]
    floor = least_sd(series)

    def one_pass(state: tuple, prior: Prior) -> tuple[tuple, tuple]:
        calm, impulses, expected = state
        smoothing = smooth(calm, ticks, prior)
        more, events, jump_sd = weigh_events(calm, smoothing, floor)
        hidden = hidden_share(smoothing.kernel[0]) * decay * changes(calm - smoothing.residual)
        sharpened = jnp.stack([impulses + hidden, expected[1] + smoothing.residual])
        state = *without_events(series, expected + more, decay), expected + more
        return state, (smoothing, sharpened, events, jump_sd)

    # The last pass only smooths what the others have left.
    priors = Prior(*np.transpose([NO_PRIOR] + [CALM_PRIOR] * PASSES))
    start = series, jnp.zeros_like(series), jnp.zeros((2, len(series)))
    smoothings, sharpened, events, jump_sd = lax.scan(one_pass, start, priors)[1]
    first = jax.tree.map(lambda passes: passes[0], smoothings)
    events = Events(events.size[:-1].sum(axis=0), events.score[:-1].max(axis=0))
    kernels = smoothings.kernel[::PASSES]
    return Analysis(
        first.model, first.noise_evidence, first.residual, sharpened[-1], events, kernels, jump_sd[-1]
    )
