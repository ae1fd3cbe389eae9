"""How fine a lattice a tape needs, and how soon its filter forgets."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from nsmm_jax.lattice.windows import DEPTH, uncertainty
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model

SAMPLE = 1024  # trades
FINEST_START, QUIET_MARGIN = 1 / 32, 2.0  # ticks; only noise that widens a margin beyond this widens a cell
COARSE_CELLS = 12  # in a window's margin
MOST_CELLS = 40  # in the geometric mean of that and the longest step, since the work goes as its square
LEAST_MEMORY, MOST_MEMORY = 16, 8192


class Scales(NamedTuple):
    coarsest: float  # cells, in ticks: powers of two
    finest: float
    memory: int  # trades


def scales(model: Model, trades: Trades, params: Params) -> Scales:
    """Cells much wider than the value's typical step can agree by chance, and all be wrong."""
    rows = np.linspace(0, len(trades["price"]) - 1, SAMPLE).astype(int)
    noises, steps = map(
        np.asarray, _uncertainty(model, params, {name: column[rows] for name, column in trades.items()})
    )
    noise, step = np.median(noises), max(steps.mean(), 1e-12)
    predicted = (step + np.sqrt(step**2 + 4 * step * noise)) / 2  # a Kalman filter's steady state
    margin = DEPTH * np.sqrt(min(predicted, 9 * noise)) + 0.75
    cell = (
        margin / COARSE_CELLS
        if model.heavy_tailed
        else max(1.1 * np.sqrt(step), FINEST_START, (margin - QUIET_MARGIN) / COARSE_CELLS)
    )
    widest = max(model.widest_cell, 2 ** np.floor(np.log2(margin / COARSE_CELLS)))
    # The first term is the Kalman filter's memory, and the second the time to wander across a tick.
    memory = np.clip(4 * np.sqrt(noise / step) + 0.6 / step, LEAST_MEMORY, MOST_MEMORY)
    finest = 2 ** np.floor(
        np.log2(np.sqrt(margin * np.clip(DEPTH * np.sqrt(step), margin / 16, 2 * margin)) / MOST_CELLS)
    )
    return Scales(float(min(2 ** np.round(np.log2(cell)), widest)), float(finest), int(memory))


@functools.partial(jax.jit, static_argnums=0)
def _uncertainty(model: Model, params: Params, trades: Trades) -> tuple[Array, Array]:
    return uncertainty(model, model.tabulate(params), trades)[:2]
