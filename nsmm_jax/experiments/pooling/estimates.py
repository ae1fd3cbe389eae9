"""Each group's σ and spread, alone and pooled."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nsmm_jax.experiments.pooling.hierarchy import Law, solve_hierarchy
from nsmm_jax.experiments.pooling.parameters import Population
from nsmm_jax.fitting.book.errors import Estimate
from nsmm_jax.fitting.book.result import BookFit
from nsmm_jax.fitting.result import Fit
from nsmm_jax.runtime.digits import Z_95

MEASURES = "sigma", "spread"
FIGURES = ["mean", "sd", "5%", "95%"]
BROAD = 2.0  # the prior sd of a population's centre, in logs
LEAST_ERROR = 1e-3  # relative


def summaries(fits: dict[Hashable, Fit]) -> dict[str, pd.DataFrame]:
    """For each measure, a row of FIGURES for each group."""
    each = [fit.summary()[FIGURES] for fit in fits.values()]
    return {name: pd.DataFrame([table.loc[name] for table in each], list(fits)) for name in MEASURES}


def pooled_readings(
    fits: dict[Hashable, BookFit], name: str, one_symbol: bool
) -> tuple[pd.DataFrame, Population]:
    """The book model reads σ and the spread off its path, so their logarithms have hierarchies of their own.

    What prices cannot identify is the same on all of a symbol's days, so pooling them does not reduce it.
    Symbols' spreads are alike, if at all, as shares of their prices.
    """
    mean, chance, unidentified = np.array([fit.estimates[name] for fit in fits.values()]).T
    price = np.array([fit.tape.price.mean() for fit in fits.values()])
    unit = price / price.mean() if name == "spread" and not one_symbol else np.ones(len(price))
    shared = unidentified * one_symbol
    error = np.maximum(np.hypot(chance, unidentified - shared), LEAST_ERROR)
    known = (mean > 0) & np.isfinite(error)
    if not known.any():
        return pd.DataFrame(0.0, list(fits), FIGURES), Population(0.0, 0.0, 0.0)
    logs = np.log(np.where(known, mean / unit, 1.0))
    found = solve_hierarchy(
        logs, np.where(known, error**-2, 0.0), Law(np.median(logs[known]), np.array(BROAD))
    )
    estimates = map(Estimate, unit * np.exp(found.pooled.mean), found.pooled.sd, shared)
    rows = [np.delete(each.row((0.05, 0.95)), 2) for each in estimates]
    ends = np.exp(found.centre.mean + Z_95 * found.between * np.array([0, -1, 1]))
    return pd.DataFrame(rows, list(fits), FIGURES), Population(*ends)
