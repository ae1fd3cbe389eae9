"""All use of ArviZ, whose versions 0.23 and 1.x differ in their containers, arguments and figures."""

import functools
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}
DIMENSIONS = "chain", "draw", "trade"
NEARBY = 0.02  # in probability: the density at a quantile is read this far to each side


class Statistic(NamedTuple):
    value: np.ndarray
    mcse: np.ndarray
    scatter: np.ndarray  # from n independent draws, its error would be this over √n


@functools.cache
def arviz() -> ModuleType:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    return arviz


def dataset(
    arrays: Mapping[str, np.ndarray], dimensions: tuple[str, ...] = DIMENSIONS, **places: np.ndarray
) -> "xr.Dataset":
    """Each array has the first few `dimensions`. Those without `places` are numbered from 0."""
    import xarray as xr

    data = xr.Dataset({name: (dimensions[: array.ndim], array) for name, array in arrays.items()})
    return data.assign_coords({dimension: np.arange(size) for dimension, size in data.sizes.items()} | places)


def inference_data(**groups: Any) -> Any:
    """An InferenceData under ArviZ 0.23, and a DataTree under 1.x, from a `dataset` for each group."""
    import xarray as xr

    return arviz().InferenceData(**groups) if _is_old() else xr.DataTree.from_dict(groups)


def diagnose(draws: np.ndarray) -> pd.DataFrame:
    """A row for each quantity in `draws` [chain, draw, quantity]: its moments, their errors and R-hat."""
    az, data = arviz(), dataset({"x": draws})
    mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1), ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        columns = {
            "mcse": az.mcse(data),
            "ess": az.ess(data, method="bulk"),
            "ess_tail": az.ess(data, method="tail", prob=(0.05, 0.95)),
            "r_hat": az.rhat(data),
        }
    return pd.DataFrame(
        {"mean": mean, "sd": sd} | {name: found["x"].values for name, found in columns.items()}
    )


def statistics(draws: np.ndarray) -> dict[str, Statistic]:
    """The mean, sd and QUANTILES of each quantity in `draws` [chain, draw, quantity]."""
    flat = draws.reshape(-1, draws.shape[-1])
    sd, squares = flat.std(axis=0, ddof=1), np.square(draws - flat.mean(axis=0))
    # By the delta method, as ArviZ's own, which 0.23 cannot run under NumPy 2.4.
    slope = 1 / (2 * np.maximum(sd, 1e-300))
    found = {
        "mean": Statistic(flat.mean(axis=0), _mcse(draws), sd),
        "sd": Statistic(sd, slope * _mcse(squares), slope * squares.std(axis=(0, 1))),
    }
    for label, p in QUANTILES.items():
        below, value, above = np.quantile(flat, [p - NEARBY, p, p + NEARBY], axis=0)
        scatter = np.sqrt(p * (1 - p)) * (above - below) / (2 * NEARBY)
        found[label] = Statistic(value, _mcse(draws, method="quantile", prob=p), scatter)
    return found


def diagnostic_figure(kind: Literal["trace", "rank"], data: Any, names: list[str]) -> "Figure":
    """ArviZ's own plot, taken out of pyplot's list of open figures."""
    from matplotlib import MatplotlibDeprecationWarning, pyplot

    with warnings.catch_warnings():
        # ArviZ calls Matplotlib (0.23) and xarray (1.x) in ways that they deprecate.
        warnings.simplefilter("ignore", MatplotlibDeprecationWarning)
        warnings.filterwarnings("ignore", "Dataset.to_array", FutureWarning)
        drawn = getattr(arviz(), f"plot_{kind}")(data, var_names=names, backend="matplotlib")
    figure = np.ravel(drawn)[0].figure if _is_old() else drawn.viz["figure"].item()
    pyplot.close(figure)
    figure.set_layout_engine("constrained")
    return figure


def _mcse(draws: np.ndarray, **options: Any) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        return arviz().mcse(dataset({"x": draws}), **options)["x"].values


def _is_old() -> bool:
    return arviz().__version__.startswith("0.")
