"""A tape's sums at one point, carried from ever finer lattices to a cell of zero."""

from typing import NamedTuple

import numpy as np

from nsmm_jax.lattice.extrapolation import guarded_limit
from nsmm_jax.lattice.filter import named
from nsmm_jax.posterior.likelihood import READINGS, SCORES, Likelihood
from nsmm_jax.posterior.normal import Normal

SAMPLE, SHARE = 1536, 0.04  # trades, and a share of the tape besides, on which the third lattice is tried
GROSS = 4  # tolerances
NEXT_GAIN = 0.25  # the share of a halving's gain that all later ones are taken to make


class Limit(NamedTuple):
    table: np.ndarray  # [stretch, column]
    totals: dict[float, np.ndarray]  # [column] for each cell that was tried, coarsest first
    error: float  # in sd

    def bias(self, cell: float, normal: Normal) -> np.ndarray:
        """[axis]: how many sd the lattice of this `cell` would move the posterior's mean."""
        return normal.shift((self.table.sum(axis=0) - self.totals[cell])[SCORES])


def correction(likelihood: Likelihood, point: np.ndarray, cell: float) -> np.ndarray:
    """[column]: what Richardson's step from half the `cell` adds to the sums on that lattice."""
    coarse = likelihood.table(point, cell)
    return likelihood.weights @ (guarded_limit(coarse, likelihood.table(point, cell / 2)) - coarse)


def find_limit(whole: Likelihood, normal: Normal, cell: float, finest: float, tolerance: float) -> Limit:
    """At the `normal`'s mean. The cell is halved until that no longer matters: once on the whole tape, and
    then on samples of it."""
    point, coarse = normal.mean, whole.table(normal.mean, cell)
    totals = {cell: coarse.sum(axis=0)}
    if not cell:
        return Limit(coarse, totals, 0.0)
    step = whole.table(point, cell / 2) - coarse
    table, change, cell = guarded_limit(coarse, coarse + step), step.sum(axis=0), cell / 2
    gain, scatter, trades = change / 3, 0.0, SAMPLE + SHARE * whole.sizes.sum()
    while True:
        totals[cell], error = totals[2 * cell] + change, NEXT_GAIN * _in_sd(gain, coarse, normal)
        # Past the finest cell that is affordable, only a gross error is worth the cost.
        if error <= tolerance * (1 if cell > finest else GROSS) or cell <= finest / 4:
            return Limit(table, totals, float(np.hypot(error, scatter)))
        wanted, missed = trades, np.inf
        while missed > 1.2 * tolerance:
            sample = whole.sample(wanted, step[:, SCORES])
            finer = sample.table(point, cell / 2) - sample.table(point, cell)
            missed = sample.error(finer[:, SCORES] @ normal.covariance / normal.sd).max(initial=0)
            wanted *= min(1.2 * np.square(missed / tolerance), 3)
        # Richardson's limit moves by this much when the finer lattice takes the place of the coarser.
        gain = (4 * sample.weights @ finer - change) / 3
        table, change = table + whole.shared_out(gain), sample.weights @ finer
        step = finer if sample is whole else step
        cell, scatter, trades = cell / 2, np.hypot(scatter, missed), trades / 3


def _in_sd(change: np.ndarray, table: np.ndarray, normal: Normal) -> float:
    """The most that a `change` in the sums of `table` moves a parameter or the spread."""
    spread = abs(named(change[READINGS]).spread) / np.sqrt(
        named(table[:, READINGS]).spread_variance.sum() + 1e-300
    )
    return normal.shift(change[SCORES]).max(initial=spread)
