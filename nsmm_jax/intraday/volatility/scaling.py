"""Making the path add up to the fit's σ.

The two estimates of the total variance differ by chance, and by the fit's model. Chance is mostly in the
volatile stretches, so the path is moved as its posterior would be on learning the total. A gap too large
for chance is one of level, and is spread evenly.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nsmm_jax.data import Market
from nsmm_jax.intraday.bands import relative_sd
from nsmm_jax.intraday.volatility.path import Path

CHANCE = 2.0  # sds


class Scaling(NamedTuple):
    shape: np.ndarray  # [cell], the factor on the path's variance
    mean_shape: float  # and on its total
    annual: float  # from a variance a second, after that, to one a year on the fit's scale
    doubt: float  # the variance of the log of the fit's σ², beyond what the path's bands already hold


def scaling(path: Path, market: Market, jumps: float, summary: pd.DataFrame) -> Scaling:
    """`jumps` is the sum of their squares."""
    cells, year = path.cells, market.year_seconds
    variance = path.exposure * path.volatility.expected() * cells.covered
    wanted = summary.loc["sigma", "mean"] ** 2 * cells.widths[cells.covered].sum() / year
    shares = variance / variance.sum()
    covariance = path.volatility.posterior.covariance_with(shares)
    own, fits = shares @ covariance, 4 * relative_sd(summary, "sigma") ** 2
    gap = np.log(max(wanted / (variance.sum() + jumps), 1e-6))
    by_chance = gap * min(1.0, CHANCE**2 * (own + fits) / max(gap**2, 1e-12))
    shape = np.exp(by_chance * covariance / own)
    return Scaling(shape, shares @ shape, year * wanted / (variance @ shape + jumps), max(fits - own, 0.0))
