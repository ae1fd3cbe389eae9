"""A symmetric positive definite tridiagonal matrix, whose factorisation is a Kalman filter in LAPACK."""

import numpy as np
from scipy.linalg import lapack


class Tridiagonal:
    def __init__(self, diagonal: np.ndarray, beside: np.ndarray) -> None:
        """`beside[i]` joins rows i and i + 1; its last entry is not used."""
        self.diagonal, self.beside = diagonal, beside[: max(len(diagonal) - 1, 1)]
        self.pivots, self.multipliers, _ = lapack.dpttrf(diagonal, self.beside)

    def solve(self, right: np.ndarray) -> np.ndarray:
        return lapack.dpttrs(self.pivots, self.multipliers, right)[0]

    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum())

    def inverse_bands(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse's entries (i, i) and (i, i + 1), the latter ending in a zero."""
        backward = lapack.dpttrf(self.diagonal[::-1], self.beside[::-1])[0][::-1]
        diagonal = 1 / (self.pivots + backward - self.diagonal)
        return diagonal, np.append(-self.multipliers * diagonal[1:], 0.0)


def accumulated(carried: np.ndarray, added: np.ndarray) -> np.ndarray:
    """x[i] = carried[i] x[i − 1] + added[i], from x[−1] = 0."""
    bands = np.stack([np.ones(len(added)), -np.roll(carried, -1)])
    return lapack.dtbtrs(bands, added, uplo="L", diag="U")[0]
