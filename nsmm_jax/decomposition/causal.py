"""The smoother and the news stage with no look ahead.

At the end of a mirrored window the smoother gives the newest tick the weight own + neighbour, which for
a random walk in noise is the Kalman gain. The filter runs with the gain of the last finished window.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsmm_jax.decomposition.news import EVEN_ODDS, Analysis, Events, hidden_share
from nsmm_jax.decomposition.windows import Windows

BLOCK = 16_384


@jax.jit
def filter_block(state: Array, ticks: Array, decay: Array) -> tuple[Array, Array]:
    """Rows of `ticks` are (change, gain, calm gain, hidden share, 1 / the calm innovation's sd)."""

    def step(state: Array, tick: Array) -> tuple[Array, Array]:
        residual, _, inventory = state[:3]
        change, gain, calm_gain, hidden, precision = tick
        innovation = inventory + change
        score = jnp.abs(innovation) * precision
        jump = innovation * jax.nn.sigmoid((score**2 - EVEN_ODDS[0] ** 2) / 2)
        calm = innovation - jump
        impulse = jump + hidden * decay * calm_gain * calm
        state = jnp.stack(
            [(1 - gain) * (residual + change), impulse, (1 - calm_gain) * calm, innovation, score]
        )
        return state, state

    return lax.scan(step, state, ticks)


def filter_ticks(
    series: np.ndarray, analysis: Analysis, windows: Windows, decay: float
) -> tuple[np.ndarray, np.ndarray, Events]:
    """The inventory reference, the impulses of surprise with the inventory, and the events.

    A spike cannot be told from a jump until the next tick, so every event is a jump.
    """
    gain, calm_gain = analysis.kernels.sum(axis=2).T
    own = analysis.kernels[:, 1, 0]
    # A random walk's step has the variance own · jump_sd², and the innovation's is that over gain².
    precision = (analysis.model.signal > 0) * calm_gain / (np.sqrt(own) * analysis.jump_sd)
    settings = np.column_stack([gain, calm_gain, np.asarray(jax.jit(hidden_share)(own)), precision])
    latest = np.searchsorted(windows.serves, np.arange(len(series)), side="right") - 1
    changes = np.diff(series, prepend=series[0])
    state, blocks = np.zeros(5), []
    for first in range(0, len(series), BLOCK):
        ticks = np.column_stack([changes[first : first + BLOCK], settings[latest[first : first + BLOCK]]])
        state, block = filter_block(state, np.pad(ticks, ((0, BLOCK - len(ticks)), (0, 0))), decay)
        blocks.append(np.asarray(block)[: len(ticks)])
    residual, impulse, inventory, innovation, score = np.concatenate(blocks).T
    clear = np.stack([score >= EVEN_ODDS[0], np.zeros(len(series), bool)])
    return residual, np.stack([impulse, inventory]), Events(clear * innovation, clear * score)
