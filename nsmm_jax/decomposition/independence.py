"""Wu and Moody's Table 1: how far pairs of components are from independent."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from nsmm_jax.decomposition import ica
from nsmm_jax.decomposition.pipeline import COMPONENTS, Separation
from nsmm_jax.runtime.errors import InputError

PAIRS = list(itertools.combinations(range(3), 2))
TINY = 1e-100  # makes a constant independent of everything, where 0 / 0 would be
STATISTICS = ["rho", "gamma_13", "gamma_22", "gamma_31"]


def dependence(series: np.ndarray, standardise: bool = True) -> np.ndarray:
    """Each pair's correlation and fourth-order cross-cumulants, from (3, ticks). Shape (pairs, statistics).

    With M_kl = E[x^k y^l]: Γ13 = M13 − 3 M02 M11, Γ22 = M22 − M20 M02 − 2 M11², Γ31 = M31 − 3 M20 M11.
    """
    centred = series - series.mean(axis=1, keepdims=True)
    if standardise:
        centred = centred / (centred.std(axis=1, keepdims=True) + TINY)
    squares, ticks = centred * centred, series.shape[1]
    m11, m22, m31 = (
        centred @ centred.T / ticks,
        squares @ squares.T / ticks,
        squares * centred @ centred.T / ticks,
    )
    m20 = np.diag(m11)[:, None]
    gamma_31 = m31 - 3 * m20 * m11
    statistics = [m11 / (np.sqrt(m20 * m20.T) + TINY), gamma_31.T, m22 - m20 * m20.T - 2 * m11**2, gamma_31]
    return np.array([[statistic[pair] for statistic in statistics] for pair in PAIRS])


def shifted_apart(series: np.ndarray) -> np.ndarray:
    return np.stack([np.roll(row, shift * len(row) // 3) for shift, row in enumerate(series)])


def converged_windows(separation: Separation) -> np.ndarray:
    network = separation.network
    return (
        np.array([], int) if network is None else np.flatnonzero(np.asarray(network.status) == ica.CONVERGED)
    )


def independence_table(separation: Separation, as_published: bool) -> pd.DataFrame:
    converged, windows = converged_windows(separation), separation.windows
    if separation.network is None or not len(converged):
        raise InputError("No window has an ICA that converged: see `windows`, and the choice of `method`.")
    weights = np.asarray(separation.network.weights)

    def parts(series: np.ndarray, chosen: np.ndarray = converged) -> Iterator[np.ndarray]:
        return (series[:, windows.starts[k] : windows.ends[k]] for k in chosen)

    def outputs(chosen: np.ndarray, lag: int = 0) -> Iterator[np.ndarray]:
        """Of the chosen windows, each through the network of `lag` windows before."""
        return map(np.matmul, weights[chosen - lag], parts(separation.inputs, chosen))

    def median(each: Iterable[np.ndarray]) -> np.ndarray:
        values = np.array([dependence(part, standardise=not as_published) for part in each])
        return np.median(values if as_published else np.abs(values), axis=0).ravel()

    before, after = median(parts(separation.references)), median(outputs(converged))
    columns = {"before": before, "after": after, "ratio": np.abs(before) / np.maximum(np.abs(after), TINY)}
    if len(following := converged[np.isin(converged - 1, converged)]):
        columns["out_of_sample"] = median(outputs(following, lag=1))
    columns["components"] = median(parts(separation.components))
    columns["chance"] = median(map(shifted_apart, outputs(converged)))
    names = [f"{COMPONENTS[first]} ~ {COMPONENTS[second]}" for first, second in PAIRS]
    return pd.DataFrame(
        columns, index=pd.MultiIndex.from_product([names, STATISTICS], names=["pair", "statistic"])
    )
