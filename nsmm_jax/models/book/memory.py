"""Recursions over trades, worked out for a whole block at once and carried on into the next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dtbtrs


def recur(keep: ArrayLike, add: np.ndarray, start: float = 0.0) -> np.ndarray:
    """x[t] = keep[t] x[t − 1] + add[t], from x[−1] = `start`. This is a bidiagonal system of equations."""
    keep, add = np.broadcast_to(np.asarray(keep, float), add.shape), np.array(add, float)
    add[0] += keep[0] * start
    band = np.empty((2, len(add)), order="F")
    np.negative(keep[1:], out=band[1, :-1])
    return dtbtrs(band, add[:, None], "L", diag="U", overwrite_b=True)[0][:, 0]


class Memory:
    """Where each of a function's recursions ended, in the order in which it made them.

    Given the `ends` that one block of trades left, the same function carries on over the next block as
    if the two were one.
    """

    def __init__(self, ends: Sequence[float] = ()) -> None:
        self._before = iter(ends)
        self.ends: list[float] = []

    def recur(self, keep: ArrayLike, add: np.ndarray, start: float = 0.0) -> np.ndarray:
        """The function `recur`; `start` serves for the first block only."""
        path = recur(keep, add, next(self._before, start))
        self.ends.append(path[-1])
        return path

    def previous(self, x: np.ndarray, start: float = 0.0) -> np.ndarray:
        """x[t − 1]."""
        self.ends.append(x[-1])
        return np.concatenate([[next(self._before, start)], x[:-1]])

    def latest(self, x: np.ndarray, when: np.ndarray) -> np.ndarray:
        """x at the latest trade where `when` held, and 0 before any."""
        return self.recur(~when, x * when)

    def running_mean(self, x: np.ndarray, when: np.ndarray, span: float) -> np.ndarray:
        """The mean of x over the trades so far where `when` held. It fades once there are `span` of them."""
        gain = when / np.clip(self.recur(1.0, when), 1, span)
        return self.recur(1 - gain, gain * x)

    def fading_mean(self, x: np.ndarray, weight: ArrayLike, span: float, guess: float = 0.0) -> np.ndarray:
        """The mean of x over about `span` recent trades, each counted with its `weight`.

        Like a GARCH variance it starts from the first block's own mean, in which `guess` counts as three
        trades, so that the first trades are read as well as the rest.
        """
        weight = np.broadcast_to(np.asarray(weight, float), x.shape)
        weighted = weight * x
        return self.recur(
            1 - weight / span, weighted / span, (weighted.sum() + 3 * guess) / (weight.sum() + 3)
        )
