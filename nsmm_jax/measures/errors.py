"""Standard errors for any estimator, from its scatter over consecutive blocks of the tape.

The scatter is that of the differences between neighbouring blocks. Slow changes in the spread or the
volatility then do not count as error, and dependence between trades within a block does.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import tape_rows

FEWEST_BLOCKS, MOST_BLOCKS = 4, 24
BLOCK_TRADES = 100

Figures = dict[str, tuple[float, float]]  # each estimator's σ and spread


def with_errors(estimate: Callable[[Tape], Figures], tape: Tape, block_seconds: float = 1e-9) -> pd.DataFrame:
    """The figures, with `sigma_se` and `spread_se` if the tape has enough blocks of `block_seconds`."""
    table = pd.DataFrame.from_dict(estimate(tape), orient="index", columns=["sigma", "spread"])
    count = int(min(len(tape) / BLOCK_TRADES, tape.seconds.sum() / block_seconds, MOST_BLOCKS))
    if count < FEWEST_BLOCKS:
        return table
    blocks = [tape_rows(tape, rows) for rows in np.array_split(np.arange(len(tape)), count)]
    sigma, spread = np.array([list(estimate(block).values()) for block in blocks]).transpose(2, 0, 1)
    seconds = np.array([[block.seconds.sum()] for block in blocks])
    variance_se = _error_of_mean(sigma**2 * seconds / seconds.mean())
    # Half the width of σ's interval, which stays finite where the estimate is zero.
    low, high = (np.sqrt(np.maximum(table["sigma"] ** 2 + sign * variance_se, 0)) for sign in (-1, 1))
    return table.assign(sigma_se=(high - low) / 2, spread_se=_error_of_mean(spread))


def errors_of_means(rows: np.ndarray) -> np.ndarray:
    """Of the columns of [trade, measure]; NaN if there are too few trades for blocks."""
    count = min(len(rows) // BLOCK_TRADES, MOST_BLOCKS)
    if count < FEWEST_BLOCKS:
        return np.full(rows.shape[1], np.nan)
    return _error_of_mean(np.array([block.mean(axis=0) for block in np.array_split(rows, count)]))


def _error_of_mean(values: np.ndarray) -> np.ndarray:
    """[estimator], from [block, estimator]."""
    return np.sqrt(pd.DataFrame(values).diff().pow(2).mean().to_numpy() / (2 * len(values)))
