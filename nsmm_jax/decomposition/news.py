"""The nonlinear stage: sudden moves are taken out of a window before it is smoothed.

A linear smoother spreads a jump over its neighbours, where it passes for inventory, and the surprise
reference holds as much of the random walk as of the news. No linear mixture of the references undoes
either. Here each tick is weighed as a jump (news), a spike (an outlier) or neither; the expected jumps
and spikes are removed, and the calm series that is left is fitted again.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.decomposition.true_price import LEAST_VARIANCE, Model, Prior, Smoothing, smooth
from nsmm_jax.decomposition.wavelets import power

MOST_PASSES = 4
# A jump and a spike of this many standard deviations are as likely an event as not.
EVEN_ODDS = np.array([4.5, 5.0])
# Ticks this close compete to explain one event.
REACH = 4
# On a coarse price grid most ticks do not move, and a move of one step must not count as an event.
LEAST_SD_PER_MOVE = 0.4
# When the noise is faint, one window can tell it neither from a lower H nor from none. A calm price is
# close to a random walk, and its noise is kept off zero, near its posterior mean.
CALM_PRIOR = Prior(hurst_sd=0.05, noise_power=0.5)
# The calm fit only sets the gains, which need less precision than a reported exponent.
CALM_EM_STEPS = 8
# The share of the calm surprise reference that is kept, per tick that the smoother averages over.
HIDDEN_NEWS = 0.03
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


class Peeling(NamedTuple):
    calm: Array
    smoothing: Smoothing  # of the calm series
    expected: Array
    impulses: Array
    events: Events
    jump_sd: Array
    passes_left: Array


def changes(series: Array) -> Array:
    return jnp.diff(series, prepend=series[:1])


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


def fading_tails(decay: float, span: int) -> np.ndarray:
    """For each rate of fading, the spectrum of what is left of a unit jump just before each later tick."""
    return np.fft.rfft(
        np.pad(decay ** np.outer(FADING_RATES, np.arange(span - 1)), ((0, 0), (1, 0))), 2 * span
    )


def without_events(series: Array, expected: Array, decay: Array, tails: Array) -> tuple[Array, Array]:
    """The series less its spikes and jumps, and the impulses whose decayed sum is the jumps' surprise.

    How much of the news fades, and how fast, is fitted. What stays turns regular at the rate `decay`.
    """
    jumps, spikes = expected
    moves = changes(series - spikes) - jumps
    decays, span = decay**FADING_RATES, len(series)
    # Least squares of the moves on each rate's fading, by Parseval's sums.
    jump_spectrum, move_spectrum = jnp.fft.rfft(jnp.stack([jumps, moves]), 2 * span)
    cross = jump_spectrum * move_spectrum.conj()
    weights = np.concatenate([[0.5], np.ones(span - 1), [0.5]]) / span
    fit = (decays - 1) * (tails.real @ (weights * cross.real) - tails.imag @ (weights * cross.imag))
    energy = (decays - 1) ** 2 * (power(tails) @ (weights * power(jump_spectrum)))
    shares = jnp.clip(fit / (energy + LEAST_VARIANCE), 0.0, 1.0)
    best = jnp.argmax(
        shares * (2 * fit - shares * energy) - FADING_EVIDENCE * moves.var() * (FADING_RATES != 1)
    )
    fading = shares[best] * jnp.fft.irfft(tails[best] * jump_spectrum)[:span]
    return jnp.cumsum(moves - (decays[best] - 1) * fading), jumps + (decays[best] - decay) * fading


def analyse(series: Array, ticks: Array, decay: Array, tails: Array) -> Analysis:
    """Smooth one window as it is, and again after each pass has removed its largest events."""
    series = series - series[0]
    first, floor = smooth(series, ticks), least_sd(series)

    def remove_events(state: Peeling) -> Peeling:
        more, found, jump_sd = weigh_events(state.calm, state.smoothing, floor)
        expected = state.expected + more
        calm, impulses = without_events(series, expected, decay, tails)
        events = Events(state.events.size + found.size, jnp.maximum(state.events.score, found.score))
        passes_left = jnp.where(found.score.max() > 0, state.passes_left - 1, 0)
        return Peeling(
            calm,
            smooth(calm, ticks, CALM_PRIOR, CALM_EM_STEPS),
            expected,
            impulses,
            events,
            jump_sd,
            passes_left,
        )

    none = jnp.zeros((2, len(series)))
    start = Peeling(series, first, none, none[0], Events(none, none), floor, jnp.asarray(MOST_PASSES))
    last = lax.while_loop(lambda state: state.passes_left > 0, remove_events, start)
    residual, kernel = last.smoothing.residual, last.smoothing.kernel
    hidden = hidden_share(kernel[0]) * decay * changes(last.calm - residual)
    sharpened = jnp.stack([last.impulses + hidden, last.expected[1] + residual])
    kernels = jnp.stack([first.kernel, kernel])
    return Analysis(
        first.model, first.noise_evidence, first.residual, sharpened, last.events, kernels, last.jump_sd
    )
