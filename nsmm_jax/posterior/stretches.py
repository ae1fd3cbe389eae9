"""A sample of a tape's stretches, with weights by which it stands for all of them.

Real tapes are uneven: a few stretches with jumps or bad prints hold much of the information. So those
are likelier to be chosen, and the weights are then calibrated, as in a survey, until the sample
reproduces totals that are known for the whole tape.
"""

import numpy as np

SOFTNESS = 0.003  # how far calibration may miss a total rather than distort the weights
MOST_STEPS = 12


def leverage(table: np.ndarray) -> np.ndarray:
    """[stretch]: each one's share in the scatter of the columns of `table`."""
    shares = np.square(_whitened(table)).sum(axis=1) + 1e-300
    return shares / shares.sum()


def choose(importance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` stretches spread along the tape, and their weights. Chances go as the `importance`."""
    chances = np.zeros(len(importance))
    while (open_ := chances < 1).any() and chances.sum() < count - 1e-6:
        left = count - np.count_nonzero(~open_)
        chances[open_] = np.minimum(importance[open_] * left / importance[open_].sum(), 1)
    chosen = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
    return chosen, 1 / chances[chosen]


def calibrated(chosen: np.ndarray, weights: np.ndarray, sizes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The nearest weights, all at least 1, that nearly reproduce the trades and the totals of `table`."""
    known = np.column_stack([10 * sizes / sizes.mean(), _whitened(table)])
    rows, wanted = known[chosen], known.sum(axis=0) - known[chosen].sum(axis=0)
    first = (weights - 1) * wanted[0] / ((weights - 1) @ rows[:, 0])
    softness, tilt, extra = SOFTNESS * first.sum(), np.zeros(known.shape[1]), first
    for _ in range(MOST_STEPS):
        hessian = rows.T * extra @ rows + softness * np.eye(len(tilt))
        step = np.linalg.solve(hessian, wanted - extra @ rows - softness * tilt)
        longest = np.abs(rows[first > 0] @ step).max()
        tilt += step / max(longest, 1)
        extra = first * np.exp(np.minimum(rows @ tilt, 30))
        if longest < 0.01:
            break
    return 1 + extra


def sampling_error(weights: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of the weighted sums of `values` [..., stretch, column], once the `known` columns are allowed for."""
    root = np.sqrt(weights * (weights - 1))[:, None]
    basis = np.linalg.qr(root * np.column_stack([np.ones(len(known)), known]))[0]
    residuals = root * values - basis @ (basis.T @ (root * values))
    count = np.count_nonzero(root)
    return np.sqrt(np.square(residuals).sum(axis=-2) * count / max(count - basis.shape[1], 1))


def _whitened(table: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of mean 0 and variance 1 that span those of `table`."""
    centred = table - table.mean(axis=0)
    centred /= np.sqrt(np.square(centred).mean(axis=0)) + 1e-300
    values, vectors = np.linalg.eigh(centred.T @ centred / len(table))
    return centred @ (vectors / np.sqrt(np.maximum(values, 1e-3)))
