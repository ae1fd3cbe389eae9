"""Parts of a tape, as tapes."""

import dataclasses

import numpy as np

from nsmm_jax.data.tape import Tape


def even_stretches(size: int, count: int, length: int) -> np.ndarray:
    """[stretch, row]: up to `count` runs of `length` rows out of `size`, evenly spaced and apart."""
    length = min(length, size)
    count = min(count, size // length)
    starts = ((np.arange(count) + 0.5) * size / count - length / 2).astype(int)
    return starts[:, None] + np.arange(length)


def tape_rows(tape: Tape, rows: np.ndarray) -> Tape:
    """These rows of `tape`, in order. Each unbroken stretch of them opens like a day."""
    opens = tape.opens[rows] | (np.diff(rows, prepend=-2) != 1)
    return dataclasses.replace(
        tape,
        frame=tape.frame.iloc[rows],
        price=tape.price[rows],
        seconds=np.where(opens, 0.0, tape.seconds[rows]),
        opens=opens,
        day=np.unique(tape.day[rows], return_inverse=True)[1],
        time_of_day=tape.time_of_day[rows],
    )
