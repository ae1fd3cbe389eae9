"""The value and the spread at each trade, averaged over the parameters' posterior."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.lattice.course import Span
from nsmm_jax.lattice.passes import Batch, batches
from nsmm_jax.lattice.paths import distributions, smooth_run
from nsmm_jax.lattice.pieces import NODES
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.climb import star
from nsmm_jax.posterior.posterior import Posterior, matched
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.threads import run_in_threads

# Up to this many trades the posterior is too skewed for one batch of nodes to stand for it.
SHORT_TAPE = 2000
SHORT_TAPE_BATCHES = 8
MOST_HALVINGS = 3


def representatives(space: Space, posterior: Posterior) -> np.ndarray:
    """Whole batches of equally weighted points that stand for the posterior."""
    normal = posterior.normal
    if posterior.ends[-1] <= SHORT_TAPE and len(space):
        return matched(space.points(posterior.draws[: SHORT_TAPE_BATCHES * NODES]), normal)
    widest = normal.arms(np.sqrt(NODES / 2), np.inf)[-(NODES // 2) :]
    return star(normal.point, np.concatenate([widest, np.zeros((NODES // 2 - len(widest), len(space)))]))


class Paths:
    """The filter and smoother on a fitted tape."""

    def __init__(self, tape: Tape, trades: Trades, space: Space, posterior: Posterior) -> None:
        self.tape, self.cell = tape, posterior.accuracy.cell
        points = representatives(space, posterior)
        problem = Problem(space, trades, posterior.normal)
        problem.evaluate([(points, 2 * self.cell)])  # lets the probe widen the windows
        self.course, self.params = problem.passes.course, batches(space.model, space.params(points))

    def values(self) -> pd.DataFrame:
        """A burst of trades can pin the value to a few cells. On a short tape, cells are then halved."""
        for halvings in range(1 + MOST_HALVINGS * (len(self.tape) <= SHORT_TAPE)):
            cell = self.cell / 2**halvings
            table = self._values(self._batches(cell))
            if table["smoothed_sd"].min() > 2.5 * cell * self.tape.tick or not self.course.fits(cell / 2):
                break
        return table

    def _batches(self, cell: float) -> list[Batch]:
        return [Batch(self.course.layout(cell), params, cell) for params in self.params]

    def _values(self, each_batch: list[Batch]) -> pd.DataFrame:
        sums = np.zeros((len(each_batch), 2, 3, len(self.tape)))

        def smooth(run: Span, b: int) -> Iterator[None]:
            def keep(span: Span, *readings: np.ndarray) -> None:
                for side, rows in zip(sums[b], readings, strict=True):
                    side[:, slice(*span)] = mixable(Reading(*rows)).mean(axis=-1)

            return smooth_run(self.course, each_batch[b], run, keep)

        run_in_threads((smooth(run, b) for run in self.course.runs for b in range(len(sums))), "Smoothing")
        filtered, smoothed = sums.mean(axis=0)
        table = value_table(self.tape, slice(None), filtered)
        hindsight = value_table(self.tape, slice(None), smoothed)
        for name, column in {
            "smoothed": "filtered",
            "smoothed_sd": "filtered_sd",
            "spread_smoothed": "spread",
        }.items():
            table[name] = hindsight[column].to_numpy()
        return table

    def distributions(self, trades: Sequence[int]) -> pd.DataFrame:
        rows = []
        each_batch = [distributions(self.course, batch, trades) for batch in self._batches(self.cell)]
        for trade, *laws in zip(trades, *each_batch, strict=True):
            probability = np.mean([law for _, law in laws], axis=(0, 2))
            value = ((laws[0][0] + np.arange(len(probability)) + 0.5) * self.cell - 0.5) * self.tape.tick
            density = probability / (self.cell * self.tape.tick)
            rows.append(
                pd.DataFrame({"trade": trade, "value": value, "probability": probability, "density": density})
            )
        return pd.concat(rows, ignore_index=True)


def mixable(reading: Reading) -> np.ndarray:
    """The moments that average over parameters: E[X − Y], E[(X − Y)²] and the spread."""
    return np.stack([reading.offset, reading.variance + reading.offset**2, reading.spread])


def value_table(tape: Tape, rows: slice, moments: np.ndarray) -> pd.DataFrame:
    """A row for each trade, in the tape's currency, from averaged `mixable` moments."""
    offset, square, spread = moments
    kept = [name for name in ("time", "price", "size") if name in tape.frame]
    return tape.frame.iloc[rows][kept].assign(
        filtered=tape.price[rows] + offset * tape.tick,
        filtered_sd=np.sqrt(np.maximum(square - offset**2, 0)) * tape.tick,
        spread=spread * tape.tick,
        spread_plugin=2 * np.abs(offset) * tape.tick,
    )
